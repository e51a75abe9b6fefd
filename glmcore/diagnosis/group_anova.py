"""Analyses of variance of a model's residuals, by groupings that it lacks."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from scipy import special

from glmcore.diagnosis.design_effects import (
    column_totals_by_group,
)
from glmcore.diagnosis.inputs.base import CheckInputs
from glmcore.diagnosis.model_layout import groupings_among, known_groupings
from glmcore.proposals.groupings import (
    CandidateGrouping,
)
from glmcore.support.arrays import Floats, Integers, distinct
from glmcore.support.lazy import cached_property


@dataclass(frozen=True)
class GroupAnova:
    """An analysis of variance, between groups and within them."""

    labels: CandidateGrouping
    ratio: float
    df: float
    df_within: float

    @cached_property
    def p_value(self) -> float:
        return float(special.fdtrc(self.df, self.df_within, self.ratio))

    @property
    def evidence(self) -> float:
        """−2 log p, or about that where that underflows."""
        if self.p_value > 1e-290:
            return float(-2 * np.log(self.p_value))
        return float((self.df + self.df_within) * np.log1p(self.ratio * self.df / self.df_within) - self.df)

    @property
    def correlation(self) -> float:
        """Of two rows in the same group."""
        size = (self.df + self.df_within + 1) / (self.df + 1)
        return float(np.clip((self.ratio - 1) / (self.ratio - 1 + size), 0, 0.99))

    def beyond(self, coarser: "GroupAnova") -> float:
        """The p-value of what these groups add to the wider ones that they divide."""
        own, other = (1 - 1 / (1 + each.ratio * each.df / each.df_within) for each in (self, coarser))
        if (df := self.df - coarser.df) < 1 or own >= 1:
            return 1.0
        return float(special.fdtrc(df, self.df_within, max(own - other, 0) / df / ((1 - own) / self.df_within)))


class GroupTests:
    """The residuals of one model, ready to be tested by any grouping."""

    def __init__(self, inputs: CheckInputs) -> None:
        self.inputs, self.residuals = inputs, _whitened(inputs.winsorised_residuals)
        self._pulls, self._total = self.residuals * inputs.repeats, float(np.sum(self.residuals**2 @ inputs.repeats))
        layout, study = inputs.layout, inputs.study
        self.known = known_groupings(inputs.model, layout, study)
        self._denied = list(groupings_among(layout, study.denied))

    def is_open(self, grouping: CandidateGrouping) -> bool:
        """Whether the model does not allow for a grouping, and the study neither declares nor denies it."""
        inputs, clusters = self.inputs, self.inputs.model.errors.choice.clusters
        if inputs.spec.covariance == "HAC" and grouping.stands_together:
            return False
        if clusters is not None and grouping.is_constant(clusters[inputs.rows]):
            return False
        return not any(grouping.is_same(each.codes) for each in (*self.known, *self._denied))

    def quick(self, groupings: Iterable[CandidateGrouping]) -> list[GroupAnova]:
        """A quick look at each that is open, the strongest first. It makes no allowance for the predictors."""
        found = filter(self.is_open, groupings if len(self.residuals) else ())
        looks = (_quick_anova(self.inputs, grouping, self._pulls, self._total) for grouping in found)
        return sorted((look for look in looks if look.df_within >= 4), key=lambda look: -look.evidence)

    def exact(self, look: GroupAnova) -> GroupAnova | None:
        """The F test of the groups as one more factor, where the quick look leaves any doubt."""
        return _exact_anova(self.inputs, look.labels, self.residuals) if look.p_value < 0.5 else look


def _whitened(series: Floats) -> Floats:
    """The rows of `series` made uncorrelated, so that the categories' opposed residuals can be pooled."""
    sizes, axes = np.linalg.eigh(np.nan_to_num(series @ series.T))
    kept = sizes > 1e-9 * sizes.max()
    return (axes[:, kept] / np.sqrt(sizes[kept])).T @ series


def _sizes(inputs: CheckInputs, codes: Integers) -> Floats:
    return np.bincount(codes, None if inputs.total == inputs.n else inputs.repeats)


def _quick_anova(inputs: CheckInputs, labels: CandidateGrouping, pulls: Floats, total: float) -> GroupAnova:
    if above := _anova_of_group_effects(inputs, labels):
        return above
    sizes = np.maximum(labels.sizes if inputs.total == inputs.n else _sizes(inputs, labels.codes), 1)
    between = sum(float((totals := np.bincount(labels.codes, pull)) @ (totals / sizes)) for pull in pulls)
    return _anova(labels, between, total, labels.count - 1, inputs.total - 1, len(pulls))


def _anova(
    labels: CandidateGrouping, between: float, total: float, df: float, df_total: float, count: int = 1
) -> GroupAnova:
    ratio = between / max(total - between, 1e-12 * total) * (df_total - df) / max(df, 1)
    return GroupAnova(labels, float(ratio) if ratio >= 0 else 0.0, max(df, 1) * count, (df_total - df) * count)


def _anova_of_group_effects(inputs: CheckInputs, labels: CandidateGrouping) -> GroupAnova | None:
    """The analysis of variance of the model's own group effects, where its groups lie within these."""
    own = inputs.model.random_effects.groupings if inputs.model.is_mixed else ()
    inner = [groups for groups in own if groups.is_constant(labels.codes)]
    if not inner:
        return None
    effects, outer = inputs.group_residuals(inner[-1].codes), labels.codes[inner[-1].members]
    effects = effects - effects.mean()
    between = np.sum(np.bincount(outer, effects) ** 2 / np.maximum(np.bincount(outer), 1))
    return _anova(labels, between, effects @ effects, labels.count - 1, len(effects) - 1)


def _exact_anova(inputs: CheckInputs, labels: CandidateGrouping, residuals: Floats) -> GroupAnova | None:
    """The F test of the groups as one more factor, in a linear model of the residuals."""
    if above := _anova_of_group_effects(inputs, labels):
        return above
    codes, block, weights = distinct(labels.codes, len(labels.sizes))[1], inputs.blocks[0], inputs.repeats
    lengths, axes = np.linalg.eigh(np.nan_to_num(block.root.T @ block.matrix.gram(weights) @ block.root))
    kept = lengths > 1e-12 * lengths.max(initial=0)
    root = block.root @ (axes[:, kept] / np.sqrt(lengths[kept]))
    sizes, shared = _sizes(inputs, codes), column_totals_by_group(block.matrix, codes, weights)
    fitted = block.matrix.cross(residuals * weights) @ root
    totals = np.array([np.bincount(codes, each * inputs.repeats) for each in residuals]) - fitted @ root.T @ shared.T
    # A combination of the predictors that is the same throughout each group costs the groups a degree of freedom.
    within, axes = np.linalg.eigh(np.eye(root.shape[1]) - root.T @ (shared.T @ (shared / sizes[:, None]) @ root))
    varies = within > 1e-8
    freed = totals / sizes @ shared @ root @ axes[:, varies]
    between = np.sum(totals**2 / sizes) + np.sum(freed**2 / within[varies])
    df, total = len(sizes) - int(np.sum(~varies)), np.sum(residuals**2 @ inputs.repeats) - np.sum(fitted**2)
    if df < 2 or inputs.df - df < 4:
        return None
    return _anova(labels, between, total, df, inputs.df, len(residuals))
