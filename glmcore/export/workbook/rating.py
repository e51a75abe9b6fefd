"""The rating table: a base value, and for each level, unit or value the factor that multiplies it, or what is added."""

import itertools
import math
from collections import Counter
from dataclasses import dataclass

import numpy as np
import pandas as pd

from glmcore.explain.labels import reference_note
from glmcore.explain.numbers import cell_value
from glmcore.export.workbook.curves import CurveAxis
from glmcore.export.workbook.equation import FactorAxis, ModelEquation, PartEquation, TermAxis, TermTable
from glmcore.export.workbook.inputs import WorkbookInput, input_columns, round_figures, round_stops, row_names
from glmcore.export.workbook.means import output_titles
from glmcore.families import Kind, Trait
from glmcore.families.links import link_title
from glmcore.formula.arguments import as_numbers
from glmcore.formula.evaluation import Evaluator
from glmcore.formula.syntax import Call, Name, Node, names_in
from glmcore.labels import NO_LABELS, Labels
from glmcore.models.model import Model
from glmcore.support.arrays import Floats

BASE, AMOUNT = "Base", "Amount"


@dataclass(frozen=True, eq=False)
class RatingBlock:
    """One term's figures. A two-way table has the levels of `across` as its columns."""

    title: str
    rows: list[str]
    values: Floats  # NaN for a combination that the data lacks
    down: str = ""
    across: str = ""
    columns: tuple[str, ...] = ("",)


@dataclass(frozen=True, eq=False)
class Rating:
    """The rating table of one linear predictor. Its first block is the base."""

    name: str
    title: str
    measure: str
    rule: list[str]  # sentences on how its figures make the prediction
    blocks: list[RatingBlock]

    @property
    def one_way(self) -> list[tuple[str, str, float]]:
        """The term, level and figure of each line that is in no two-way table."""
        blocks = (block for block in self.blocks if not block.across)
        return [(b.title, *line) for b in blocks for line in zip(b.rows, b.values[:, 0].tolist(), strict=True)]

    @property
    def two_way(self) -> list[RatingBlock]:
        return [block for block in self.blocks if block.across]


@dataclass(frozen=True, eq=False)
class _RatedAxis:
    title: str
    labels: list[str]
    basis: Floats  # the design's columns at each label
    at_base: Floats  # the same where the term is 1, or 0 if it is added. That much goes into the base.
    is_unit: bool = False


def rating_table(model: Model) -> pd.DataFrame:
    """The base value, and each level's or unit's relativity, odds ratio or amount, which make up the prediction.

    The columns are `part`, `term`, `level`, `by` (the second level in a two-way table), `measure` and `value`.
    """
    equation = ModelEquation(model)
    return rating_figures(ratings(equation, input_columns(equation), NO_LABELS))


def rating_figures(tables: list[Rating]) -> pd.DataFrame:
    lines = [
        (table.name, block.title, *labels, table.measure.lower() if place else BASE.lower(), value)
        for table in tables
        for place, block in enumerate(table.blocks)
        for labels, value in zip(itertools.product(block.rows, block.columns), block.values.ravel(), strict=True)
    ]
    return pd.DataFrame(lines, columns=pd.Index(["part", "term", "level", "by", "measure", "value"]))


def ratings(equation: ModelEquation, columns: dict[str, WorkbookInput], labels: Labels) -> list[Rating]:
    return [_Rater(equation, part, columns, labels).rating() for part in equation.parts]


def combining_note(model: Model) -> str:
    """A sentence on how the tables' results make the prediction, where they are not the prediction itself."""
    traits, kind = model.family.traits, model.family.kind
    if Trait.INFLATED in traits:
        return "The prediction is the count part's mean, times 1 less the probability of an extra zero."
    if Trait.HURDLE in traits:
        return (
            "The prediction is the probability of a count above zero, times μ / (1 − P(0)) at the count part's mean μ."
        )
    if Trait.TRUNCATED in traits:
        return "The prediction is μ / (1 − P(0)) at that mean μ."
    if kind is Kind.NOMINAL:
        return "A category's probability is its odds over the sum of all the odds, with the first category's as 1."
    if kind is Kind.TIME and len(model.parts) > 1:
        return "Under the Weibull, the median is the first table's result times (log 2) to the power of the scale."
    if model.joint and not (model.joint.family.mean_follows_link or model.stratified or kind is Kind.TIME):
        return "The Predict sheet turns that result into the prediction."
    return reference_note(model)


