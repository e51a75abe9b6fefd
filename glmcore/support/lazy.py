"""`cached_property` without Python 3.11's lock, which all instances share: one visitor's fit would hold up the rest."""

import functools
import sys
from contextlib import nullcontext
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING or sys.version_info >= (3, 12):
    from functools import cached_property
else:

    def cached_property(method: Any) -> Any:
        cached = functools.cached_property(method)
        cached.lock = nullcontext()
        return cached


__all__ = ["cached_property"]
