"""Which rows belong together, which slopes vary between the groups, and how such a model is fitted."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import streamlit as st

from glmcore.explain.effects import variable_title
from glmcore.families import related_family
from glmcore.families.traits import Trait
from glmcore.formula import editing
from glmcore.formula.bases import BASES
from glmcore.formula.correlation import AR1, CorrelationTerm, correlation_of
from glmcore.formula.evaluation import Evaluator
from glmcore.formula.random_terms import RandomTerm
from glmcore.formula.syntax import Name, is_call, names_in
from glmcore.formula.terms import Formula, Term
from glmcore.formula.values import as_factor
from glmcore.models.mixed.build import why_no_random_terms
from glmcore.models.model import ModelSpec
from glmcore.ui.components.escaping import escape_markdown
from glmcore.ui.components.widgets import choice, columns_choice, control, multi_choice, open_labels
from glmcore.ui.controls.repeated import repeated_controls, takes_correlation
from glmcore.ui.session.group_columns import group_candidates, with_groups
from glmcore.ui.session.linked_changes import clustered_instead
from glmcore.ui.session.table_cache import Source
from glmcore.ui.session.workspace import Workspace

MOST_TERMS_TO_LIST = 4
ABOUT_GROUPS = (
    "A column that says which rows belong together: the patient, site or class. Each group then has its own "
    "intercept, and the errors allow for that."
)
ABOUT_INTEGRALS = (
    "Quadrature is exact, and in R needs `glmer(..., nAGQ = 25)`. Laplace's approximation is what `glmer` and "
    "`glmmTMB` use by default. It is biased where groups are small and the response is 0/1."
)


def groups_control(work: Workspace, spec: ModelSpec, formula: Formula, source: Source) -> None:
    """Draw the boxes that choose the grouping columns, and the random slopes of each."""
    if why_no_random_terms(work.family) and not formula.random:
        return
    series = correlation_of(spec.correlation)

    def choose(names: list[str]) -> None:
        if series is None:
            work.revise_formula(partial(with_groups, columns=names))
        else:
            _regroup_series(work, series, names)

    chosen = names_in(*formula.group_variables, *(series.group if series else ()))
    response = names_in(formula.response)
    columns = [name for name in (*group_candidates(source), *source.columns.names) if name not in response]
    offered, hint = list(dict.fromkeys([*columns, *chosen])), "None: rows are independent"
    columns_choice("Groups", "groups", chosen, offered, choose, placeholder=hint, help=ABOUT_GROUPS)
    for i, term in enumerate(formula.random[:MOST_TERMS_TO_LIST]):
        _random_slopes_control(work, formula, source, i, term)
    if (chosen or series) and takes_correlation(work, spec):
        repeated_controls(work, spec, formula, source)


def _regroup_series(work: Workspace, series: CorrelationTerm, names: list[str]) -> None:
    """Change the groups of a model with a correlation. Its series follow them, and go with the last."""
    assert work.formula is not None
    has_effects = work.formula.random or (series.kind == AR1 and not series.group)
    formula = with_groups(work.formula, names) if has_effects else editing.without_columns(work.formula, names)
    kept = series.group if series.group and set(names_in(*series.group)) <= set(names) and has_effects else None
    term = replace(series, group=kept or tuple(map(Name, names))) if names else None
    correlation: dict[str, Any] = {"correlation": str(term)} if term else {"unset": ("correlation",)}
    work.change(formula=editing.write_formula(formula), **correlation)


def _varies_within(source: Source, column: str, group: list[str]) -> bool:
    """Whether the column takes several values within some group, judged on the first rows."""

    def varies() -> bool:
        evaluator = Evaluator(source.table.iloc[:20_000])
        codes = [as_factor(evaluator.column(name)).codes for name in (*group, column)]
        return np.unique(codes, axis=1).shape[1] > np.unique(codes[:-1], axis=1).shape[1]

    return source.kept(("varies", column, *group), varies)


def _random_slopes_control(work: Workspace, formula: Formula, source: Source, place: int, term: RandomTerm) -> None:
    group = [name for name in names_in(*term.group) if name in source.columns.names]
    same_group = [other for other in formula.random if other is not term and other.group == term.group]
    taken = {slope for other in same_group for slope in other.slopes}
    slopes: list[Term] = list(term.slopes)
    for variable in formula.variables:
        if len(names := source.columns.among(names_in(variable))) == 1 and _varies_within(source, names[0].name, group):
            # A curve's many coefficients could not each vary, so a group departs from it by a straight line.
            slopes.append((Name(names[0].name) if is_call(variable, "s", *BASES) else variable,))
    title = partial(variable_title, labels=source.labels)
    titled = {" × ".join(map(title, slope)): slope for slope in reversed(slopes) if slope not in taken}

    def choose(titles: list[str]) -> None:
        changed = term.with_slopes(tuple(titled[title] for title in titles))
        work.revise_formula(lambda f: editing.with_random(f, (changed if each == term else each for each in f.random)))

    if titled:
        label, offered = f"Slopes that vary by {':'.join(source.labels.titles(group))}", list(titled)[::-1]
        chosen = [each for each in offered if titled[each] in term.slopes]
        multi_choice(label, f"slopes-{place}", chosen, offered, choose, placeholder="None")


def mixed_model_options(work: Workspace, spec: ModelSpec, formula: Formula) -> None:
    """Draw the choices of how a mixed model is fitted, and whether its effects are correlated or nested."""
    family, terms = work.family, formula.random
    if family.is_linear(spec.link) and formula.dispersion is None:
        choose = work.setter("method")
        choice("Fitted by", "likelihood", spec.method, ["ml"], choose, lambda _: "Maximum likelihood", none="REML")
    elif len(terms) == 1 and len(terms[0].slopes) + terms[0].intercept == 1:
        choice(
            "Fitted by",
            "quadrature",
            spec.quadrature,
            [1],
            work.setter("quadrature"),
            lambda nodes: "Laplace's approximation" if nodes == 1 else f"Quadrature with {nodes} nodes",
            none="Adaptive quadrature",
            help=ABOUT_INTEGRALS,
        )
    if sloped := [term for term in terms if len(term.slopes) + term.intercept > 1]:

        def correlate(on: bool) -> None:
            changed = {term: replace(term, correlated=on) for term in sloped}
            work.revise_formula(lambda f: editing.with_random(f, (changed.get(term, term) for term in f.random)))

        is_correlated = all(term.correlated for term in sloped)
        control(st.toggle, "A group's effects are correlated", "correlated", is_correlated, correlate)
    if len(terms) == 2 and len(terms[0].group) == 1 and len(inner := set(terms[1].group) - set(terms[0].group)) == 1:
        own = (*inner,)

        def nest(on: bool) -> None:
            second = replace(terms[1], group=own + terms[0].group * on)
            work.revise_formula(lambda f: editing.with_random(f, (terms[0], second)))

        small, large = (variable_title(node, open_labels()) for node in (own[0], terms[0].group[0]))
        label = f"Each {small} is within one {large}"
        about = "Turn this on where the same label, such as class 1, names different groups in each school."
        control(st.toggle, label, "nested", len(terms[1].group) == 2, nest, help=about)


def groups_refused_buttons(work: Workspace) -> None:
    """Draw buttons for another family or for clustered errors, under the refusal of a model that takes no groups."""
    spec, formula = work.spec, work.formula
    if spec is None or formula is None or not formula.random:
        return
    family = work.family
    if not why_no_random_terms(family) and spec.weighting != "sampling":
        return
    with st.container(horizontal=True, key="group-offers"):
        if not family.has_likelihood and (other := related_family(family, Trait.OVERDISPERSED)):
            label = f"Use the {other.title} family"
            st.button(label, on_click=partial(work.change, label, family=other.name, link=None), type="primary")
        if (clustered := clustered_instead(spec, formula)).cluster:
            label = f"Cluster the errors by {open_labels().title(clustered.cluster)}"
            change = partial(work.change, label, formula=clustered.formula, cluster=clustered.cluster)
            st.button(escape_markdown(label), on_click=change)
