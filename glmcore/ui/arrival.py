"""Which model a page shows when the visitor comes to it, and keeping the URL in step with that model."""

from contextlib import suppress
from dataclasses import replace

import streamlit as st

from glmcore.columns import Column
from glmcore.errors import InputError
from glmcore.formula import editing
from glmcore.formula.syntax import Name, Node, is_call, names_in
from glmcore.formula.terms import Formula
from glmcore.sharing import Parameters, data_parameters, from_parameters, to_parameters
from glmcore.spec import ModelSpec
from glmcore.ui.page import ModelPage, example_spec, model_pages, page_for
from glmcore.ui.source import Source, example_source, linked_source
from glmcore.ui.state import Workspace

MOST_COLUMNS_TO_TRY = 200


def arrive(work: Workspace, name: str) -> None:
    url = {key: st.query_params.get_all(key) for key in st.query_params}
    if work.showing == name and url == work.url:
        return
    if "data" in url and work.goto is None:
        _follow(work, name, url)
    elif work.showing == name and name in work.bare:  # the Back button
        work.open(work.bare[name][0], name, work.bare[name][1])
    elif work.page != name:
        _carry_over(work, name)
    if "data" not in url and work.source is not None:
        work.bare = {name: (work.source, work.spec)}
    went_back = work.showing == name
    work.url, work.goto = url, None
    # Rewriting the URL that Back has just restored would trap the visitor on this page.
    st.session_state["published"] = _link(work) if went_back or "data" in url else None


def publish(work: Workspace) -> None:
    link = _link(work)
    if link != st.session_state.get("published") and link != work.url:
        st.query_params.from_dict(link)
        work.url = link
    st.session_state["published"] = link


def _link(work: Workspace) -> Parameters:
    """Empty for a visitor's own data, as even its column names are private, and for a page as it first opens."""
    source, page = work.source, work.model_page
    if source is None or source.example is None or work.spec is None:
        return {}
    as_shipped = source.example_name == page.example and not source.steps
    if as_shipped and work.spec == example_spec(source.example, work.page) and not work.url:
        return {}
    return data_parameters(str(source.example_name), source.steps) | to_parameters(work.spec)


def _follow(work: Workspace, name: str, url: Parameters) -> None:
    try:
        source = linked_source(url, work.source)
        spec = from_parameters(url, first_spec(source, name) or model_pages()[name].spec(""))
        if (home := page_for(spec, name)) is None:
            raise InputError(f"The link asks for a family that no page has: {spec.family[:40]}.")
    except InputError as error:
        _carry_over(work, name)
        work.notice = f"This link could not be opened. {error}"
        return
    work.open(source, name, spec)
    work.touched = True
    if home != name:
        work.page = home
        st.switch_page(st.session_state["routes"][home])


def _carry_over(work: Workspace, name: str) -> None:
    page, source = model_pages()[name], work.source
    # Someone who is only looking round gets each page's own example, unless theirs is made for this page too.
    if source is not None and (work.touched or (source.example and name in source.example.models)):
        spec = _same_model(work, page) or first_spec(source, name, work.formula)
        if spec is not None or source.example is None:
            work.open(source, name, spec)
            return
        work.notice = f"No column of “{source.title}” suits this model, so the page shows an example of its own."
    source = example_source(page.example)
    work.open(source, name, first_spec(source, name))


def _same_model(work: Workspace, page: ModelPage) -> ModelSpec | None:
    if work.spec is None or work.formula is None or work.source is None:
        return None
    old, formula = work.spec, for_page(work.formula, work.source, page)
    text = old.formula if formula == work.formula else editing.write(formula)
    spec = replace(page.spec(text, old.weights), ranges=old.ranges, without=old.without)
    bare = isinstance(formula.response, Name) and work.source.columns.among([formula.response.name])
    with suppress(InputError):
        if not bare or page.suits(bare[0]) or old.weights:
            work.source.fit(spec)
            return spec
    return None


def for_page(formula: Formula, source: Source, page: ModelPage) -> Formula:
    """Without what only another page can fit: a second part, or smooths. The smooth page gains them."""
    formula = formula if page.two_parts else replace(formula, second=None)
    for column in source.columns.among(names_in(*formula.variables)):
        variables = editing.variables_of(formula, column.name)
        if page.shape != "smooth" and any(is_call(variable, "s") for variable in variables):
            formula = editing.with_variable(formula, column.name, Name(column.name))
        elif page.shape == "smooth" and [(v,) for v in variables] == [
            t for t in formula.terms if column.name in names_in(*t)
        ]:
            formula = (
                editing.with_variable(formula, column.name, new_variable(column, page))
                if not column.levels
                else formula
            )
    return formula


def new_variable(column: Column, page: ModelPage) -> Node:
    smooth = page.shape == "smooth" and column.is_scale and not column.levels
    return editing.shaped(column.name, editing.Shape("smooth" if smooth else "line"))


def with_response(formula: Formula, column: Column, page: ModelPage) -> Formula:
    """A response with two values other than 0 and 1 has its second as the event, where the page needs one."""
    needs_event = (
        page.families[0] == "binomial" and not column.is_text and column.is_binary and column.levels != ("0", "1")
    )
    return editing.with_outcome(formula, editing.Outcome(column.name, column.high if needs_event else None))


def first_spec(source: Source, name: str, earlier: Formula | None = None) -> ModelSpec | None:
    """An example's own model for this page, or else a plain one on the last column that suits."""
    page = model_pages()[name]
    if source.example and (spec := example_spec(source.example, name)):
        return spec
    names = source.columns.names
    usable = [c for c in source.columns.among(names[:MOST_COLUMNS_TO_TRY]) if c.varies and not c.is_identifier]
    taken = names_in(*earlier.variables) if earlier else []
    if (
        response := max(reversed([c for c in usable if page.suits(c)]), key=lambda c: c.name not in taken, default=None)
    ) is None:
        return None
    plain = [
        c
        for c in usable
        if c is not response and (not c.is_text or len(c.levels) <= 12) and 2 * c.known > len(source.table)
    ]
    guess = Formula(Name(response.name), tuple((new_variable(c, page),) for c in plain[:3]))
    for formula in ([for_page(earlier, source, page)] if earlier else []) + [guess, replace(guess, terms=())]:
        spec = page.spec(editing.write(with_response(formula, response, page)))
        with suppress(InputError):
            source.fit(spec)
            break
    return spec