def _unit_step(values: Floats) -> float:
    """One unit, unless that is so long or so short beside the values' range that its figure would say nothing."""
    length = float(np.ptp(values)) or 1.0
    return 1.0 if 1 <= length < 500 else 10.0 ** math.floor(math.log10(length / 5))


class _Rater:
    def __init__(self, equation: ModelEquation, part: PartEquation, columns: dict[str, WorkbookInput], labels: Labels):
        self.equation, self.model, self.part, self.columns, self.labels = (
            equation,
            equation.model,
            part,
            columns,
            labels,
        )
        self.uses = Counter(name for table in part.terms for name in names_in(*table.term))
        self.link, back = part.part.link, self.model.back_transform
        # Under a plain log of the response, amounts on its scale are ratios in its own units.
        self.back = back if back and back.log_rate and self.link == "identity" else None
        self.rate = (self.back.log_rate if self.back else None) or 1.0
        self.multiplies = bool(self.back or self.model.stratified) or self.link in ("log", "logit")

    def rating(self) -> Rating:
        blocks, shifts = zip(*map(self._block, self.part.terms), strict=True) if self.part.terms else ((), ())
        constant, cuts = sum(self.part.constants.values()) + sum(shifts), self.equation.thresholds
        bases = np.array([[constant - cut] for cut in cuts.values() or [0]])
        rows = [f"above {self.labels.level_of(self._response, each)}" for each in self.model.categories[: len(cuts)]]
        base = RatingBlock(BASE, rows or [""], self.back(bases) if self.back else self._figures(bases))
        part = self.part.part
        title = part.title if len(self.equation.parts) > 1 else ""
        return Rating(part.name, title, self._measure, self._rule(), [base, *blocks])

    @property
    def _response(self) -> Node:
        return self.model.design.formula.response

    @property
    def _measure(self) -> str:
        if self.link == "logit" or self.model.is_matched:
            return "Odds ratio"
        return "Hazard ratio" if self.model.stratified else "Relativity" if self.multiplies else AMOUNT

    @np.errstate(over="ignore")
    def _figures(self, amounts: Floats) -> Floats:
        return np.exp(amounts * self.rate) if self.multiplies else amounts

    def _rule(self) -> list[str]:
        offsets = "".join(f", and {self._offset_phrase(node)}" for node in self.part.offsets)
        if self.multiplies:
            words = [f"Multiply the base by one figure from each term{offsets}, for {self._subject()}."]
        else:
            words = [f"Add to the base one figure from each term{offsets}, for {self._subject()}."]
        axes = [axis for table in self.part.terms for axis in table.axes]
        if any(not isinstance(axis, FactorAxis | CurveAxis) for axis in axes):
            way = "raised to the power of" if self.multiplies else "multiplied by"
            words.append(f"A figure per unit, or per several, is {way} the number of such steps.")
        if any(isinstance(axis, CurveAxis) for axis in axes):
            words.append("A curve is exact at the values listed, and the Predict sheet has it at any other.")
        if self.part.undetermined:
            words.append("The data does not determine every combination, and the Predict sheet declines those.")
        return words

    def _offset_phrase(self, node: Node) -> str:
        if not self.multiplies:
            return self.labels.of(node)
        is_natural = abs(self.rate - 1) < 1e-9
        if (
            is_natural
            and isinstance(node, Call)
            and node.function == "log"
            and len(node.arguments + node.keywords) == 1
        ):
            return f"by {self.labels.of(node.arguments[0])}"
        return f"by exp({'' if is_natural else f'{self.rate:.12g} × '}{self.labels.of(node)})"

    def _subject(self) -> str:
        """What the base and the figures come to."""
        model, part = self.model, self.part.part
        if self.equation.thresholds:
            if self.link == "logit":
                return "the odds of being above the base's category"
            return f"minus the {link_title(self.link)} of the probability of being at most the base's category"
        is_time = model.family.kind is Kind.TIME and len(model.parts) == 1
        if self.back or model.stratified or (is_time and not model.back_transform):
            title = output_titles(model)[0]
            return f"the {title[0].lower()}{title[1:]}"
        if self.multiplies or self.link == "identity":
            return part.subject + ", which is p / (1 − p)" * (self.link == "logit" and model.is_share)
        return f"the {link_title(self.link)} of {part.subject}"

    def _block(self, table: TermTable) -> tuple[RatingBlock, float]:
        """A term's figures, and the amount that it moves into the base."""
        is_alone = len(table.axes) == 1 and all(self.uses[name] == 1 for name in names_in(*table.term))
        axes, values = [self._axis(axis, is_alone, len(table.axes) > 1) for axis in table.axes], table.values
        shift = float(values @ axes[0].at_base) if is_alone else 0.0
        for axis in axes:
            values = np.tensordot(values, axis.basis, (0, 0))
        values = self._figures(np.where(self._is_unseen(table), np.nan, values))
        title = " × ".join(axis.title for axis in axes)
        listed = [place for place, axis in enumerate(axes) if not axis.is_unit]
        across = min(reversed(listed), key=lambda place: len(axes[place].labels)) if len(listed) > 1 else None
        down = sorted((axis for place, axis in enumerate(axes) if place != across), key=lambda axis: axis.is_unit)
        rows = ["; ".join(each) for each in itertools.product(*(axis.labels for axis in down))]
        if across is None:
            return RatingBlock(title, rows, values.reshape(-1, 1)), shift
        values, heading = np.moveaxis(values, across, -1).reshape(len(rows), -1), "; ".join(a.title for a in down)
        return RatingBlock(title, rows, values, heading, axes[across].title, tuple(axes[across].labels)), shift

    def _is_unseen(self, table: TermTable) -> np.ndarray:
        """Which combinations of a term's levels have no estimate, as no row had them."""
        factors = [axis for axis in table.axes if isinstance(axis, FactorAxis)]
        open_terms = [each.term for each in self.part.undetermined.terms] if self.part.undetermined else []
        if len(factors) < 2 or table.term not in open_terms:
            return np.array(False)
        unseen = np.ones([len(axis.levels) for axis in factors], dtype=bool)
        unseen[tuple(self.equation.fitted_factor(axis).codes for axis in factors)] = False
        return unseen.reshape([len(axis.levels) if isinstance(axis, FactorAxis) else 1 for axis in table.axes])

    def _axis(self, axis: TermAxis, is_alone: bool, is_crossed: bool) -> _RatedAxis:
        """A variable's lines. A number whose column is in no other term is measured from its base value."""
        if isinstance(axis, CurveAxis):
            return self._curve(axis, is_alone)
        title = self.labels.of(axis.node)
        if isinstance(axis, FactorAxis):
            named = ((level, self.labels.level_of(axis.node, level)) for level in axis.levels)
            labels = [level if label == level else f"{level}: {label}" for level, label in named]
            return _RatedAxis(title, labels, np.eye(len(labels)), np.zeros(len(labels)))
        column = self.columns[axis.node.name] if isinstance(axis.node, Name) else None
        step, origin = _unit_step(as_numbers(self.equation.fitted.variable(axis.node))), 0.0
        if column and column.calendar:
            label = "per day" if step == 1 else f"per {cell_value(step)} days"
        else:
            label = "per unit" if step == 1 else f"per {cell_value(step)} units"
        label += f" of {title}" * is_crossed
        if column and is_alone and (origin := float(column.base)):
            label += f" {'after' if column.calendar else 'above'} {column.text(origin)}"
        elif column and column.calendar:
            label += f" after {column.text(0)}"
        return _RatedAxis(title, [label], np.array([[step]]), np.array([origin]), is_unit=True)

    def _curve(self, axis: CurveAxis, is_alone: bool) -> _RatedAxis:
        """A curve at round values of its column, or of its expression if that has several."""
        columns = [self.columns[name] for name in row_names(axis.node) if name in self.columns]
        if len(columns) == 1 and (column := columns[0]).span:
            stops = np.unique(np.r_[round_stops(column.span, column.is_whole), column.base])
            rows = Evaluator(pd.DataFrame({column.name: stops}), {**self.equation.observed.learned})
            x = as_numbers(rows.variable(axis.node))
            title, base, text = self.labels.title(column.name), column.base, column.text
        else:
            base, span = round_figures(as_numbers(self.equation.fitted.variable(axis.node)), False)
            stops = x = np.unique(np.r_[round_stops(span, False), base])
            title, text = self.labels.of(axis.node), lambda value: cell_value(value, 12)
        stops, basis = stops[np.isfinite(x)], axis.expand(x[np.isfinite(x)])
        at_base = basis[:, np.argmax(stops == base)] * is_alone
        return _RatedAxis(title, list(map(text, stops.tolist())), basis - at_base[:, None], at_base)
