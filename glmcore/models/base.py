"""What every fitted model answers, whichever family made it."""

from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, Any, ClassVar

import pandas as pd

from glmcore.models.capabilities.deviance import HasDeviance
from glmcore.models.capabilities.errors import HasErrors
from glmcore.models.capabilities.prediction import Predicts

if TYPE_CHECKING:
    from glmcore.models.smooth import Smooth


class Model(HasErrors, HasDeviance, Predicts):
    """Read it through `coefficients`, `statistics`, `observations` and `predict`.

    `core.py` and the files of `capabilities/` document its members.
    """

    summarise: ClassVar[Callable[["Model"], str]] = repr  # the package sets it, as a summary is made in a higher layer

    def refit(self, data: pd.DataFrame | None = None, **changes: Any) -> "Model":
        """What `fit` gives with some of its arguments changed, or on another table. Defaults are chosen anew."""
        return replace(self.chosen_spec, **changes).fit(self.table if data is None else data, self.limits)

    @property
    def smooths(self) -> tuple["Smooth", ...]:
        return ()

    @property
    def smoothing_ran_out(self) -> bool:
        """Whether the search for the smoothness ended before it had settled, which leaves no estimates."""
        return False

    def __repr__(self) -> str:
        return f"<{self.family.title} model, {self.link.name} link, {self.n:,} rows: {self.formula}>"

    def __str__(self) -> str:
        return Model.summarise(self)

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickled as its spec and its table, and fitted again on loading, so that it opens in any later release."""
        return self.chosen_spec.fit, (self.table, self.limits)

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        """What a notebook shows."""
        printer.text(str(self))
