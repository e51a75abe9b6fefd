"""What the layout suggests of other columns: positions on a map, and numbers that only label categories."""

from collections.abc import Iterator
from itertools import pairwise, permutations

import numpy as np

from glmcore.proposals import names
from glmcore.proposals.groupings import FEWEST_GROUPS, MOST_UNLABELLED
from glmcore.proposals.layout import GLANCE, TableLayout

MOST_CATEGORIES = 12


def positions(layout: TableLayout) -> Iterator[tuple[str, str]]:
    """The pairs of columns that may place each row: named as coordinates, or side by side and forming a grid."""
    numbers = [name for name in layout.names if layout.is_number(name)]
    named = [
        (first, second)
        for across, along in names.POSITIONS
        for first, second in permutations([name for name in numbers if across(name) or along(name)][:6], 2)
        if across(first) and along(second)
    ]
    unused = [name for name in numbers if name not in layout.predictors and not names.TIME(name)]
    beside = [(a, b) for a, b in pairwise(unused) if layout.place(b) == layout.place(a) + 1]
    for pair in dict.fromkeys([*named, *(pair for pair in beside if _is_grid(layout, pair))]):
        columns = [layout.column(name) for name in pair]
        if all(each.isna().mean() <= MOST_UNLABELLED and each.nunique() >= FEWEST_GROUPS for each in columns):
            yield pair


def _is_grid(layout: TableLayout, pair: tuple[str, str]) -> bool:
    """Whether both take evenly spaced values, and most of their crossings hold exactly one row."""
    first_rows = np.column_stack([layout.table[name].iloc[:GLANCE].to_numpy(float, na_value=np.nan) for name in pair])
    # A grid's first rows share a line or two, and never a crossing.
    has_lines = len(np.unique(first_rows)) < first_rows.size and len(np.unique(first_rows, axis=0)) == len(first_rows)
    if any(names.GROUP(name) for name in pair) or not has_lines:
        return False
    steps = [np.diff(np.unique(layout.values(name))) for name in pair]
    if not all(len(each) and np.allclose(each, each[0], rtol=0.01) for each in steps):
        return False
    return layout.n <= (len(steps[0]) + 1) * (len(steps[1]) + 1) <= 1.5 * layout.n


def could_be_categories(layout: TableLayout, name: str) -> bool:
    """Whether a number's few values count off from 0 or 1, as codes for categories do."""
    if not layout.is_number(name) or (codes := layout.codes(name)) is None:
        return False
    count = int(np.count_nonzero(np.bincount(codes + 1)[1:]))
    is_in_turn = layout.column(name).min() in (0, 1) and layout.column(name).max() <= count
    return 3 <= count <= min(MOST_CATEGORIES, layout.n / 3) and (is_in_turn or names.CATEGORY(name))
