"""Add or drop one term at a time. An interaction never stands without the terms inside it."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from itertools import combinations

import numpy as np
import pandas as pd

from glmcore.comparison.common_rows import keep_only_rows
from glmcore.comparison.compare import NO_TEST, columns_for_test
from glmcore.comparison.groups import by_maximum_likelihood
from glmcore.comparison.lineage import row_places
from glmcore.comparison.nesting import nested_test
from glmcore.comparison.screening import can_screen, criterion_lower_bounds
from glmcore.design.frame import build_frame
from glmcore.errors import InputError
from glmcore.formula.editing import with_term, with_terms, without_term
from glmcore.formula.syntax import Name, unparse
from glmcore.formula.terms import MEAN, ZERO, Formula, Term, parse_formula, term_label
from glmcore.limits import LOCAL, Limits
from glmcore.models.model import Model
from glmcore.preparation.recipe import Recipe
from glmcore.support.arrays import Floats, Mask
from glmcore.support.lazy import cached_property
from glmcore.tables.statistics import information_criterion


def drop_one(model: Model) -> pd.DataFrame:
    """The model as it is, then without each term that no other contains, on the same rows, as in R's `drop1`."""
    search = _TermSearch(model, (), None, model.limits)
    return search.table_of_moves(search.drop_moves(search.start.design.formula))


def add_one(
    model: Model, scope: Iterable[str] | None = None, data: pd.DataFrame | None = None, limits: Limits = LOCAL
) -> pd.DataFrame:
    """The model as it is, then with each term of `scope`, on the rows that are complete for all of them.

    `scope` holds column names or terms such as "a:b"; by default, the interactions of every two predictors. `data` is
    needed only for columns that the model's own table lacks. `note` says why a term cannot be fitted.
    """
    search = _TermSearch(model, scope, data, limits)
    return search.table_of_moves(search.add_moves(search.start.design.formula))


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
    search = _TermSearch(model, scope, data, limits)
    current, path = search.start, [{"action": "start", "term": ""} | _fit_summary(search.start)]
    if not np.isfinite(current.fit.log_likelihood):
        raise InputError(f"This {model.family.title} model has no AIC or BIC to select by. Use the drop-one tests.")
    while True:
        formula = current.design.formula
        drops = search.drop_moves(formula) * (direction != "forward")
        moves = drops + search.add_moves(formula) * (direction != "backward")
        if (step := search.redundant_drop(current, drops) or search.best_move(current, moves, criterion)) is None:
            return pd.DataFrame(path).rename_axis("step")
        (action, term, _), current = step
        path.append({"action": action, "term": term_label(term)} | _fit_summary(current))
        if progress is not None:
            progress(pd.DataFrame(path).rename_axis("step"))


def _fit_summary(model: Model) -> dict[str, object]:
    criteria = {name: information_criterion(model, name) for name in ("aic", "bic")}
    return {"formula": model.formula, "n": model.cases, "deviance": model.fit.deviance, **criteria}


Move = tuple[str, Term, Formula]


