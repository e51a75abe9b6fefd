"""Which models describe the same observations, and refits that make them do so."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from glmcore.comparison.jacobian import log_derivatives
from glmcore.comparison.lineage import row_places
from glmcore.errors import InputError, counted, listing
from glmcore.formula.evaluation import Evaluator
from glmcore.formula.syntax import names_in
from glmcore.formula.values import BasisColumns, is_missing
from glmcore.models.model import Model
from glmcore.preparation.recipe import Recipe
from glmcore.support.arrays import Integers, Mask


def keep_only_rows(model: Model, recipe: Recipe, kept: Mask) -> Recipe:
    """The recipe with the response blanked outside the `kept` rows, so that knots and centres stay as they were."""
    table, node, unwanted = recipe.table, model.design.formula.response, ~kept
    if model.kept is not None:  # a blank would bring a row back that a range of the response keeps out
        unwanted &= np.isin(np.arange(len(table)), model.kept)
    if not unwanted.any():
        return recipe
    name, blanked = _response_columns(model)[0], table.copy(deep=False)
    blanked[name] = table[name].astype("boolean" if table[name].dtype == bool else table[name].dtype).mask(unwanted)
    outcome = Evaluator(blanked).variable(node)
    # Not every response passes a blank on, and to its own row alone: is.na(y) does not, nor does y > median(y).
    is_blank = isinstance(outcome, BasisColumns) or (
        is_missing(outcome)[unwanted].all() and not is_missing(outcome)[kept & model.used].any()
    )
    return replace(recipe, table=blanked if is_blank else table[~unwanted])


def _response_columns(model: Model) -> list[str]:
    return [name for name in names_in(model.design.formula.response) if name in model.table]


def _fitted_places(model: Model, other: Model) -> Integers:
    """For each row that `model` was fitted to, its place among the rows of `other`, or -1."""
    places = row_places(model.recipe, other.recipe, _response_columns(model))[model.used]
    among_fitted = np.where(used := other.used, used.cumsum() - 1, -1)
    return np.append(among_fitted, -1)[places]


def _rows_line_up(model: Model, other: Model) -> bool:
    return model.n == other.n and np.array_equal(_fitted_places(model, other), np.arange(model.n))


def differ_in_rows(model: Model, other: Model) -> bool:
    """Whether either was fitted to a row that the other was not. Their order does not count."""
    return model.n != other.n or bool((_fitted_places(model, other) < 0).any())


def _shared_observations(model: Model, other: Model) -> Integers:
    """`_fitted_places` if the two have one response in those rows, however each transforms it, and otherwise -1."""
    places = _fitted_places(model, other)
    ours, theirs = np.flatnonzero(places >= 0), places[places >= 0]
    is_shared = np.array_equal(_outcomes(model)[ours], _outcomes(other)[theirs]) or any(
        np.array_equal(model.table[name].to_numpy()[model.used][ours], other.table[name].to_numpy()[other.used][theirs])
        for name in set(_response_columns(model)).intersection(_response_columns(other))
    )
    return places if is_shared else np.full(model.n, -1)


def _outcomes(model: Model) -> np.ndarray:
    return np.array(model.categories)[model.fit.outcomes.astype(int)] if model.categories else model.fit.outcomes


def refit_on_common_rows(models: Sequence[Model], names: Sequence[str]) -> list[tuple[Model, str]]:
    """Each model on the rows that it shares with the others of its observations, and a sentence if it was refitted."""
    found = {}
    for group in _groups_by_observations(models):
        common = np.min(list(group.values()), axis=0) >= 0
        for i, places in group.items():
            shared = (
                f"the {counted(common.sum(), 'row')} that it shares with {listing(names[j] for j in group if j != i)}"
            )
            try:
                model = _refit_on(models[i], places[common])
                found[i] = model, f"Refitted on {shared}." * (model.n < models[i].n)
            except InputError as error:
                found[i] = models[i], f"It cannot be fitted to {shared}. {error}"
    return [found[i] for i in range(len(models))]


def _groups_by_observations(models: Sequence[Model]) -> list[dict[int, Integers]]:
    """Groups of models with observations in common. Each gives, by model, the places of the first one's rows."""
    groups: list[dict[int, Integers]] = []
    for i, model in enumerate(models):
        # A model with filled values is there to be set beside the complete rows' one, and not to be cut down to it.
        for group in (each for each in groups if models[min(each)].chosen_spec.missing == model.chosen_spec.missing):
            places = _shared_observations(models[min(group)], model)
            if (np.min([*group.values(), places], axis=0) >= 0).any():
                group[i] = places
                break
        else:
            groups.append({i: np.arange(model.n)})
    return groups


