"""What a model predicts from: for each linear predictor, a constant and a table of coefficients for each term.

It rests on the estimates alone, so it needs no standard errors.
"""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from glmcore.design.coding import CodedTerm, Design, Part
from glmcore.errors import InputError, listing
from glmcore.export.workbook.curves import CurveAxis, basis_curve, smooth_curve
from glmcore.families import Kind, Trait
from glmcore.families.censored import Weibull
from glmcore.formula.arguments import as_levels
from glmcore.formula.bases import BASES
from glmcore.formula.evaluation import Evaluator
from glmcore.formula.smooths import SmoothBasis, smooth_of
from glmcore.formula.syntax import Call, Node, names_in, unparse
from glmcore.formula.terms import DISPERSION, Term, term_label
from glmcore.formula.values import Factor
from glmcore.models.model import Model
from glmcore.support.arrays import Floats
from glmcore.support.lazy import cached_property

MOST_TERM_CELLS = 100_000


@dataclass(frozen=True)
class FactorAxis:
    node: Node
    levels: tuple[str, ...]


@dataclass(frozen=True)
class NumberAxis:
    node: Node


TermAxis = FactorAxis | NumberAxis | CurveAxis


@dataclass(frozen=True, eq=False)
class TermTable:
    """A term's coefficients, with an axis for each variable. A reference level is there too, with zeros."""

    term: Term
    axes: tuple[TermAxis, ...]
    values: Floats


@dataclass(frozen=True, eq=False)
class PartEquation:
    """One linear predictor, without the terms whose coefficients are all zero."""

    part: Part
    constants: dict[str, float]
    terms: tuple[TermTable, ...]
    offsets: tuple[Node, ...] = ()
    # Where columns repeat others: a second sum, which is zero just at the rows whose mean the data determines.
    undetermined: "PartEquation | None" = None

    @property
    def nodes(self) -> list[Node]:
        """The expressions that it reads."""
        own = [*(axis.node for table in self.terms for axis in table.axes), *self.offsets]
        return own + (self.undetermined.nodes if self.undetermined else [])


