"""One predictor's effect as a straight line in another, and where it is just significant (Johnson and Neyman, 1936)."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from glmcore.effects.average import average_effect
from glmcore.effects.counterfactuals import Counterfactuals, delta_method
from glmcore.errors import InputError
from glmcore.formula.syntax import names_in
from glmcore.inference.base import wald_quantile
from glmcore.models.model import Model
from glmcore.support.arrays import Floats
from glmcore.tables.coefficients import COLUMNS, wald_columns


def interacting_pairs(model: Model) -> list[tuple[str, str]]:
    """The pairs of predictors that share a term of the mean, in the formula's order."""
    columns = (names_in(*term) for term in model.design.formula.all_terms)
    pairs = ((one, other) for names in columns for place, one in enumerate(names) for other in names[place + 1 :])
    return [pair for pair in dict.fromkeys(pairs) if set(pair) <= set(model.frame.data.columns)]


@dataclass(frozen=True, eq=False)
class ModeratedEffect:
    """The effect on the link scale at the moderator's `low` and `high` ends, each followed by its gradient."""

    model: Model
    low: float
    high: float
    ends: Floats

    @classmethod
    def of(cls, model: Model, of: str, by: str) -> "ModeratedEffect":
        inputs = Counterfactuals(model := model.for_groups("typical"))
        if inputs[by].levels or len(inputs[of].contrast_levels) > 2:
            raise InputError(f"{by} must be a number, and {of} a number or a factor of two levels. Use slopes instead.")
        if not {(of, by), (by, of)} & set(interacting_pairs(model)):
            raise InputError(f"The effect of {of} does not depend on {by} in this model. Add their interaction.")
        if model.predictions.averaging_scale != "link":
            raise InputError("This model's mean has no one linear predictor for a slope to lie on. Use slopes instead.")
        low, high = np.nanmin(np.asarray(inputs[by].values)), np.nanmax(np.asarray(inputs[by].values))
        rows = (inputs.with_value(by, low + share * (high - low)) for share in (0, 1, 0.37))
        first, last, inner = (average_effect(inputs, of, each, "link")[0][1][0] for each in rows)
        if not np.allclose(inner, first + 0.37 * (last - first), 1e-5, 1e-6 * np.abs([first, last]).max()):
            raise InputError(f"The effect of {of} is not a straight line in {by}. Use slopes instead.")
        return cls(model, low, high, np.array([first, last]))

    def _totals(self, values: Floats) -> Floats:
        shares = (values - self.low) / (self.high - self.low)
        return np.column_stack([1 - shares, shares]) @ self.ends

    def band(self, values: Floats, level: float) -> pd.DataFrame:
        totals = self._totals(values)
        table = pd.DataFrame(
            wald_columns(totals[:, 0], delta_method(self.model, totals), level).T, None, COLUMNS.copy()
        )
        table.insert(0, "at", values)
        return table

    def bounds(self, level: float) -> Floats:
        """The values at which a limit is zero: two, or none."""
        line = np.array([self.ends[0], self.ends[1] - self.ends[0]])
        root = line[:, 1:] @ self.model.errors.for_contrasts.root

        def roots(at: Floats) -> Floats:
            quantile = wald_quantile(level, float(np.ravel(delta_method(self.model, self._totals(at)).df)[0]))
            (c, b), (_, a) = np.outer(line[:, 0], line[:, 0]) - quantile**2 * root @ root.T
            shares = np.sort((-b + np.array([-1, 1]) * np.sqrt(b * b - a * c)) / a) if b * b > a * c else np.empty(0)
            return self.low + shares * (self.high - self.low)

        found = roots(np.array([(self.low + self.high) / 2]))
        for _ in range(5):  # where each value has its own degrees of freedom, they settle in a few rounds
            again = [roots(found[place : place + 1]) for place in range(len(found))]
            found = np.array(
                [own[np.argmin(np.abs(own - at))] if len(own) else at for own, at in zip(again, found, strict=True)]
            )
        return found


@np.errstate(all="ignore")
def johnson_neyman(model: Model, of: str, by: str, level: float = 0.95) -> pd.DataFrame:
    """The values of `by`, in `at`, at which the effect of `of` on the link scale is just significant.

    There are two or none. Each has that effect's figures, and `is_observed` says whether it lies within the data.
    """
    model.require_errors()
    effect = ModeratedEffect.of(model, of, by)
    table = effect.band(effect.bounds(level), level)
    return table.assign(is_observed=table["at"].between(effect.low, effect.high))
