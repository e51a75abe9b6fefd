"""Do some predictors carry so nearly the same information that their effects cannot be told apart?"""

import numpy as np
import pandas as pd

from glmcore.design.coding import Part
from glmcore.diagnosis.check import Check
from glmcore.diagnosis.finding import Finding, rounded
from glmcore.diagnosis.inputs.base import CheckInputs, FormulaPart
from glmcore.diagnosis.policy.thresholds import DETECTABLE, HIGH_INFLATION, NEEDED_DESPITE_OVERLAP
from glmcore.diagnosis.remedies import drop_terms_remedy, title_of_term
from glmcore.errors import counted, listing
from glmcore.formula.syntax import names_in
from glmcore.formula.terms import Term, term_label
from glmcore.models.model import Model
from glmcore.support.arrays import Floats

CLEAN = Finding("collinearity", "ok", "The predictors can be told apart.", title="Distinct predictors", plot="vif")


def variance_inflation(model: Model, part: int = 0) -> pd.DataFrame:
    """By term, as R's `car::vif`: `gvif`, `df`, and `widening`, which is GVIF^(1/(2 df)). Empty under two terms."""
    groups, correlation = _slope_correlations(model, model.parts[part])
    inflation = _log_inflation(correlation, list(groups.values())) if len(groups) > 1 else np.empty(0)
    terms = list(groups)[: len(inflation)]
    df = np.array([len(groups[term]) for term in terms], dtype=int)
    with np.errstate(over="ignore"):
        columns = {"gvif": np.exp(inflation), "df": df, "widening": np.exp(inflation / (2 * df))}
    return pd.DataFrame(columns, pd.Index(map(term_label, terms), name="term"))


@np.errstate(all="ignore")
def _slope_correlations(model: Model, part: Part) -> tuple[dict[Term, list[int]], Floats]:
    """The slopes' correlations, and each term's places among them."""
    groups: dict[Term, list[int]] = {}
    kept: list[int] = []
    finite = model.fit.finite[part.columns]
    for coded in part.design.terms:
        if coded.term and (columns := (coded.start + np.flatnonzero(finite[coded.columns])).tolist()):
            groups[coded.term] = list(range(len(kept), len(kept) + len(columns)))
            kept += columns
    root = model.fit.coefficient_root[part.columns][kept]
    root = root / np.linalg.norm(root, axis=1, keepdims=True)
    return (groups, root @ root.T) if np.isfinite(root).all() else ({}, np.empty((0, 0)))


def _log_inflation(correlation: Floats, groups: list[list[int]]) -> Floats:
    """The log of each group of slopes' generalised variance inflation factor (Fox and Monette, 1992)."""
    inverse = _inverse(correlation)
    return np.array(
        [
            np.log(abs(inverse[group[0], group[0]]))
            if len(group) == 1
            else sum(np.linalg.slogdet(square[group][:, group])[1] for square in (correlation, inverse))
            for group in groups
        ]
    )


def _inverse(correlation: Floats) -> Floats:
    return np.linalg.inv(correlation + 1e-14 * np.eye(len(correlation)))


def _check(inputs: CheckInputs) -> Finding | None:
    """The worst finding over the model's parts. A multinomial model's share one design, so its first serves."""
    found = [_overlap_finding(inputs, side, part) for side, part in zip(inputs.sides, inputs.model.parts, strict=False)]
    return max(filter(None, found), key=lambda finding: (finding.status != "ok", finding.evidence), default=None)


