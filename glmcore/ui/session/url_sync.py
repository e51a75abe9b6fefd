"""Follow the address that the visitor comes to, and keep it in step with what the page shows."""

from dataclasses import replace

import streamlit as st

from glmcore.datasets import example_study
from glmcore.errors import InputError, listing
from glmcore.models.model import ModelSpec
from glmcore.models.spec import rows_with_labels
from glmcore.preparation.row_labels import short_label
from glmcore.saving.choices import split_tabulation
from glmcore.saving.links import (
    Parameters,
    data_parameters,
    from_parameters,
    steps_from_parameters,
    study_from_parameters,
    study_parameters,
    to_parameters,
)
from glmcore.study import Study
from glmcore.ui.app.page import model_pages, page_for
from glmcore.ui.server.internals import is_back_or_forward
from glmcore.ui.session.analysis import Analysis
from glmcore.ui.session.change_data import adapted_to_table, set_steps
from glmcore.ui.session.default_model import first_spec
from glmcore.ui.session.history import EditKind, HistoryState
from glmcore.ui.session.model_on_entry import enter_page, example_analysis
from glmcore.ui.session.table_cache import Source
from glmcore.ui.session.workspace import Workspace

MOST_ADDRESSES = 40  # to remember, of those that a slow browser may still send


def follow_url(work: Workspace, name: str, is_restored: bool) -> None:
    """Bring the work in line with the address: open its link, or enter its page.

    `is_restored` says that Back, Forward or a reload has already put the work as it was at this address.
    """
    url = {key: st.query_params.get_all(key) for key in st.query_params}
    stays = work.current_page == name and "moment" in work.drawn
    # A control that fires before the browser has the latest address still sends an earlier one.
    is_late = url in work.drawn.get("addresses", ()) and not is_back_or_forward()
    is_outdated = stays and (is_late or work.drawn["moment"] != work.history.present)
    if (is_restored and work.current_page == name) or is_outdated or (stays and url == work.url):
        if url != work.url:
            work.url, work.published = url, _link_parameters(work) if "data" in url and is_restored else None
        return
    work.url, work.published = url, None
    if "data" in url and (name == "data" or name in model_pages()):
        if not (work.current_page == name and url == _link_parameters(work)):
            _open_link(work, name, url)
    elif work.current_page != name:
        enter_page(work, name)


def write_url(work: Workspace) -> None:
    """Write the present link to the address, unless it means the same: that would add to the browser's history."""
    work.drawn["moment"] = work.history.present
    if work.current_page == "data" or work.current_page in model_pages():
        link = _link_parameters(work)
        if link not in (work.published, work.url):
            st.query_params.from_dict(link)
            work.drawn["addresses"] = [*work.drawn.get("addresses", ()), work.url, link][-MOST_ADDRESSES:]
            work.url = link
        work.published = link


def _link_parameters(work: Workspace) -> Parameters:
    """The link to what is shown. Empty for a page as it first opens, and for a visitor's own data, which is private."""
    analysis, model = work.analysis, work.model
    if analysis is None or analysis.is_own:
        return {}
    study = study_parameters(analysis.study, example_study(analysis.name))
    if work.current_page == "data":
        return data_parameters(analysis.name, analysis.steps) | study if work.settled else {}
    if model is None or (work.settled is None and analysis.name == work.model_page.example):
        return {}
    return data_parameters(analysis.name, model.after(analysis.steps)) | to_parameters(model.spec) | study


def _open_link(work: Workspace, name: str, url: Parameters) -> None:
    """Open the example, steps and model that a link names, or say why that cannot be done."""
    is_first = work.history.present == HistoryState()
    try:
        fresh = example_analysis(url["data"][-1], work.view.level)
        source = work.table_after(fresh.base, steps_from_parameters(url))
        analysis = work.open_analyses.get(fresh.name, fresh)
        study = study_from_parameters(url, fresh.study)
        if name == "data":
            _open_linked_steps(work, analysis, source, study)
        else:
            _open_linked_model(work, analysis, source, study, name, url)
    except InputError as error:
        enter_page(work, name)
        work.notify(f"This link could not be opened. {error}")
        return
    if is_first:  # there is nothing before it to go back to
        del work.history.done[0]
    work.must_switch_page = work.current_page != name
    work.published = None if work.must_switch_page else _link_parameters(work)


def _open_linked_steps(work: Workspace, analysis: Analysis, source: Source, study: Study) -> None:
    work.commit(analysis, EditKind.OPENING, "data")
    # On a table without steps they are taken one by one, as Undo will take them back.
    for count in range(len(source.steps) if analysis.steps else 1, len(source.steps) + 1):
        set_steps(work, source.steps[:count])
    assert work.analysis is not None
    work.commit(replace(work.analysis, study=study.within(source.columns.names)), EditKind.STUDY)


def _open_linked_model(
    work: Workspace, analysis: Analysis, source: Source, study: Study, name: str, url: Parameters
) -> None:
    spec = from_parameters(url, first_spec(source, name) or model_pages()[name].spec(""))
    if (home := page_for(spec, name)) is None:
        raise InputError(f"The link asks for a family that no page has: {spec.family[:40]}.")
    spec, note = _without_unknown_rows(spec, source)
    steps, model = split_tabulation(home, spec, source.steps)
    analysis = replace(analysis, study=study)
    work.commit(adapted_to_table(work, analysis, analysis.base, steps)[0].with_model(model), EditKind.OPENING, home)
    work.notify(note)


def _without_unknown_rows(spec: ModelSpec, source: Source) -> tuple[ModelSpec, str]:
    indexes = source.table.index, source.original.index
    known = {str(label) for index in indexes for label in index[rows_with_labels(index, spec.without)]}
    known |= {label for label in spec.without if short_label(label) in known}
    unknown = [label[:40] for label in spec.without if label not in known]
    note = f"The link leaves out row {listing(unknown)}, which the table does not have." if unknown else ""
    return replace(spec, without=tuple(label for label in spec.without if label in known)), note
