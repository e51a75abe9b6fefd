"""From a formula and a table to a fitted model."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from glmcore.design.coding import Part, plan_design, refuse_more_coefficients_than_rows
from glmcore.design.frame import Frame, build_frame
from glmcore.errors import InputError, listing
from glmcore.families import FAMILIES, BaseFamily, Family
from glmcore.families.distributional import DistributionalFamily, by_row
from glmcore.families.joint import JointFamily
from glmcore.families.links import LINKS, Link
from glmcore.fitting.estimation import estimate
from glmcore.fitting.joint import JointLikelihood
from glmcore.fitting.joint_estimation import estimate_jointly
from glmcore.fitting.joint_smoothing import estimate_joint_smooths
from glmcore.fitting.likelihood import Likelihood
from glmcore.fitting.mixed.smoothing import Smooths
from glmcore.fitting.restricted import refuse_oversize_spread
from glmcore.fitting.smoothing import estimate_smooths
from glmcore.formula.terms import Formula, parse_formula, refuse_misplaced_smooths
from glmcore.formula.values import Factor
from glmcore.limits import Limits
from glmcore.models.base import Model
from glmcore.models.capabilities.errors import chosen_errors
from glmcore.models.distributional import DistributionalModel
from glmcore.models.gam import DistributionalGam, Gam, JointGam, smooth_labels, smooth_penalties
from glmcore.models.glm import Glm
from glmcore.models.joint import JointModel
from glmcore.models.mixed.build import fit_mixed, refuse_unless_groups_fit, without_idle_options
from glmcore.models.weighting import weighted_response
from glmcore.support.arrays import Floats, Integers

if TYPE_CHECKING:
    from glmcore.models.spec import ModelSpec


def fit_spec(
    spec: "ModelSpec", data: pd.DataFrame, table: pd.DataFrame, kept: Integers | None, limits: Limits
) -> Model:
    """`data` is the `kept` rows of the whole `table`."""
    chosen_spec, weights, method = spec, spec.weights, spec.method
    power = spec.power if spec.family in FAMILIES and FAMILIES[spec.family].takes_power else None
    chosen_family, chosen_link = choose_family(spec.family, spec.link, method, power)
    parsed = parse_formula(
        spec.formula, [name for name in data.columns.tolist() if isinstance(name, str)], spec.dispersion
    )
    _refuse_unsupported(parsed, chosen_family, spec)
    refuse_unless_groups_fit(parsed, chosen_family, spec)
    if parsed.random or parsed.dispersion:
        chosen_family = by_row(chosen_family, spread=parsed.dispersion is not None)
    formulas = chosen_family.formulas(parsed) if isinstance(chosen_family, JointFamily) else [parsed]
    frame = build_frame(parsed, data, weights)
    response, weighting = weighted_response(chosen_family, frame, parsed.response, weights, spec.weighting)
    designs = [plan_design(side, frame, limits) for side in formulas]
    if not response.weights.all():
        weightless = response.weights == 0
        frame = frame.without(weightless, "without trials" if weights is None else "of weight zero")
        response = response.rows(~weightless)
    levels = {node: seen for design in designs for node, seen in design.levels.items()}
    values = {
        node: value.recoded(levels[node]) if node in levels and isinstance(value, Factor) else value
        for node, value in frame.values.items()
    }
    for design in designs:
        refuse_more_coefficients_than_rows(design, len(response.y))
    matrices = [design.matrix(values, len(response.y)) for design in designs]
    offsets = [_offset(frame, side) for side in formulas]
    frame = replace(frame, values=values)
    spec = replace(spec, link=chosen_link.name, weighting=weighting, power=power)
    spec = without_idle_options(spec, parsed, chosen_family)
    errors = chosen_errors(spec, table, kept, frame, sum(design.width for design in designs), limits)
    common: dict[str, Any] = {
        "spec": spec,
        "chosen_spec": chosen_spec,
        "table": table,
        "kept": kept,
        "limits": limits,
        "frame": frame,
        "errors": errors,
    }
    if isinstance(chosen_family, JointFamily):
        joint = JointLikelihood(matrices, offsets, response, chosen_family, chosen_link)
        if joint.width > limits.coefficients:
            raise InputError(
                f"The model has {joint.width:,} coefficients over all its parts, and the limit is "
                f"{limits.coefficients:,}. Use fewer predictors or categories."
            )
        if parsed.dispersion and spec.inference is None and not errors.are_robust:
            refuse_oversize_spread(designs[0].width, designs[1].width)
        parts = chosen_family.parts(designs, response, chosen_link)
        common |= {"design": replace(parts[0].design, levels=levels), "designs": designs}
        held = _held_smoothness(spec, smooth_labels(parts))
        if parsed.random:
            return fit_mixed(joint, parsed, Smooths(_penalties(joint, parts), held) if len(held) else None, **common)
        return _fit_jointly(joint, parts, held, common)
    assert isinstance(chosen_family, Family)
    design, likelihood = designs[0], Likelihood(matrices[0], response, offsets[0], chosen_family, chosen_link)
    if not len(held := _held_smoothness(spec, [coded.label for coded in design.smooths])):
        return Glm(**common, design=design, likelihood=likelihood, estimate=estimate(likelihood, method == "firth"))
    fitted, chosen = estimate_smooths(likelihood, design.penalties, held, reml=spec.smoothing != "gcv")
    return Gam(**common, design=design, likelihood=likelihood, estimate=fitted, smoothing=chosen)


def _fit_jointly(likelihood: JointLikelihood, parts: tuple[Part, ...], held: Floats, common: dict[str, Any]) -> Model:
    family = likelihood.family
    plain, smoothed = (
        (DistributionalModel, DistributionalGam) if isinstance(family, DistributionalFamily) else (JointModel, JointGam)
    )
    if not len(held):
        return plain(**common, likelihood=likelihood, estimate=estimate_jointly(likelihood))
    if common["spec"].smoothing == "gcv":
        which = "A model with a dispersion formula" if common["spec"].dispersion else f"A {family.title} model"
        raise InputError(f"{which} has its smoothness chosen by REML. Choose that, and not GCV.")
    fitted, chosen = estimate_joint_smooths(likelihood, _penalties(likelihood, parts), held)
    return smoothed(**common, likelihood=likelihood, estimate=fitted, smoothing=chosen)


def _penalties(likelihood: JointLikelihood, parts: tuple[Part, ...]) -> Floats:
    return smooth_penalties(parts) @ likelihood.family.reported(likelihood.response, likelihood.width)


def _held_smoothness(spec: "ModelSpec", labels: list[str]) -> Floats:
    """Natural logs, with NaN for each smooth whose smoothness is to be chosen."""
    if spec.smoothing not in (None, "reml", "gcv"):
        raise InputError(f"There is no way of smoothing called {spec.smoothing}. Choose reml or gcv.")
    for label, value in spec.smoothness:
        if label not in labels:
            known = f"It has {listing(labels, 8)}." if labels else "It has no s() term."
            raise InputError(f"smoothness names {label[:60]}, which is not a smooth of the formula. {known}")
        if not abs(value) <= 100:
            raise InputError(f"The smoothness of {label} is a power of ten, and must lie between -100 and 100.")
    return np.log(10) * np.array([dict(spec.smoothness).get(label, np.nan) for label in labels])


def _refuse_unsupported(formula: Formula, family: BaseFamily, spec: "ModelSpec") -> None:
    if formula.dispersion and not family.takes_dispersion_formula:
        able = [other.title for other in FAMILIES.values() if other.takes_dispersion_formula]
        raise InputError(f"The {family.title} family takes no dispersion formula. These do: {listing(able, 99)}.")
    if formula.zero and not family.two_part:
        raise InputError(
            f"The {family.title} family has no zero part, so its formula takes no | outside brackets. "
            "For groups, write the random term in brackets: + (1 | group)."
        )
    if spec.inference not in (None, "large_sample"):
        raise InputError(f"There is no inference called {spec.inference}. Leave it out, or choose large_sample.")
    refuse_misplaced_smooths(formula)
    if formula.all_smooths and spec.method == "firth":
        raise InputError("Firth's method takes no s() terms. For a curve, use ns(x, df = 4).")


def _offset(frame: Frame, formula: Formula) -> Floats | None:
    return np.sum([frame.numbers(node, "offset") for node in formula.offsets], axis=0) if formula.offsets else None


def choose_family(
    family: str, link: str | None, method: str | None, power: float | None = None
) -> tuple[BaseFamily, Link]:
    if family not in FAMILIES:
        raise InputError(f"There is no family called {family}. Choose {listing(FAMILIES, 99, 'or')}.")
    chosen = FAMILIES[family] if power is None else FAMILIES[family].with_power(power)
    link = link or chosen.links[0]
    if link not in chosen.links:
        raise InputError(f"The {chosen.title} family has no {link} link. Choose {listing(chosen.links, 9, 'or')}.")
    if method not in (None, "firth", "ml"):
        raise InputError(f"There is no method called {method}. Leave it out, or choose firth or ml.")
    if method == "firth" and link not in chosen.firth_links:
        able = [other for other in FAMILIES.values() if other.firth_links]
        offered = [f"{other.name} models ({listing(other.firth_links, last='or')} link)" for other in able]
        raise InputError(f"Firth's method is for {listing(offered)}.")
    return chosen, LINKS[link]
