"""REML estimates of a fit's variances and their effect on its errors, by one scoring step from the fit.

Near its optimum any model is a weighted linear one, whose rows have the covariance V = W⁻¹ + ZΛΛ'Z'. Each variance
parameter j moves V along a matrix Vⱼ. One step of Fisher's scoring along those is Rao's (1971) MINQUE, and is
REML itself in a balanced design. Pⱼ and Qⱼₖ are those of Kenward and Roger (1997).
"""

from dataclasses import dataclass

import numpy as np

from glmcore.design.matrix import Matrix
from glmcore.errors import InputError
from glmcore.fitting.cholesky import semidefinite_power
from glmcore.fitting.mixed.covariance_factor import CovarianceFactor
from glmcore.support.arrays import Floats, Mask
from glmcore.support.interruption import checkpoint
from glmcore.support.lazy import cached_property

# A variance is not estimable where the coefficients leave it less than this share of its information.
LEAST_INFORMATION = 1e-3
# A variance of zero is raised to this share of a group's own error, so that relative changes in it mean something.
FLOOR = 1e-4
MOST_CELLS = 50_000_000  # in all the Pⱼ


@dataclass(frozen=True)
class RowSpread:
    """How the parameters of the spread move the log of each row's variance."""

    design: Matrix
    elasticity: Floats  # times a column of the design, each row's derivative in that parameter
    at_limit: Mask  # parameters that have run to infinity, and stay there
    tail_df: float = np.inf  # of rows that follow Student's t, which say less of their spread than normal ones
    penalty: Floats | float = 0


@dataclass(frozen=True)
class GroupSpread:
    """The group effects' part of a working model's variance."""

    factor: CovarianceFactor
    score_totals: Floats  # Z' times the rows' scores


@dataclass(frozen=True)
class WorkingModel:
    """The weighted linear model that a fit resembles at its optimum."""

    design: Matrix
    weights: Floats
    counts: Floats  # of cases in each row
    rows: RowSpread | None = None
    groups: GroupSpread | None = None
    penalty: Floats | float = 0
    is_restricted: bool = False  # whether its variances are REML's already, so that only their errors are wanted


@dataclass(frozen=True)
class RemlStep:
    """What the REML step changes. The coefficients' matrices are in the columns of `root`, which whiten them."""

    root: Floats
    growth: Floats  # to add to the coefficients' covariance
    covariance_errors: Floats  # independent errors in that covariance, from those in the variances
    spread_step: Floats  # from the parameters of the spread to their restricted estimates
    spread_growth: Floats  # to add to their covariance
    factor_matrix: Floats | None  # Λ at its restricted estimate


class _GroupVariances:
    """A working model's group effects u, as further rows of unit weight.

    Variance parameter j multiplies their covariance by I + Eⱼ.
    """

    def __init__(self, groups: GroupSpread, model: WorkingModel) -> None:
        pattern, self.structure = groups.factor.pattern, groups.factor.structure
        self.basis, self.theta_of, self.score_totals = pattern.basis, pattern.theta_of, groups.score_totals
        self.matrix, self.null = np.zeros((2, *groups.factor.matrix.shape))
        for term in pattern.term_blocks:
            eigenvalues, axes = np.linalg.eigh(groups.factor.matrix[term.span, term.span])
            grouping = self.structure.groupings[term.grouping]
            floor = np.sqrt(FLOOR * grouping.levels / (grouping.columns[term.own.start] ** 2 @ model.weights))
            self.matrix[term.span, term.span] = (axes * np.maximum(np.abs(eigenvalues), floor)) @ axes.T
            self.null[term.span, term.span] = (axes * (np.abs(eigenvalues) < floor)) @ axes.T
        self.factor = CovarianceFactor(pattern, self.matrix)
        self.elimination = self.factor.eliminate(self.structure.squares.totals(model.weights))
        columns = model.design.columns()
        self.modes = self.elimination.solve(self.scaled_totals(columns * model.weights))
        self.design = Matrix.of(columns - self.structure.design.times(self.factor.times(self.modes)))

    def scaled_totals(self, rows: Floats) -> Floats:
        return self.factor.transposed_times(self.structure.design.totals(rows))

    @cached_property
    def directions(self) -> Floats:
        """Each Eⱼ, as the entries of a matrix over all the effects."""
        identity = np.zeros(self.structure.entries)
        identity[self.structure.diagonal] = 1
        return self.structure.sandwiched(self.structure.kroneckers(self.basis, np.eye(len(self.matrix))), identity)

    @cached_property
    def expected_squares(self) -> Floats:
        """The sum over each grouping's levels of I − H⁻¹, laid out as Λ is."""
        total = np.zeros_like(self.matrix)
        for block in self.structure.diagonal_blocks:
            span, (width, _, levels) = self.structure.spans[block.left], block.shape
            total[span, span] = levels * np.eye(width) - block.of(self.elimination.inverse).sum(1).reshape(width, width)
        return total

    def partial_information(self) -> Floats:
        """Twice the group variances' information, less the traces of H⁻¹ E H⁻¹ E."""
        levels = np.concatenate([np.full(len(g.columns), g.levels) for g in self.structure.groupings])
        return np.einsum("jab,kbc,ca->jk", self.basis, self.basis, 2 * self.expected_squares - np.diag(levels))

    def score(self) -> Floats:
        """The full likelihood's score in the variances: zero at the optimum, but where one would go below zero."""
        observed = np.zeros_like(self.matrix)
        scores = self.structure.by_grouping(self.factor.transposed_times(self.score_totals))
        for span, own in zip(self.structure.spans, scores, strict=True):
            observed[span, span] = own @ own.T
        score = np.tensordot(self.theta_of(observed - self.expected_squares) / 2, self.basis, 1)
        return self.theta_of(-semidefinite_power(-self.null @ score @ self.null))

    def feasible_step(self, step: Floats) -> tuple[Floats, Floats]:
        """As much of a step as leaves no variance below zero, and Λ there."""
        identity, inverse = np.eye(len(self.matrix)), np.linalg.inv(self.matrix)
        covariance = semidefinite_power(self.matrix @ (identity + np.tensordot(step, self.basis, 1)) @ self.matrix)
        return self.theta_of(inverse @ covariance @ inverse - identity), semidefinite_power(covariance, 0.5)


