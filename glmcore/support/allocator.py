"""Ask before NumPy allocates an array's data, through its interface for memory handlers (NEP 49)."""

import ctypes
import mmap
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from ctypes import PYFUNCTYPE, c_char_p, c_size_t, c_void_p, py_object, pythonapi

import cffi
from numpy._core._multiarray_umath import _ARRAY_API

LARGE = 1 << 17  # bytes; smaller arrays are asked for in batches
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
        unasked = 0

        def malloc(context: int, size: int) -> int:
            nonlocal unasked
            if size >= LARGE:
                ask(size)
                return _touch_pages(usual_malloc(context, size), size)
            if (unasked := unasked + size) > LARGE:
                unasked = 0
                ask(LARGE)
            return usual_malloc(context, size)

        def calloc(context: int, count: int, each: int) -> int:
            if (size := count * each) < LARGE:
                return usual_calloc(context, count, each)
            ask(size)
            return _touch_pages(usual_calloc(context, count, each), size)

        # A callback of cffi's returns a null pointer if it raises. One of ctypes' would return an arbitrary one.
        self._callbacks = (
            _ffi.callback("size_t(size_t, size_t)", malloc, onerror=_ignore_memory_error),
            _ffi.callback("size_t(size_t, size_t, size_t)", calloc, onerror=_ignore_memory_error),
        )
        self._handler = _NumpyMemoryHandler.from_buffer_copy(usual)
        self._handler.malloc, self._handler.calloc = (int(_ffi.cast("size_t", each)) for each in self._callbacks)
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


def _touch_pages(address: int, size: int) -> int:
    """Write to each page of a new block, since only then does it count as resident, and return its address."""
    if address:
        pages = memoryview(_ffi.buffer(_ffi.cast("char *", address), size))[:: mmap.PAGESIZE]
        pages[:] = bytes(len(pages))
    return address


def _ignore_memory_error(kind: type[BaseException], error: BaseException, traceback: object) -> None:
    if not isinstance(error, MemoryError):
        raise error
