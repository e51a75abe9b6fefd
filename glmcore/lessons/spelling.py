"""Tell whether one word is a slip of the fingers for another."""

from collections.abc import Iterable


def edit_distance(first: str, second: str) -> int:
    """How many letters must be added, dropped, changed or swapped with a neighbour (optimal string alignment)."""
    rows = [list(range(len(second) + 1))]
    for i, letter in enumerate(first, 1):
        row = [i]
        for j, other in enumerate(second, 1):
            cost = min(rows[-1][j] + 1, row[-1] + 1, rows[-1][j - 1] + (letter != other))
            is_swap = i > 1 and j > 1 and letter == second[j - 2] and other == first[i - 2]
            row.append(min(cost, rows[-2][j - 2] + 1) if is_swap else cost)
        rows.append(row)
    return rows[-1][-1]


def intended_word(typed: str, words: Iterable[str], long_word: int = 6) -> str | None:
    """The nearest of `words` that is one slip from what was typed, or two if it has `long_word` letters."""
    distances = {word: edit_distance(typed, word) for word in words if abs(len(word) - len(typed)) <= 2}
    near = [word for word, distance in distances.items() if distance <= 1 + (len(word) >= long_word)]
    return min(near, key=distances.__getitem__, default=None)
