"""The uses of private parts of Streamlit and Starlette. requirements.txt pins the versions that have them.

Without these parts the app is slower, holds memory for longer, and trips over quick input. Privacy needs two of them,
so that is checked.
"""

import asyncio
import hmac
import io
import secrets
from collections.abc import AsyncGenerator, Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import replace
from functools import cache, partial
from typing import Any

from starlette.datastructures import FormData, Headers, UploadFile
from starlette.formparsers import MultiPartParser
from streamlit import config, delta_generator, runtime
from streamlit.elements.lib import utils as element_utils
from streamlit.proto.WidgetStates_pb2 import WidgetStates
from streamlit.runtime import memory_media_file_storage
from streamlit.runtime.app_session import AppSession
from streamlit.runtime.backend_operation_handler import DeferredFileHandler
from streamlit.runtime.media_file_manager import MediaFileManager
from streamlit.runtime.media_file_storage import MediaFileKind
from streamlit.runtime.scriptrunner import get_script_run_ctx, script_runner
from streamlit.runtime.state import SafeSessionState
from streamlit.web import cli

_KEY = secrets.token_bytes(32)
NO_ROOM = secrets.token_bytes(32)
UPLOAD_STEP = 2_000_000  # bytes
_edition: ContextVar[dict[str, Any]] = ContextVar("edition")
Sender = Callable[[Any], None]


def run_streamlit(arguments: list[str]) -> None:
    delta_generator._use_warning_has_been_displayed = True  # to decide on it, Streamlit searches every module
    cli.main(arguments, prog_name="glm-explorer")


def protect_visitors() -> None:
    """Change two defaults of the web server that would not keep one visitor's data to that visitor."""
    # Starlette spools an upload of over 1 MB to a temporary file.
    MultiPartParser.spool_max_size = 1 << 62
    # Streamlit shares downloads among all sessions under a hash of three samples of their bytes. Two visitors whose
    # files differ only elsewhere would get the same file, and anyone who could guess a file could work out its address.
    memory_media_file_storage._calculate_file_id = _file_id


def _file_id(data: bytes, mimetype: str, filename: str | None = None) -> str:
    """A download's id: a keyed hash of all its bytes, which no visitor can guess."""
    digest = hmac.new(_KEY, repr((mimetype, filename)).encode(), "sha256")
    digest.update(data)
    return digest.hexdigest()


@cache
def visitors_are_protected() -> bool:
    """Whether both changes of `protect_visitors` work. Assigning to a name that has moved would fail in silence."""
    with suppress(Exception), ThreadPoolExecutor(1) as pool:  # this thread may have an event loop already
        return _downloads_stay_apart() and pool.submit(asyncio.run, _uploads_stay_in_memory()).result()
    return False


def _downloads_stay_apart() -> bool:
    content, storage = bytes(3_000_000), memory_media_file_storage.MemoryMediaFileStorage("/media")
    name = storage.load_and_get_id(content, "text/csv", MediaFileKind.DOWNLOADABLE, "a.csv")
    return name == _file_id(content, "text/csv", "a.csv")


async def _uploads_stay_in_memory() -> bool:
    async def body() -> AsyncGenerator[bytes, None]:
        yield b'--b\r\nContent-Disposition: form-data; name="f"; filename="f"\r\n\r\n%b\r\n--b--\r\n' % bytes(3_000_000)

    form = await MultiPartParser(Headers({"content-type": "multipart/form-data; boundary=b"}), body()).parse()
    upload: Any = form["f"]
    with upload.file as spooled:
        return spooled.name is None  # it has a name or a descriptor only once it is on disk


def wrap_reruns(around: Callable[[Callable[[], Any]], Any]) -> None:
    """Make Streamlit hand each rerun of a page or fragment, with its widgets' callbacks, to `around` to call."""
    run = script_runner.exec_func_with_error_handling
    script_runner.exec_func_with_error_handling = lambda func, ctx: run(partial(around, func), ctx)


