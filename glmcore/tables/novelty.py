"""How new rows differ from those that a model was fitted to."""

import numpy as np
import pandas as pd

from glmcore.errors import InputError
from glmcore.formula.dates import calendar_of
from glmcore.formula.evaluation import Evaluator
from glmcore.formula.syntax import column_name, names_in
from glmcore.formula.values import BasisColumns, Factor, as_factor
from glmcore.models.model import Model
from glmcore.support.arrays import Floats, Mask, chunks, thinned

MOST_NUMERIC_COLUMNS = 100


def novelty(model: Model, rows: pd.DataFrame) -> pd.DataFrame:
    """Describe each new row's `unseen` levels, which have no prediction, and any `extrapolation`. Empty for none."""
    if not isinstance(rows, pd.DataFrame):
        raise InputError("novelty takes the new rows as a pandas DataFrame.")
    variables, evaluator = model.design.formula.all_variables, Evaluator(rows, model.frame.learned)
    numeric_names = names_in(*(node for node in variables if not isinstance(model.frame.values[node], Factor)))
    fitted, given = {}, {}
    for name in numeric_names:
        if name in model.frame.data and not isinstance(own := model.frame.column(name), Factor):
            new = evaluator.column(name)
            fitted[name], given[name] = own, np.full(len(rows), np.nan) if isinstance(new, Factor) else new
    found = {"unseen": unseen_levels(model, rows), "extrapolation": extrapolation_notes(fitted, given, len(rows))}
    return pd.DataFrame(found, rows.index)


def unseen_levels(model: Model, rows: pd.DataFrame) -> Floats:
    """For each row, the levels that the fit never saw, in words such as 'region = East'."""
    evaluator, found = Evaluator(rows, model.frame.learned), np.full(len(rows), "", dtype=object)
    for node, known in {node: seen for part in model.parts for node, seen in part.design.levels.items()}.items():
        if not isinstance(value := evaluator.variable(node), BasisColumns):
            note_unseen_levels(found, column_name(node), as_factor(value), known)
    return found


def new_groups(model: Model, rows: pd.DataFrame) -> Floats:
    """For each row, the groups of a mixed model that the fit never saw, in words such as 'site = Nrth'."""
    evaluator, found = Evaluator(rows), np.full(len(rows), "", dtype=object)
    for groups in model.random_effects.groupings if model.is_mixed else ():
        if (codes := groups.codes_for(rows)) is not None:
            parts = [evaluator.labels(variable) for variable in groups.variables]
            is_new = (codes < 0) & np.all([part.codes >= 0 for part in parts], axis=0)
            names = zip(*(np.array(part.levels, object)[part.codes[is_new]] for part in parts), strict=True)
            _append_note(found, is_new, np.array([f"{groups.name} = {':'.join(each)}" for each in names], object))
    return found


def note_unseen_levels(found: Floats, name: str, factor: Factor, known: tuple[str, ...]) -> None:
    if (is_unseen := (factor.codes >= 0) & (factor.recoded(known).codes < 0)).any():
        labels = np.array([f"{name} = {level}" for level in factor.levels], object)
        _append_note(found, is_unseen, labels[factor.codes[is_unseen]])


def extrapolation_notes(fitted: dict[str, Floats], given: dict[str, Floats], count: int, most: int = 10**6) -> Floats:
    """For each of `count` rows, why it lies outside the fitted ones, if it does. `most` rows show their spread."""
    found = np.full(count, "", dtype=object)
    for name, values in fitted.items():
        low, high = ("before", "after") if calendar_of(values) else ("below", "above")
        _append_note(found, given[name] < np.nanmin(values), f"{name} is {low} every row used")
        _append_note(found, given[name] > np.nanmax(values), f"{name} is {high} every row used")
    continuous = [name for name, values in fitted.items() if len(pd.unique(values[:1000])) > 2]
    if 1 < len(continuous) <= MOST_NUMERIC_COLUMNS:
        sample = np.array([thinned(fitted[name], most) for name in continuous])
        remote = _is_remote(sample, np.array([given[name] for name in continuous]))
        found[remote & (found == "")] = "no row is near this combination"
    return found


def _append_note(found: Floats, rows: Mask, words: Floats | str) -> None:
    found[rows] = np.where(found[rows] == "", "", found[rows] + "; ") + words


@np.errstate(all="ignore")
def _is_remote(fitted: Floats, given: Floats) -> Mask:
    """Which given rows are further from the centre than any fitted row, by Mahalanobis' distance."""
    if not (fitted := fitted[:, np.isfinite(fitted).all(axis=0)]).size:
        return np.zeros(given.shape[1], dtype=bool)
    centre, spread = fitted.mean(axis=1, keepdims=True), np.maximum(np.ptp(fitted, axis=1, keepdims=True), 1e-300)
    fitted, given = (fitted - centre) / spread, (given - centre) / spread
    inverse = np.linalg.pinv(fitted @ fitted.T)

    def distances(rows: Floats) -> Floats:
        blocks = (rows[:, some] for some in chunks(rows.shape[1]))
        return np.concatenate([np.empty(0), *(np.sum(block * (inverse @ block), axis=0) for block in blocks)])

    return distances(given) > 1.01 * distances(fitted).max()