class ModelEquation:
    """A model's linear predictors. Raises InputError for a model that has none to write out."""

    def __init__(self, model: Model) -> None:
        if not model.converged:
            raise InputError("The fit did not converge, so it has no estimates to hand over.")
        self.model, frame, formula = model, model.frame, model.design.formula
        self.names = [name for name in names_in(*formula.all_variables, *formula.all_offsets) if name in frame.data]
        # Knots and breaks were learned before incomplete rows were left out or filled.
        self.observed = Evaluator(
            model.table if model.kept is None else model.table.take(model.kept), {**frame.learned}
        )
        self.fitted = Evaluator(frame.data[self.names].iloc[frame.rows], {**frame.learned})
        self._axes: dict[Node, tuple[TermAxis, ...]] = {}
        self.thresholds = {
            name: float(value)
            for part in model.parts
            if part.constants
            for name, value in zip(part.constants, self._estimates(part), strict=True)
        }
        self.parts = [self._part_equation(part) for part in model.parts if self._bears_on_mean(part)]

    @property
    def nodes(self) -> list[Node]:
        return list(dict.fromkeys(node for part in self.parts for node in part.nodes))

    @property
    def axes(self) -> list[TermAxis]:
        return list(dict.fromkeys(axis for part in self.parts for table in part.terms for axis in table.axes))

    def fitted_factor(self, axis: FactorAxis) -> Factor:
        """A factor at the rows that were fitted."""
        return as_levels(self.model.frame.values[axis.node]).recoded(axis.levels)

    @cached_property
    def auxiliaries(self) -> dict[str, float]:
        """The family's own parameters, such as θ, as predictions use them. Imputed sets pool their logs."""
        fit = self.model.joint
        width, constants = fit.likelihood.width, fit.family.constants
        logs = fit.estimate.parameters[width - len(constants) : width]
        return {each.name: math.exp(min(log, 700)) for each, log in zip(constants, logs, strict=True)}

    def _bears_on_mean(self, part: Part) -> bool:
        family = self.model.family
        if part.name == DISPERSION and family.kind is not Kind.NOMINAL:
            return isinstance(family, Weibull) or Trait.TRUNCATED in family.traits
        return not part.constants

    def _estimates(self, part: Part) -> Floats:
        fit = self.model.fit
        pairs = zip(self.model.coefficients[part.columns], fit.infinite[part.columns], strict=True)
        if infinite := [each.name for each, is_infinite in pairs if is_infinite]:
            raise InputError(
                f"There is no finite estimate of {listing(infinite)}, so the model has no formula to write out. "
                "Merge the levels concerned, or remove the term."
            )
        return np.where(fit.aliased, 0, fit.estimates)[part.columns]

    def _part_equation(self, part: Part) -> PartEquation:
        model, estimates = self.model, self._estimates(part)
        found = replace(self._sum_of_terms(part, estimates), offsets=part.design.formula.offsets)
        if model.family.has_baselines:
            reference = model.stratified.reference_row @ estimates + model.stratified.reference_offset
            return replace(found, constants={"Less the reference row": -float(reference)})
        if isinstance(model.family, Weibull) and len(model.parts) == 1:
            found.constants["To the median"] = model.family.median_error * self.auxiliaries["sigma"]
        return replace(found, undetermined=self._undetermined(part)) if model.fit.aliased[part.columns].any() else found

    def _undetermined(self, part: Part) -> PartEquation:
        """The sum along one mix of the directions that the data leaves open. A random mix misses none of them."""
        model = self.model
        fit: Any = model.predictions.fit
        directions = (fit.reported @ fit.estimate.null_space).T if model.joint else fit.estimate.basis.null_space
        directions = directions[directions[:, part.columns].any(axis=1)]
        matrix = part.design.matrix(model.frame.values, model.n)
        sizes = np.sqrt(matrix.gram(np.ones(model.n)).diagonal() / model.n)
        lengths = np.abs(directions[:, part.columns] * np.where(sizes > 0, sizes, 1)).max(axis=1)
        mix = np.random.default_rng(0).uniform(1, 2, len(directions)) / lengths @ directions
        found = self._sum_of_terms(part, mix[part.columns])
        # Thresholds stand for an ordinal model's intercept, with the other sign.
        return replace(found, constants={"Intercept": -float(mix[-1])}) if self.thresholds else found

    def _sum_of_terms(self, part: Part, values: Floats) -> PartEquation:
        design = part.design
        constants = {"Intercept": float(values[0])} if design.terms and not design.terms[0].term else {}
        kept = (coded for coded in design.terms if coded.term and values[coded.columns].any())
        return PartEquation(part, constants, tuple(self._table(design, each, values[each.columns]) for each in kept))

    def _table(self, design: Design, coded: CodedTerm, values: Floats) -> TermTable:
        for node in coded.term:
            if node not in self._axes:
                self._axes[node] = self._axes_of(design, node)
        axes = tuple(axis for node in coded.term for axis in self._axes[node])
        shape = [len(suffixes) for suffixes in coded.suffixes]
        if len(axes) > len(shape):  # a smooth with a `by`
            shape = [-1, len(axes[1].levels) if isinstance(axes[1], FactorAxis) else 1]
        values = values.reshape(shape, order="F")
        pairs = list(zip(axes, values.shape, strict=True))
        if (cells := math.prod(_cell_count(axis) for axis in axes)) > MOST_TERM_CELLS:
            raise InputError(
                f"The table for {term_label(coded.term)} would have {cells:,} cells, and the limit is "
                f"{MOST_TERM_CELLS:,}. Merge levels, or use fewer knots."
            )
        pads = [(len(axis.levels) - size if isinstance(axis, FactorAxis) else 0, 0) for axis, size in pairs]
        return TermTable(coded.term, axes, np.pad(values, pads))

    def _axes_of(self, design: Design, node: Node) -> tuple[TermAxis, ...]:
        if node in design.levels:
            return (FactorAxis(node, design.levels[node]),)
        if (smooth := smooth_of(node)) and isinstance(basis := design.learned[node], SmoothBasis):
            curve = smooth_curve(smooth, basis)
            if smooth.by is None:
                return (curve,)
            return curve, FactorAxis(smooth.by, basis.levels) if basis.is_centred else NumberAxis(smooth.by)
        if isinstance(node, Call) and node.function in BASES:
            return (basis_curve(node, self.observed),)
        if not isinstance(self.model.frame.values[node], np.ndarray):
            raise InputError(f"{unparse(node)} makes several columns at once. Enter each as a term of its own.")
        return (NumberAxis(node),)


def _cell_count(axis: TermAxis) -> int:
    if isinstance(axis, CurveAxis):
        return len(axis.origins)
    return len(axis.levels) if isinstance(axis, FactorAxis) else 1
