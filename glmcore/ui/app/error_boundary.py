"""Catch whatever fails while a page is drawn, so that the page says so in words and the visitor's work stays."""

import logging
import os
from collections.abc import Callable
from functools import wraps
from typing import ParamSpec

import streamlit as st

from glmcore.errors import InputError
from glmcore.ui.components.escaping import escape_markdown
from glmcore.ui.session.table_cache import no_memory_message

P = ParamSpec("P")


def visitor_message(error: BaseException) -> str | None:
    """The message to show for bad input or a lack of memory. None for any other error, where the fault is ours."""
    if isinstance(error, MemoryError):
        return no_memory_message()
    return str(error) if isinstance(error, InputError) else None


def guarded(draw: Callable[P, None]) -> Callable[P, None]:
    """Wrap a drawing function so that an error shows as a message, and the rest of the page is still drawn."""

    @wraps(draw)
    def safely(*arguments: P.args, **keywords: P.kwargs) -> None:
        try:
            draw(*arguments, **keywords)
        except InputError as error:
            st.info(escape_markdown(error))
        except MemoryError:
            st.error(escape_markdown(no_memory_message()))
        except Exception:
            if os.environ.get("GLM_EXPLORER_DEBUG"):
                raise
            logging.getLogger("glm-explorer").exception("A panel could not be drawn")
            st.error("This part could not be drawn. The fault is ours, not your data's. Your work is kept.")

    return safely
