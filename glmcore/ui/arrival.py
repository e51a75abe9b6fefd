"""Which model a page shows when the visitor comes to it, and keeping the URL in step with that model."""

from contextlib import suppress
from dataclasses import replace

import streamlit as st

from glmcore.errors import InputError
from glmcore.families import FAMILIES
from glmcore.formula import editing
from glmcore.formula.syntax import Name
from glmcore.models.spec import ModelSpec
from glmcore.saving.links import Parameters, data_parameters, from_parameters, to_parameters
from glmcore.ui.first_model import first_model, first_spec, for_page
from glmcore.ui.page import ModelPage, example_spec, model_pages, page_for
from glmcore.ui.source import example_source, linked_source
from glmcore.ui.state import Workspace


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
        rows = source.untabulated()
        if page.adapt is None and rows is source and (same := _same_model(work, page)):
            spec: ModelSpec | None = same
        else:
            source, spec = first_model(rows, name, work.formula if rows is source else None)
        if spec is not None or source.example is None:
            work.open(source, name, spec)
            return
        work.notice = f"No column of “{source.title}” suits this model, so the page shows an example of its own."
    source = example_source(page.example)
    work.open(source, name, first_spec(source, name))


def _same_model(work: Workspace, page: ModelPage) -> ModelSpec | None:
    if work.spec is None or work.formula is None or work.source is None:
        return None
    old = work.spec
    formula = for_page(page.family.adopt(work.formula, FAMILIES[old.family]), work.source, page)
    text = old.formula if formula == work.formula else editing.write(formula)
    kept = {name: getattr(old, name) for name in ("ranges", "without", "covariance", "cluster")}
    spec = replace(page.spec(text, old.weights), **kept)
    if same_family := old.family in page.families:
        spec = replace(spec, family=old.family, link=old.link)
    bare = isinstance(formula.response, Name) and work.source.columns.among([formula.response.name])
    with suppress(InputError):
        if not bare or page.suits(bare[0]) or old.weights or same_family:
            work.source.fit(spec)
            return spec
    return None
