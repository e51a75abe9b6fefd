"""A fitted model as the checks see it: scores and information by row, whatever the family."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from glmcore.design.matrix import Matrix
from glmcore.diagnosis.finding import Remedy
from glmcore.diagnosis.model_layout import layout_of
from glmcore.diagnosis.refitting import Refits
from glmcore.families import Family, Response
from glmcore.formula.survival import measured_part
from glmcore.formula.syntax import Node, column_name, names_in
from glmcore.formula.terms import Formula
from glmcore.formula.values import BasisColumns, Factor, take_rows
from glmcore.labels import Labels
from glmcore.models.model import Model
from glmcore.proposals.layout import TableLayout
from glmcore.study import NO_STUDY, Study
from glmcore.support.arrays import Floats, Integers
from glmcore.support.lazy import cached_property

SAMPLE = 2000
CHEAP = 100_000  # values in a design that is small enough to treat row by row


@dataclass(frozen=True)
class ScoreBlock:
    """One linear predictor: its columns, their rows of the covariance root, and each row's score for it."""

    matrix: Matrix
    root: Floats
    scores: Floats


@dataclass(frozen=True, eq=False)
class Covariate:
    """One variable of the formula, on the fitted rows."""

    node: Node
    labels: Labels
    values: Floats  # standardised numbers, or a factor's codes
    levels: tuple[str, ...] = ()
    raw: Floats | None = None  # the numbers before standardising
    width: int = 1  # the columns of a basis such as poly()

    @cached_property
    def columns(self) -> tuple[str, ...]:
        return tuple(names_in(self.node))

    @property
    def name(self) -> str:
        return column_name(self.node)

    @property
    def title(self) -> str:
        return self.labels.title(self.name) if len(self.columns) == 1 else self.labels.of(self.node)

    def level_title(self, code: int) -> str:
        return self.labels.level_of(self.node, self.levels[code])


@dataclass(frozen=True, eq=False)
class FormulaPart:
    """The terms on one side of any |, and the blocks that a further term would enter."""

    formula: Formula
    predictors: list[Covariate]
    blocks: list[int]
    part: str = ""  # "count" or "zero" in a two-part model

    @property
    def where(self) -> str:
        return f" in the {self.part} part" if self.part else ""


