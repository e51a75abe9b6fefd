"""Score tests (Rao, 1948) for columns that the model lacks, which need no refit."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import special

from glmcore.diagnosis.finding import rounded
from glmcore.diagnosis.inputs.base import CheckInputs
from glmcore.diagnosis.policy.thresholds import LARGE_RATIOS, SHIFT, SHIFT_OF_A_LARGE_RATIO, SLIGHT_BESIDE_EFFECTS
from glmcore.support.arrays import Floats, Integers, chunks
from glmcore.support.lazy import cached_property

MULTIPLYING = ("log", "logit", "cloglog", "probit")  # links under which a shift multiplies a small mean
NEAR = 0.02  # the largest p-value that can count as near the smallest
HARMLESS = "It moves the fitted values too little to matter."


def log_evidence(statistic: float, df: float, tries: float = 1) -> float:
    """−2 log of a χ² tail, less the price of `tries` looks. It stays finite where the tail underflows."""
    if (tail := special.chdtrc(df, max(statistic, 0))) > 1e-290:
        return float(-2 * np.log(tail * tries))
    return float(statistic - (df - 2) * np.log(statistic / 2) + 2 * special.gammaln(df / 2) - 2 * np.log(tries))


class AddedColumns:
    """The scores and information of candidate columns, were they added to the linear predictors `targets`.

    Each target gets its own coefficient for each column. If `columns` is a stack with one entry for each target,
    they share one instead.
    """

    def __init__(self, inputs: CheckInputs, columns: Floats, targets: Sequence[int]) -> None:
        columns = inputs.as_fitted(columns)
        self.inputs, self.columns, self.targets, self.tied = inputs, columns, list(targets), columns.ndim == 3
        own = columns if self.tied else [columns] * len(targets)
        size, count = columns.shape[-2], 1 if self.tied else len(targets)
        self.overlap, self.scores = np.zeros((count * size, inputs.blocks[0].root.shape[1])), np.zeros(count * size)
        gram = np.zeros((count * size, count * size))
        places = {t: slice(i % count * size, (i % count + 1) * size) for i, t in enumerate(targets)}
        for (target, place), values in zip(places.items(), own, strict=True):
            self.scores[place] += values @ inputs.blocks[target].scores
            for index, block in enumerate(inputs.blocks):
                products = np.zeros((size, block.matrix.width))
                for rows in block.matrix.blocks(2 * size):
                    weighted = values[:, rows] * inputs.information[target, index, rows]
                    products += block.matrix.rows(rows).cross(weighted)
                    if index in places:
                        gram[place, places[index]] += weighted @ own[self.targets.index(index)][:, rows].T
                self.overlap[place] += products @ block.root
        if inputs.has_absorbing_effects:
            pulls = np.zeros((count * size, inputs.n))
            for (target, place), values in zip(places.items(), own, strict=True):
                pulls[place] += values * inputs.information[target, 0]
            gram -= (taken := inputs.group_moves(pulls)) @ pulls.T
            for block, weights in zip(inputs.blocks, inputs.information[0], strict=True):
                self.overlap -= block.matrix.cross(taken * weights) @ block.root
        self.lengths = np.sqrt(np.maximum(np.abs(gram.diagonal()), 1e-300))
        self.information = (gram - self.overlap @ self.overlap.T) / np.outer(self.lengths, self.lengths)
        self.scores /= self.lengths

    def score_test(self, chosen: Sequence[int], tries: float = 1, df: int | None = None) -> "ScoreTest | None":
        """The test of some of the columns. `df` is for a column that was itself picked from a wider space."""
        places = [start + j for start in range(0, len(self.scores), self.columns.shape[-2]) for j in chosen]
        information = self.information[places][:, places]
        if not np.isfinite(information.sum() + self.scores.sum()):
            return None
        sizes, axes = np.linalg.eigh(information)
        if not (new := sizes > 1e-9).any():
            return None
        steps = np.zeros(len(self.scores))
        steps[places] = axes[:, new] @ (self.scores[places] @ axes[:, new] / sizes[new])
        df = df or int(new.sum())
        if self.inputs.df - df < (0 if self.inputs.family.fixed_dispersion else 2):
            return None
        return ScoreTest(self, steps / self.lengths, float(steps @ self.scores), df, tries)


@dataclass(frozen=True)
class ScoreTest:
    """A score test of added columns, with the one scoring step that leads towards the model that has them."""

    added: AddedColumns
    steps: Floats
    statistic: float  # at a dispersion of 1
    df: int
    tries: float

    def moves(self, rows: slice | Integers = slice(None)) -> Floats:
        """The change in each block's linear predictor."""
        return (
            self._moves_net_of_groups[:, rows]
            if self.added.inputs.has_absorbing_effects
            else self._moves_of_coefficients(rows)
        )

    @cached_property
    def _moves_net_of_groups(self) -> Floats:
        return self.added.inputs.with_groups_following(self._moves_of_coefficients(slice(None)))

    def _moves_of_coefficients(self, rows: slice | Integers) -> Floats:
        added = self.added
        absorbed = -self.steps @ added.overlap
        moves = np.array([block.matrix.rows(rows).times(block.root @ absorbed) for block in added.inputs.blocks])
        steps = self.steps if added.tied else self.steps.reshape(len(added.targets), -1)
        moves[added.targets] += steps @ added.columns[..., rows]
        return moves

    @cached_property
    def _dispersion_after_step(self) -> tuple[float, float]:
        """The dispersion that would be left, and its degrees of freedom, which are infinite where it is fixed."""
        inputs = self.added.inputs
        left, df = max(inputs.pearson - self.statistic, 1e-12 * inputs.pearson), inputs.df - self.df
        if not inputs.family.fixed_dispersion:
            return left / df, df
        if not inputs.shows_dispersion or df < 1 or special.chdtrc(df, left) > 0.05:
            return 1.0, np.inf
        return left / df, df

    @property
    def dispersion(self) -> float:
        return self._dispersion_after_step[0]

    def wald_after(self, coefficient: int) -> float:
        """A present coefficient's z once a single column is added."""
        model = self.added.inputs.model
        root = model.fit.coefficient_root[coefficient]
        change = root @ (self.steps @ self.added.overlap)
        variance = self.dispersion * (root @ root + change**2 / self.statistic)
        return float((model.fit.estimates[coefficient] - change) / np.sqrt(variance))

    @property
    def gain(self) -> float:
        """About twice the log-likelihood that the added columns gain."""
        inputs = self.added.inputs
        if inputs.family.fixed_dispersion:
            return self.statistic
        return -inputs.df * np.log(max(1 - self.statistic / inputs.pearson, 1e-12))

    @cached_property
    def evidence(self) -> float:
        return log_evidence(self.gain, self.df, self.tries)

    @cached_property
    def p_value(self) -> float:
        """The larger of the model's own p-value and a sandwich's, so that other faults do not pass for this one."""
        dispersion, df = self._dispersion_after_step
        if (p_value := self._tail(dispersion, df)) > 0.1 or self.added.inputs.is_table:
            return p_value
        return self._tail(max(dispersion, self._sandwich_dispersion()), df)

    def _tail(self, dispersion: float, df: float) -> float:
        ratio = self.statistic / dispersion
        tail = special.chdtrc(self.df, ratio) if df == np.inf else special.fdtrc(self.df, df, ratio / self.df)
        return min(float(tail) * self.tries, 1.0)

    def _sandwich_dispersion(self) -> float:
        """The dispersion that the rows show along the step, once it is taken."""
        inputs, sums = self.added.inputs, np.zeros(4)
        clusters, pulls = inputs.model.errors.choice.clusters, np.empty(inputs.n)
        for rows in chunks(inputs.n):
            moves, repeats = self.moves(rows), inputs.repeats[rows]
            shares = np.einsum("ai,abi,bi->i", moves, inputs.information[..., rows], moves)
            before = sum(move * block.scores[rows] for move, block in zip(moves, inputs.blocks, strict=True))
            pulls[rows] = left = before - shares
            leverage = np.clip(inputs.leverage[rows] + shares / (self.statistic * repeats), 0, 0.99)
            scale = 1 / (repeats * (1 - leverage))
            sums += left**2 @ scale, before**2 @ scale, left[1:] @ left[:-1], left @ left
        # A long step overshoots, and then leaves larger scores than it found.
        variance, serial = min(sums[:2]), min(sums[2] / max(sums[3], 1e-300), 0.9)
        if clusters is not None:
            variance = max(variance, np.sum(np.bincount(clusters[inputs.rows], pulls) ** 2))
        elif serial > 2 / np.sqrt(inputs.n) and inputs.is_ordered:
            variance *= (1 + serial) / (1 - serial)
        return float(variance / self.statistic)

    @cached_property
    def status(self) -> str:
        """The fault's status, by how far fitted values move in units of the scatter about them.

        Rare events have so much scatter that a doubled rate would pass, so there the events count and not the rows.
        """
        inputs, dispersion = self.added.inputs, self._dispersion_after_step[0]
        size = inputs.total
        has_events = inputs.has_one_mean and inputs.family.has_point_mass and inputs.model.link.name in MULTIPLYING
        if has_events or inputs.model.stratified:
            size = min(size, 4 * inputs.information[0, 0].sum() / dispersion)
        share = np.sqrt(self.statistic / dispersion / size)
        if self._share_of_the_effects < SLIGHT_BESIDE_EFFECTS:  # worth a first curve only if it is most of the scatter
            has_no_curve = all(p.width == 1 for p in inputs.sides[0].predictors)
            return "warning" if has_no_curve and share >= SHIFT.serious else "remark"
        # Much scatter can hide a shift that is large as a ratio.
        is_large = self._reach > np.log(LARGE_RATIOS.get(inputs.model.link.name, np.inf))
        return (SHIFT_OF_A_LARGE_RATIO if is_large else SHIFT).status(share)

    @property
    def _share_of_the_effects(self) -> float:
        """The size of the shift, as a share of the spread that the predictors already give the fitted values."""
        inputs = self.added.inputs
        if self.added.targets != [0]:
            return np.inf
        eta, weights = inputs.typical_eta[rows := inputs.sample()], inputs.precision(0)[rows]
        if (offset := inputs.offset) is not None:
            eta = eta - offset[rows]
        effects = (eta - np.average(eta, weights=weights + 1e-300)) ** 2 @ weights
        return float(np.sqrt(self._sampled_moves**2 @ weights / effects))

    @cached_property
    def _sampled_moves(self) -> Floats:
        return np.abs(self.moves(self.added.inputs.sample())[self.added.targets]).max(axis=0)

    @property
    def _reach(self) -> float:
        """How far one row in twenty moves, on the link's scale."""
        return float(np.quantile(self._sampled_moves, 0.95))

    @property
    def consequence(self) -> str:
        """A sentence on how far off the fitted values are."""
        inputs = self.added.inputs
        if self.status == "remark":
            return HARMLESS
        rows, targets, link = inputs.sample(), self.added.targets, inputs.model.link
        moves, is_share = self._sampled_moves, inputs.family.mean_range == (0, 1)
        if not inputs.has_one_mean:
            if inputs.family.two_part and targets == [0]:
                return f"One expected count in ten is off by {_ratio_phrase(moves)} or more."
            if inputs.model.is_censored:
                return f"In one row in ten, the hazard is off by {_ratio_phrase(moves)} or more."
            if link.name != "logit" or self.added.tied:
                return "It distorts the fitted probabilities."
            return f"In one row in ten, the odds are off by {_ratio_phrase(moves)} or more."
        if link.name == "log" and not is_share:
            return f"One fitted value in ten is off by {_ratio_phrase(moves)} or more."
        change = np.quantile(moves * np.abs(link.derivative(inputs.eta[rows], inputs.mu[rows])), 0.9)
        amount = rounded(100 * min(change, 1) if is_share else change)
        amount += " percentage point" * is_share + "s" * (is_share and amount != "1")
        return f"One fitted value in ten is off by {amount} or more."


def _ratio_phrase(log_moves: Floats) -> str:
    """The ratio that one move in ten exceeds, as in "12%" or "a factor of 3"."""
    factor = np.exp(min(np.quantile(log_moves, 0.9), 7))
    return f"{max(factor - 1, 0.01):.0%}" if factor < 2 else f"a factor of {rounded(factor)}"


def strongest_test(tests: Sequence[ScoreTest]) -> tuple[float, ScoreTest]:
    """The smallest p-value among the leading tests, and the test that gains most of those that are near it."""
    leading = sorted(tests, key=lambda test: -test.evidence)[:3]
    if leading[0].p_value < 1e-6:
        return leading[0].p_value, leading[0]
    least = min(test.p_value for test in leading)
    return least, next(test for test in leading if test.p_value <= max(least, min(NEAR, 100 * least)))
