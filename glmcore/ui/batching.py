"""Send a quick rerun's elements to the browser together.

Streamlit sends each as it is made, and the browser lays the page out again for every few. Receiving them at once, it
does that work once.
"""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from streamlit.runtime.scriptrunner import get_script_run_ctx

PATIENCE = 0.15  # seconds; a slower rerun shows each result as soon as it has it


@contextmanager
def sent_together() -> Iterator[None]:
    context: Any = get_script_run_ctx()
    # Not a public attribute. Without it the page is the same, only slower.
    if (send := getattr(context, "_enqueue", None)) is None:
        yield
        return
    held: list[Any] = []
    deadline = time.monotonic() + PATIENCE

    def release() -> None:
        while held:
            send(held.pop(0))

    def hold(message: Any) -> None:
        held.append(message)
        if time.monotonic() > deadline:
            release()

    context._enqueue = hold
    try:
        yield
    finally:
        context._enqueue = send
        release()
