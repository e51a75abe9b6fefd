"""The response, and what goes with it: event, trials, exposure, weights, family and link."""

from functools import partial
from typing import Any

import streamlit as st

from glmcore.errors import upper_first
from glmcore.families import FAMILIES, Kind
from glmcore.families.links import link_title
from glmcore.formula import editing
from glmcore.formula.censoring import Censoring
from glmcore.formula.syntax import Name, names_in, plain_name
from glmcore.formula.terms import Formula
from glmcore.models.mixed.build import why_no_clustering
from glmcore.models.model import Model, ModelSpec
from glmcore.preparation.columns import Column, Columns
from glmcore.preparation.level_names import evident_order, is_alphabetical
from glmcore.ui.components.escaping import tag
from glmcore.ui.components.widgets import choice, column_choice, control, level_choice
from glmcore.ui.controls.censoring import status_controls
from glmcore.ui.controls.repeated import repeated_controls, takes_correlation
from glmcore.ui.session.default_model import with_response
from glmcore.ui.session.workspace import Workspace

ERRORS = {kind: f"Robust, {kind}" for kind in ("HC0", "HC1", "HC2", "HC3")} | {"HAC": "Robust to row order"}
WEIGHTINGS = {
    "frequency": "Counts of identical rows",
    "sampling": "Survey weights",
    "precision": "Precisions, or trials",
}
ABOUT_WEIGHTS = (
    "**Counts:** the row occurred this many times. **Survey weights:** the row stands for this many people who were "
    "not sampled. **Precisions:** the row is a mean of this many, or a share of this many trials. Until you choose, "
    "they are taken as the line above the coefficients says."
)


def response_control(work: Workspace, columns: Columns) -> None:
    page, formula = work.model_page, work.formula
    outcome = editing.outcome_of(formula) if formula else editing.Outcome(None)
    typed = plain_name(formula.response) if formula and outcome.column is None else None

    def choose(name: str | None) -> None:
        if name in columns.names and work.source:
            work.set_formula(with_response(work.formula or Formula(Name(name), ()), columns[name], page, work.source))

    def set_baseline(level: str) -> None:
        _set_outcome(work, editing.Outcome(outcome.column, baseline=level))

    def set_order(order: list[str]) -> None:
        _set_outcome(work, editing.Outcome(outcome.column, order=tuple(order)))

    names = [column.name for column in sorted(columns.among(), key=lambda column: not page.suits(column))]
    column_choice(
        "Time" if page.family.kind is Kind.TIME else "Response",
        "response",
        outcome.column or typed,
        names,
        choose,
        placeholder="Choose a column",
    )
    if formula is None or work.spec is None or outcome.column not in columns.names:
        return
    column, kind = columns[str(outcome.column)], FAMILIES[work.spec.family].kind
    if kind is Kind.TRIALS:
        _binomial_controls(work, columns, column, outcome)
    elif page.family.kind is Kind.TIME or (outcome.censoring and outcome.censoring.status):
        status_controls(work, columns, column, outcome.censoring or Censoring())
    elif kind is Kind.NOMINAL and column.levels:
        baseline = outcome.baseline or column.levels[0]
        level_choice("Baseline category", "baseline", baseline, column.name, column.levels, set_baseline)
    elif kind is Kind.ORDERED and column.levels:
        order = [level for level in outcome.order or _default_level_order(column) if level in column.levels]
        options = {"options": column.levels, "format_func": partial(columns.labels.level, column.name)}
        control(st.multiselect, "Order, lowest first", "order", order, set_order, **options)


def _default_level_order(column: Column) -> tuple[str, ...]:
    is_unsorted = column.is_text and not column.is_ordered and is_alphabetical(column.levels)
    return (evident_order(column.levels) if is_unsorted else None) or column.levels


