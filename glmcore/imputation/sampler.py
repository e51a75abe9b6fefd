"""The chains that fill the gaps: each column in turn, from its own model times the response's likelihood."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from glmcore.formula.evaluation import Evaluator
from glmcore.formula.values import Factor, take_rows
from glmcore.imputation.columns import IncompleteColumn
from glmcore.imputation.convergence import MOST_SWEEPS, Trace
from glmcore.imputation.covariates import CovariateModel, NominalModel, OrderedModel
from glmcore.imputation.designs import to_orthonormal
from glmcore.imputation.group_effects import GroupTotals
from glmcore.imputation.outcome import Candidates, OutcomeModel
from glmcore.imputation.regression import SWEEPS_TO_ARRIVE
from glmcore.support.arrays import Floats, Integers, consecutive_slices
from glmcore.support.interruption import checkpoint, report_progress

Draw = dict[str, Floats]  # by column, the numbers in its gaps


@dataclass(frozen=True)
class ImputationProblem:
    """The rows to fill. Arrays by row hold those that the model will use."""

    incomplete: list[IncompleteColumn]
    complete: dict[str, Floats | Factor]  # the other columns that the predictors read
    given: Floats  # columns by rows: all that is known of each row, but for its response
    scores: Floats  # the same of its response, standardised
    groupings: list[GroupTotals]
    counts: Floats  # the cases that each row stands for
    evaluator: Callable[[], Evaluator]  # with the knots and centres that the model has learned


class Sampler:
    """Call `start` with the response's model, then `settle`, and then take `draws`."""

    def __init__(self, problem: ImputationProblem, chains: int, random: np.random.Generator) -> None:
        self.problem, self.chains, self.random = problem, chains, random
        known = np.vstack([np.ones(len(problem.counts)), problem.given])
        known = to_orthonormal(known).T @ known
        with_response = np.vstack([known[:1], problem.scores, known[1:]])
        self.models = {each.name: self._model_of(each, with_response) for each in problem.incomplete}
        features = [model.column.by_row(model.features(model.numbers)) for model in self.models.values()]
        self._predictors = np.concatenate([np.broadcast_to(known, (chains, *known.shape)), *features], axis=1)
        places = consecutive_slices([len(known), *(each.shape[1] for each in features)])[1:]
        self._places = dict(zip(self.models, places, strict=True))
        self._open = [model for model in self.models.values() if len(model.column.gaps)]
        for model in self._open:
            model.connect(self._predictors, self._places[model.column.name], problem.groupings, problem.counts)

    def _model_of(self, column: IncompleteColumn, given: Floats) -> CovariateModel:
        if column.is_ordered:
            return OrderedModel(column, self.chains, given, self.random)
        return NominalModel(column, self.chains, self.random)

    def read(self, chains: Integers, rows: Integers, trials: Floats | None = None, of: str = "") -> Evaluator:
        """The predictors at these cells, once for each row of `trials`, which one column takes in place of its own."""

        def column(name: str) -> Floats | Factor:
            if trials is not None and name == of:
                return self.models[name].column.variable(trials.ravel())
            own_chains, own_rows = (np.tile(each, 1 if trials is None else len(trials)) for each in (chains, rows))
            if (model := self.models.get(name)) is None:
                return take_rows(self.problem.complete[name], own_rows)
            places = own_rows if model.column.groups is None else model.column.groups.codes[own_rows]
            return model.column.variable(model.numbers[own_chains, places])

        evaluator = self.problem.evaluator()
        evaluator.columns = _ColumnsOnDemand(column, {*self.models, *self.problem.complete})
        return evaluator

    def read_chain(self, chain: int) -> Evaluator:
        rows = np.arange(len(self.problem.counts))
        return self.read(np.full(len(rows), chain), rows)

    def draw_of(self, chain: int) -> Draw:
        return {name: model.drawn(chain) for name, model in self.models.items()}

    @np.errstate(all="ignore")
    def settle(self, outcome: OutcomeModel) -> None:
        """Sweep until the chains have forgotten their start, or for as long as is allowed."""
        self._outcome, self.trace = outcome, Trace(self._summaries())
        outcome.regression.draw_spread(self.random)
        for _ in range(SWEEPS_TO_ARRIVE * bool(self.problem.groupings)):  # or the start would be filled over at once
            outcome.regression.draw(self.random)
            for model in self._open:
                model.draw_parameters(self.random)
        while self._open and not self.trace.has_settled and self.trace.sweeps < MOST_SWEEPS:
            report_progress(f"Filling the gaps, round {self.trace.sweeps + 1}", (1 - 0.93**self.trace.sweeps) / 2)
            self._sweep()
        self.has_settled, self.sweeps = not self._open or self.trace.has_settled, self.trace.sweeps

    def draws(self) -> Iterator[Draw]:
        """One set of filled values after another, for as long as they are asked for."""
        while True:
            yield from map(self.draw_of, range(self.chains))
            with np.errstate(all="ignore"):
                for _ in range(self.trace.gap if self._open else 0):
                    self._sweep()

    def _sweep(self) -> None:
        self._outcome.regression.draw(self.random)
        for model in self._open:
            checkpoint()
            model.draw_parameters(self.random)
            column, gaps = model.column, model.column.gaps
            for some in self._outcome.regression.rounds(gaps) if column.groups is None else [gaps]:
                read = partial(self.read, of=column.name)
                candidates = Candidates(self._outcome, column, some, model.numbers[:, some], read)
                model.numbers[:, some] = drawn = model.draw_values(some, candidates, self.random)
                candidates.accept(drawn)
            if column.groups is None:
                self._predictors[:, self._places[column.name], gaps] = model.features(model.numbers[:, gaps])
            else:
                self._predictors[:, self._places[column.name]] = column.by_row(model.features(model.numbers))
        self.trace.add(self._summaries())

    def _summaries(self) -> Floats:
        """For each chain, the means of the filled values, of their squares and of their products with the response."""
        found = [np.empty((self.chains, 0))]
        for model in self._open:
            column = model.column
            rows = column.gaps if column.groups is None else np.flatnonzero(np.isnan(column.by_row(column.numbers)))
            filled = self._predictors[:, self._places[column.name], rows]
            found += [
                filled.mean(axis=-1),
                np.mean(filled**2, axis=-1),
                filled @ self.problem.scores[0, rows] / len(rows),
            ]
        return np.hstack(found)


class _ColumnsOnDemand(dict[str, Floats | Factor]):
    def __init__(self, look_up: Callable[[str], Floats | Factor], names: set[str]) -> None:
        self._look_up, self._names = look_up, names

    def __contains__(self, name: object) -> bool:
        return name in self._names

    def __missing__(self, name: str) -> Floats | Factor:
        self[name] = values = self._look_up(name)
        return values
