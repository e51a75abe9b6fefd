"""Each effect in one true sentence."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from glmcore.design.coding import Part
from glmcore.effects.change import average_change
from glmcore.effects.counterfactuals import Counterfactuals
from glmcore.errors import InputError, listing
from glmcore.explain.effects import (
    Effect,
    exposure_of,
    is_log_of_column,
    is_plain_scale_call,
    ratio_name,
    reference_level,
    variable_title,
)
from glmcore.explain.interactions import InteractionWriter
from glmcore.explain.numbers import duration, number, ratio, short
from glmcore.explain.phrases import (
    PLAIN,
    Wording,
    average_subject,
    change_phrase,
    effect_subject,
    interval_suffix,
    signed_change,
    signed_number,
)
from glmcore.families import Kind
from glmcore.families.links import link_title
from glmcore.formula.syntax import Call, Name, names_in
from glmcore.formula.terms import DISPERSION
from glmcore.formula.values import Factor
from glmcore.labels import Labels
from glmcore.models.model import Model
from glmcore.support.lazy import cached_property

MOST_SENTENCES = 40  # for each part


def effect_sentences(model: Model, effects: list[Effect], level: float) -> list[tuple[Part, list[str]]]:
    """For each part of the model, sentences on its effects. Terms that only make sense together share one."""
    writer, written = _EffectWriter(model, effects, level), []
    for part in model.parts:
        own, lines = [effect for effect in effects if effect.part is part], dict[str, None]()
        for count, effect in enumerate(own):
            if len(lines) >= MOST_SENTENCES:
                lines[f"The table has {len(own) - count:,} more."] = None
                break
            lines |= dict.fromkeys(filter(None, writer.sentences(effect)))
        lines |= dict.fromkeys(writer.interactions.describe_smooths(part))
        if lines:
            written.append((part, list(lines)))
    return written


def overall_sentences(model: Model, averages: pd.DataFrame, level: float) -> list[str]:
    """Sentences on a two-part model's effects through both parts, from marginal effects scaled to their steps."""
    written = []
    for row in averages.dropna(subset="estimate").iloc[:MOST_SENTENCES].itertuples():
        what = "changes on average by" if row.level else "has an average slope of"
        size = (
            f"{signed_change(model, model.parts[0], row.estimate)}{interval_suffix(row.conf_low, row.conf_high, level)}"
        )
        written.append(f"{row.label}: through both parts, the mean of {model.response_title} {what} {size}.")
    return written + [f"Effects has {more:,} more." for more in [averages["estimate"].count() - len(written)] if more]


