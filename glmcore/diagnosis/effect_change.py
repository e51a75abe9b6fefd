"""What a change of model does to the effects in question."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from glmcore.diagnosis.model_layout import predictor_columns
from glmcore.diagnosis.policy.thresholds import UNMOVED, UNWIDENED
from glmcore.diagnosis.trail import KEY, effects_of, followed_columns
from glmcore.families import Kind
from glmcore.formula.syntax import names_in
from glmcore.models.model import Model
from glmcore.study import Study
from glmcore.support.arrays import Mask


@dataclass(frozen=True)
class EffectChange:
    """One effect under two models. The figures are NaN where the two are in different units."""

    column: str
    level: str
    category: str  # of a multinomial response
    signs: tuple[float, float]  # before and after: 1 or −1 where it is clear, and 0 where not
    ratio: float  # of the new estimate to the old
    shift: float  # in the old standard errors
    widening: float  # the new interval's width over the old one's

    @property
    def changes_conclusion(self) -> bool:
        return bool(np.isfinite(self.signs).all() and self.signs[0] != self.signs[1])

    @property
    def size(self) -> float:
        """The change as a multiple of the least that matters."""
        return float(np.maximum(self.shift / UNMOVED, abs(np.log(self.widening)) / np.log(UNWIDENED)))

    @property
    def is_slight(self) -> bool:
        return self.size < 1 and not self.changes_conclusion


def effects_in_question(model: Model, study: Study) -> list[str]:
    """Those of the study's effects that the model has."""
    return [name for name in study.effects if name in predictor_columns(model)]


class EffectChanges:
    """The effects in question under one model, or else all its effects, to be set against other models'."""

    def __init__(self, model: Model, study: Study) -> None:
        self.columns = effects_in_question(model, study) or followed_columns(model)[0]
        self._before = self._effects(model)

    def _effects(self, model: Model) -> pd.DataFrame:
        table = effects_of(model, columns=[name for name in self.columns if name in predictor_columns(model)])
        if model.family.kind is Kind.ORDERED:  # whose highest category stands for a high response
            table = table[table["category"] == model.categories[-1]].assign(category="", response="ranks")
        return table.assign(width=table["conf_high"] - table["conf_low"])

    def under(self, other: Model) -> list[EffectChange]:
        """The change in each effect, with one that changes a conclusion first, and otherwise the largest."""
        both = self._before.merge(self._effects(other), on=KEY, suffixes=("", "_new"))
        alike = np.where(both["response"] == both["response_new"], 1, np.nan)
        with np.errstate(all="ignore"):
            figures = alike * np.array(
                [
                    both["estimate_new"] / both["estimate"],
                    (both["estimate_new"] - both["estimate"]).abs() / both["std_error"],
                    both["width_new"] / both["width"],
                ]
            )
        rows = zip(
            both["column"],
            both["level"],
            both["category"],
            zip(both["sign"], both["sign_new"], strict=True),
            *figures,
            strict=True,
        )
        changes = (EffectChange(*row) for row in rows)
        return sorted(changes, key=lambda change: (not change.changes_conclusion, -np.nan_to_num(change.size)))


def coefficients_in_question(model: Model, study: Study) -> Mask:
    """Which coefficients belong to the effects in question or, without any, to any predictor."""
    names = set(effects_in_question(model, study) or predictor_columns(model))
    return (
        np.array([not names.isdisjoint(names_in(*each.term)) for each in model.coefficients], bool) & model.fit.finite
    )
