"""statsmodels' two-part, ordinal and multinomial models, each through its function in `recipes`."""

from abc import abstractmethod
from collections.abc import Collection, Iterator
from typing import Any, ClassVar

import numpy as np

from glmcore.design.coding import Part
from glmcore.export.adapters.common import has_theta
from glmcore.export.adapters.python.base import LINKS, StatsModel, or_zeros
from glmcore.export.scripts.outline import invoked
from glmcore.export.scripts.python_expressions import quoted
from glmcore.models import features

MOST_WORK = 20_000_000  # rows times squared coefficients, as its derivatives are numerical


class SmJoint(StatsModel):
    recipe: str
    supports = features.BASIC | features.ROBUST | features.ZERO_PART

    @property
    def repeats_rows(self) -> bool:
        return self.model.spec.weights is not None

    def options(self) -> dict[str, Any]:
        """The recipe's arguments other than its arrays."""
        return {"link": self.model.link.name}

    @abstractmethod
    def names(self) -> str:
        """The line that names the coefficients."""

    def why_not_errors(self) -> str | None:
        if self.model.spec.covariance in ("HC2", "HC3"):
            return f"statsmodels has no leverage for this model, which {self.model.spec.covariance} errors need"
        return super().why_not_errors()

    def fit(self) -> Iterator[str]:
        arrays = [matrix for _, matrix, _ in self.designs()] + [f"{o}={o}" for _, _, o in self.designs() if o]
        options = [f"{key}={quoted(v) if isinstance(v, str) else v}" for key, v in self.options().items()]
        yield invoked(f"estimate, V, scores, log_likelihood = {self.recipe}(", ["y", *arrays, *options])
        yield self.names()

    @property
    def work(self) -> float:
        return self.model.response.weights.sum() * len(self.model.coefficients) ** 2 / MOST_WORK

    def second_opinion(self) -> tuple[Any, Any]:
        from glmcore.export.scripts import python_helpers

        model, matrices, offsets = self.model, [], dict[str, Any]()
        rows, likelihood = np.arange(model.n).repeat(model.response.weights.astype(int)), model.joint.likelihood
        for (part, _, name), matrix, offset in zip(
            self.designs(), likelihood.matrices, likelihood.offsets, strict=True
        ):
            # An ordinal model's intercept is among its thresholds.
            own = matrix.columns().T[rows, matrix.width - part.design.width :]
            matrices.append(own[:, ~model.fit.aliased[part.columns]])
            offsets |= {name: or_zeros(offset, model.n)[rows]} if name else {}
        return getattr(python_helpers, self.recipe)(model.response.y[rows], *matrices, **offsets, **self.options())[:2]


class SmHurdle(SmJoint):
    families: ClassVar[Collection[str]] = ("hurdle_poisson", "hurdle_negative_binomial")
    recipe = "fit_hurdle"

    def designs(self) -> list[tuple[Part, str, str | None]]:
        return [*super().designs(), (self.model.parts[1], "Z", "zero_offset")]

    def options(self) -> dict[str, Any]:
        return {"link": LINKS[self.model.link.name], "has_theta": has_theta(self.model)}

    def names(self) -> str:
        return 'names = [*("count_" + X.columns), *("zero_" + Z.columns)]'

    def why_not(self) -> str | None:
        if not self.model.shape.get("theta", 1) > 0:
            return "θ ran to the end of its range, where statsmodels cannot follow"
        return super().why_not()

    def table(self) -> Iterator[str]:
        if has_theta(self.model):
            yield "theta, estimate, V = 1 / estimate[-1], estimate[:-1], V[:-1, :-1]"
        yield from super().table()


class SmZeroInflated(SmHurdle):
    families = ("zero_inflated_poisson", "zero_inflated_negative_binomial")
    recipe = "fit_zero_inflated"

    def designs(self) -> list[tuple[Part, str, str | None]]:
        return [(self.model.parts[0], "X", "offset"), (self.model.parts[1], "Z", None)]

    def options(self) -> dict[str, Any]:
        return super().options() | {"link": self.model.link.name}

    def why_not(self) -> str | None:
        if self.model.link.name not in ("logit", "probit"):
            return "statsmodels has only the logit and probit links for a zero-inflated model"
        if self.model.parts[1].design.formula.offsets:
            return "statsmodels takes no offset in the zero part of a zero-inflated model"
        return super().why_not()


class SmOrdinal(SmJoint):
    families = ("ordinal",)
    recipe = "fit_ordinal"

    def names(self) -> str:
        return invoked("names = [", ["*X.columns", *map(quoted, self.model.parts[-1].constants)], "]")


class SmMultinomial(SmJoint):
    families = ("multinomial",)
    recipe = "fit_multinomial"

    def designs(self) -> list[tuple[Part, str, str | None]]:
        return [(self.model.parts[0], "X", None)]

    def options(self) -> dict[str, Any]:
        return {}

    def names(self) -> str:
        others = ", ".join(map(quoted, self.model.categories[1:]))
        return f'names = [f"{{category}}:{{term}}" for category in [{others}] for term in X.columns]'
