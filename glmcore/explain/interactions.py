"""An interaction in words: whether the data supports it, and each effect at each level of the other predictor."""

import math
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from glmcore.design.coding import Part
from glmcore.effects.change import average_change, changes_on_link
from glmcore.effects.counterfactuals import Counterfactuals
from glmcore.errors import InputError, listing, upper_first
from glmcore.explain.effects import ColumnChange, log_ratio_per_unit, ratio_name, variable_title
from glmcore.explain.numbers import format_value, interval, number, p_phrase, percent, ratio
from glmcore.explain.phrases import PLAIN, Wording, average_subject, change_phrase, effect_subject, signed_change
from glmcore.formula.dates import calendar_of
from glmcore.formula.syntax import Node, names_in
from glmcore.formula.terms import Term
from glmcore.models.model import Model
from glmcore.support.arrays import Floats
from glmcore.tables.statistics import wald_test

# Past these a sentence is no longer readable.
MOST_VALUES, MOST_FIGURES = 6, 18


class InteractionWriter:
    def __init__(
        self,
        model: Model,
        level: float,
        moves: Mapping[Node, ColumnChange],
        inputs: Callable[[], Counterfactuals],
        wording: Wording = PLAIN,
    ) -> None:
        """Prepare to describe the model's interactions, for the steps `moves` that its table of effects uses."""
        self.model, self.level, self.moves, self.inputs = model, level, moves, inputs
        self.labels, self._title = model.labels, partial(variable_title, labels=model.labels)
        self.wording = wording
        self._cache: dict[tuple[str, Term], list[str]] = {}

    def describe_term(self, part: Part, term: Term) -> list[str]:
        if (key := (part.name, term)) not in self._cache:
            self._cache[key] = [self.wald_test_sentence(part, term)]
            if len(names := names_in(*term)) == len(term) == 2:
                self._cache[key] += self.simple_effects(part, term[0], names[1])
                self._cache[key] += self.simple_effects(part, term[1], names[0])
        return self._cache[key]

    def describe_smooths(self, part: Part) -> Iterator[str]:
        """Sentences on each smooth that differs by a factor, with that factor's effect along it."""
        formula = part.design.formula
        for smooth in formula.smooths.values() if part.design.terms else ():
            if smooth.by in part.design.levels and (smooth.by,) in formula.terms and len(names_in(smooth.node)) == 2:
                along = names_in(smooth.x)[0]
                yield f"Each level of {self._title(smooth.by)} has its own curve in {self.labels.title(along)}."
                yield from self.simple_effects(part, smooth.by, along)

    def wald_test_sentence(self, part: Part, term: Term) -> str:
        first, *others = map(self._title, term)
        terms = [set(c.term) if c.part == part.name else set() for c in self.model.coefficients]
        tested, higher = np.array([(each == set(term), each > set(term)) for each in terms]).T
        p = wald_test(self.model, tested, higher).p_value
        claim = f"the effect of {first} depends on {others[0]}"
        if others[1:]:
            claim = f"the way in which {claim} itself depends on {listing(others[1:])}"
        # Without a margin, as in a / b, the term holds that margin's effect too.
        present = set(map(frozenset, part.design.formula.terms))
        if outer := [variable for variable in term if frozenset(term) - {variable} not in present]:
            inner, within = (listing(self._title(v) for v in term if (v in outer) == side) for side in (False, True))
            claim = f"there is an effect of {inner} within {within}"
            claim = claim if inner else f"the combination of {within} matters"
        if math.isnan(p):
            return f"The model allows that {claim}, but the data cannot test that."
        if p < 1 - self.level:
            return f"{upper_first(claim)} (Wald {p_phrase(p)})."
        return f"There is no clear sign that {claim} (Wald {p_phrase(p)})."

    def simple_effects(self, part: Part, variable: Node, by: str) -> Iterator[str]:
        """Sentences on the effect of `variable` at each of a few values of the column `by`."""
        name, inputs = names_in(variable)[0], self.inputs()
        if not {name, by} <= set(inputs.predictors):
            return
        changes, held = self._changes_to_describe(part, variable), values_to_hold(inputs, by)
        if len(held) > MOST_VALUES or len(changes) * len(held) > MOST_FIGURES:
            title, other = self.labels.titles([name, by])
            yield f"The effect of {title} at each level of {other} is under Effects, in Slopes by level."
            return
        terms = (names_in(*term) for term in part.design.formula.terms)
        others = dict.fromkeys(n for names in terms if name in names for n in names if n not in (name, by))
        averaged = f", on average over {listing(self.labels.titles(others))}" * bool(others)
        for change, ends in changes.items():
            with suppress(InputError):  # the change makes a level of another term that the fit never saw
                if sizes := self._effect_sizes(part, name, ends, by, held):
                    yield f"{change} {self.wording.verb} {sizes}{averaged}."

    def _changes_to_describe(self, part: Part, variable: Node) -> dict[str, tuple[Any, Any]]:
        """The values before and after each change in the variable, by the words that open its sentence."""
        inputs, name = self.inputs(), names_in(variable)[0]
        title, shown = self.labels.title(name), partial(self.labels.value, name)
        if levels := inputs[name].contrast_levels:
            (reference, before), *others = levels.items()
            return {
                self.wording.contrast(title, shown(label), shown(reference)): (before, after) for label, after in others
            }
        low, high = inputs.quartiles(name)
        is_straight = {node for node in part.design.formula.variables if name in names_in(node)} == {variable}
        if is_straight and (move := self.moves.get(variable)) and self._is_readable_on_link(part):
            return {
                change_phrase(name, move, self.labels): (low, low * move.size if move.is_factor else low + move.size)
            }
        ends = (format_value(end, calendar_of(inputs[name].values), 4) for end in (low, high))
        return {f"A rise in {title} from {self.labels.amount(name, ' to '.join(ends))}": (low, high)}

    def _is_readable_on_link(self, part: Part) -> bool:
        """Whether a change in the linear predictor can be read, as a ratio or as a difference."""
        is_plain = part.link == "identity" and not self.model.back_transform
        return is_plain or ratio_name(self.model, part) is not None

    def _effect_sizes(self, part: Part, name: str, ends: tuple[Any, Any], by: str, held: dict[str, Any]) -> str:
        """The effect of changing `name` between `ends` at each `held` value of `by`, as a phrase with intervals."""
        model, inputs = self.model, self.inputs()
        if self._is_readable_on_link(part):
            found: Floats = changes_on_link(inputs, part, name, ends, by, list(held.values()), self.level)
            kind, subject = "a change of ", effect_subject(model, part)
        else:
            rows = (inputs.with_value(by, value) for value in held.values())
            found = np.array([average_change(inputs, part, name, ends, self.level, each) for each in rows])
            kind, subject = "an average change of ", average_subject(model, part)
        if is_ratio := ratio_name(model, part) is not None:
            with np.errstate(over="ignore"):
                found = np.exp(found * log_ratio_per_unit(model, part))
        figures: list[str] = []
        for label, (value, *limits) in zip(held, found, strict=True):
            if math.isfinite(value):
                ends_text = interval(min(limits), max(limits), ratio if is_ratio else number)
                level = f"{percent(self.level)} interval " * (not figures)
                size = f"{ratio(value)} times" if is_ratio else signed_change(model, part, value)
                what = f" {'' if is_ratio else 'in '}{subject}" * (not figures)
                figures.append(
                    f"{size}{what} at {self.labels.setting(by, label)}" + f" ({level}{ends_text})" * bool(ends_text)
                )
        return ("" if is_ratio else kind) + listing(figures, MOST_VALUES) if figures else ""


def values_to_hold(inputs: Counterfactuals, name: str) -> dict[str, Any]:
    """The values to hold a column at, by label: its levels or its few values, or else its quartiles, rounded."""
    settings = inputs.settings(name)
    if inputs[name].contrast_levels or calendar_of(inputs[name].values):
        return settings
    values = np.asarray(inputs[name].values)
    if len(own := pd.unique(values[~np.isnan(values)])) <= MOST_VALUES:
        return {format_value(value, None, 10): value for value in sorted(own)}
    decimals = 1 - math.floor(math.log10(np.nanstd(values) or 1))
    rounded = (round(value, decimals) for value in settings.values())
    return {format_value(value, None, 10): value for value in np.clip([*rounded], np.nanmin(values), np.nanmax(values))}