class _TermSearch:
    def __init__(self, model: Model, scope: Iterable[str] | None, data: pd.DataFrame | None, limits: Limits) -> None:
        model.require_errors()
        if model.imputation:
            raise InputError(
                "Likelihoods do not pool over imputed sets, so terms cannot be chosen by AIC. "
                "The term tests are pooled, and say which terms matter."
            )
        model = by_maximum_likelihood(model)
        formula, recipe = model.design.formula, model.recipe if data is None else _with_columns_of(data, model)
        table = recipe.table
        if scope is None:
            single = [term[0] for term in formula.all_terms if len(term) == 1 and term[0] not in formula.all_smooths]
            extra: list[Term] = list(combinations(single, 2))
        else:
            texts = [scope] if isinstance(scope, str) else scope
            extra = [term for text in texts for term in _parse_terms(text, formula, table)]
        self.scope = list({frozenset(term): term for term in [*formula.all_terms, *extra]}.values())
        self.spec, self.limits, self.recipe = model.spec, limits, keep_only_rows(model, recipe, model.used)
        self.start = model
        if not (complete := _complete_rows(model, table, extra)).all():
            self.recipe = keep_only_rows(model, recipe, model.used & complete)
            self.start = self.refit(formula)

    def refit(self, formula: Formula) -> Model:
        return self.spec.with_formula(formula).fit(self.recipe, self.limits)

    def fit(self, formula: Formula) -> Model | None:
        """Fit the formula on the search's rows. None if it cannot be, as with more coefficients than rows."""
        try:
            return self.refit(formula)
        except InputError:
            return None

    @cached_property
    def largest_model(self) -> Model | None:
        formula = self.start.design.formula
        return self.start if len(self.scope) == len(formula.terms) else self.fit(with_terms(formula, self.scope))

    def redundant_drop(self, current: Model, drops: list[Move]) -> tuple[Move, Model] | None:
        """The last term that adds no rank, with the fit without it. R's `step` drops it first: no criterion would."""
        for move in reversed(drops) if current.fit.aliased.any() else ():
            if (fitted := self.fit(move[2])) and fitted.fit.rank == current.fit.rank:
                return move, fitted
        return None

    def best_move(self, current: Model, moves: list[Move], criterion: str) -> tuple[Move, Model] | None:
        """The move that lowers the criterion most, if any does. As in R, the earlier of two equal ones is taken."""
        here, best = information_criterion(current, criterion), None
        lowest, bounds = (here - 1e-7, -1), here + self.lower_bounds(current, moves, criterion)
        for i in np.argsort(bounds, kind="stable").tolist():
            if bounds[i] > lowest[0]:
                break
            if (fitted := self.fit(moves[i][2])) and (value := (information_criterion(fitted, criterion), i)) < lowest:
                best, lowest = (moves[i], fitted), value
        return best

    def lower_bounds(self, current: Model, moves: list[Move], criterion: str) -> Floats:
        """The least that each move could add to the criterion."""
        largest = self.largest_model if moves and can_screen(current) else None
        changes = [(action, term) for action, term, _ in moves]
        if largest and can_screen(largest) and (found := criterion_lower_bounds(current, largest, changes)) is not None:
            return found @ [1, 2 if criterion == "aic" else np.log(current.cases)]
        return np.full(len(moves), -np.inf)

    def drop_moves(self, formula: Formula) -> list[Move]:
        terms = formula.all_terms
        return [("drop", t, without_term(formula, t)) for t in terms if not any(set(t) < set(other) for other in terms)]

    def add_moves(self, formula: Formula) -> list[Move]:
        def added(term: Term, side: Formula) -> Formula:
            present = set(map(frozenset, side.terms))
            is_ready = len(term) == 1 or all(frozenset(lower) in present for lower in combinations(term, len(term) - 1))
            return with_term(side, term) if is_ready else side

        absent = [term for term in self.scope if set(term) not in map(set, formula.all_terms)]
        changed = [formula.with_each_part(partial(added, term), MEAN, ZERO) for term in absent]
        return [("add", term, new) for term, new in zip(absent, changed, strict=True) if new != formula]

    def table_of_moves(self, moves: list[Move]) -> pd.DataFrame:
        rows = []
        for action, _, formula in [("", (), None), *moves]:
            try:
                model, test = self.start if formula is None else self.refit(formula), NO_TEST
            except InputError as error:
                rows.append(columns_for_test(NO_TEST) | {"note": str(error)})
                continue
            if action:
                test = nested_test(self.start, model) if action == "add" else nested_test(model, self.start)
            rows.append(_fit_summary(model) | columns_for_test(test) | {"note": ""})
        return pd.DataFrame(rows, pd.Index(["(none)", *(term_label(term) for _, term, _ in moves)], name="term"))


def _parse_terms(text: str, formula: Formula, data: pd.DataFrame) -> tuple[Term, ...]:
    right = unparse(Name(text)) if text in data else text
    return parse_formula(f"{unparse(formula.response)} ~ {right}", [c for c in data if isinstance(c, str)]).terms


def _complete_rows(model: Model, table: pd.DataFrame, terms: list[Term]) -> Mask:
    """Which rows of the table the terms leave to the model. One that it does not use counts as complete."""
    complete = np.ones(len(table), dtype=bool)
    if terms:
        formula = Formula(model.design.formula.response, tuple(terms))
        complete[model.used] = build_frame(formula, table[model.used], None).used
    return complete


def _with_columns_of(data: pd.DataFrame, model: Model) -> Recipe:
    """The model's recipe, with those columns of `data` that its table lacks."""
    places = row_places(model.recipe, Recipe.of(data))
    if (places[model.used] < 0).any():
        raise InputError("data must hold the model's rows, under the same labels and without repeats.")
    lacking = data.loc[:, ~data.columns.isin(model.table.columns)].take(places).set_axis(model.table.index)
    return replace(model.recipe, table=pd.concat([model.table, lacking], axis=1))
