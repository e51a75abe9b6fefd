"""Follow the address that the visitor comes to, and keep it in step with what the page shows."""

from dataclasses import replace

import streamlit as st

from glmcore.errors import InputError, listing
from glmcore.models.model import ModelSpec
from glmcore.models.spec import labelled_rows
from glmcore.saving.choices import split_tabulation
from glmcore.saving.links import Parameters, data_parameters, from_parameters, steps_in, to_parameters
from glmcore.ui.app.page import model_pages, page_for
from glmcore.ui.session.analysis import Analysis
from glmcore.ui.session.change_data import set_steps, with_table
from glmcore.ui.session.default_model import first_spec
from glmcore.ui.session.history import EditKind, Moment
from glmcore.ui.session.model_on_entry import example_analysis, visit
from glmcore.ui.session.table_cache import Source
from glmcore.ui.session.workspace import Workspace


def arrive(work: Workspace, name: str, is_restored: bool) -> None:
    """`is_restored` says that Back, Forward or a reload has already put the work as it was at this address."""
    url = {key: st.query_params.get_all(key) for key in st.query_params}
    stays = work.showing == name and "moment" in work.drawn
    # A control that fires before the browser has the latest address still sends the one before.
    is_edited = stays and work.drawn["moment"] != work.history.present
    if (is_restored and work.showing == name) or is_edited or (stays and url == work.url):
        if url != work.url:
            work.url, work.published = url, _link(work) if "data" in url and is_restored else None
        return
    work.url, work.published = url, None
    if "data" in url and (name == "data" or name in model_pages()):
        if not (work.showing == name and url == _link(work)):
            _follow(work, name, url)
    elif work.showing != name:
        visit(work, name)


def publish(work: Workspace) -> None:
    """Rewriting an address that means the same would add an entry to the browser's history."""
    work.drawn["moment"] = work.history.present
    if work.showing == "data" or work.showing in model_pages():
        link = _link(work)
        if link not in (work.published, work.url):
            st.query_params.from_dict(link)
            work.url = link
        work.published = link


def _link(work: Workspace) -> Parameters:
    """Empty for a visitor's own data, as even its column names are private, and for a page as it first opens."""
    analysis, model = work.analysis, work.model
    if analysis is None or analysis.is_own:
        return {}
    if work.showing == "data":
        return data_parameters(analysis.name, analysis.steps) if work.settled else {}
    if model is None or (work.settled is None and analysis.name == work.model_page.example):
        return {}
    return data_parameters(analysis.name, model.after(analysis.steps)) | to_parameters(model.spec)


def _follow(work: Workspace, name: str, url: Parameters) -> None:
    is_first = work.history.present == Moment()
    try:
        fresh = example_analysis(url["data"][-1], work.view.level)
        source = work.prepared(fresh.base, steps_in(url))
        analysis = work.shelf.get(fresh.name, fresh)
        if name == "data":
            _follow_steps(work, analysis, source)
        else:
            _follow_model(work, analysis, source, name, url)
    except InputError as error:
        visit(work, name)
        work.say(f"This link could not be opened. {error}")
        return
    if is_first:  # there is nothing before it to go back to
        del work.history.done[0]
    work.must_move = work.showing != name
    work.published = None if work.must_move else _link(work)


def _follow_steps(work: Workspace, analysis: Analysis, source: Source) -> None:
    work.commit(analysis, EditKind.OPENING, "data")
    # On a table without steps they are taken one by one, as Undo will take them back.
    for count in range(len(source.steps) if analysis.steps else 1, len(source.steps) + 1):
        set_steps(work, source.steps[:count])


def _follow_model(work: Workspace, analysis: Analysis, source: Source, name: str, url: Parameters) -> None:
    spec = from_parameters(url, first_spec(source, name) or model_pages()[name].spec(""))
    if (home := page_for(spec, name)) is None:
        raise InputError(f"The link asks for a family that no page has: {spec.family[:40]}.")
    spec, note = _without_unknown_rows(spec, source)
    steps, model = split_tabulation(home, spec, source.steps)
    work.commit(with_table(work, analysis, analysis.base, steps)[0].with_model(model), EditKind.OPENING, home)
    work.say(note)


def _without_unknown_rows(spec: ModelSpec, source: Source) -> tuple[ModelSpec, str]:
    indexes = source.table.index, source.original.index
    known = {str(label) for index in indexes for label in index[labelled_rows(index, spec.without)]}
    unknown = [label[:40] for label in spec.without if label not in known]
    note = f"The link leaves out row {listing(unknown)}, which the table does not have." if unknown else ""
    return replace(spec, without=tuple(label for label in spec.without if label in known)), note
