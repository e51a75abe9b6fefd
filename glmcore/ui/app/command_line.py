"""Open the file and model that were named on the command line, and follow the file's changes on disk."""

import json
import os
from functools import lru_cache
from pathlib import Path

from glmcore.errors import InputError
from glmcore.models.model import ModelSpec
from glmcore.reading import file_content
from glmcore.saving.choices import PageModel
from glmcore.saving.study_text import read_study
from glmcore.ui.app.page import model_pages, page_for
from glmcore.ui.data.files import EarlierTable, LoadedFile, load
from glmcore.ui.session.file_opening import earlier_table, open_loaded
from glmcore.ui.session.table_cache import is_local
from glmcore.ui.session.workspace import Workspace

Stamp = tuple[int, int]


def launch_request() -> dict[str, str] | None:
    """The file, formula, family, link and study on the command line, if any. A hosted copy opens no path."""
    text = os.environ.get("GLM_EXPLORER_OPEN") if is_local() else None
    return json.loads(text) if text else None


def open_launched_file(work: Workspace, page: str) -> None:
    """Open the command line's file, and its model once the file is read. A tab that asks for a page stays on it."""
    if (asked := launch_request()) is None:
        return
    if asked["formula"]:
        name = page_for(ModelSpec(asked["formula"], asked["family"])) or "linear"
        spec = ModelSpec(asked["formula"], asked["family"], asked["link"] or model_pages()[name].link)
        work.launched_model = PageModel(name, spec)
    work.launched_study = read_study(text) if (text := asked.get("study")) else None
    path = Path(asked["file"])
    work.launched_stamp = _file_stamp(path)
    work.show_page(page, None)
    open_loaded(work, _load_path(path, work.launched_stamp, None))
    work.history.forget_past()
    work.must_switch_page &= not page


def file_has_changed(work: Workspace) -> bool:
    """Whether the command line's file is on the screen, and has changed on disk since it was read."""
    if work.launched_stamp is None or (asked := launch_request()) is None or work.analysis is None:
        return False
    path = Path(asked["file"])
    return work.analysis.base.path == path and _file_stamp(path) not in (work.launched_stamp, None)


def reload_if_changed(work: Workspace) -> None:
    if file_has_changed(work) and work.analysis and (path := work.analysis.base.path):
        stamp = work.launched_stamp = _file_stamp(path)
        loaded = _load_path(path, stamp, earlier_table(work, path.name))
        open_loaded(work, loaded, f"{path.name} has changed on disk, and was read again")


def _file_stamp(path: Path) -> Stamp | None:
    """The file's time of change and size, or None if it cannot be read."""
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_mtime_ns, status.st_size


@lru_cache(1)
def _load_path(path: Path, stamp: Stamp | None, earlier: EarlierTable | None) -> LoadedFile:
    """Load a file from disk, once for all of its owner's tabs, and again when its stamp has changed."""
    try:
        return load(path.name, file_content(path), path=path, earlier=earlier)
    except InputError as error:
        return LoadedFile(error=str(error))