@cache
def guard_against_quick_input() -> None:
    """Mend what Streamlit does with input that the browser sent before it had the answer to the last, once."""
    element_id: Callable[..., str] = element_utils._compute_element_id

    def id_of_edition(*arguments: Any, **details: Any) -> str:
        return element_id(*arguments, **details, **_edition.get({}))

    element_utils._compute_element_id = id_of_edition
    _keep_reruns_on_their_page()
    _let_callbacks_finish()
    _keep_unsent_containers()


@contextmanager
def widget_edition(number: int) -> Iterator[None]:
    """A context in which a widget keeps its key, but is another widget to the browser for each `number`."""
    token = _edition.set({"edition": number})
    try:
        yield
    finally:
        _edition.reset(token)


def _keep_reruns_on_their_page() -> None:
    """Rerun the present page in place of a fragment of one that was left, which would leave the browser blank."""
    run = script_runner.ScriptRunner._run_script

    def run_on_present_page(self: Any, request: Any) -> None:
        page = self._pages_manager.current_page_script_hash
        if request.fragment_id_queue and page and request.page_script_hash not in ("", page):
            states = request.widget_states.widgets if request.widget_states else ()
            presses = WidgetStates(widgets=[state for state in states if state.trigger_value])
            whole = {"fragment_id_queue": [], "is_fragment_scoped_rerun": False}
            request = replace(request, page_script_hash=page, query_string="", widget_states=presses, **whole)
        run(self, request)

    script_runner.ScriptRunner._run_script = run_on_present_page  # type: ignore[method-assign, assignment]


def _let_callbacks_finish() -> None:
    """Keep newer input from stopping a callback where it reads the session's state, as its edit would be lost."""
    call_back = SafeSessionState.on_script_will_rerun

    def uninterrupted(self: Any, *arguments: Any, **keywords: Any) -> None:
        check, vars(self)["_yield_callback"] = self._yield_callback, lambda: None
        try:
            call_back(self, *arguments, **keywords)
        finally:
            vars(self)["_yield_callback"] = check

    SafeSessionState.on_script_will_rerun = uninterrupted  # type: ignore[method-assign]


def _keep_unsent_containers() -> None:
    """Drop nothing unsent when a fragment reruns, or the elements of those inside it would come without a parent."""
    clear = AppSession._clear_queue

    def clear_for_whole_page(self: AppSession, fragment_ids_this_run: list[str] | None = None) -> None:
        clear(self, None if fragment_ids_this_run is None else [])

    AppSession._clear_queue = clear_for_whole_page  # type: ignore[method-assign]


def wrap_downloads(around: Callable[[Callable[[], Any]], Any], explain: Callable[[BaseException], str | None]) -> None:
    """Make Streamlit build each download inside `around`, and show `explain`'s message if that fails."""
    make, handle = MediaFileManager.execute_deferred, DeferredFileHandler.handle
    messages: ContextVar[list[str | None]] = ContextVar("said")

    def execute_deferred(self: MediaFileManager, file_id: str) -> str:
        try:
            return around(partial(make, self, file_id))
        except Exception as error:
            messages.get([]).append(explain(error.__cause__ or error))
            raise

    async def handled(self: DeferredFileHandler, request: Any, session_id: str) -> Any:
        words: list[str | None] = []
        messages.set(words)
        response = await handle(self, request, session_id)
        if words and words[0]:
            response.error_msg = words[0]
        return response

    MediaFileManager.execute_deferred, DeferredFileHandler.handle = execute_deferred, handled  # type: ignore[method-assign]


def set_upload_limit(megabytes: int) -> None:
    config.set_option("server.maxUploadSize", megabytes)


