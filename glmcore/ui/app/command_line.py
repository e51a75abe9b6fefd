"""The file and the model on the command line."""

import json
import os
from functools import lru_cache
from pathlib import Path

from glmcore.errors import InputError
from glmcore.models.model import ModelSpec
from glmcore.reading import GUESS, ReadOptions, file_content
from glmcore.saving.choices import PageModel
from glmcore.ui.app.page import model_pages, page_for
from glmcore.ui.data.files import Loaded, load
from glmcore.ui.session.file_opening import adopt, reloaded
from glmcore.ui.session.table_cache import is_local
from glmcore.ui.session.workspace import Workspace

Stamp = tuple[int, int]


def request() -> dict[str, str] | None:
    """A hosted copy opens no path."""
    text = os.environ.get("GLM_EXPLORER_OPEN") if is_local() else None
    return json.loads(text) if text else None


def open_launched(work: Workspace, page: str) -> None:
    """The model waits for the answer to any question about the file. A tab that asks for a page stays on it."""
    if (asked := request()) is None:
        return
    if asked["formula"]:
        name = page_for(ModelSpec(asked["formula"], asked["family"])) or "linear"
        spec = ModelSpec(asked["formula"], asked["family"], asked["link"] or model_pages()[name].link)
        work.launched_model = PageModel(name, spec)
    path = Path(asked["file"])
    work.launched = _stamp(path)
    work.look(page, None)
    adopt(work, _load(path, work.launched, GUESS))
    work.history.forget_past()
    work.must_move &= not page


def has_changed(work: Workspace) -> bool:
    """Whether the file is on the screen, and is no longer as it was read."""
    if work.launched is None or (asked := request()) is None or work.analysis is None:
        return False
    path = Path(asked["file"])
    return work.analysis.base.path == path and _stamp(path) not in (work.launched, None)


def follow_changes(work: Workspace) -> None:
    if has_changed(work) and work.analysis and (path := work.analysis.base.path):
        stamp = work.launched = _stamp(path)
        loaded = reloaded(work, path.name, lambda options: _load(path, stamp, options))
        adopt(work, loaded, f"{path.name} has changed on disk, and was read again")


def _stamp(path: Path) -> Stamp | None:
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_mtime_ns, status.st_size


@lru_cache(1)
def _load(path: Path, stamp: Stamp | None, options: ReadOptions) -> Loaded:
    """Read once for all of its owner's tabs, and again when its stamp has changed."""
    try:
        return load(path.name, file_content(path), options, path=path)
    except InputError as error:
        return Loaded(error=str(error))