def _pseudo_inverse_root(information: Floats) -> Floats:
    """The R for which R R' is the inverse, without the directions of which nothing is known."""
    lengths = np.sqrt(information.diagonal()) + 1e-150
    eigenvalues, axes = np.linalg.eigh(information / np.outer(lengths, lengths))
    known = eigenvalues > 1e-10
    return axes[:, known] / np.sqrt(eigenvalues[known]) / lengths[:, None]


class _VarianceComponents:
    """The variance parameters of a working model: those of the groups, and then those of the rows."""

    def __init__(self, model: WorkingModel) -> None:
        self.model, self.groups = model, model.groups and _GroupVariances(model.groups, model)
        self.design = self.groups.design if self.groups else model.design
        information = self.design.gram(model.weights) + model.penalty
        self.root = _pseudo_inverse_root(information + (self.groups.modes @ self.groups.modes.T if self.groups else 0))
        self.row_parameters = slice(len(self.groups.basis) if self.groups else 0, None)
        self.row_slopes = model.rows.design.columns() * model.rows.elasticity if model.rows else np.empty((0, 1))

    @cached_property
    def _modes(self) -> tuple[Floats, Floats]:
        """The modes that each whitened column of the design would have as a response, and Eⱼ times those."""
        assert self.groups
        modes = self.root.T @ self.groups.modes
        return modes, self.groups.structure.multiply(self.groups.basis[:, None], modes)

    @cached_property
    def covariance_derivatives(self) -> Floats:
        """Pⱼ: each parameter's derivative of the coefficients' covariance."""
        width, derivatives = self.root.shape[1], []
        for row_slope in self.row_slopes:
            checkpoint()
            derivatives.append(self.root.T @ self.design.gram(self.model.weights * row_slope) @ self.root)
        of_groups = self._modes[1] @ self._modes[0].T if self.groups else np.empty(0)
        return np.reshape([*of_groups, *derivatives], (len(of_groups) + len(derivatives), width, width))

    @cached_property
    def _absorbed(self) -> tuple[Floats, Floats]:
        """The totals S and H⁻¹S, where Sⱼ'H⁻¹Sₖ is what the group effects take from Qⱼₖ."""
        assert self.groups
        weighted = self.root.T @ self.design.dense * self.model.weights if self.model.rows else 0
        totals = np.array([*-self._modes[1], *(self.groups.scaled_totals(weighted * each) for each in self.row_slopes)])
        return totals, self.groups.elimination.solve(totals.reshape(-1, totals.shape[-1])).reshape(totals.shape)

    def _spread_gram(self, weights: Floats) -> Floats:
        assert self.model.rows
        return self.model.rows.design.gram(weights * self.model.rows.elasticity**2)

    def full_information(self) -> Floats:
        """The variance parameters' information under the full likelihood: half the trace of V⁻¹VⱼV⁻¹Vₖ."""
        model, groups, twice = self.model, self.groups, np.zeros((len(self.covariance_derivatives),) * 2)
        shares = model.counts
        if groups:
            squares, own = groups.structure.squares, slice(self.row_parameters.start)
            twice[own, own] = groups.partial_information()
            grams = (squares.totals(model.weights * slope) for slope in self.row_slopes)
            changes = [*groups.directions, *(groups.structure.sandwiched(groups.factor.kroneckers, g) for g in grams)]
            twice += groups.elimination.traces(
                np.array(changes), groups.elimination.is_nearly_diagonal and not model.rows
            )
            if model.rows:
                known = groups.factor.covariances(groups.elimination.inverse) * groups.structure.copies
                shares = shares - 2 * model.weights * squares.times(known)
        if model.rows:
            twice[self.row_parameters, self.row_parameters] += self._spread_gram(shares) + 2 * model.rows.penalty
        return twice / 2

    def lost_information(self) -> Floats:
        """The information lost by estimating the coefficients: the trace of Qⱼₖ, less half that of PⱼPₖ."""
        count = len(self.covariance_derivatives)
        flat = self.covariance_derivatives.reshape(count, -1)
        lost = -flat @ flat.T / 2
        if self.groups:
            moved, (totals, solved) = self._modes[1].reshape(self.row_parameters.start, -1), self._absorbed
            lost[: len(moved), : len(moved)] += moved @ moved.T
            lost -= totals.reshape(count, -1) @ solved.reshape(count, -1).T
        if self.model.rows:
            leverage = self.design.squared_norms(self.root) * self.model.weights
            lost[self.row_parameters, self.row_parameters] += self._spread_gram(leverage)
        return lost

    def weighting_error(self, errors: Floats) -> Floats:
        """Kackar and Harville's (1984) covariance that estimated weights add, from independent `errors` in them."""
        derivatives = np.tensordot(errors.T, self.covariance_derivatives, 1)
        added = -np.sum(derivatives @ derivatives, axis=0)
        if self.groups:
            moved = np.tensordot(errors[: self.row_parameters.start].T, self._modes[1], 1)
            totals, solved = (np.tensordot(errors.T, each, 1) for each in self._absorbed)
            added += np.sum(moved @ moved.mT - totals @ solved.mT, axis=0)
        if rows := self.model.rows:
            variances = rows.design.squared_norms(errors[self.row_parameters]) * rows.elasticity**2
            added += self.root.T @ self.design.gram(self.model.weights * variances) @ self.root
        return added


