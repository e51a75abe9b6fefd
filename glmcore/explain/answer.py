"""The answer to a study's question: its effect with an interval, whether it is clear, and what was allowed for."""

import math
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from glmcore.diagnosis.allowance import models_if_true
from glmcore.diagnosis.effect_change import effects_in_question
from glmcore.diagnosis.model_layout import predictor_columns
from glmcore.diagnosis.study_phrases import group_title, statement
from glmcore.effects.average import quartile_effects
from glmcore.effects.counterfactuals import Counterfactuals
from glmcore.errors import InputError, listing, upper_first
from glmcore.explain.effects import Effect, ratio_name, readable_effects, reference_level
from glmcore.explain.interactions import MOST_VALUES, InteractionWriter, values_to_hold
from glmcore.explain.numbers import format_value, interval, number, p_phrase, percent, ratio
from glmcore.explain.phrases import FORMAL, average_subject, effect_subject, signed_change
from glmcore.explain.sentences import group_clause, opening_words
from glmcore.families import Kind
from glmcore.formula.dates import calendar_of
from glmcore.formula.syntax import Node, names_in
from glmcore.formula.terms import DISPERSION, Term
from glmcore.models.model import Model
from glmcore.preparation.columns import Columns
from glmcore.study import Study
from glmcore.support.lazy import cached_property
from glmcore.tables.coefficients import coefficients
from glmcore.tables.statistics import wald_test

CLEAR, BORDERLINE, UNCLEAR, UNKNOWN = "A clear effect", "A borderline effect", "No clear effect", "No answer"
MOST_ANSWERS, MOST_FIGURES = 3, 4  # more is no longer a sentence


@dataclass(frozen=True)
class EffectAnswer:
    """What a model says of one effect in question."""

    column: str
    conclusion: str  # one of the four above
    finding: str  # a sentence without its stop
    allowed_for: str = ""  # a clause to follow it
    remark: str = ""  # a further sentence

    @property
    def text(self) -> str:
        return f"{upper_first(self.finding)}{self.allowed_for}. {self.remark}".strip()


@dataclass(frozen=True)
class _Figure:
    """One comparison: a ratio or a difference, with its limits."""

    case: str  # as in "for drug B"
    value: float
    low: float
    high: float


def effect_answers(model: Model, effects: list[Effect], study: Study, level: float) -> list[EffectAnswer]:
    """An answer for each of the study's effects that the model has. `effects` are its `readable_effects`."""
    names = effects_in_question(model, study)[:MOST_ANSWERS]
    return [_AnswerWriter(model, effects, name, level).answer() for name in names]


def answers_if_true(
    model: Model, study: Study, level: float, columns: Columns, steps: Mapping[Node, float]
) -> Iterator[str]:
    """For each fact that is not known, a sentence on what the first effect in question would be if it were true."""
    for fact, other in models_if_true(model, study):
        effects = readable_effects(other, coefficients(other, level=level), columns, steps)
        # Without an effect in question, the first predictor shows the kind of difference.
        for name in (effects_in_question(other, study) or predictor_columns(other))[:1]:
            found = _AnswerWriter(other, effects, name, level).answer()
            finding = (
                found.finding[:1].lower() + found.finding[1:] if found.finding.startswith(_OPENINGS) else found.finding
            )
            yield f"If {statement(model, study, fact)}, {finding}: {found.conclusion.lower()}."


_OPENINGS = ("Each ", "A rise ", "The ", "Compared ")  # that are our words, and no column's label