class CheckInputs(ABC):
    """What the checks read of a fit. Scores and information include the weights; the rest is for a single case."""

    rows: Integers | slice  # of the model's; under separation, those of the limiting fit
    response: Response
    rank: float
    repeats: Floats  # how many independent draws each row stands for
    shrinkage: float  # scales importance weights to their worth
    eta: Floats
    # The GLM family of a count or an amount. A two-part model has one for the rows above zero.
    kernel: Family | None
    mu: Floats  # the mean that the first linear predictor gives
    study: Study = NO_STUDY
    has_one_mean = True  # or else there are categories, or a zero part
    has_absorbing_effects = False  # whether `group_moves` takes up any part of a change

    def __init__(self, model: Model) -> None:
        self.model, self.spec, self.formula = model, model.spec, model.design.formula
        self.family = model.family
        self.n, self.total = len(self.repeats), float(self.repeats.sum())
        self.df = self.total - self.rank
        self.refits = Refits(model)

    @cached_property
    @abstractmethod
    def blocks(self) -> list[ScoreBlock]: ...

    @cached_property
    @abstractmethod
    def information(self) -> Floats:
        """The information between each pair of linear predictors, by row: blocks × blocks × rows."""

    @cached_property
    @abstractmethod
    def sides(self) -> list[FormulaPart]: ...

    @cached_property
    @abstractmethod
    def residuals(self) -> Floats:
        """Pearson residuals, under the kernel if there is one."""

    @cached_property
    @abstractmethod
    def deviances(self) -> Floats: ...

    @cached_property
    def layout(self) -> TableLayout:
        return layout_of(self.model, self.rows if self.n < self.model.n else slice(None))

    @property
    def spent_on_the_mean(self) -> float:
        """The degrees of freedom of the first linear predictor, with those of any groups."""
        width = self.blocks[0].matrix.width
        return max(self.rank, width) if self.model.is_mixed else width

    @property
    def theta(self) -> float:
        """The negative binomial's θ, which is infinite for any other family."""
        return self.model.shape.get("theta", np.inf)

    @property
    def linked(self) -> tuple[Floats, list[int]]:
        """The linear predictors that the link acts on, and their blocks."""
        return self.typical_eta, [0]

    @property
    def typical_eta(self) -> Floats:
        """The first linear predictor without any group effects, which follow the residuals."""
        return self.eta

    @property
    def offset(self) -> Floats | None:
        frame, nodes = self.model.frame, self.formula.offsets
        return np.sum([frame.numbers(node, "offset")[self.rows] for node in nodes], axis=0) if nodes else None

    def as_fitted(self, columns: Floats) -> Floats:
        """Further columns as the fit would take them: whitened, where its residuals are correlated."""
        return self.model.correlation.whiten(columns) if self.model.correlation else columns

    def group_moves(self, pulls: Floats) -> Floats:
        """How far a mixed model's group effects would move each row, were these added to the first block's scores."""
        return np.zeros_like(pulls)

    def with_groups_following(self, moves: Floats) -> Floats:
        """Changes in each block's linear predictor, less what the group effects would take back."""
        moves[0] -= self.group_moves(np.einsum("bi,bi->i", self.information[0], moves))
        return moves

    def group_residuals(self, codes: Integers) -> Floats:
        """How far each of a mixed model's groups lies from a typical one, in standard deviations."""
        weights = self.precision(0)
        variances = np.bincount(codes, weights * (1 - self.group_moves(weights)))
        return np.bincount(codes, self.blocks[0].scores) / np.sqrt(np.maximum(variances, 1e-300))

    @cached_property
    def outcome_probabilities(self) -> Floats:
        """The probability of each outcome in each row, where `is_categorical`."""
        return np.array([1 - self.mu, self.mu])

    @property
    def series(self) -> Floats:
        """One or more rows of residuals in which to seek dependence."""
        return self.residuals[None]

    @cached_property
    def winsorised_residuals(self) -> Floats:
        """`series` centred, and clipped at three standard deviations so that two far rows together prove nothing."""
        limit = 3 * np.sqrt(np.mean(self.series**2, axis=1, keepdims=True))
        residuals = np.clip(self.series, -limit, limit)
        return residuals - np.average(residuals, axis=1, weights=self.repeats, keepdims=True)

    @property
    def selection(self) -> Floats:
        """The kernel's chance of giving a count that the model would take from it."""
        return np.ones(self.n)

    @cached_property
    def weights(self) -> Floats:
        """The precision of one repeat."""
        if not self.family.fixed_dispersion:
            return self.response.per_case.weights
        return np.ones(self.n) if self.response.trials is None else self.response.trials

    @cached_property
    def pearson(self) -> float:
        return float(self.residuals**2 @ self.repeats)

    @cached_property
    def has_scatter(self) -> bool:
        is_exact = self.model.fit.is_exact
        return self.df >= 1 and not is_exact and 1e-10 * self.family.fixed_dispersion < self.pearson < np.inf

    @property
    def has_labels(self) -> bool:
        """Whether a row can be left out by its label."""
        return bool(self.model.table.index.is_unique) or self.has_copies

    @cached_property
    def has_copies(self) -> bool:
        """Whether rows are written out several times, each under one label, as a frequency table's cases are."""
        if (index := self.model.frame.index).is_unique:
            return False
        is_copy = (index[1:] == index[:-1]) & (np.diff(self.model.response.y) == 0)
        return len(index) - np.count_nonzero(is_copy) == index.nunique()

    @property
    def is_categorical(self) -> bool:
        return self.model.is_binary or bool(self.model.categories)

    @cached_property
    def shows_dispersion(self) -> bool:
        """Whether the Pearson statistic measures the spread about the whole fit."""
        fixed_by_nature = self.family.fixed_dispersion and (
            self.is_categorical or self.is_table or self.model.has_single_events
        )
        return not (fixed_by_nature or self.family.two_part)

    @property
    def scale(self) -> float:
        if self.shows_dispersion and self.df > 0:
            return self.pearson / self.df
        return np.inf if self.shows_dispersion and not self.family.fixed_dispersion else 1.0

    @cached_property
    def leverage(self) -> Floats:
        """Each row's leverage. Here it is the mean, which serves where each row has little."""
        return np.full(self.n, min(self.rank / self.total, 0.9))

    def precision(self, block: int) -> Floats:
        """Each row's information for one linear predictor, raised to zero where it is negative, as under cauchit."""
        own = self.information[block, block]
        return own if own.min(initial=0) == 0 else np.maximum(own, 0)

    def hat_between(self, firsts: Integers, seconds: Integers) -> float:
        """The mean entry of the hat matrix of `series` between these pairs of rows."""
        return float(np.mean(np.sum(self.whitened(firsts) * self.whitened(seconds), axis=0)))

    def whitened(self, rows: Integers) -> Floats:
        """A column for each row, whose products are the entries of the first block's hat matrix."""
        block = self.blocks[0]
        return block.matrix.rows(rows).times(block.root.T) * np.sqrt(
            np.abs(self.information[0, 0, rows]) / self.repeats[rows]
        )

    def sample(self, size: int = SAMPLE) -> Integers | slice:
        """About `size` rows, spread evenly by the golden ratio so as to fall in step with no layout."""
        if self.n <= 1.5 * size:
            return slice(None)
        return ((np.arange(size) + evenly_spread(size)) * (self.n / size)).astype(np.intp)

    def labels(self, rows: Integers) -> tuple[str, ...]:
        return tuple(map(str, self.model.frame.index[self.rows][rows]))

    def column(self, name: str) -> Any:
        return take_rows(self.model.frame.column(name), self.rows)

    def predictors_of(self, formula: Formula) -> list[Covariate]:
        """A formula's variables. A column that enters in several forms, as in x + I(x^2), counts once."""
        found: dict[Any, Covariate] = {}
        for node in formula.variables:
            value: Any = take_rows(self.model.frame.values[node], self.rows)
            if isinstance(value, Factor):
                found[node] = Covariate(node, self.model.labels, value.codes, value.levels)
                continue
            key, width = names[0] if len(names := names_in(node)) == 1 else node, 1
            if isinstance(value, BasisColumns) or key in found:
                width = len(value.values) if isinstance(value, BasisColumns) else 1
                node, width = (found[key].node, found[key].width + width) if key in found else (node, width)
                value = self.column(key) if isinstance(key, str) else None
            if isinstance(value, np.ndarray):
                centred = value - value.mean()
                if 1e-14 * abs(value[0]) < (spread := np.sqrt(centred @ centred / self.n)) < np.inf:
                    found[key] = Covariate(
                        node, self.model.labels, np.divide(centred, spread, out=centred), raw=value, width=width
                    )
        return list(found.values())

    @cached_property
    def cells(self) -> Integers:
        """A number for each combination of the factors' levels."""
        cells = np.zeros(self.n, dtype=np.intp)
        for predictor in self.sides[0].predictors:
            if predictor.levels:
                cells = cells * len(predictor.levels) + predictor.values
        return cells

    @cached_property
    def is_table(self) -> bool:
        """Whether there is one count for each cell, so that what is left over can only be interaction."""
        factors = self.family.fixed_dispersion and all(predictor.levels for predictor in self.sides[0].predictors)
        return factors and self.n <= CHEAP and len(np.unique(self.cells)) == self.n

    @cached_property
    def is_ordered(self) -> bool:
        """Whether the order of the rows could mean anything. Not if they were sorted by the response."""
        if self.is_table or self.total > self.n or self.has_copies:
            return False
        y = self.response.y
        steps, expected = np.diff(y), np.diff(self.mu)
        runs = 1 + np.count_nonzero((steps != 0) | (np.abs(expected) > 1e-12 * np.abs(self.mu[1:])))
        if runs < 0.95 * self.n and runs <= len(np.unique(y + 1j * self.mu.astype(np.float32))):
            return False  # all rows that are alike stand together, as when a tally is written out
        if self.family.has_point_mass or not self.response.observed.all():
            # Outcomes entered in batches change far less often than any likely dependence would have them.
            kinds = (y if self.is_categorical else self.response.observed & (y > 0)).astype(np.intp)
            shares = np.bincount(kinds) / self.n
            if np.count_nonzero(np.diff(kinds)) < (1 - shares @ shares) * self.n / 4:
                return False
        for pairs in (slice(None), self.cells[1:] == self.cells[:-1]):
            way, fitted_way = np.sign(steps[pairs]), np.sign(expected[pairs])
            if len(way) <= self.n / 4:
                continue
            changes = np.count_nonzero(way)
            drift = abs(way.sum()) / max(changes, 1)
            # A rising series is not sorted if the fitted values rise with it.
            explained = changes > 5 and way @ fitted_way > 0.9 * drift * changes and abs(fitted_way.mean()) > 0.5
            if not explained and (changes < 3 or drift > 0.4 + changes**-0.5 or drift == 1):
                return False
        return True

    @property
    def response_name(self) -> str:
        node = measured_part(self.formula.response)
        return column_name(node) if self.response.trials is None else names_in(node)[0]

    @property
    def response_title(self) -> str:
        return self.model.labels.of_term(self.response_name)

    def remedy(self, label: str, **changes: Any) -> Remedy:
        return Remedy(label, replace(self.spec, **changes))


def evenly_spread(count: int) -> Floats:
    """Numbers between 0 and 1 that serve as random ones, and never change."""
    return (np.arange(count) * 0.6180339887 + 0.5) % 1