def _refit_on(model: Model, places: Integers) -> Model:
    """The model on these of its own rows, in this order."""
    if np.array_equal(places, np.arange(model.n)):
        return model
    rows, everyone = np.flatnonzero(model.used)[places], np.arange(len(model.table))
    recipe = keep_only_rows(model, model.recipe, np.isin(everyone, rows))
    if (np.diff(rows) < 0).any():  # only unique labels pair rows out of their order
        labels = model.table.index[rows]
        recipe = replace(recipe, table=recipe.table.loc[labels.append(recipe.table.index.drop(labels))])
    return model.spec.fit(recipe, model.limits)


def is_same_fit(model: Model, other: Model) -> bool:
    alike = (model.family.name, model.n) == (other.family.name, other.n)
    alike = alike and model.shape.keys() == other.shape.keys()
    if not (alike and np.isclose(model.fit.parameter_count, other.fit.parameter_count)):
        return False
    first, second = (np.append(each.fit.fitted, each.fit.deviance) for each in (model, other))
    return np.allclose(first, second, rtol=1e-7, atol=0) and _rows_line_up(model, other)


def why_incomparable(model: Model, other: Model, column: str | None = None) -> str:
    """Why the two models' likelihoods are not of the same thing; empty if they are, or are on the scale of `column`."""
    if not _rows_line_up(model, other):
        return "it is fitted to other rows"
    if all(log_derivatives(each, column) is not None for each in (model, other)):
        first, second = (np.asarray(each.frame.column(str(column))) for each in (model, other))
    else:
        first, second = _outcomes(model), _outcomes(other)
    if first.dtype.kind != second.dtype.kind or not np.array_equal(first, second):
        return "its response is different or transformed"
    if why := why_likelihoods_differ(model, other):
        return why
    if not np.array_equal(model.response.weights, other.response.weights):
        return "its weights or trials are different"
    return ""


def why_likelihoods_differ(model: Model, other: Model) -> str:
    """Why likelihoods of the same rows and response are not of one kind; empty if they are."""
    if _likelihood_kind(model) != _likelihood_kind(other):
        return f"its likelihood is {_likelihood_kind(model)} and the other's is {_likelihood_kind(other)}"
    ours, theirs = model.response, other.response
    if not np.array_equal(ours.observed, theirs.observed):
        return "other rows are censored in it"
    is_bounded_alike = ours.observed.all() or np.array_equal(ours.censoring, theirs.censoring)  # type: ignore[arg-type]
    if not (is_bounded_alike and np.array_equal(ours.start, theirs.start)):  # type: ignore[arg-type]
        return "its rows are censored or enter in another way"
    strata = (pd.factorize(np.zeros(model.n) if each.strata is None else each.strata)[0] for each in (ours, theirs))
    return "" if np.array_equal(next(strata), next(strata)) else "it compares rows within other strata"


def _likelihood_kind(model: Model) -> str:
    if model.stratified:
        return "conditional" if model.is_matched else "partial"
    if model.family.discrete:
        return "discrete"
    has_ends = np.isin(model.fit.outcomes, model.family.mean_range).any()
    return "part discrete" if model.family.has_point_mass and has_ends else "continuous"
