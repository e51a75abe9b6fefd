"""What a page shows when the visitor comes to it. Nothing here edits the analysis."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial

from glmcore.errors import InputError, listing, upper_first
from glmcore.families import FAMILIES
from glmcore.formula import editing
from glmcore.formula.survival import surv_of
from glmcore.formula.syntax import Name, names_in, plain_name
from glmcore.formula.terms import Formula
from glmcore.models.mixed.build import why_no_random_terms
from glmcore.models.model import ModelSpec
from glmcore.models.spec import PENALTY_CHOICES
from glmcore.saving.choices import PageModel, View
from glmcore.ui.app.page import ModelPage, model_pages
from glmcore.ui.session.analysis import Analysis
from glmcore.ui.session.default_model import first_model, formula_for_page
from glmcore.ui.session.linked_changes import (
    clustered_instead,
    joined,
    options_note,
    with_mixed_model_options,
    without_double_transform,
    without_stray_offsets,
)
from glmcore.ui.session.set_aside import with_set_aside
from glmcore.ui.session.table_cache import Source, example_source
from glmcore.ui.session.workspace import Notice, Workspace

# What a spec says of the rows and how they were sampled, which holds whatever the family.
SAMPLING_FIELDS: tuple[str, ...] = (
    "weights",
    "weighting",
    "ranges",
    "without",
    "covariance",
    "cluster",
    "strata",
    "inference",
)
SAMPLING_FIELDS += ("missing", "imputations", "auxiliary", *PENALTY_CHOICES)
DEMONSTRATION = "articles", ("poisson", "negative_binomial", "zero_inflated")


def enter_page(work: Workspace, name: str) -> None:
    """Show the page `name` with the analysis and model that it should open with, making no edit."""
    analysis, notice = work.settled, None
    if analysis is None and work.analysis is not None:  # someone who is looking round brings only the last example
        analysis = replace(work.analysis, models=work.analysis.models[-1:], pins=())
    if name in model_pages():
        analysis, notice = _analysis_for_model_page(work, analysis, name)
    elif name == "compare" and analysis is None:
        analysis = _demonstration_pins()
    if notice or name != work.current_page:  # an interrupted rerun enters its page again, perhaps with a notice unread
        work.notice = notice
    work.show_page(name, analysis)


def example_analysis(name: str, level: float) -> Analysis:
    return Analysis.of(name, example_source(name), level)


def _demonstration_pins() -> Analysis:
    """An example with three pinned models, for a Compare page that would be empty."""
    analysis = example_analysis(DEMONSTRATION[0], View().level)
    for page in DEMONSTRATION[1]:
        analysis = analysis.with_model(first_model(analysis.base, page)).with_pin()
    return analysis


def _analysis_for_model_page(work: Workspace, analysis: Analysis | None, name: str) -> tuple[Analysis, Notice | None]:
    """The analysis that a model page shows: the present one if it suits, or else the page's own example."""
    notice = None
    if analysis is not None and (work.settled or (analysis.base.example and name in analysis.base.example.models)):
        proposed, notice = with_proposed_model(work, analysis, name)
        if proposed.model_on_page(name) or analysis.is_own:
            return proposed, notice
        notice = Notice(
            f"No column of “{analysis.base.title}” suits this model, so the page shows an example of its own. "
            "Your work is as you left it.",
            is_warning=False,
        )
    example = model_pages()[name].example
    fresh = example_analysis(example, analysis.view.level if analysis else View().level)
    return with_proposed_model(work, work.open_analyses.get(example, fresh) if work.settled else fresh, name)[0], notice


def with_proposed_model(work: Workspace, analysis: Analysis, name: str) -> tuple[Analysis, Notice | None]:
    """The analysis with a model for this page: the one left there, or the latest carried over, or a guess."""
    rows, latest = work.table_after(analysis.base, analysis.steps), analysis.model
    if latest is not None and latest.page == name:
        return analysis, None
    if left := analysis.model_on_page(name):
        return analysis.with_model(left), _offer_latest_model(latest, left, rows)
    for model in reversed(analysis.models):
        if carried := _carried_to_page(model, rows, name):
            title = model_pages()[model.page].title
            which = f"Your latest model does not suit this page, so this is the one from the {title} page."
            note = joined(which * (model is not latest), carried[1])
            return analysis.with_model(carried[0]), Notice(note, is_warning=False) if note else None
    if latest is None or latest.tabulation or (earlier := rows.read(latest.spec.formula)) is None:
        return analysis.with_model(first_model(rows, name)), None
    if (guess := first_model(rows, name, earlier, latest.spec.weights)) is None or guess.tabulation:
        return analysis.with_model(guess), None
    note = f"Your latest model, {latest.spec.formula}, does not suit this page, so this is another."
    if (formula := rows.read(guess.spec.formula)) and names_in(formula.response) != names_in(earlier.response):
        note += f" Its response is {plain_name(formula.response)}."
    return analysis.with_model(guess), Notice(joined(note, options_note(latest.spec, guess.spec)), is_warning=False)