def order_question(work: Workspace, model: Model) -> None:
    """Ask for the order of an ordinal response's levels, in place of the results, as every effect depends on it."""
    name, levels = names_in(model.design.formula.response)[0], model.categories
    with st.container(border=True, key="order-question"):
        question = f"In what order do the levels of {model.labels.title(name)} run? "
        st.html(tag("p", tag("b", question), "Their names do not say."))
        label = "Choose each in turn, lowest first"
        order = st.multiselect(label, levels, format_func=model.category_title, key="asked-order", wrap=True)
        if len(order) == len(levels) - 1:
            order += [level for level in levels if level not in order]
        with st.container(horizontal=True):
            use = partial(_set_outcome, work, editing.Outcome(name, order=tuple(order)))
            st.button("Use this order", type="primary", disabled=len(order) < len(levels), on_click=use)
        st.html(tag("p.quiet.small", "If they have no order, use the Multinomial page."))


def _set_outcome(work: Workspace, outcome: editing.Outcome) -> None:
    assert work.formula is not None
    work.set_formula(editing.without_columns(editing.with_outcome(work.formula, outcome), [outcome.trials or ""]))


def _binomial_controls(work: Workspace, columns: Columns, column: Column, outcome: editing.Outcome) -> None:
    """Draw the boxes for a binomial response's trials, and for which value is the event."""
    assert work.spec is not None
    counts = [other.name for other in columns.among() if other.is_count and other is not column]
    usual = column.levels[1] if column.is_binary and (column.is_text or column.levels == ("0", "1")) else None

    def set_trials(name: str | None) -> None:
        _set_outcome(work, editing.Outcome(column.name, trials=name))

    def set_event(level: str) -> None:
        event = None if level == usual else level if column.is_text else float(level)
        _set_outcome(work, editing.Outcome(column.name, event))

    if column.is_share:
        set_weights = work.setter("weights", "weighting", "strata")
        column_choice("Trials behind each share", "share-trials", work.spec.weights, counts, set_weights, none="None")
    elif column.is_count and not (column.is_binary and outcome.trials is None) and outcome.event is None:
        column_choice("Out of how many trials", "trials", outcome.trials, counts, set_trials, none="None")
    if column.levels and outcome.trials is None and not column.is_share:
        event = usual if outcome.event is None else outcome.event
        shown = event if isinstance(event, str | None) else f"{event:.15g}"
        level_choice(
            "Which is the event", "event", shown, column.name, column.levels, set_event, placeholder="Choose a value"
        )


def family_options(work: Workspace, spec: ModelSpec, columns: Columns) -> None:
    """Draw the choices of family and link, and of Firth's method and the smoothing criterion where they apply."""
    page, family = work.model_page, work.family
    link, has_groups = spec.link or family.links[0], bool(work.formula and work.formula.random)

    def set_family(name: str, link: str) -> None:
        links = FAMILIES[name].links
        given = link if link in links else page.link if page.link in links else links[0]
        work.change(family=name, link=given)
        if link and given != link:
            work.add_to_notice(f"The link is now {link_title(given)}, as this family takes no {link_title(link)} link.")

    if len(page.families) > 1:
        choose = partial(set_family, link=link if link != family.links[0] or page.link else "")
        choice("Family", "family", spec.family, page.families, choose, lambda name: upper_first(FAMILIES[name].title))
    if len(family.links) > 1:
        label, set_link = "Link of the zero part" if family.two_part else "Link", partial(set_family, spec.family)
        choice(label, "link", link, family.links, set_link, lambda name: upper_first(link_title(name)))
    if link in family.firth_links and page.shape != "smooth" and not has_groups:
        label, is_firth = "Firth's bias reduction", spec.method == "firth"
        control(st.toggle, label, "firth", is_firth, lambda on: work.change(method="firth" if on else None))
    if page.shape == "smooth" and family.takes_gcv and spec.dispersion is None and not has_groups:
        set_smoothing = work.setter("smoothing", "smoothness")
        choice("Smoothness chosen by", "smoothing", spec.smoothing or "reml", ["reml", "gcv"], set_smoothing, str.upper)


def _non_negative_columns(columns: Columns) -> list[str]:
    return [column.name for column in columns.among() if not (column.is_text or column.calendar) and column.low >= 0]


