"""Score tests for columns that the model lacks, which need no refit."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special

from glmcore.arrays import Floats
from glmcore.diagnosis.finding import rounded, severity
from glmcore.diagnosis.study import Study


def surprise(statistic: float, df: float, tries: float = 1) -> float:
    """−2 log of a χ² tail, less the price of `tries` looks. It stays finite where the tail underflows."""
    if (tail := special.chdtrc(df, max(statistic, 0))) > 1e-290:
        return float(-2 * np.log(tail * tries))
    return float(statistic - (df - 2) * np.log(statistic / 2) + 2 * special.gammaln(df / 2) - 2 * np.log(tries))


class Addition:
    """Candidate columns, each added to every one of the `targets` among the study's blocks."""

    def __init__(self, study: Study, columns: Floats, targets: Sequence[int]) -> None:
        self.study, self.columns, self.targets = study, columns, targets
        weighted = [[columns * weights for weights in study.information[target]] for target in targets]
        self.overlap = np.vstack(
            [sum(b.matrix.cross(part) @ b.root for b, part in zip(study.blocks, row, strict=True)) for row in weighted]
        )
        gram = np.vstack([np.hstack([row[other] @ columns.T for other in targets]) for row in weighted])
        self.lengths = np.sqrt(np.maximum(np.abs(gram.diagonal()), 1e-300))
        self.information = (gram - self.overlap @ self.overlap.T) / np.outer(self.lengths, self.lengths)
        self.scores = np.concatenate([columns @ study.blocks[target].scores for target in targets]) / self.lengths

    def shift(self, chosen: Sequence[int], tries: float = 1, df: int | None = None) -> "Shift | None":
        """The test of some of the columns. `df` is for a column that was itself picked from a wider space."""
        places = [target * len(self.columns) + j for target in range(len(self.targets)) for j in chosen]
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

    @cached_property
    def moves(self) -> Floats:
        """The change in each block's linear predictor."""
        addition = self.addition
        absorbed = self.steps @ addition.overlap
        moves = -np.array([block.matrix.times(block.root @ absorbed) for block in addition.study.blocks])
        moves[addition.targets] += self.steps.reshape(len(addition.targets), -1) @ addition.columns
        return moves

    @cached_property
    def _left(self) -> tuple[float, float]:
        """The dispersion that would be left, and its degrees of freedom. Infinite where the family fixes it."""
        study = self.addition.study
        left, df = max(study.pearson - self.statistic, 1e-12 * study.pearson), study.df - self.df
        if not study.family.fixed_dispersion:
            return left / df, df
        if study.model.is_binary or study.is_table or df < 1 or special.chdtrc(df, left) > 0.05:
            return 1.0, np.inf
        return left / df, df

    @property
    def dispersion(self) -> float:
        return self._left[0]

    def wald_after(self, coefficient: int) -> float:
        """A present coefficient's z once a single column is added."""
        model = self.addition.study.model
        root = model.information_root[coefficient]
        change = root @ (self.steps @ self.addition.overlap)
        variance = self.dispersion * (root @ root + change**2 / self.statistic)
        return float((model.estimates[coefficient] - change) / np.sqrt(variance))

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
        return self._tail(max(dispersion, self._sandwich(dispersion)), df)

    def _tail(self, dispersion: float, df: float) -> float:
        ratio = self.statistic / dispersion
        tail = special.chdtrc(self.df, ratio) if df == np.inf else special.fdtrc(self.df, df, ratio / self.df)
        return min(float(tail) * self.tries, 1.0)

    def _sandwich(self, dispersion: float) -> float:
        """The dispersion that the rows show along the step, once it is taken."""
        study, moves = self.addition.study, self.moves
        shares = np.einsum("ai,abi,bi->i", moves, study.information, moves)
        left = sum(move * block.scores for move, block in zip(moves, study.blocks, strict=True)) - shares
        leverage = np.clip(study.leverage + shares / (self.statistic * study.repeats), 0, 0.99)
        variance = left**2 @ (1 / (study.repeats * (1 - leverage))) + dispersion * (leverage @ shares)
        serial = min(left[1:] @ left[:-1] / max(left @ left, 1e-300), 0.9)
        if serial > 2 / np.sqrt(study.n) and study.is_ordered:
            variance *= (1 + serial) / (1 - serial)
        return float(variance / self.statistic)

    @property
    def status(self) -> str:
        """By how far fitted values move, in units of the scatter about them."""
        return severity(np.sqrt(self.statistic / self._left[0] / self.addition.study.total), 0.07, 0.7)

    @property
    def consequence(self) -> str:
        study = self.addition.study
        if self.status == "remark":
            return "It moves the fitted values too little to matter."
        point, link = study.point, study.model.link
        rows = study.sample()
        moves, is_share = self.moves[0][rows], study.family.mean_range == (0, 1)
        if link.name == "log" and not is_share:
            factor = np.exp(min(np.quantile(np.abs(moves), 0.9), 7))
            amount = f"{factor - 1:.0%}" if factor < 2 else f"a factor of {rounded(factor)}"
        else:
            change = np.quantile(np.abs(moves * link.slope(point.eta[rows], point.mu[rows])), 0.9)
            amount = f"{rounded(100 * min(change, 1))} percentage points" if is_share else rounded(change)
        return f"One fitted value in ten is off by {amount} or more."


def strongest(shifts: Sequence[Shift], level: float = 0.02) -> tuple[float, Shift]:
    """The smallest p-value among the leading shifts, and the one that gains most of those that are near it."""
    leading = sorted(shifts, key=lambda shift: -shift.evidence)[:3]
    if leading[0].p_value < 1e-6:
        return leading[0].p_value, leading[0]
    least = min(shift.p_value for shift in leading)
    return least, next(shift for shift in leading if shift.p_value <= max(least, min(level, 100 * least)))
