"""What was fitted to which rows: the description that a model and each of its parts share."""

from dataclasses import dataclass

import numpy as np

from glmcore.design.coding import Coefficient, Design, Part
from glmcore.design.frame import Frame
from glmcore.families import BaseFamily, Kind, Response, Trait
from glmcore.families.links import Link
from glmcore.formula.survival import surv_of
from glmcore.labels import Labels
from glmcore.models.spec import FitOptions
from glmcore.support.arrays import Floats
from glmcore.support.lazy import cached_property


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class ModelData:
    """What was fitted to which rows. Arrays by row follow `frame.index`; those by coefficient, `coefficients`."""

    spec: FitOptions  # with the link and the kind of weights spelt out
    frame: Frame
    design: Design  # of the first part; its formula holds the whole model's
    family: BaseFamily  # with any θ or power that was estimated
    link: Link  # the one that `fit` was given, which in a two-part model is the zero part's
    response: Response  # categories are coded from 0
    parts: tuple[Part, ...]

    @cached_property
    def coefficients(self) -> list[Coefficient]:
        return [coefficient for part in self.parts for coefficient in part.coefficients]

    @property
    def response_name(self) -> str:
        return self.response.name(self.design.formula.response)

    @property
    def labels(self) -> Labels:
        """What a reader calls the table's columns and levels."""
        return self.response.labels

    @cached_property
    def response_title(self) -> str:
        """The response's name in the table's labels."""
        return self.response.title(self.design.formula.response)

    def category_title(self, category: str) -> str:
        return self.labels.level_of(self.design.formula.response, category)

    @property
    def categories(self) -> tuple[str, ...]:
        return self.response.categories

    @property
    def n(self) -> int:
        """The number of rows."""
        return len(self.response.y)

    @property
    def frequencies(self) -> Floats | None:
        """How many cases each row stands for, or None unless the weights are frequencies."""
        return self.response.repeats if self.spec.weighting == "frequency" else None

    @property
    def cases_per_row(self) -> Floats | int:
        return 1 if self.frequencies is None else self.frequencies

    @property
    def cases(self) -> float:
        """The number of rows, or the sum of their frequencies."""
        total = self.n if self.frequencies is None else float(self.frequencies.sum())
        return total if total % 1 else int(total)

    @cached_property
    def features(self) -> frozenset[str]:
        """What the fit uses beyond a family, a link and plain terms, by the names of `features.py`."""
        return self.spec.features_with(self.design.formula)

    @property
    def is_mixed(self) -> bool:
        return bool(self.design.formula.random)

    @property
    def is_censored(self) -> bool:
        """Whether the likelihood allows for rows that only bound the response."""
        return self.family.takes_censoring

    @property
    def is_time_to_event(self) -> bool:
        surv = surv_of(self.design.formula.response)
        return self.family.kind is Kind.TIME and (self.family.has_baselines or bool(surv and surv.is_duration))

    @property
    def counted_response(self) -> Response:
        """The response in which to count events. A survey's weights say whom a row stands for, and add no event."""
        return self.response.per_case if self.spec.weighting == "sampling" else self.response

    @property
    def events(self) -> float:
        """The number of cases that are not censored, or in matched sets the number of cases."""
        response = self.counted_response
        total = float(response.counts @ (response.y if self.is_matched else response.observed))
        return total if total % 1 else int(total)

    @property
    def is_matched(self) -> bool:
        return self.family.has_baselines and self.family.kind is Kind.TRIALS

    @property
    def is_linear(self) -> bool:
        return self.family.is_linear(self.link.name)

    @property
    def is_share(self) -> bool:
        """Whether the mean is the probability of an event."""
        return self.family.kind is Kind.TRIALS and not self.is_matched

    @property
    def is_binary(self) -> bool:
        return self.family.kind is Kind.TRIALS and self.response.trials is None

    @property
    def gives_risk_ratios(self) -> bool:
        """Whether it is a Poisson fit to 0/1 rows, whose means are risks. Only robust errors hold for it."""
        return is_poisson_on_binary(self.family, self.link, self.design, self.response)

    @cached_property
    def has_single_events(self) -> bool:
        """Whether a count is 0 or 1 in each exposure. An event may end its exposure, so it has no spread to test."""
        return self.family.kind is Kind.COUNT and bool(self.design.formula.offsets) and bool(self.response.y.max() == 1)


def is_poisson_on_binary(family: BaseFamily, link: Link, design: Design, response: Response) -> bool:
    is_poisson, y = family.kind is Kind.COUNT and family.traits in (Trait.NONE, Trait.QUASI), response.y
    if not is_poisson or link.name != "log" or design.formula.offsets:
        return False
    return bool(y.max() == 1 and np.all((y == 0) | (y == 1)))
