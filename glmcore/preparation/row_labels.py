"""The labels of a long table's rows, such as 3.before. Long ones are abridged, as every row has its own copy.

An abridged label keeps both ends of the full one, and its remainder as a number. So it follows from the full label
alone, which stored analyses may hold, and it can be extended without it.
"""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

LONGEST_LABEL, _HEAD, _TAIL = 50, 12, 16
_PRIME = 2**64 - 59
_ABRIDGED = re.compile(rf"(.{{{_HEAD}}}….{{{_TAIL}}})#([0-9a-f]{{16}})", re.DOTALL)


def short_label(label: str) -> str:
    """The label that a long table gives to the row whose full label this is."""
    return label if len(label) <= LONGEST_LABEL else _abridged(label, _remainder(label))


def labels_by_occasion(index: pd.Index, occasions: Sequence[str]) -> pd.Index:
    """The label of each row on each occasion, row by row."""
    labels = index.astype(str)
    parts = [_with_ending(labels, f".{occasion}") for occasion in occasions]
    return parts[0].append(parts[1:]).take(np.arange(len(labels) * len(parts)).reshape(len(parts), -1).T.ravel())


def _with_ending(labels: pd.Index, ending: str) -> pd.Index:
    if not (labels.str.len() + len(ending) > LONGEST_LABEL).any() and not labels.str.contains("…").any():
        return labels + ending
    shift, added = pow(256, len(_as_bytes(ending)), _PRIME), _remainder(ending)
    ends = ending if len(ending) <= LONGEST_LABEL else ending[:_HEAD] + ending[-_TAIL:]

    def extended(label: str) -> str:
        if not (found := _ABRIDGED.fullmatch(label)) and len(label) + len(ending) <= LONGEST_LABEL:
            return label + ending
        text, remainder = (found[1], int(found[2], 16)) if found else (label, _remainder(label))
        return _abridged(text + ends, (remainder * shift + added) % _PRIME)

    return pd.Index(map(extended, labels.tolist()), dtype="str")


def _as_bytes(text: str) -> bytes:
    return text.encode(errors="replace")


def _remainder(text: str) -> int:
    return int.from_bytes(_as_bytes(text)) % _PRIME


def _abridged(text: str, remainder: int) -> str:
    return f"{text[:_HEAD]}…{text[-_TAIL:]}#{remainder:016x}"
