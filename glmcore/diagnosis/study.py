"""A fitted model as the checks see it: scores and information by row, whatever the family."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from glmcore.arrays import Floats, Integers
from glmcore.diagnosis.chance import repeats_of
from glmcore.diagnosis.finding import Remedy
from glmcore.fitting.likelihood import Point
from glmcore.formula.evaluation import Evaluator
from glmcore.formula.syntax import Node, names_in, plain
from glmcore.formula.values import Columns, Factor, take
from glmcore.matrix import Matrix
from glmcore.model import Model
from glmcore.spec import ModelSpec

SAMPLE = 2000
CHEAP = 100_000  # values in a design that is small enough to treat row by row


@dataclass(frozen=True)
class Block:
    """One linear predictor: its columns, their rows of the covariance root, and each row's score for it."""

    matrix: Matrix
    root: Floats
    scores: Floats


@dataclass(frozen=True, eq=False)
class Predictor:
    node: Node
    values: Floats  # standardised numbers, or a factor's codes
    levels: tuple[str, ...] = ()
    raw: Floats | None = None  # the numbers before standardising
    width: int = 1  # the columns of a basis such as poly()

    @cached_property
    def columns(self) -> tuple[str, ...]:
        return tuple(names_in(self.node))

    @property
    def name(self) -> str:
        return self.columns[0] if len(self.columns) == 1 else plain(self.node)


class Study:
    """Under separation it covers the rows of the limiting fit. Rows' values are for one repeat of the row."""

    def __init__(self, model: Model) -> None:
        self.model, self.spec, self.formula = model, ModelSpec.of(model), model.design.formula
        separation = model.estimate.separation
        self.rows: Integers | slice = slice(None) if separation is None else np.flatnonzero(~separation.rows)
        self.point: Point = model.estimate.point
        self.family, self.response = model.family, self.point.likelihood.response
        self.n, self.rank = len(self.point.mu), len(self.point.coefficients)
        self.repeats, self.shrinkage = repeats_of(self.point)
        self.total = float(self.repeats.sum())
        self.df = self.total - self.rank

    @cached_property
    def weights(self) -> Floats:
        """The precision of one repeat."""
        if not self.family.fixed_dispersion:
            return self.response.weights
        return np.ones(self.n) if self.response.trials is None else self.response.trials

    @cached_property
    def blocks(self) -> list[Block]:
        point = self.point
        scores = point.row_scores
        if self.model.method == "firth":
            scores = scores + point.leverage * self.model.link.bend(point.eta, point.mu) / 2
        root = point.covariance_root / np.sqrt(self.shrinkage)
        return [Block(point.likelihood.matrix, root, scores * self.shrinkage)]

    @cached_property
    def information(self) -> Floats:
        """Blocks by blocks by rows."""
        return self.point.likelihood.working_weights(self.point.eta, self.point.mu)[None, None] * self.shrinkage

    @cached_property
    def residuals(self) -> Floats:
        """Pearson's."""
        mu = self.point.mu
        return (self.response.y - mu) * np.sqrt(self.weights / self.family.variance(mu))

    @cached_property
    def pearson(self) -> float:
        return float(self.residuals**2 @ self.repeats)

    @cached_property
    def deviances(self) -> Floats:
        return np.maximum(self.family.unit_deviance(self.response.y, self.point.mu) * self.weights, 0)

    @cached_property
    def leverage(self) -> Floats:
        """In a large table, where each row has little, the mean stands for all."""
        if self.n * self.rank > CHEAP and self.n > 20 * self.rank:
            return np.full(self.n, self.rank / self.total)
        return np.minimum(self.point.leverage / self.repeats, 1)

    def whitened(self, rows: Integers | slice) -> Floats:
        """A column for each row, whose products are the entries of the hat matrix."""
        block = self.blocks[0]
        return block.matrix.rows(rows).times(block.root.T) * np.sqrt((self.information[0, 0] / self.repeats)[rows])

    def sample(self, size: int = SAMPLE) -> Integers | slice:
        """Rows spread evenly by the golden ratio, which falls in step with no layout."""
        if self.n <= 1.5 * size:
            return slice(None)
        return ((np.arange(size) + np.arange(size) * 0.6180339887 % 1) * (self.n / size)).astype(np.intp)

    def labels(self, rows: Integers) -> tuple[str, ...]:
        return tuple(map(str, self.model.frame.index[self.rows][rows]))

    def column(self, name: str) -> Any:
        frame = self.model.frame
        return take(take(Evaluator(frame.data).column(name), frame.rows), self.rows)

    @cached_property
    def predictors(self) -> list[Predictor]:
        """A column that enters in several forms, as in x + I(x^2), counts once."""
        found: dict[Any, Predictor] = {}
        for node in self.formula.variables:
            value, names = take(self.model.frame.values[node], self.rows), names_in(node)
            if isinstance(value, Factor):
                found[node] = Predictor(node, value.codes, value.levels)
                continue
            key, width = names[0] if len(names) == 1 else node, 1
            if isinstance(value, Columns) or key in found:
                width = len(value.values) if isinstance(value, Columns) else 1
                node, width = (found[key].node, found[key].width + width) if key in found else (node, width)
                value = self.column(key) if isinstance(key, str) else None
            if isinstance(value, np.ndarray) and np.isfinite(spread := value.std()) and spread > 0:
                found[key] = Predictor(node, (value - value.mean()) / spread, raw=value, width=width)
        return list(found.values())

    @cached_property
    def cells(self) -> Integers:
        """A number for each combination of the factors' levels."""
        cells = np.zeros(self.n, dtype=np.intp)
        for predictor in self.predictors:
            if predictor.levels:
                cells = cells * len(predictor.levels) + predictor.values
        return cells

    @cached_property
    def is_table(self) -> bool:
        """One count for each cell. What is left over is then interaction, with no replicates to say otherwise."""
        factors = self.family.fixed_dispersion and all(predictor.levels for predictor in self.predictors)
        return factors and self.n <= CHEAP and len(np.unique(self.cells)) == self.n

    @cached_property
    def is_ordered(self) -> bool:
        """Whether the order of the rows could mean anything. Not if they were sorted by the response."""
        if self.is_table or self.total > self.n:
            return False
        steps, expected = np.diff(self.response.y), np.diff(self.point.mu)
        # Categories entered in batches change far less often than any likely dependence would have them.
        if self.model.is_binary and np.count_nonzero(steps) < self.response.y.var() * self.n / 2:
            return False
        for pairs in (slice(None), self.cells[1:] == self.cells[:-1]):
            way, fitted_way = np.sign(steps[pairs]), np.sign(expected[pairs])
            changes = np.count_nonzero(way)
            drift = abs(way.sum()) / max(changes, 1)
            # A rising series is not sorted if the fitted values rise with it.
            explained = changes > 5 and way @ fitted_way > 0.9 * drift * changes and abs(fitted_way.mean()) > 0.5
            if len(way) > self.n / 4 and not explained and (changes < 3 or drift > 0.4 + changes**-0.5 or drift == 1):
                return False
        return True

    @property
    def response_name(self) -> str:
        names = names_in(self.formula.response)
        return names[0] if names else plain(self.formula.response)

    def remedy(self, label: str, **changes: Any) -> Remedy:
        return Remedy(label, replace(self.spec, **changes))
