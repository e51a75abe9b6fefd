"""Adapters for statsmodels' two-part, ordinal and multinomial models, each fitted by one of `python_helpers`."""

from abc import abstractmethod
from collections.abc import Collection, Iterator
from typing import Any, ClassVar

import numpy as np

from glmcore.design.coding import Part
from glmcore.export.adapters.common import has_theta
from glmcore.export.adapters.python.base import LINKS, StatsmodelsAdapter, offset_or_zeros
from glmcore.export.scripts.outline import wrap_call
from glmcore.export.scripts.python_expressions import py_literal, py_string
from glmcore.models import features

MOST_WORK = 20_000_000  # rows times squared coefficients, as its derivatives are numerical


class HelperFitAdapter(StatsmodelsAdapter):
    """The base of the adapters that fit by calling the function `helper_name` of `python_helpers`."""

    helper_name: str
    supports = features.BASIC | features.ROBUST | features.ZERO_PART

    @property
    def repeats_rows(self) -> bool:
        return self.model.spec.weights is not None

    def options(self) -> dict[str, Any]:
        """The helper function's arguments other than its arrays."""
        return {"link": self.model.link.name}

    @abstractmethod
    def names_code(self) -> str:
        """The line that names the coefficients."""

    def unsupported_errors_reason(self) -> str | None:
        if self.model.spec.covariance in ("HC2", "HC3"):
            return f"statsmodels has no leverage for this model, which {self.model.spec.covariance} errors need"
        return super().unsupported_errors_reason()

    def fit_code(self) -> Iterator[str]:
        arrays = [matrix for _, matrix, _ in self.designs()] + [f"{o}={o}" for _, _, o in self.designs() if o]
        options = [f"{key}={py_literal(v)}" for key, v in self.options().items()]
        yield wrap_call(f"estimate, V, scores, log_likelihood = {self.helper_name}(", ["y", *arrays, *options])
        yield self.names_code()

    @property
    def relative_cost(self) -> float:
        return self.model.response.weights.sum() * len(self.model.coefficients) ** 2 / MOST_WORK

    def refit(self) -> tuple[Any, Any]:
        from glmcore.export.scripts import python_helpers

        model, matrices, offsets = self.model, [], dict[str, Any]()
        rows, likelihood = np.arange(model.n).repeat(model.response.weights.astype(int)), model.joint.likelihood
        parts = zip(self.designs(), likelihood.matrices, likelihood.offsets, strict=True)
        for (part, _, name), matrix, offset in parts:
            # An ordinal model's intercept is among its thresholds.
            own = matrix.columns().T[rows, matrix.width - part.design.width :]
            matrices.append(own[:, ~model.fit.aliased[part.columns]])
            offsets |= {name: offset_or_zeros(offset, model.n)[rows]} if name else {}
        fit = getattr(python_helpers, self.helper_name)
        return fit(model.response.y[rows], *matrices, **offsets, **self.options())[:2]


class HurdleAdapter(HelperFitAdapter):
    families: ClassVar[Collection[str]] = ("hurdle_poisson", "hurdle_negative_binomial")
    helper_name = "fit_hurdle"

    def designs(self) -> list[tuple[Part, str, str | None]]:
        return [*super().designs(), (self.model.parts[1], "Z", "zero_offset")]

    def options(self) -> dict[str, Any]:
        return {"link": LINKS[self.model.link.name], "has_theta": has_theta(self.model)}

    def names_code(self) -> str:
        return 'names = [*("count_" + X.columns), *("zero_" + Z.columns)]'

    def unsupported_reason(self) -> str | None:
        if not self.model.shape.get("theta", 1) > 0:
            return "θ ran to the end of its range, where statsmodels cannot follow"
        return super().unsupported_reason()

    def results_table_code(self) -> Iterator[str]:
        if has_theta(self.model):
            yield "theta, estimate, V = 1 / estimate[-1], estimate[:-1], V[:-1, :-1]"
        yield from super().results_table_code()


class ZeroInflatedAdapter(HurdleAdapter):
    families = ("zero_inflated_poisson", "zero_inflated_negative_binomial")
    helper_name = "fit_zero_inflated"

    def designs(self) -> list[tuple[Part, str, str | None]]:
        return [(self.model.parts[0], "X", "offset"), (self.model.parts[1], "Z", None)]

    def options(self) -> dict[str, Any]:
        return super().options() | {"link": self.model.link.name}

    def unsupported_reason(self) -> str | None:
        if self.model.link.name not in ("logit", "probit"):
            return "statsmodels has only the logit and probit links for a zero-inflated model"
        if self.model.parts[1].design.formula.offsets:
            return "statsmodels takes no offset in the zero part of a zero-inflated model"
        return super().unsupported_reason()


class OrdinalAdapter(HelperFitAdapter):
    families = ("ordinal",)
    helper_name = "fit_ordinal"

    def names_code(self) -> str:
        return wrap_call("names = [", ["*X.columns", *map(py_string, self.model.parts[-1].constants)], "]")


class MultinomialAdapter(HelperFitAdapter):
    families = ("multinomial",)
    helper_name = "fit_multinomial"

    def designs(self) -> list[tuple[Part, str, str | None]]:
        return [(self.model.parts[0], "X", None)]

    def options(self) -> dict[str, Any]:
        return {}

    def names_code(self) -> str:
        others = py_literal(self.model.categories[1:])
        return f'names = [f"{{category}}:{{term}}" for category in {others} for term in X.columns]'
