"""The `s()` term: how a formula writes it, and the columns that it stands for."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from glmcore.errors import InputError, listing
from glmcore.formula.surface import Surface
from glmcore.formula.syntax import Call, Constant, Node, call, parse, unparse, walk
from glmcore.formula.thin_plate import ThinPlate
from glmcore.formula.values import BasisColumns, Factor, as_factor
from glmcore.support.arrays import Floats

SMOOTH = "s"


@dataclass(frozen=True)
class SmoothTerm:
    x: Node
    k: Node | None = None
    by: Node | None = None
    y: Node | None = None  # the second coordinate of a surface

    @classmethod
    def sized(cls, x: Node, k: int, by: Node | None = None) -> "SmoothTerm":
        """A smooth with `k` basis functions, where 0 stands for the default."""
        return cls(x, Constant(float(k)) if k else None, by)

    @property
    def coordinates(self) -> tuple[Node, ...]:
        return (self.x,) if self.y is None else (self.x, self.y)

    @property
    def node(self) -> Node:
        return call(
            SMOOTH, *self.coordinates, **{key: value for key, value in (("by", self.by), ("k", self.k)) if value}
        )

    @property
    def label(self) -> str:
        """The smooth's name, which leaves out k as in mgcv. Each level's curve adds the level."""
        return unparse(call(SMOOTH, *self.coordinates)) + ("" if self.by is None else f":{unparse(self.by)}")


def smooth_of(node: Node) -> SmoothTerm | None:
    if not (isinstance(node, Call) and node.function == SMOOTH):
        return None
    keywords = {key.lower(): value for key, value in node.keywords}
    x = node.arguments[0] if node.arguments else keywords.get("x", Constant(0.0))
    y = node.arguments[1] if len(node.arguments) > 1 else keywords.get("y")
    return SmoothTerm(x, keywords.get("k"), keywords.get("by"), y)


def mentions_smooth(text: str) -> bool:
    """Whether a formula as typed has an s() term. It need not be a valid formula."""
    try:
        return any(map(smooth_of, walk(parse(text))))
    except InputError:
        return False


@dataclass(frozen=True)
class SmoothBasis:
    """A smooth's columns: for one curve, one for each level of `by`, or an uncentred one times a numeric `by`."""

    spline: ThinPlate | Surface
    levels: tuple[str, ...] = ("",)
    is_centred: bool = True

    @property
    def penalties(self) -> Floats:
        """The penalty on each squared coefficient of one curve."""
        return self.spline.penalties if self.is_centred else np.append(self.spline.penalties, 0)

    def __call__(self, *given: Any) -> BasisColumns:
        """The columns at the values of one coordinate or two, and then of any `by`."""
        count = 1 + isinstance(self.spline, Surface)
        places, by = given[:count], given[count] if len(given) > count else None
        if any(isinstance(each, Factor) for each in places) or (isinstance(by, Factor) and not self.is_centred):
            raise InputError("A smooth's column was numeric in the fit, but the new rows hold text in it.")
        values = self.spline(np.array(places, dtype=float) if count > 1 else places[0])
        if not self.is_centred:
            values = np.vstack([values, np.ones(values.shape[1])]) * by
        elif by is not None:
            values = (self._indicators(as_factor(by))[:, None] * values).reshape(len(self.levels) * len(values), -1)
        suffixes = tuple(f"{level}.{i + 1}" for level in self.levels for i in range(len(self.penalties)))
        return BasisColumns(values, suffixes)

    def _indicators(self, factor: Factor) -> Floats:
        """A 0/1 matrix of levels by rows, with NaN in a row whose level is missing."""
        if unseen := [level for level in factor.seen_levels() if level not in self.levels]:
            raise InputError(f"The fit has no curve for {listing(unseen)}. It knows {listing(self.levels, 8)}.")
        codes = factor.recoded(self.levels).codes
        return np.where(codes < 0, np.nan, codes == np.arange(len(self.levels))[:, None])