class _AnswerWriter:
    def __init__(self, model: Model, effects: list[Effect], name: str, level: float) -> None:
        self.model, self.name, self.level, self.part = model, name, level, model.parts[0]
        self.labels, self.title = model.labels, model.labels.title(name)
        self.moves = {variable: move for effect in effects for variable, move in effect.moves.items()}
        self.own = [e for e in effects if name in names_in(*e.coefficient.term) and e.part.name != DISPERSION]
        self.terms: list[Term] = [term for term in model.design.formula.terms if name in names_in(*term)]

    def answer(self) -> EffectAnswer:
        roles = {effect.role for effect in self.own}
        if self.model.penalty:
            advice = "To measure it, fit the terms that the question needs, without a penalty."
            return EffectAnswer(
                self.name, UNKNOWN, f"Under a penalty, the effect of {self.title} has no interval", remark=advice
            )
        if "infinite" in roles or roles == {"aliased"}:
            why = "has no finite estimate" if "infinite" in roles else "cannot be told apart from the other terms"
            return EffectAnswer(self.name, UNKNOWN, f"The effect of {self.title} {why}")
        model, kind = self.model, self.model.family.kind
        is_one_equation = not model.family.two_part and kind is not Kind.NOMINAL
        is_plain = self.part.link == "identity" and not model.back_transform
        is_readable = is_plain or (ratio_name(model, self.part) and kind is not Kind.PROPORTION)
        found = None
        if is_one_equation and self.modifiers:
            found = self._at_each_level()
        elif is_one_equation and is_readable and roles - {"aliased"} == {"single"} and len(self.terms) == 1:
            found = self._from_coefficients()
        return found or self._on_average()

    @cached_property
    def modifiers(self) -> list[str]:
        """The columns with which this one interacts."""
        named = names_in(*(variable for term in self.terms for variable in term))
        return [name for name in named if name != self.name and name in self.model.table]

    @cached_property
    def p_value(self) -> float:
        """Of the Wald test that the column has no effect, through any of its terms."""
        model = self.model
        if smooths := [smooth for smooth in model.smooths if self.name in smooth.coordinates]:
            return min(min(smooth.test()[1] for smooth in smooths) * len(smooths), 1)
        of_the_mean = [c.in_overall_test and c.part != DISPERSION and not c.in_smooth for c in model.coefficients]
        tested = np.array([self.name in names_in(*c.term) for c in model.coefficients]) & of_the_mean
        if not (baselines := [model.coefficients.index(e.coefficient) for e in self.own if e.role == "baseline"]):
            return wald_test(model, tested).p_value
        # Without an intercept each level has a baseline, and no effect means that these are equal.
        weights = np.eye(len(tested))
        weights[baselines, baselines[0]] -= 1
        weights = weights[tested & model.fit.finite & weights.any(axis=1)]
        estimates = weights @ np.where(model.fit.finite, model.fit.estimates, 0)
        return model.errors.for_contrasts.test(weights @ model.fit.reported, estimates).p_value

    def _from_coefficients(self) -> EffectAnswer:
        """With the very figures of the coefficient table."""
        model, own = self.model, [effect for effect in self.own if effect.role == "single"]
        is_ratio = ratio_name(model, self.part) is not None
        subject = effect_subject(model, self.part) + group_clause(model, own[0])
        if len(own) == 1:
            figure = _Figure("", own[0].value, own[0].low, own[0].high)
            opening = f"{opening_words(own[0], self.labels, FORMAL)} {FORMAL.verb} {'a change of ' * (not is_ratio)}"
            return self._written(opening, [figure], subject, is_ratio, own[0].p_value)
        (variable,) = own[0].coefficient.term
        title_of = partial(self.labels.level_of, variable)
        figures = [_Figure(f"for {title_of(e.coefficient.suffixes[0])}", e.value, e.low, e.high) for e in own]
        reference = title_of(str(reference_level(self.part, variable)))
        return self._written(self._against(reference, subject, is_ratio), figures, "", is_ratio, self.p_value)

    def _against(self, reference: str, subject: str, is_ratio: bool) -> str:
        """The opening of a sentence that sets several levels against one."""
        is_plural = subject.startswith("the odds")
        verb = f"{'are' if is_plural else 'is'} multiplied" if is_ratio else "differs"
        return f"Compared with {self.title} = {reference}, {subject}{',' * (', ' in subject)} {verb} by "

    def _at_each_level(self) -> EffectAnswer | None:
        """The effect at each level of the first column that it interacts with. None if that is too much to say."""
        model, by = self.model, self.modifiers[0]
        inputs = Counterfactuals(model.for_groups("typical"))
        variable = next((v for term in self.terms for v in term if names_in(v) == [self.name]), None)
        if variable is None or len(inputs[self.name].contrast_levels) > MOST_ANSWERS:
            return None
        writer = InteractionWriter(model, self.level, self.moves, lambda: inputs, FORMAL)
        if not (sentences := [each for each in writer.simple_effects(self.part, variable, by) if FORMAL.verb in each]):
            return None
        pairs = (term for term in self.terms if len(term) == 2 and by in names_in(*term))
        tests = [
            writer.wald_test_sentence(self.part, tuple(sorted(term, key=lambda v: v != variable))) for term in pairs
        ]
        finding = "; ".join(sentence.removesuffix(".") for sentence in sentences)
        overall = [f"Over all levels, {p_phrase(self.p_value)}."] * (not math.isnan(self.p_value))
        allowed_for = self._allowed_for()
        return EffectAnswer(
            self.name, self._conclusion(self.p_value), finding, allowed_for, " ".join(overall + tests[:1])
        )

    def _on_average(self) -> EffectAnswer:
        """The change in the response over the fitted rows, which any model gives."""
        model, name, inputs = self.model, self.name, Counterfactuals(self.model)
        levels, shown = list(inputs[name].contrast_levels), partial(self.labels.value, name)
        figures, table = list[_Figure](), pd.DataFrame()
        for where, held in self._held_values(inputs).items():
            with suppress(InputError):  # a derived factor can have levels that the fit never saw
                table = quartile_effects(model, [name], self.level, held).dropna(subset="estimate")
                figures += self._figures_of(table, len(levels) > 2, where)
        if not figures or table.empty:
            return EffectAnswer(
                name, UNKNOWN, f"The effect of {self.title} cannot be put in one number, so see its plot"
            )
        is_ratio, subject = bool(model.stratified), self._average_subject()
        if len(levels) > 2:
            opening, subject = self._against(shown(levels[0]), subject, is_ratio), ""
        else:
            ends = (format_value(table[end].iloc[0], calendar_of(inputs[name].values), 4) for end in ("from", "to"))
            change = (
                FORMAL.contrast(self.title, shown(levels[1]), shown(levels[0]))
                if levels
                else f"A rise in {self.title} from {self.labels.amount(name, ' to '.join(ends))}"
            )
            opening = f"{change} {FORMAL.verb} {'an average change of ' * (not is_ratio)}"
        return self._written(opening, figures, subject, is_ratio, self.p_value)

    def _held_values(self, inputs: Counterfactuals) -> dict[str, tuple[str, Any] | None]:
        """Each value at which to hold a column that modifies the effect, by its words. Without one, nothing is held."""
        for by in self.modifiers[:1]:
            if len(values := values_to_hold(inputs, by)) <= MOST_VALUES:
                return {f"at {self.labels.setting(by, label)}": (by, value) for label, value in values.items()}
        return {"": None}

    def _figures_of(self, table: pd.DataFrame, names_levels: bool, where: str) -> Iterator[_Figure]:
        model, kind = self.model, self.model.family.kind
        for row in (table[table["category"] == model.categories[-1]] if kind is Kind.ORDERED else table).itertuples():
            cases = [self.labels.value(self.name, row.level)] * names_levels
            cases += [f"{model.response_title} = {model.category_title(row.category)}"] if kind is Kind.NOMINAL else []
            numbers = row.estimate, row.conf_low, row.conf_high
            case = f"{'for ' * bool(cases)}{' and '.join(cases)} {where}".strip()
            yield _Figure(case, *(np.exp(numbers) if model.stratified else numbers))

    def _average_subject(self) -> str:
        model = self.model
        if model.family.kind is Kind.NOMINAL:
            return "the probability"
        if model.family.two_part or (model.family.kind is Kind.TIME and not model.stratified):
            return f"the {'mean' if model.family.two_part else 'median'} of {model.original_title}"
        return effect_subject(model, self.part) if model.stratified else average_subject(model, self.part)

    def _written(
        self, opening: str, figures: list[_Figure], subject: str, is_ratio: bool, p_value: float
    ) -> EffectAnswer:
        """The answer from its figures, with any `subject` after the first. Of many, the extremes are given."""
        shown, is_one_test = figures, len(figures) == 1 and sum(e.role != "aliased" for e in self.own) == 1
        if len(figures) > MOST_FIGURES:
            shown = [pick(figures, key=lambda figure: figure.value) for pick in (min, max)]
        test = f"{'' if is_one_test else 'overall '}{p_phrase(p_value)}" * (not math.isnan(p_value))
        pieces: list[str] = []
        for figure in shown:
            size = ratio(figure.value) if is_ratio else signed_change(self.model, self.part, figure.value)
            ends = interval(figure.low, figure.high, ratio if is_ratio else number)
            notes = [f"{percent(self.level)} interval " * (not pieces) + ends] * bool(ends)
            notes += [test] * bool(test and figure is shown[-1])
            what = f"{'times' if is_ratio else 'in'} {subject}" * bool(subject and not pieces)
            pieces.append(" ".join(filter(None, [size, what, figure.case, f"({'; '.join(notes)})" * bool(notes)])))
        sizes = listing(pieces) if shown is figures else f"anything from {' to '.join(pieces)}"
        conclusion, null = self._conclusion(p_value), float(is_ratio)
        if is_one_test and math.isfinite(p_value) and not math.isnan(figures[0].low + figures[0].high):
            # An interval by profile likelihood, or of an average, can disagree with its Wald test.
            is_outside = not figures[0].low <= null <= figures[0].high
            conclusion = conclusion if is_outside == (conclusion == CLEAR) else BORDERLINE
        return EffectAnswer(self.name, conclusion, opening + sizes, self._allowed_for(), self._shape())

    def _conclusion(self, p_value: float) -> str:
        return UNKNOWN if math.isnan(p_value) else CLEAR if p_value < 1 - self.level else UNCLEAR

    def _shape(self) -> str:
        """A caution where one figure stands for an effect that varies."""
        if self.modifiers:
            others = listing(self.labels.titles(self.modifiers))
            return f"The model lets it depend on {others}: see Slopes by level, under Effects."
        is_curve = any(effect.role == "curve" for effect in self.own) or not self.own
        return "The effect is a curve, so see its plot." * is_curve

    def _allowed_for(self) -> str:
        others = [name for name in predictor_columns(self.model) if name not in (self.name, *self.modifiers)]
        clauses = [f"adjusting for {listing(self.labels.titles(others))}"] * bool(others)
        clauses += [f"allowing for {listing(design, 6)}" for design in [_design_phrases(self.model)] if design]
        return f", after {', and '.join(clauses)}" if clauses else ""


def _design_phrases(model: Model) -> list[str]:
    """What the model allows for in how its rows came to be."""
    formula, spec, labels = model.design.formula, model.spec, model.labels
    groups = [group_title(labels, names_in(*term.group)) for term in formula.random]
    groups += labels.titles(
        [spec.cluster] if spec.cluster else names_in(*formula.strata_terms) * (not model.is_matched)
    )
    related = formula.correlation
    groups += [group_title(labels, names_in(*related.group))] if related and related.group else []
    found = [f"grouping by {listing(dict.fromkeys(groups))}"] * bool(groups)
    found += ["the matched sets"] * model.is_matched + ["censoring"] * model.is_censored
    found += ["correlation over time"] * bool(related or spec.covariance == "HAC")
    found += ["the survey's design"] * (spec.weighting == "sampling")
    is_unequal = (model.errors.is_robust and not found) or formula.dispersion is not None
    return found + ["unequal spread"] * is_unequal
