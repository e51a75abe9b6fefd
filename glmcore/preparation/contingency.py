"""Contingency tables, and the hierarchical log-linear models of them. Each model is a Poisson GLM."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
import pandas as pd

from glmcore.design.frame import build_frame
from glmcore.errors import InputError, listing
from glmcore.formula.editing import write_formula
from glmcore.formula.syntax import Name
from glmcore.formula.terms import Formula
from glmcore.formula.values import as_factor
from glmcore.labels import NO_LABELS, Labels

MOST_CELLS = 100_000
Margin = tuple[str, ...]


def cross_tabulate(data: pd.DataFrame, factors: Sequence[str], count: str | None = None) -> pd.DataFrame:
    """A contingency table, with one row for each combination of levels, empty ones included, and the counts last.

    Rows are counted, or their `count` column is added up. A row with a missing value is left out.
    """
    _check_factors(factors, count)
    nodes = [Name(name) for name in factors]
    frame = build_frame(Formula(nodes[0], tuple((node,) for node in nodes[1:])), data, count)
    counts = None if count is None else frame.numbers(Name(count), "count")
    if counts is not None and (wrong := counts < 0).any():
        raise InputError(f"{count} {frame.where(wrong, counts)}, and a count cannot be negative.")
    columns = [(factor := as_factor(frame.column(name))).recoded(factor.seen_levels()) for name in factors]
    shape = [len(column.levels) for column in columns]
    if (size := math.prod(shape)) > MOST_CELLS:
        raise InputError(
            f"The table would have {size:,} cells ({factors[int(np.argmax(shape))]} alone has {max(shape):,} levels), "
            f"and the limit is {MOST_CELLS:,}. Choose factors with fewer levels."
        )
    totals = np.bincount(np.ravel_multi_index([column.codes for column in columns], shape), counts, size)
    grid = zip(factors, columns, np.unravel_index(np.arange(size), shape), strict=True)
    table = pd.DataFrame({name: pd.Categorical.from_codes(codes, pd.Index(c.levels)) for name, c, codes in grid})
    name = count or "Freq"
    while name in factors:
        name += "_"
    table[name] = totals if np.any(totals % 1) else totals.astype(np.int64)
    return table


def _check_factors(factors: Sequence[str], count: str | None) -> None:
    if not 2 <= len(set(factors)) == len(factors) <= 4 or count in factors:
        raise InputError("A table takes two to four different factors, and its counts come from none of them.")


@dataclass(frozen=True)
class LogLinear:
    margins: tuple[Margin, ...]  # the marginal tables that it reproduces exactly
    formula: str
    kind: str  # "mutual independence", "conditional independence", "saturated" and so on
    sentence: str

    @property
    def label(self) -> str:
        return " ".join(f"[{', '.join(margin)}]" for margin in self.margins)


def log_linear_models(factors: Sequence[str], count: str = "Freq", labels: Labels = NO_LABELS) -> list[LogLinear]:
    """Every hierarchical model that has all the main effects, simplest first: 2, 9 or 114 of them."""
    _check_factors(factors, count)
    interactions = [margin for size in range(2, len(factors) + 1) for margin in combinations(factors, size)]
    models = []
    for terms in sorted(_hierarchical_term_sets([(name,) for name in factors], interactions), key=len):
        margins = tuple(term for term in terms if not any(set(term) < set(other) for other in terms))
        formula = write_formula(Formula(Name(count), tuple(tuple(map(Name, term)) for term in terms)))
        titled = tuple(tuple(labels.titles(margin)) for margin in margins)
        models.append(LogLinear(margins, formula, *_kind_and_sentence(labels.titles(factors), titled)))
    return models


def matching_model(models: Sequence[LogLinear], terms: Sequence[Sequence[str]]) -> LogLinear | None:
    """The model that has these terms as its margins or within them, if any does."""
    sets = set(map(frozenset, terms))
    margins = {term for term in sets if not any(term < other for other in sets)}
    return next((model for model in models if set(map(frozenset, model.margins)) == margins), None)


def _hierarchical_term_sets(terms: list[Margin], rest: list[Margin]) -> Iterator[list[Margin]]:
    if not rest:
        yield terms
        return
    if all(lower in terms for lower in combinations(rest[0], len(rest[0]) - 1)):
        yield from _hierarchical_term_sets([*terms, rest[0]], rest[1:])
    yield from _hierarchical_term_sets(terms, rest[1:])


def _kind_and_sentence(factors: Sequence[str], margins: tuple[Margin, ...]) -> tuple[str, str]:
    if len(margins) == 1:
        said = "are associated" if len(factors) == 2 else "are associated in every way"
        return "saturated", f"{listing(factors)} {said}: the model reproduces each cell exactly."
    if all(len(margin) == 1 for margin in margins):
        return "mutual independence", f"{listing(factors)} are independent of each other."
    alone = [margin for margin in margins if not any(set(margin) & set(m) for m in margins if m != margin)]
    linked = [margin for margin in margins if margin not in alone]
    tied = [name for name in factors if any(name in margin for margin in linked)]
    apart = [pair for pair in combinations(tied, 2) if not any(set(pair) <= set(margin) for margin in linked)]
    clauses = [f"{listing(margin)} are associated" for margin in alone if len(margin) > 1]
    # The last of several separate groups is independent of the rest because all the others are.
    for margin in alone if linked else alone[:-1]:
        rest = listing(name for name in factors if name not in margin)
        clauses.append(f"{listing(margin)} {'is' if len(margin) == 1 else 'are together'} independent of {rest}")
    clauses += [f"{a} and {b} are independent given {listing(n for n in tied if n not in (a, b))}" for a, b in apart]
    for first, second, *others in linked:
        if others:
            clauses.append(f"the association of {first} and {second} varies with {listing(others)}")
    if pairs := [" with ".join(margin) for margin in linked if len(margin) == 2]:
        plural, verb = ("s", "do") if len(pairs) > 1 else ("", "does")
        clauses.append(f"the association{plural} of {listing(pairs, 6)} {verb} not vary with any other factor")
    kind = "conditional independence" if apart else "homogeneous association" if linked else "joint independence"
    sentence = "; ".join(clauses)
    return kind, f"{sentence if alone or apart else sentence[0].upper() + sentence[1:]}."