def meter_uploads(has_room: Callable[[int], bool]) -> None:
    """Check for memory as each upload comes in. A file without room is thrown away, and arrives as NO_ROOM."""
    parse, keep = MultiPartParser.parse, MultiPartParser.on_part_data

    async def metered(self: Any) -> FormData:
        is_refused, stream = False, self.stream

        async def chunks() -> AsyncGenerator[bytes, None]:
            nonlocal is_refused
            received = asked = 0
            async for chunk in stream:
                # Streamlit copies the whole file once it has come, so there must be room for as much again.
                if (received := received + len(chunk)) > asked + UPLOAD_STEP and not is_refused:
                    asked, is_refused = received, not await asyncio.to_thread(has_room, received + 2 * UPLOAD_STEP)
                yield chunk

        self.stream, self.on_part_data = chunks(), lambda *part: is_refused or keep(self, *part)
        form = await parse(self)
        for upload in form.values() if is_refused else ():
            if isinstance(upload, UploadFile):
                upload.file = io.BytesIO(NO_ROOM)
        return form

    MultiPartParser.parse = metered  # type: ignore[method-assign]


def discard_downloads() -> None:
    """Free the downloads that were already unused at the last call. Streamlit does so only when a page reruns."""
    with suppress(Exception):
        runtime.get_instance().media_file_mgr.remove_orphaned_files()


def forget_upload(file_id: str) -> None:
    """Free an upload's bytes, which Streamlit would hold until the session ends."""
    if (context := get_script_run_ctx()) and (remove := getattr(context.uploaded_file_mgr, "remove_file", None)):
        remove(context.session_id, file_id)


def is_server() -> bool:
    """Whether this is a real server. AppTest runs the app in somebody else's process, with a stand-in."""
    return runtime.exists() and type(runtime.get_instance()) is runtime.Runtime


def session_id() -> str:
    return context.session_id if (context := get_script_run_ctx()) else ""


def is_back_or_forward() -> bool:
    return getattr(get_script_run_ctx(), "is_history_navigation", False)


def is_connected(session: str) -> bool:
    return runtime.exists() and runtime.get_instance().is_active_session(session)


def close_session(session: str) -> None:
    """Close a disconnected session, as Streamlit would keep its widgets and every table that they refer to."""

    async def close() -> None:
        if not is_connected(session):
            runtime.get_instance().close_session(session)

    with suppress(Exception):
        loop = runtime.get_instance()._get_async_objs().eventloop
        asyncio.run_coroutine_threadsafe(close(), loop).result(timeout=5)


def message_sender() -> Sender | None:
    """The function that takes this rerun's elements to the browser."""
    return getattr(get_script_run_ctx(), "_enqueue", None)


def set_message_sender(send: Sender) -> None:
    if context := get_script_run_ctx():
        context._enqueue = send


def stop_if_outdated() -> None:
    """Stop this rerun if a newer one waits. Streamlit would finish a fragment although its slider has moved again."""
    context: Any = get_script_run_ctx(suppress_warning=True)
    if context is None:
        return
    context.yield_check()
    requests, running = context.script_requests, context.fragment_ids_this_run or []
    is_asked = getattr(getattr(requests, "_state", None), "name", "") == "RERUN"
    waiting = getattr(getattr(requests, "_rerun_data", None), "fragment_id_queue", ())
    if is_asked and len(running) == 1 and running[0] in waiting:
        requests.request_rerun(replace(requests._rerun_data, is_fragment_scoped_rerun=True))
        context.yield_check()


def stop_if_anything_waits() -> None:
    """Stop this rerun if any other waits. A button in a fragment would otherwise wait for the whole page to end."""
    context: Any = get_script_run_ctx(suppress_warning=True)
    if context is None:
        return
    requests = context.script_requests
    if getattr(getattr(requests, "_state", None), "name", "") == "RERUN" and not context.fragment_ids_this_run:
        requests.request_rerun(replace(requests._rerun_data, fragment_id=None, fragment_id_queue=[]))
    stop_if_outdated()
