"""The last line of defence: whatever fails, the page says so in words and the visitor's work stays."""

import logging
import os
from collections.abc import Callable
from functools import wraps
from typing import ParamSpec

import streamlit as st

from glmcore.errors import InputError
from glmcore.ui.components.escaping import markdown
from glmcore.ui.session.table_cache import no_memory

P = ParamSpec("P")


def excuse(error: BaseException) -> str | None:
    """None where the fault is ours."""
    return str(error) if isinstance(error, InputError) else no_memory() if isinstance(error, MemoryError) else None


def guarded(draw: Callable[P, None]) -> Callable[P, None]:
    @wraps(draw)
    def safely(*arguments: P.args, **keywords: P.kwargs) -> None:
        try:
            draw(*arguments, **keywords)
        except InputError as error:
            st.info(markdown(error))
        except MemoryError:
            st.error(markdown(no_memory()))
        except Exception:
            if os.environ.get("GLM_EXPLORER_DEBUG"):
                raise
            logging.getLogger("glm-explorer").exception("A panel could not be drawn")
            st.error("This part could not be drawn. The fault is ours, not your data's. Your work is kept.")

    return safely