def _overlap_finding(inputs: CheckInputs, side: FormulaPart, part: Part) -> Finding | None:
    model = inputs.model
    if model.fit.aliased[part.columns].any():
        return _aliasing_finding(inputs, side, part)
    groups, correlation = _slope_correlations(model, part)
    # Powers and products overlap with their own columns by construction, which is harmless. So they count as one.
    families: list[tuple[set[str], list[Term]]] = []
    for term in groups:
        names = set(names_in(*term))
        joined = [family for family in families if family[0] & names]
        families = [family for family in families if not family[0] & names]
        families.append((names.union(*(f[0] for f in joined)), [*(t for f in joined for t in f[1]), term]))
    if len(families) < 2:
        return None
    places = [[place for term in terms for place in groups[term]] for _, terms in families]
    inflation = np.exp(_log_inflation(correlation, places) / [len(group) for group in places])
    if not side.formula.intercept or not inflation.max() >= HIGH_INFLATION:
        return CLEAN
    worst = int(inflation.argmax())
    overlap = np.array([np.abs(correlation[places[worst]][:, group]).max() for group in places])
    overlap[worst] = 0
    involved = sorted([worst, *(int(i) for i in np.argsort(-overlap)[:3] if overlap[i] > 0.6 * overlap.max())])
    columns = tuple(names_in(*(node for i in involved for term in families[i][1] for node in term)))
    # The one that the fit would miss least goes first.
    z = np.nan_to_num(np.abs(model.fit.estimates / np.linalg.norm(model.fit.coefficient_root, axis=1)))[part.columns]
    strength = {coded.term: z[coded.columns].max() for coded in part.design.terms}
    order = sorted(involved, key=lambda i: max(strength[term] for term in families[i][1]))
    # Nothing should go where each is clearly needed even so, or where a supple curve only mimics a neighbour.
    is_needed = max(strength[term] for term in families[order[0]][1]) > NEEDED_DESPITE_OVERLAP * np.sqrt(inputs.scale)
    is_settled = is_needed or any(p.width > 1 and set(p.columns) & set(columns) for p in side.predictors)
    return Finding(
        "collinearity",
        "remark" if is_settled else "warning",
        f"{listing(model.labels.titles(columns))} carry nearly the same information, so their intervals are up to "
        f"{rounded(np.sqrt(inflation.max()))} times as wide as they would be. Predictions are not harmed.",
        "Keep them, and read their effects together." if is_settled else "Keep one of them, or combine them.",
        () if is_settled else tuple(drop_terms_remedy(inputs, families[i][1], side) for i in order[:2]),
        title="Overlapping predictors",
        plot="vif",
        columns=columns,
        evidence=DETECTABLE + float(np.log(inflation.max())),
    )


def _aliasing_finding(inputs: CheckInputs, side: FormulaPart, part: Part) -> Finding:
    model, terms = inputs.model, [coded for coded in part.design.terms if coded.term]
    aliased = model.fit.aliased[part.columns]
    lost = [coded for coded in terms if aliased[coded.columns].any()]
    whole = [coded.term for coded in lost if aliased[coded.columns].all()]
    used = np.asarray(model.glm.estimate.design_null_space.any(axis=0)) if model.glm else np.zeros_like(aliased)
    others = [coded.term for coded in terms if coded not in lost and used[coded.columns].any()]
    count, names = (
        int(aliased.sum()),
        listing((title_of_term(inputs.model, coded.term) for coded in lost), 3) or "The intercept",
    )
    has_gaps = bool(lost) and not whole and all(len(coded.term) > 1 for coded in lost)
    if lost and not whole and not has_gaps:
        return Finding(
            "collinearity",
            "remark",
            f"{counted(count, 'coefficient')} of {names} cannot be estimated, as other columns say the same. "
            "The rest of the term counts, and the fitted values are not harmed.",
            "Merge levels, or use a simpler curve.",
            title="Redundant columns",
            plot="vif",
            columns=tuple(names_in(*(node for coded in lost for node in coded.term))),
        )
    if has_gaps:
        cause = f"Some combinations in {names} have too few rows"
    elif others:
        repeated = listing((title_of_term(model, term) for term in others), 3)
        cause = f"{names} {'repeats' if len(lost) == 1 else 'repeat'} what is in {repeated}"
    else:
        cause = f"{names} {'adds' if len(lost) < 2 else 'add'} nothing to the other terms{side.where}"
    return Finding(
        "collinearity",
        "remark" if has_gaps else "warning",
        f"{cause}, so {counted(count, 'coefficient')} cannot be estimated. The fitted values are not harmed.",
        "Merge levels, or drop the interaction." if has_gaps else "Drop the term that repeats the others.",
        (drop_terms_remedy(inputs, whole or [coded.term for coded in lost], side),)
        if lost and (side.formula.intercept or others)
        else (),
        title="Empty combinations" if has_gaps else "Redundant predictor",
        plot="vif",
        columns=tuple(names_in(*(node for term in (*(coded.term for coded in lost), *others) for node in term))),
        evidence=0 if has_gaps else 2 * DETECTABLE,
    )


CHECK = Check("collinearity", "overlap between predictors", _check, reads_residuals=False)
