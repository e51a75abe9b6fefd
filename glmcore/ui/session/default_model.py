"""A sensible first model for a page, on a table that it has not seen."""

from contextlib import suppress
from dataclasses import replace

from glmcore.errors import InputError
from glmcore.families import Kind, family_for
from glmcore.formula import editing
from glmcore.formula.censoring import Censoring
from glmcore.formula.syntax import Name, Node, names_in
from glmcore.formula.terms import Formula
from glmcore.models.model import ModelSpec
from glmcore.preparation.columns import Column
from glmcore.preparation.steps import source_columns
from glmcore.proposals.names import DURATION
from glmcore.saving.choices import PageModel
from glmcore.ui.app.page import ModelPage, example_spec, model_pages
from glmcore.ui.session.censoring_guess import guessed_status, marked_bounds
from glmcore.ui.session.group_columns import group_candidates, names_subjects, with_groups
from glmcore.ui.session.linked_changes import with_frequency_weights
from glmcore.ui.session.table_cache import Source

MOST_LEVELS_TO_GUESS, FIRST_PREDICTORS = 12, 3


def formula_for_page(formula: Formula, source: Source, page: ModelPage) -> Formula:
    """The formula as the page needs it: with smooths on the smooth page alone, and with groups on the mixed page."""
    if isinstance(formula.response, Name) and (censoring := _first_censoring(source, formula.response.name, page)):
        formula = editing.with_outcome(formula, editing.Outcome(formula.response.name, censoring=censoring))
    if formula.strata_terms and not family_for(page.families[0], formula).has_baselines:
        formula = editing.with_strata(formula, ())
    if page.has_groups and not formula.random:
        names = [name for name in group_candidates(source) if name not in names_in(formula.response)]
        formula = with_groups(formula, names[:1])
    if page.shape != "smooth" and any(smooth.y for smooth in formula.smooths.values()):
        formula = editing.with_surface(formula, ())
    for column in source.columns.among(names_in(*formula.variables)):
        variables = editing.variables_of(formula, column.name)
        if page.shape != "smooth" and any(variable in formula.all_smooths for variable in variables):
            formula = editing.with_variable(formula, column.name, Name(column.name))
        elif page.shape == "smooth" and not column.levels:
            terms = [term for term in formula.terms if column.name in names_in(*term)]
            if variables and terms == [(variable,) for variable in variables]:  # in no interaction
                formula = editing.with_variable(formula, column.name, new_variable(column, page))
    return formula


def new_variable(column: Column, page: ModelPage) -> Node:
    """The variable by which a column enters a formula: a smooth on the smooth page, and otherwise itself."""
    smooth = page.shape == "smooth" and column.is_scale and not column.levels
    return editing.shaped_variable(column.name, editing.Shape("smooth" if smooth else "line"))


def _first_censoring(source: Source, name: str, page: ModelPage) -> Censoring | None:
    """The bounds that a step has marked, or on the page for times the status that the table seems to have."""
    marked = marked_bounds(source, name) if page.family.is_normal or page.family.name == "lognormal" else None
    return marked or (guessed_status(source, name) if page.family.kind is Kind.TIME else None)


def with_response(formula: Formula, column: Column, page: ModelPage, source: Source) -> Formula:
    """The formula with this response. Of two numbers other than 0 and 1 the higher is the event, if one is needed."""
    earlier = editing.outcome_of(formula).censoring
    keeps_status = earlier and earlier.status not in (None, column.name) and page.family.kind is Kind.TIME
    if censoring := earlier if keeps_status else _first_censoring(source, column.name, page):
        return editing.with_outcome(formula, editing.Outcome(column.name, censoring=censoring))
    is_other_pair = not column.is_text and column.is_binary and column.levels != ("0", "1")
    needs_event = page.family.kind is Kind.TRIALS and is_other_pair
    return editing.with_outcome(formula, editing.Outcome(column.name, column.high if needs_event else None))


def first_model(
    source: Source, name: str, earlier: Formula | None = None, weights: str | None = None
) -> PageModel | None:
    """The model that the page `name` opens with on this table, or None if no column suits it."""
    reshaped_model = model_pages()[name].reshaped_model
    if reshaped_model is None or (source.example and name in source.example.models and not source.steps):
        return PageModel(name, spec) if (spec := first_spec(source, name, earlier, weights)) else None
    return reshaped_model(source)


