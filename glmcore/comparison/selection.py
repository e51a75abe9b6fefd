"""Add or drop one term at a time. An interaction never stands without the terms inside it."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from itertools import combinations

import numpy as np
import pandas as pd

from glmcore.comparison.compare import NO_TEST
from glmcore.comparison.groups import by_maximum_likelihood
from glmcore.comparison.nesting import nested_test
from glmcore.comparison.rows import only
from glmcore.comparison.screening import can_screen, hopes
from glmcore.design.frame import build_frame
from glmcore.errors import InputError
from glmcore.formula.editing import with_term, with_terms, without_term
from glmcore.formula.syntax import Name, unparse
from glmcore.formula.terms import MEAN, ZERO, Formula, Term, parse_formula, term_label
from glmcore.limits import LOCAL, Limits
from glmcore.models.model import Model
from glmcore.support.arrays import Floats
from glmcore.support.lazy import cached_property
from glmcore.tables.statistics import information_criterion


def drop_one(model: Model) -> pd.DataFrame:
    """The model as it is, then without each term that no other contains, all on the same rows."""
    search = _Search(model, (), None, LOCAL)
    return search.table(search.drops(search.start.design.formula))


def add_one(
    model: Model, scope: Iterable[str] | None = None, data: pd.DataFrame | None = None, limits: Limits = LOCAL
) -> pd.DataFrame:
    """The model as it is, then with each term of `scope`, on the rows that are complete for all of them.

    `scope` holds column names or terms such as "a:b"; by default, the interactions of every two predictors. `data` is
    needed only for columns that the model's own table lacks.
    """
    search = _Search(model, scope, data, limits)
    return search.table(search.additions(search.start.design.formula))


def stepwise(
    model: Model,
    scope: Iterable[str] | None = (),
    criterion: str = "aic",
    direction: str = "both",
    data: pd.DataFrame | None = None,
    limits: Limits = LOCAL,
    progress: Callable[[pd.DataFrame], object] | None = None,
) -> pd.DataFrame:
    """The path of R's `step`: one row for each step, whose last `formula` is the model chosen.

    The model's own terms may leave and come back, and those of `scope` may enter, as in `add_one`. P-values from the
    chosen model are too small, because they do not allow for the search. `progress` is given the path so far.
    """
    if criterion not in ("aic", "bic") or direction not in ("both", "forward", "backward"):
        raise InputError("The criterion is aic or bic, and the direction is both, forward or backward.")
    search = _Search(model, scope, data, limits)
    current, path = search.start, [{"action": "start", "term": ""} | _figures(search.start)]
    if not np.isfinite(current.fit.log_likelihood):
        raise InputError(f"This {model.family.title} model has no AIC or BIC to select by. Use the drop-one tests.")
    while True:
        formula = current.design.formula
        drops = search.drops(formula) * (direction != "forward")
        moves = drops + search.additions(formula) * (direction != "backward")
        if (step := search.idle_term(current, drops) or search.best(current, moves, criterion)) is None:
            return pd.DataFrame(path).rename_axis("step")
        (action, term, _), current = step
        path.append({"action": action, "term": term_label(term)} | _figures(current))
        if progress is not None:
            progress(pd.DataFrame(path).rename_axis("step"))


def _figures(model: Model) -> dict[str, object]:
    criteria = {name: information_criterion(model, name) for name in ("aic", "bic")}
    return {"formula": model.formula, "n": model.cases, "deviance": model.fit.deviance, **criteria}


Move = tuple[str, Term, Formula]


class _Search:
    def __init__(self, model: Model, scope: Iterable[str] | None, data: pd.DataFrame | None, limits: Limits) -> None:
        model = by_maximum_likelihood(model)
        own, formula = model.table, model.design.formula
        table = own if data is None else data if data.index.equals(own.index) else _matching(data, own.index)
        if scope is None:
            single = [term[0] for term in formula.all_terms if len(term) == 1 and term[0] not in formula.all_smooths]
            extra: list[Term] = list(combinations(single, 2))
        else:
            extra = [
                term for text in ([scope] if isinstance(scope, str) else scope) for term in _terms(text, formula, table)
            ]
        self.scope = list({frozenset(term): term for term in [*formula.all_terms, *extra]}.values())
        self.spec, self.limits, self.data = model.spec, limits, only(model, table, model.used)
        frame = build_frame(replace(formula, terms=tuple(self.scope)), self.data, model.spec.weights)
        self.start = model
        if len(frame.index) < model.n:
            self.data = only(model, table, frame.used)
            self.start = self.spec.fit(self.data, limits)

    def fit(self, formula: Formula) -> Model | None:
        """None for a model that cannot be fitted, such as one with more coefficients than rows."""
        try:
            return self.spec.with_formula(formula).fit(self.data, self.limits)
        except InputError:
            return None

    @cached_property
    def largest(self) -> Model | None:
        formula = self.start.design.formula
        return self.start if len(self.scope) == len(formula.terms) else self.fit(with_terms(formula, self.scope))

    def idle_term(self, current: Model, drops: list[Move]) -> tuple[Move, Model] | None:
        """As in R, the last term that adds no rank goes first. No criterion would see it, and it shields its twins."""
        for move in reversed(drops) if current.fit.aliased.any() else ():
            if (fitted := self.fit(move[2])) and fitted.fit.rank == current.fit.rank:
                return move, fitted
        return None

    def best(self, current: Model, moves: list[Move], criterion: str) -> tuple[Move, Model] | None:
        """The move that lowers the criterion most, if any does. As in R, the earlier of two equal ones is taken."""
        here, best = information_criterion(current, criterion), None
        lowest, floors = (here - 1e-7, -1), here + self.floors(current, moves, criterion)
        for i in np.argsort(floors, kind="stable").tolist():
            if floors[i] > lowest[0]:
                break
            if (fitted := self.fit(moves[i][2])) and (value := (information_criterion(fitted, criterion), i)) < lowest:
                best, lowest = (moves[i], fitted), value
        return best

    def floors(self, current: Model, moves: list[Move], criterion: str) -> Floats:
        """The least that each move could add to the criterion."""
        largest = self.largest if moves and can_screen(current) else None
        if largest and can_screen(largest) and (found := hopes(current, largest, [move[:2] for move in moves])):
            return np.array(found) @ [1, 2 if criterion == "aic" else np.log(current.cases)]
        return np.full(len(moves), -np.inf)

    def drops(self, formula: Formula) -> list[Move]:
        terms = formula.all_terms
        return [("drop", t, without_term(formula, t)) for t in terms if not any(set(t) < set(other) for other in terms)]

    def additions(self, formula: Formula) -> list[Move]:
        def added(term: Term, side: Formula) -> Formula:
            present = set(map(frozenset, side.terms))
            is_ready = len(term) == 1 or all(frozenset(lower) in present for lower in combinations(term, len(term) - 1))
            return with_term(side, term) if is_ready else side

        absent = [term for term in self.scope if set(term) not in map(set, formula.all_terms)]
        moves = []
        for term in absent:
            if (changed := formula.with_each_part(partial(added, term), MEAN, ZERO)) != formula:
                moves.append(("add", term, changed))
        return moves

    def table(self, moves: list[Move]) -> pd.DataFrame:
        rows = []
        for action, _, formula in [("", (), None), *moves]:
            model, test = self.start if formula is None else self.fit(formula), NO_TEST
            if model and action:
                test = nested_test(self.start, model) if action == "add" else nested_test(model, self.start)
            figures = _figures(model) if model else {}
            rows.append(
                figures | {"test": test.kind, "df": test.df, "statistic": test.statistic, "p_value": test.p_value}
            )
        return pd.DataFrame(rows, pd.Index(["(none)", *(term_label(term) for _, term, _ in moves)], name="term"))


def _terms(text: str, formula: Formula, data: pd.DataFrame) -> tuple[Term, ...]:
    right = unparse(Name(text)) if text in data else text
    return parse_formula(f"{unparse(formula.response)} ~ {right}", [c for c in data if isinstance(c, str)]).terms


def _matching(data: pd.DataFrame, index: pd.Index) -> pd.DataFrame:
    if not (data.index.is_unique and index.isin(data.index).all()):
        raise InputError("data must hold the model's rows, under the same labels and without repeats.")
    return data.loc[index]