class _EffectWriter:
    def __init__(self, model: Model, effects: list[Effect], level: float) -> None:
        self.model, self.level, self.labels = model, level, model.labels
        self.steps = {variable: move for effect in effects for variable, move in effect.moves.items()}

    @cached_property
    def inputs(self) -> Counterfactuals:
        return Counterfactuals(self.model.for_groups("typical"))

    @cached_property
    def interactions(self) -> InteractionWriter:
        return InteractionWriter(self.model, self.level, self.steps, lambda: self.inputs)

    def sentences(self, effect: Effect) -> list[str]:
        term = effect.coefficient.term
        if len(term) > 1 and self.model.penalty:  # whose sentences rest on tests
            is_kept = effect.role not in ("aliased", "dropped")
            return [f"{listing(self.labels.titles(names_in(*term)))} act together. See the fitted curve."] * is_kept
        if len(term) > 1 and effect.role not in ("aliased", "infinite"):
            return self.interactions.describe_term(effect.part, term)
        return [self._main_effect_sentence(effect)]

    def _main_effect_sentence(self, effect: Effect) -> str:
        term = effect.coefficient.term
        if effect.role == "aliased":
            return f"{effect.label} cannot be estimated: the terms before it already hold all that it could tell."
        if effect.role == "infinite":
            return f"{effect.label} has no finite estimate."
        if effect.role == "curve" and len(term) == 1:
            titles = listing(self.labels.titles(names_in(*term)))
            return f"The effect of {titles} is a curve, which no one number describes. See its plot."
        if effect.role == "baseline" and term:
            return (
                f"Each level of {variable_title(term[0], self.labels)} has its own baseline, which is not a comparison."
            )
        if effect.role == "offset":
            return self._average_sentence(effect) or f"{effect.label} is in the offset too, so see its plot."
        if effect.role != "single":
            return ""
        opening = opening_words(effect, self.labels)
        if ratio_name(self.model, effect.part):
            subject = effect_subject(self.model, effect.part) + group_clause(self.model, effect)
            size = f"{ratio(effect.value)} times {subject}"
            return f"{opening} goes with {size}{self._interval(effect, ratio)}.{self._implication(effect)}"
        has_unit = effect.part.link == "identity" and not self.model.back_transform
        change = signed_change(self.model, effect.part, effect.value) if has_unit else signed_number(effect.value)
        size = f"{opening} goes with a change of {change}"
        if effect.part.link == "identity":
            average = self._average_sentence(effect) if self.model.back_transform else ""
            subject = effect_subject(self.model, effect.part)
            return average or f"{size} in {subject}{group_clause(self.model, effect)}{self._interval(effect)}."
        on_link = f"{size} on the {link_title(effect.part.link)} scale{self._interval(effect)}."
        return self._average_sentence(effect) or on_link

    def _interval(self, effect: Effect, write: Callable[[float], str] = number) -> str:
        return interval_suffix(effect.low, effect.high, self.level, write)

    def _implication(self, effect: Effect) -> str:
        """What a ratio implies, where that helps: more or less spread, an average change, or a doubling distance."""
        (variable,), move, part = effect.coefficient.term, effect.move, effect.part
        excludes_one = effect.low > 1 or effect.high < 1
        if part.name == DISPERSION:
            is_wider = (effect.value > 1) == (self.model.family.auxiliaries[0].power > 0)
            way = "more" if is_wider else "less"
            return f" That is {way} spread." if excludes_one else f" That would be {way} spread, but it may be chance."
        if self.model.family.kind is Kind.PROPORTION and (average := self._average_sentence(effect)):
            return f" That is {average.partition(' goes with ')[2]}"
        if part.link != "log" or move is None:
            return ""
        if move.is_factor and exposure_of(part) == Name(name := names_in(variable)[0]):
            whole, low, high = (move.size * value for value in (effect.value, effect.low, effect.high))
            size = f"{ratio(whole)} times {part.subject}{interval_suffix(low, high, self.level, ratio)}"
            return f" As {self.labels.title(name)} is also the exposure, that makes {size}."
        # A probability cannot go on doubling, and an interval that holds 1 allows any distance, either way.
        is_risk = self.model.is_share or self.model.gives_risk_ratios
        if not (isinstance(variable, Name) and move.start is None and excludes_one) or is_risk:
            return ""
        change = "doubles" if effect.estimate > 0 else "halves"
        distance = math.log(2) / abs(effect.estimate)
        if move.calendar:
            return f" It {change} every {duration(distance)}."
        return f" It {change} with every {self.labels.change(variable.name, number(distance))} of {effect.label}."

    def _average_sentence(self, effect: Effect) -> str:
        """A sentence on the average change in the response, for a coefficient that gives no ratio. It may be empty."""
        if (written := self._try_average_sentence(effect)) or (move := effect.move) is None or move.start is not None:
            return written
        # A rise can carry some rows past the end of an inverse link, and then a fall cannot.
        return self._try_average_sentence(
            replace(effect, move=replace(move, size=1 / move.size if move.is_factor else -move.size))
        )

    def _try_average_sentence(self, effect: Effect) -> str:
        model, part, names = self.model, effect.part, names_in(*effect.coefficient.term)
        if len(names) != 1 or model.stratified or (ends := self._values_before_and_after(effect, names[0])) is None:
            return ""
        try:
            value, low, high = average_change(self.inputs, part, names[0], ends, self.level)
        except InputError:  # the change makes a level of another term that the fit never saw
            return ""
        if not math.isfinite(value):
            return ""
        change = (
            change_phrase(names[0], effect.move, self.labels) if effect.move else opening_words(effect, self.labels)
        )
        subject = average_subject(model, part) + group_clause(self.model, effect)
        limits = interval_suffix(low, high, self.level)
        return f"{change} goes with an average change of {signed_change(model, part, value)} in {subject}{limits}."

    def _values_before_and_after(self, effect: Effect, name: str) -> tuple[Any, Any] | None:
        (variable,), (suffix,), move = effect.coefficient.term, effect.coefficient.suffixes, effect.move
        values, coded = self.inputs[name].values, self.model.frame.values[variable]
        if isinstance(coded, Factor):
            rows = [coded.codes == coded.levels.index(level) for level in (coded.levels[0], suffix)]
            return (values[rows[0].argmax()], values[rows[1].argmax()]) if all(map(np.any, rows)) else None
        if move is None:
            return None
        if move.start is not None:
            return move.start, move.start + move.size
        return values, np.asarray(values) * move.size if move.is_factor else np.asarray(values) + move.size


def group_clause(model: Model, effect: Effect) -> str:
    """The clause that says which groups a mixed model's effect is for. Empty if it holds for the population too."""
    if model.stratified and (strata := model.stratified.strata):
        return f", within the same {model.labels.of_term(strata.name)}"
    if not model.is_mixed or (effect.part is not model.parts[0]):
        return ""
    names, varying = set(names_in(*effect.coefficient.term)), model.random_effects.terms
    groupings = {model.labels.of_term(groups.name): groups for groups in model.random_effects.groupings}
    if sloped := [each.groups.name for each in varying if names & set(names_in(*each.term.variables))]:
        return f", in a typical {listing(map(model.labels.of_term, dict.fromkeys(sloped)))}"
    if effect.part.link in ("identity", "log"):
        return ""
    if not ratio_name(model, effect.part):
        return f", in a typical {listing(groupings)}"
    values = model.frame.values[effect.coefficient.term[0]]
    values = values.codes if isinstance(values, Factor) else np.asarray(values)
    between = [title for title, groups in groupings.items() if groups.is_constant(values)]
    within = [title for title in groupings if title not in between]
    written = [f"within the same {listing(within)}"] * bool(within)
    return ", " + " and ".join(written + [f"from one {listing(between)} to a like one"] * bool(between))


def opening_words(effect: Effect, labels: Labels, wording: Wording = PLAIN) -> str:
    """The words for the change that the coefficient's figure is for, such as 'Each rise of 10 in age'."""
    (variable,), (suffix,) = effect.coefficient.term, effect.coefficient.suffixes
    label = variable_title(variable, labels)
    if variable in effect.part.design.levels:
        levels = suffix, str(reference_level(effect.part, variable))
        return wording.contrast(label, *(labels.level_of(variable, level) for level in levels))
    if effect.move is not None and (isinstance(variable, Name) or is_log_of_column(variable)):
        return change_phrase(names_in(variable)[0], effect.move, labels, wording)
    if is_plain_scale_call(variable) and isinstance(variable, Call):
        return f"Each rise of one standard deviation in {variable_title(variable.arguments[0], labels)}"
    return f"Each rise of {short(effect.step)} in {label}"