def _offer_latest_model(latest: PageModel | None, left: PageModel, rows: Source) -> Notice | None:
    """A notice that offers the latest model in place of the one left on this page, if the two differ."""
    if latest is None or latest.tabulation or (formula := rows.read(latest.spec.formula)) is None:
        return None
    page = model_pages()[left.page]
    if page.reshaped_model or not (same := next(_candidate_specs(latest.spec, formula, rows, page), None)):
        return None
    spec = same[0]
    is_alike = all(getattr(spec, name) == getattr(left.spec, name) for name in SAMPLING_FIELDS)
    if is_alike and rows.read(spec.formula) == rows.read(left.spec.formula):
        return None
    title = model_pages()[latest.page].title
    text = f"This is the model that you left here. Your latest, on the {title} page, is {latest.spec.formula}."
    return Notice(text, False, ("Use that one here", partial(_use_latest_model, latest, left.page)))


def _use_latest_model(latest: PageModel, page: str, work: Workspace) -> None:
    """Carry the latest model to this page, or say that it cannot be fitted there."""
    assert work.rows is not None
    if carried := _carried_to_page(latest, work.rows, page):
        work.set_model(carried[0])
        work.notify(carried[1], is_warning=False)
    else:
        work.notify(f"{latest.spec.formula} cannot be fitted as a model of this page.")


def _carried_to_page(old: PageModel, rows: Source, name: str) -> tuple[PageModel, str] | None:
    """The first version of a model that can be fitted on the page `name`, and a note on what changed."""
    page = model_pages()[name]
    if page.reshaped_model or old.tabulation or (before := rows.read(old.spec.formula)) is None:
        return None
    for spec, note in _candidate_specs(old.spec, before, rows, page):
        for model, restored in (with_set_aside(old, PageModel(name, spec), rows), (PageModel(name, spec), "")):
            with suppress(InputError):
                rows.fit(model.spec)
                terms = _terms_note(before, rows.read(spec.formula) or before)
                return model, joined(note, terms, options_note(old.spec, spec), restored)
    return None


def _terms_note(before: Formula, formula: Formula) -> str:
    """Sentences on the shapes, groups and zero part that a page has changed in the formula."""
    changed = [variable for variable in formula.variables if variable not in before.all_variables]
    shapes = [f"{names_in(each)[0]} is {'a smooth' if each in formula.smooths else 'a line'}" for each in changed]
    groups = names_in(*formula.group_variables) if not before.random else []
    strata = [] if formula.strata_terms else names_in(*before.strata_terms)
    surv = surv_of(formula.response) if formula.response != before.response else None
    ended = surv.status if surv and surv.is_duration else None
    return joined(
        f"On this page {listing(shapes)}." * bool(shapes),
        f"The rows are grouped by {listing(groups)}." * bool(groups),
        f"It is not stratified by {listing(strata)}." * bool(strata),
        f"A row counts as ended where {plain_name(ended)}." if ended else "",
        "The zero part is left out." * bool(before.zero and not formula.zero),
    )


def _candidate_specs(old: ModelSpec, before: Formula, rows: Source, page: ModelPage) -> Iterator[tuple[ModelSpec, str]]:
    """Versions of a model for another page, each with a note: the closest first, then with fewer family options."""
    same_family = old.family in page.families
    formula = formula_for_page(page.family.adapt_formula(before, FAMILIES[old.family]), rows, page)
    outcome = editing.outcome_of(formula)
    if not same_family and (outcome.baseline is not None or outcome.order):  # each is for one family
        formula = editing.with_outcome(formula, editing.Outcome(outcome.column))
    unlogged, log_note = without_double_transform(old, page.spec(editing.write_formula(formula)), formula)
    if log_note := log_note * (not same_family):
        formula = rows.read(unlogged.formula) or formula
    bare = isinstance(formula.response, Name) and rows.columns.among([formula.response.name])
    is_share_of_trials = old.weights and old.weighting != "frequency"
    if bare and not (page.suits(bare[0]) or is_share_of_trials or same_family):
        return
    whole = old if formula == before else old.with_formula(formula)
    plain = replace(page.spec(whole.formula), **{name: getattr(old, name) for name in SAMPLING_FIELDS})
    spread = [replace(plain, dispersion=old.dispersion)] * bool(old.dispersion and page.family.takes_dispersion_formula)
    for spec in (whole, replace(plain, family=old.family, link=old.link)) if same_family else (*spread, plain):
        spec, note = without_stray_offsets(
            old, with_mixed_model_options(spec, formula, bool(before.random)) if formula.random else spec, formula
        )
        yield spec, f"{log_note} {note}".strip()
    if before.random and why_no_random_terms(page.family):
        spec = without_stray_offsets(old, clustered_instead(plain, formula), editing.with_random(formula, ()))[0]
        instead = f"its errors are clustered by {spec.cluster} instead" if spec.cluster else "they are left out"
        yield spec, f"{upper_first(page.family.a_model)} takes no groups, so {instead}. {log_note}".strip()
