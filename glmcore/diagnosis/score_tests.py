"""Score tests for columns that the model lacks, which need no refit."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import special

from glmcore.diagnosis.finding import rounded, severity
from glmcore.diagnosis.inputs.base import Study
from glmcore.support.arrays import Floats, Integers, chunks
from glmcore.support.lazy import cached_property

MULTIPLYING = ("log", "logit", "cloglog", "probit")  # links under which a shift multiplies a small mean
LARGE_RATIOS = {"log": np.log(1.25), "logit": np.log(1.6)}
SLIGHT = 0.1


def surprise(statistic: float, df: float, tries: float = 1) -> float:
    """−2 log of a χ² tail, less the price of `tries` looks. It stays finite where the tail underflows."""
    if (tail := special.chdtrc(df, max(statistic, 0))) > 1e-290:
        return float(-2 * np.log(tail * tries))
    return float(statistic - (df - 2) * np.log(statistic / 2) + 2 * special.gammaln(df / 2) - 2 * np.log(tries))


class Addition:
    """Candidate columns for the `targets` among the study's blocks.

    Each target gets its own coefficient for each column. If `columns` is a stack with one entry for each target,
    they share one instead.
    """

    def __init__(self, study: Study, columns: Floats, targets: Sequence[int]) -> None:
        self.study, self.columns, self.targets, self.tied = study, columns, list(targets), columns.ndim == 3
        own = columns if self.tied else [columns] * len(targets)
        size, count = columns.shape[-2], 1 if self.tied else len(targets)
        self.overlap, self.scores = np.zeros((count * size, study.blocks[0].root.shape[1])), np.zeros(count * size)
        gram = np.zeros((count * size, count * size))
        places = {t: slice(i % count * size, (i % count + 1) * size) for i, t in enumerate(targets)}
        for (target, place), values in zip(places.items(), own, strict=True):
            self.scores[place] += values @ study.blocks[target].scores
            for index, block in enumerate(study.blocks):
                products = np.zeros((size, block.matrix.width))
                for rows in block.matrix.blocks(2 * size):
                    weighted = values[:, rows] * study.information[target, index, rows]
                    products += block.matrix.rows(rows).cross(weighted)
                    if index in places:
                        gram[place, places[index]] += weighted @ own[self.targets.index(index)][:, rows].T
                self.overlap[place] += products @ block.root
        if study.model.is_mixed:
            pulls = np.zeros((count * size, study.n))
            for (target, place), values in zip(places.items(), own, strict=True):
                pulls[place] += values * study.information[target, 0]
            gram -= (taken := study.group_moves(pulls)) @ pulls.T
            for block, weights in zip(study.blocks, study.information[0], strict=True):
                self.overlap -= block.matrix.cross(taken * weights) @ block.root
        self.lengths = np.sqrt(np.maximum(np.abs(gram.diagonal()), 1e-300))
        self.information = (gram - self.overlap @ self.overlap.T) / np.outer(self.lengths, self.lengths)
        self.scores /= self.lengths

    def shift(self, chosen: Sequence[int], tries: float = 1, df: int | None = None) -> "Shift | None":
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
        if self.study.df - df < (0 if self.study.family.fixed_dispersion else 2):
            return None
        return Shift(self, steps / self.lengths, float(steps @ self.scores), df, tries)


@dataclass(frozen=True)
class Shift:
    """One scoring step towards the model that has the added columns."""

    addition: Addition
    steps: Floats
    statistic: float  # at a dispersion of 1
    df: int
    tries: float

    def moves(self, rows: slice | Integers = slice(None)) -> Floats:
        """The change in each block's linear predictor."""
        return self._with_groups[:, rows] if self.addition.study.model.is_mixed else self._of_coefficients(rows)

    @cached_property
    def _with_groups(self) -> Floats:
        return self.addition.study.with_groups_following(self._of_coefficients(slice(None)))

    def _of_coefficients(self, rows: slice | Integers) -> Floats:
        addition = self.addition
        absorbed = -self.steps @ addition.overlap
        moves = np.array([block.matrix.rows(rows).times(block.root @ absorbed) for block in addition.study.blocks])
        steps = self.steps if addition.tied else self.steps.reshape(len(addition.targets), -1)
        moves[addition.targets] += steps @ addition.columns[..., rows]
        return moves

    @cached_property
    def _left(self) -> tuple[float, float]:
        """The dispersion that would be left, and its degrees of freedom. Infinite where the family fixes it."""
        study = self.addition.study
        left, df = max(study.pearson - self.statistic, 1e-12 * study.pearson), study.df - self.df
        if not study.family.fixed_dispersion:
            return left / df, df
        if not study.shows_dispersion or df < 1 or special.chdtrc(df, left) > 0.05:
            return 1.0, np.inf
        return left / df, df

    @property
    def dispersion(self) -> float:
        return self._left[0]

    def wald_after(self, coefficient: int) -> float:
        """A present coefficient's z once a single column is added."""
        model = self.addition.study.model
        root = model.fit.coefficient_root[coefficient]
        change = root @ (self.steps @ self.addition.overlap)
        variance = self.dispersion * (root @ root + change**2 / self.statistic)
        return float((model.fit.estimates[coefficient] - change) / np.sqrt(variance))

    @property
    def gain(self) -> float:
        study = self.addition.study
        if study.family.fixed_dispersion:
            return self.statistic
        return -study.df * np.log(max(1 - self.statistic / study.pearson, 1e-12))

    @cached_property
    def evidence(self) -> float:
        return surprise(self.gain, self.df, self.tries)

    @cached_property
    def p_value(self) -> float:
        """The larger of the model's own and a sandwich's, so that other faults do not pass for this one."""
        dispersion, df = self._left
        if (p_value := self._tail(dispersion, df)) > 0.1 or self.addition.study.is_table:
            return p_value
        return self._tail(max(dispersion, self._sandwich()), df)

    def _tail(self, dispersion: float, df: float) -> float:
        ratio = self.statistic / dispersion
        tail = special.chdtrc(self.df, ratio) if df == np.inf else special.fdtrc(self.df, df, ratio / self.df)
        return min(float(tail) * self.tries, 1.0)

    def _sandwich(self) -> float:
        """The dispersion that the rows show along the step, once it is taken."""
        study, sums = self.addition.study, np.zeros(4)
        clusters, pulls = study.model.errors.choice.clusters, np.empty(study.n)
        for rows in chunks(study.n):
            moves, repeats = self.moves(rows), study.repeats[rows]
            shares = np.einsum("ai,abi,bi->i", moves, study.information[..., rows], moves)
            before = sum(move * block.scores[rows] for move, block in zip(moves, study.blocks, strict=True))
            pulls[rows] = left = before - shares
            leverage = np.clip(study.leverage[rows] + shares / (self.statistic * repeats), 0, 0.99)
            scale = 1 / (repeats * (1 - leverage))
            sums += left**2 @ scale, before**2 @ scale, left[1:] @ left[:-1], left @ left
        # A long step overshoots, and then leaves larger scores than it found.
        variance, serial = min(sums[:2]), min(sums[2] / max(sums[3], 1e-300), 0.9)
        if clusters is not None:
            variance = max(variance, np.sum(np.bincount(clusters[study.rows], pulls) ** 2))
        elif serial > 2 / np.sqrt(study.n) and study.is_ordered:
            variance *= (1 + serial) / (1 - serial)
        return float(variance / self.statistic)

    @cached_property
    def status(self) -> str:
        """By how far fitted values move, in units of the scatter about them.

        Rare events have so much scatter that a doubled rate would pass, so there the events count and not the rows.
        """
        study, dispersion = self.addition.study, self._left[0]
        size = study.total
        if study.has_one_mean and study.family.has_point_mass and study.model.link.name in MULTIPLYING:
            size = min(size, 4 * study.information[0, 0].sum() / dispersion)
        share = np.sqrt(self.statistic / dispersion / size)
        if self._share_of_the_effects < SLIGHT:  # worth a first curve only if it is most of the scatter
            return severity(share, 0.7) if all(p.width == 1 for p in study.sides[0].predictors) else "remark"
        # Much scatter can hide a shift that is large as a ratio.
        is_large = self._reach > LARGE_RATIOS.get(study.model.link.name, np.inf)
        return severity(share, 0.07 if is_large else 0.14, 0.7)

    @property
    def _share_of_the_effects(self) -> float:
        """Little scatter can make much of a shift that is slight beside what the predictors already do."""
        study = self.addition.study
        if self.addition.targets != [0]:
            return np.inf
        eta, weights = study.typical_eta[rows := study.sample()], study.precision(0)[rows]
        if (offset := study.offset) is not None:
            eta = eta - offset[rows]
        effects = (eta - np.average(eta, weights=weights + 1e-300)) ** 2 @ weights
        return float(np.sqrt(self._sampled_moves**2 @ weights / effects))

    @cached_property
    def _sampled_moves(self) -> Floats:
        return np.abs(self.moves(self.addition.study.sample())[self.addition.targets]).max(axis=0)

    @property
    def _reach(self) -> float:
        """How far one row in twenty moves, on the link's scale."""
        return float(np.quantile(self._sampled_moves, 0.95))

    @property
    def consequence(self) -> str:
        study = self.addition.study
        if self.status == "remark":
            return "It moves the fitted values too little to matter."
        rows, targets, link = study.sample(), self.addition.targets, study.model.link
        moves, is_share = self._sampled_moves, study.family.mean_range == (0, 1)
        if not study.has_one_mean:
            if study.family.two_part and targets == [0]:
                return f"One expected count in ten is off by {_factor(moves)} or more."
            if link.name != "logit" or self.addition.tied:
                return "It distorts the fitted probabilities."
            return f"In one row in ten, the odds are off by {_factor(moves)} or more."
        if link.name == "log" and not is_share:
            return f"One fitted value in ten is off by {_factor(moves)} or more."
        change = np.quantile(moves * np.abs(link.slope(study.eta[rows], study.mu[rows])), 0.9)
        amount = rounded(100 * min(change, 1) if is_share else change)
        amount += " percentage point" * is_share + "s" * (is_share and amount != "1")
        return f"One fitted value in ten is off by {amount} or more."


def _factor(log_moves: Floats) -> str:
    factor = np.exp(min(np.quantile(log_moves, 0.9), 7))
    return f"{max(factor - 1, 0.01):.0%}" if factor < 2 else f"a factor of {rounded(factor)}"


def strongest(shifts: Sequence[Shift], level: float = 0.02) -> tuple[float, Shift]:
    """The smallest p-value among the leading shifts, and the one that gains most of those that are near it."""
    leading = sorted(shifts, key=lambda shift: -shift.evidence)[:3]
    if leading[0].p_value < 1e-6:
        return leading[0].p_value, leading[0]
    least = min(shift.p_value for shift in leading)
    return least, next(shift for shift in leading if shift.p_value <= max(least, min(level, 100 * least)))
