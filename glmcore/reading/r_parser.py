"""Parse R's serialised objects with rdata, and supply the parts that it lacks or gets wrong."""

import io
from collections.abc import Callable
from typing import Any

import numpy as np
from rdata.parser import DEFAULT_ALTREP_MAP, CharFlags, RData, RObject, RObjectInfo, RObjectType, parse_data
from rdata.parser._parser import BYTECODE_SPECIAL_SET, format_float_with_scipen
from rdata.parser._xdr import ParserXDR

# The kinds of object in R's serialize.c that rdata does not know. Fitted models and functions hold them.
WEAK_REFERENCE, RAW, PACKAGE, BASE_NAMESPACE, UNBOUND = 23, 24, 248, 250, 252
_HAS_ATTRIBUTES = 1 << 9
_IN_BYTECODE = {kind.value for kind in BYTECODE_SPECIAL_SET}
_XDR_STARTS = (b"X\n", b"RDX2\nX\n", b"RDX3\nX\n")


def _info(kind: RObjectType, flags: int = 0) -> RObjectInfo:
    return RObjectInfo(kind, object=False, attributes=False, tag=False, gp=flags, reference=0)


class _WorkspaceParser(ParserXDR):
    """A parser that passes over the objects that rdata does not know, none of which is part of a table."""

    def parse_int(self) -> int:
        if len(word := self.file.read(4)) < 4:
            raise EOFError("it ends too soon")
        return int.from_bytes(word, signed=True)

    def parse_R_object(
        self, reference_list: Any = None, bytecode_rep_list: Any = None, info_int: int | None = None
    ) -> RObject:
        references = [] if reference_list is None else reference_list
        if info_int in _IN_BYTECODE:
            # A list with attributes is laid out as a call with them is.
            kind = RObjectType.ATTRLANG.value if info_int == RObjectType.ATTRLIST.value else info_int
            return super().parse_R_object(references, bytecode_rep_list, kind)
        flags = self.parse_int()
        if (kind := flags & 255) not in (WEAK_REFERENCE, RAW, PACKAGE, BASE_NAMESPACE, UNBOUND):
            self.file.seek(-4, io.SEEK_CUR)
            return super().parse_R_object(references)  # a function within bytecode counts its own repeats
        nothing = RObject(_info(RObjectType.NILVALUE), None, None)
        if kind == RAW:
            self.parse_string(self.parse_int())
        elif kind == PACKAGE:
            self.parse_int()
            self._parse_vector_value(references)
        if kind in (PACKAGE, WEAK_REFERENCE):
            references.append(nothing)
        if flags & _HAS_ATTRIBUTES:
            self.parse_R_object(references)
        return nothing


def _number_as_text(number: Any, scipen: int) -> bytes | None:
    """A number as R's as.character() writes it. None for NA."""
    if number is None or number != number:
        return None
    if abs(number) == np.inf:
        return b"Inf" if number > 0 else b"-Inf"
    if isinstance(number, int):
        return str(number).encode()
    return format_float_with_scipen(float(f"{number + 0.0:.15g}"), scipen)


def _deferred_text(state: RObject) -> tuple[RObjectInfo, Any]:
    """The result of as.character(), which R stores as the numbers that it was given."""
    numbers, scipen = (part.value for part in state.value)
    texts = (_number_as_text(number, scipen[0]) for number in numbers.tolist())
    return _info(RObjectType.STR), [RObject(_info(RObjectType.CHAR, CharFlags.ASCII), text, None) for text in texts]


def parse_r(data: bytes, check_length: Callable[[int], None]) -> RData:
    """The objects in an unpacked file. `check_length` may refuse a sequence such as 1:n before it is expanded."""

    def sequence(state: RObject, kind: RObjectType, dtype: str) -> tuple[RObjectInfo, Any]:
        length, start, step = state.value
        check_length(int(length))
        return _info(kind), (start + step * np.arange(int(length))).astype(dtype)

    compact: dict[bytes, Any] = {
        **DEFAULT_ALTREP_MAP,
        b"compact_intseq": lambda state: sequence(state, RObjectType.INT, "int32"),
        b"compact_realseq": lambda state: sequence(state, RObjectType.REAL, "float64"),
        b"deferred_string": _deferred_text,
        b"wrap_list": DEFAULT_ALTREP_MAP[b"wrap_real"],
    }
    if start := next(filter(data.startswith, _XDR_STARTS), None):
        body = memoryview(data)[len(start) :]
        return _WorkspaceParser(body, expand_altrep=True, altrep_constructor_dict=compact).parse_all()
    return parse_data(data, altrep_constructor_dict=compact)