def is_count_model(spec: ModelSpec) -> bool:
    """Whether the family is one for counts or totals, where an exposure is usual enough to be in sight."""
    family = FAMILIES[spec.family]
    return family.has_point_mass and family.mean_range[1] > 1


def exposure_control(work: Workspace, spec: ModelSpec, formula: Formula, columns: Columns) -> None:
    family, exposure = FAMILIES[spec.family], editing.exposure_of(formula)

    def choose(name: str | None) -> None:
        assert work.formula is not None
        changed = editing.with_exposure(editing.without_columns(work.formula, [name or ""]), name)
        work.set_formula(family.adapt_formula(changed, family, work.formula) if family.two_part else changed)

    has_rate = (spec.link or family.links[0]) in ("log", "cloglog") and not family.takes_censoring
    if exposure or family.two_part or has_rate:
        names = [name for name in _non_negative_columns(columns) if name not in names_in(formula.response)]
        about = "Time, area or number at risk. Its logarithm becomes the offset."
        column_choice("Exposure", "exposure", exposure, names, choose, none="None", help=about)


def weights_and_errors(work: Workspace, spec: ModelSpec, formula: Formula, columns: Columns) -> None:
    if not is_count_model(spec):
        exposure_control(work, spec, formula, columns)
    family, set_weights = work.family, work.setter("weights", "weighting", "strata")
    is_matched = family.has_baselines and not family.takes_censoring
    if spec.weights or not is_matched:
        column_choice("Weights", "weights", spec.weights, _non_negative_columns(columns), set_weights, none="None")
    if spec.weights is not None:
        label, choose = "What are these weights?", work.setter("weighting", "strata", "covariance")
        hints: dict[str, Any] = {"placeholder": "Choose one", "help": ABOUT_WEIGHTS}
        choice(label, "weighting", spec.weighting, list(WEIGHTINGS), choose, WEIGHTINGS, **hints)
    if (is_survey := spec.weighting == "sampling") and not spec.penalty:
        column_choice(
            "The survey's strata" if family.has_baselines else "Strata",
            "strata",
            spec.strata,
            columns.names,
            work.setter("strata", "covariance"),
            none="None",
        )
    if spec.penalty:  # which has no errors to choose
        return
    is_robust = spec.cluster or spec.covariance
    takes_robust = not (
        spec.correlation or (formula.random and (spec.dispersion or why_no_clustering(formula, family)))
    )
    if is_robust or takes_robust:
        _robust_error_controls(work, spec, columns, is_clustered_only=is_matched or bool(formula.random))
    if work.source and takes_correlation(work, spec) and not (formula.random or spec.correlation):
        repeated_controls(work, spec, formula, work.source)
    link = spec.link or family.links[0]
    has_variances = spec.correlation or family.estimates_variances(link, bool(formula.random), bool(spec.dispersion))
    if has_variances and not (is_robust or is_survey):
        control(
            st.toggle,
            "Large-sample errors, as in R",
            "large-sample",
            spec.inference is not None,
            lambda on: work.change(inference="large_sample" if on else None),
            help="R takes the estimated variances as known. With few rows or groups its intervals are then too narrow.",
        )


def _robust_error_controls(work: Workspace, spec: ModelSpec, columns: Columns, is_clustered_only: bool) -> None:
    is_survey = spec.weighting == "sampling"
    column_choice(
        "Clustered by", "cluster", spec.cluster, columns.names, work.setter("cluster", "covariance"), none="None"
    )
    kinds = [] if is_survey else ["HC0", "HC1"] if spec.cluster else list(ERRORS)
    kinds = [kind for kind in kinds if kind != "HAC" or not work.family.has_baselines]
    if is_clustered_only and not spec.covariance:
        return
    usual = "From the survey's design" if is_survey else "Clustered, CR2" if spec.cluster else "From the model"
    choice("Standard errors", "errors", spec.covariance, kinds, work.setter("covariance"), ERRORS, none=usual)