def first_spec(
    source: Source, name: str, earlier: Formula | None = None, weights: str | None = None
) -> ModelSpec | None:
    """An example's own model for this page, or else a plain one on the last column that suits.

    What measured the size of a row in the `earlier` formula, or was its `weights` or its groups, is no response.
    """
    page = model_pages()[name]
    if source.example and (spec := example_spec(source.example, name)) and source.read(spec.formula):
        return spec
    taken = (names_in(*earlier.variables) if earlier else []) + (group_candidates(source) if page.has_groups else [])
    sizes = {weights}
    if earlier:
        sizes |= {editing.outcome_of(earlier).trials, *names_in(*earlier.all_offsets, *earlier.group_variables)}
    usable = [column for column in reversed(_usable_columns(source)) if column.name not in sizes]
    suitable = [column for column in usable if page.suits(column) and not column.calendar]

    def fitness(column: Column) -> tuple[bool, ...]:
        is_a_time = page.family.kind is Kind.TIME and DURATION(column.name)
        return is_a_time, column.name not in taken, page.has_groups and not column.levels

    response = max(suitable, key=fitness, default=None)
    if source.frequencies:  # R writes such a table with its response first, and its counts last
        lone = len(source.columns.names) == 2
        outcomes = [c for c in suitable if c.name != source.frequencies and (lone or c.is_text or c.is_binary)]
        response = outcomes[-1] if outcomes else response
    return None if response is None else default_spec(source, page, response, earlier)


def default_spec(source: Source, page: ModelPage, response: Column, earlier: Formula | None) -> ModelSpec:
    """A spec for this response, with the first that fits of: the earlier predictors, a few plain columns, none."""
    censoring = _first_censoring(source, response.name, page)
    plain = [
        (new_variable(column, page),)
        for column in _unrelated_columns(_usable_columns(source), response, source)
        if column.name not in (source.frequencies, censoring and censoring.status)
        and 2 * column.known > len(source.table)
        if not column.is_text or len(column.levels) <= MOST_LEVELS_TO_GUESS
    ]
    guess = Formula(Name(response.name), tuple(plain[:FIRST_PREDICTORS]))
    kept = [_without_offsets(formula_for_page(earlier, source, page), page)] if earlier else []
    grouped = [formula_for_page(guess, source, page)] if page.has_groups else []
    for formula in (*kept, *grouped, guess, replace(guess, terms=())):
        spec = with_frequency_weights(
            page.spec(editing.write_formula(with_response(formula, response, page, source))), source
        )
        with suppress(InputError):
            source.fit(spec)
            break
    return spec


def spec_for_effects(source: Source, page: ModelPage, response: Column, effects: tuple[str, ...]) -> ModelSpec:
    """A spec with the effects in question alone. Any other column is the user's to add, or a question's to raise."""
    terms = tuple((new_variable(column, page),) for column in source.columns.among(list(effects)))
    formula = with_response(formula_for_page(Formula(Name(response.name), terms), source, page), response, page, source)
    return with_frequency_weights(page.spec(editing.write_formula(formula)), source)


def _without_offsets(formula: Formula, page: ModelPage) -> Formula:
    kept = formula if page.family.two_part else replace(formula, zero=None)
    return kept.with_each_part(lambda part: replace(part, offsets=()))


def _unrelated_columns(columns: list[Column], response: Column, source: Source) -> list[Column]:
    """The columns that share no source with the response or each other. A derived one displaces its sources."""
    sources = source_columns(source.steps)
    taken = {response.name, *sources.get(response.name, ())}
    kept = set()
    for column in sorted(columns, key=lambda column: column.name not in sources):
        if taken.isdisjoint(related := {column.name, *sources.get(column.name, ())}):
            kept.add(column.name)
            taken |= related
    return [column for column in columns if column.name in kept]


def _usable_columns(source: Source) -> list[Column]:
    """The columns that vary and are not identifiers."""
    columns = source.columns.among(source.columns.first_names)
    return [
        column for column in columns if column.varies and not (column.is_identifier or names_subjects(column, source))
    ]