def _step_in_logs(step: Floats, rows: RowSpread | None) -> Floats:
    """The step in log variances, from one that multiplies each variance by 1 + x."""
    if rows is None:
        return step
    largest = np.abs(rows.design.times(step)).max() + 1e-300
    return step * np.log1p(largest) / largest


@np.errstate(all="ignore")
def reml_step(model: WorkingModel) -> RemlStep:
    """Take one scoring step towards REML, and find how much it adds to the covariances."""
    components = _VarianceComponents(model)
    derivatives, groups, row_part = components.covariance_derivatives, components.groups, components.row_parameters
    full, lost = components.full_information(), components.lost_information()
    if model.rows:
        # Lange, Little and Taylor (1989). Nothing is left just where the fit could pass through the rows that count.
        full[row_part, row_part] *= 1 - 3 / (model.rows.tail_df + 3)
        lost[row_part, row_part] *= 1 - 2 / (model.rows.tail_df + 3)
    full_errors = _pseudo_inverse_root(full)
    left, axes = np.linalg.eigh(full_errors.T @ (full - lost) @ full_errors)
    errors = full_errors @ axes / np.sqrt(np.maximum(left, LEAST_INFORMATION**2))
    estimable = errors[:, left > LEAST_INFORMATION]
    score = derivatives.trace(axis1=1, axis2=2) / 2 * (not model.is_restricted)
    if groups:
        score[: row_part.start] += groups.score()
    if model.rows:
        score[row_part][model.rows.at_limit] = 0
    step, matrix = estimable @ (score @ estimable), None
    if groups:
        step[: row_part.start], matrix = groups.feasible_step(step[: row_part.start])
    if model.rows:
        step[row_part][model.rows.at_limit] = 0
    return RemlStep(
        components.root,
        semidefinite_power(np.tensordot(step, derivatives, 1) + 2 * components.weighting_error(estimable)),
        np.tensordot(errors.T, derivatives, 1),
        _step_in_logs(step[row_part], model.rows),
        estimable[row_part] @ estimable[row_part].T - full_errors[row_part] @ full_errors[row_part].T,
        matrix,
    )


def refuse_oversize_spread(of_mean: int, of_spread: int) -> None:
    """Raise InputError if the mean and the spread have too many coefficients for small-sample errors."""
    if of_spread * of_mean**2 > MOST_CELLS:
        raise InputError(
            f"{of_spread:,} coefficients for the spread beside {of_mean:,} for the mean are too many for small-sample "
            'errors. Use fewer, or choose large-sample errors (inference="large_sample").'
        )
