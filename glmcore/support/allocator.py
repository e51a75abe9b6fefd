"""Ask before NumPy allocates an array's data, through its memory handlers (NEP 49), or LAPACK's workspace."""

import ctypes
import math
import mmap
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from ctypes import PYFUNCTYPE, c_char_p, c_size_t, c_void_p, py_object, pythonapi
from functools import wraps
from typing import Any

import cffi
import numpy as np
from numpy._core._multiarray_umath import _ARRAY_API

LARGE = 1 << 17  # bytes; smaller arrays are asked for in batches
# The most that each function of `np.linalg` was measured to take, as multiples of a tall matrix and of a square one.
LAPACK_COPIES = {
    "cholesky": (2, 2),
    "eigh": (4, 4),
    "inv": (3, 3),
    "lstsq": (1, 1),
    "matrix_rank": (1, 1),
    "pinv": (3, 8),
    "qr": (4, 4),
    "slogdet": (1, 1),
    "solve": (2, 3),
    "svd": (3, 8),
}
_NAME = b"mem_handler"
_SET_HANDLER, _GET_HANDLER = 304, 305  # places in NumPy's C interface, which never move
_ffi = cffi.FFI()
_unwrap = PYFUNCTYPE(c_void_p, py_object, c_char_p)(("PyCapsule_GetPointer", pythonapi))
_wrap = PYFUNCTYPE(py_object, c_void_p, c_char_p, c_void_p)(("PyCapsule_New", pythonapi))
_keep_forever = PYFUNCTYPE(None, py_object)(("Py_IncRef", pythonapi))


class _NumpyMemoryHandler(ctypes.Structure):
    _fields_ = (
        ("name", ctypes.c_char * 127),
        ("version", ctypes.c_uint8),
        *((name, c_void_p) for name in ("context", "malloc", "calloc", "realloc", "free")),
    )


class AskingAllocator:
    """NumPy's own allocator, but calling `ask` with the size first. Where `ask` raises MemoryError, so does NumPy."""

    def __init__(self, ask: Callable[[int], None]) -> None:
        table = ctypes.cast(_unwrap(_ARRAY_API, None), ctypes.POINTER(c_void_p))
        self._set = PYFUNCTYPE(py_object, py_object)(table[_SET_HANDLER])
        usual = _NumpyMemoryHandler.from_address(_unwrap(PYFUNCTYPE(py_object)(table[_GET_HANDLER])(), _NAME))
        usual_malloc = PYFUNCTYPE(c_size_t, c_size_t, c_size_t)(usual.malloc)
        usual_calloc = PYFUNCTYPE(c_size_t, c_size_t, c_size_t, c_size_t)(usual.calloc)
        usual_realloc = PYFUNCTYPE(c_size_t, c_size_t, c_size_t, c_size_t)(usual.realloc)
        block_size = PYFUNCTYPE(c_size_t, c_size_t)(("malloc_usable_size", ctypes.CDLL(None)))
        unasked = 0

        def ask_for_batch() -> None:
            nonlocal unasked
            size, unasked = unasked, 0
            ask(size)

        # These two run for every array, so their usual path is one sum and one comparison.
        def malloc(context: int, size: int) -> int:
            nonlocal unasked
            unasked += size
            if unasked < LARGE:
                return usual_malloc(context, size)
            ask_for_batch()
            return _touch_pages(usual_malloc(context, size), size)

        def calloc(context: int, count: int, each: int) -> int:
            nonlocal unasked
            unasked += count * each
            if unasked < LARGE:
                return usual_calloc(context, count, each)
            ask_for_batch()
            return _touch_pages(usual_calloc(context, count, each), count * each)

        def realloc(context: int, address: int, size: int) -> int:
            if size <= (before := block_size(address)):
                return usual_realloc(context, address, size)
            if sys._getframe(1).f_globals.get("__name__", "").startswith("pandas."):
                # Its hash tables ignore a refusal, and write past their end. So only the next array can be refused.
                with suppress(MemoryError):
                    ask(size - before)
                return usual_realloc(context, address, size)
            ask(size - before)
            return _touch_pages(usual_realloc(context, address, size), size, before)

        self._handler = _NumpyMemoryHandler.from_buffer_copy(usual)
        # A callback of cffi's returns a null pointer if it raises. One of ctypes' would return an arbitrary one.
        self._callbacks = {
            "malloc": _ffi.callback("size_t(size_t, size_t)", malloc, onerror=_ignore_memory_error),
            "calloc": _ffi.callback("size_t(size_t, size_t, size_t)", calloc, onerror=_ignore_memory_error),
            "realloc": _ffi.callback("size_t(size_t, size_t, size_t)", realloc, onerror=_ignore_memory_error),
        }
        for name, callback in self._callbacks.items():
            setattr(self._handler, name, int(_ffi.cast("size_t", callback)))
        self._capsule = _wrap(ctypes.addressof(self._handler), _NAME, None)
        _keep_forever((self, _NAME))  # every array points to its handler until it is freed

    @contextmanager
    def in_use(self) -> Iterator[None]:
        """Make NumPy allocate through this, in the present thread's context alone."""
        before = self._set(self._capsule)
        try:
            yield
        finally:
            self._set(before)


def ask_before_lapack(ask: Callable[[int], None]) -> None:
    """Make `np.linalg` call `ask` first. It copies matrices for LAPACK with C's own malloc, which no handler sees."""

    def asking(function: Callable[..., Any], tall: int, square: int) -> Callable[..., Any]:
        @wraps(function)
        def asked(*arguments: Any, **options: Any) -> Any:
            for each in arguments:
                if getattr(each, "nbytes", 0) >= LARGE:
                    sides = each.shape[-2:]  # a stack is copied one matrix at a time
                    ask(8 * (tall * math.prod(sides) + (square - tall) * min(sides) ** len(sides)))
            return function(*arguments, **options)

        return asked

    for name, copies in LAPACK_COPIES.items():
        setattr(np.linalg, name, asking(getattr(np.linalg, name), *copies))


def _touch_pages(address: int, size: int, start: int = 0) -> int:
    """A block's address, after writing to each page from `start` on, since only then does it count as resident."""
    if address and size - start >= LARGE:
        pages = memoryview(_ffi.buffer(_ffi.cast("char *", address), size))[start :: mmap.PAGESIZE]
        pages[:] = bytes(len(pages))
    return address


def _ignore_memory_error(kind: type[BaseException], error: BaseException, traceback: object) -> None:
    if not isinstance(error, MemoryError):
        raise error
