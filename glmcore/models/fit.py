"""From a formula and a table to a fitted model."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from glmcore.design.coding import plan_design, refuse_more_coefficients_than_rows
from glmcore.design.frame import Frame, build_frame
from glmcore.errors import InputError, listing
from glmcore.families import FAMILIES, BaseFamily, Family
from glmcore.families.joint import JointFamily
from glmcore.families.links import LINKS, Link
from glmcore.families.tweedie import Tweedie
from glmcore.fitting.estimation import estimate
from glmcore.fitting.joint import JointLikelihood
from glmcore.fitting.joint_estimation import estimate_jointly
from glmcore.fitting.likelihood import Likelihood
from glmcore.fitting.smoothing import estimate_smooths
from glmcore.formula.syntax import Name
from glmcore.formula.terms import Formula, parse_formula, refuse_misplaced_smooths
from glmcore.formula.values import Factor
from glmcore.limits import LOCAL, Limits
from glmcore.models.base import Model, Settings
from glmcore.models.gam import Gam
from glmcore.models.glm import Glm
from glmcore.models.joint import JointModel
from glmcore.support.arrays import Floats

FIRTH_LINKS = {"binomial": ("logit", "probit", "cloglog", "cauchit"), "poisson": ("log",)}


def fit(
    formula: str,
    data: pd.DataFrame,
    family: str = "gaussian",
    link: str | None = None,
    weights: str | None = None,
    method: str | None = None,
    limits: Limits = LOCAL,
    *,
    power: float | None = None,
    smoothing: str | None = None,
    smoothness: Mapping[str, float] | Iterable[tuple[str, float]] = (),
) -> Model:
    """Fit a model as R would: by `glm`, `glm.nb`, `gam`, `hurdle`, `zeroinfl`, `polr` or `multinom`.

    `smoothness` holds some smooths' log10 smoothing parameters fixed, by label.
    """
    chosen_family, chosen_link = choose_family(family, link, method, power)
    if not isinstance(formula, str) or not isinstance(data, pd.DataFrame) or not isinstance(weights, str | None):
        raise InputError("fit takes a formula as text, then a pandas DataFrame; weights is the name of a column.")
    settings = _settings(power, smoothing, smoothness)
    parsed = parse_formula(formula, [name for name in data.columns.tolist() if isinstance(name, str)])
    _refuse_unsupported(parsed, chosen_family, method)
    formulas = chosen_family.formulas(parsed) if isinstance(chosen_family, JointFamily) else [parsed]
    frame = build_frame(parsed, data, weights)
    response = chosen_family.read_response(frame, parsed.response, _prior_weights(frame, weights))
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
    frame = replace(frame, data=data.copy(deep=False), values=values)
    common: dict[str, Any] = {
        "formula": formula,
        "weights": weights,
        "method": method,
        "frame": frame,
        "settings": settings,
    }
    if isinstance(chosen_family, JointFamily):
        joint = JointLikelihood(matrices, offsets, response, chosen_family, chosen_link)
        if joint.width > limits.coefficients:
            raise InputError(
                f"The model has {joint.width:,} coefficients over all its parts, and the limit is "
                f"{limits.coefficients:,}. Use fewer predictors or categories."
            )
        design = replace(chosen_family.parts(designs, response, chosen_link)[0].design, levels=levels)
        return JointModel(**common, design=design, designs=designs, likelihood=joint, estimate=estimate_jointly(joint))
    assert isinstance(chosen_family, Family)
    design, likelihood = designs[0], Likelihood(matrices[0], response, offsets[0], chosen_family, chosen_link)
    if not design.smooths:
        return Glm(**common, design=design, likelihood=likelihood, estimate=estimate(likelihood, method == "firth"))
    held = np.array([dict(settings.smoothness).get(coded.label, np.nan) for coded in design.smooths])
    fitted, chosen = estimate_smooths(likelihood, design.penalties, held * np.log(10), reml=smoothing != "gcv")
    return Gam(**common, design=design, likelihood=likelihood, estimate=fitted, smoothing=chosen)


def _settings(power: float | None, smoothing: str | None, smoothness: Any) -> Settings:
    if smoothing not in (None, "reml", "gcv"):
        raise InputError(f"There is no way of smoothing called {smoothing}. Choose reml or gcv.")
    try:
        held = tuple((str(label), float(value)) for label, value in dict(smoothness or ()).items())
    except (TypeError, ValueError):
        raise InputError('smoothness gives a number for a smooth, as in {"s(age)": 2.5}.') from None
    if wrong := [label for label, value in held if not abs(value) <= 100]:
        raise InputError(f"The smoothness of {wrong[0]} is a power of ten, and must lie between -100 and 100.")
    return Settings(power, smoothing, held)


def _refuse_unsupported(formula: Formula, family: BaseFamily, method: str | None) -> None:
    if formula.zero and not family.two_part:
        raise InputError(
            f"The {family.title} family has no second part and no random effects, so its formula takes no |. "
            "Only hurdle and zero-inflated models do."
        )
    refuse_misplaced_smooths(formula)
    if formula.all_smooths and (method or isinstance(family, JointFamily)):
        which = "Firth's method" if method else f"The {family.title} family"
        raise InputError(f"{which} takes no s() terms. For a curve, use ns(x, df = 4).")


def _offset(frame: Frame, formula: Formula) -> Floats | None:
    return np.sum([frame.numbers(node, "offset") for node in formula.offsets], axis=0) if formula.offsets else None


def choose_family(
    family: str, link: str | None, method: str | None, power: float | None = None
) -> tuple[BaseFamily, Link]:
    if family not in FAMILIES:
        raise InputError(f"There is no family called {family}. Choose {listing(FAMILIES, 99, 'or')}.")
    chosen = FAMILIES[family]
    if power is not None:
        if not isinstance(chosen, Tweedie):
            raise InputError(f"Only the Tweedie family has a power. Leave it out of a {chosen.title} model.")
        chosen = Tweedie.with_power(power)
    link = link or chosen.links[0]
    if link not in chosen.links:
        raise InputError(f"The {chosen.title} family has no {link} link. Choose {listing(chosen.links, 9, 'or')}.")
    if method not in (None, "firth"):
        raise InputError(f"There is no method called {method}. Leave it out, or choose firth.")
    if method and link not in FIRTH_LINKS.get(family, ()):
        offered = [f"{name} models ({listing(links, last='or')} link)" for name, links in FIRTH_LINKS.items()]
        raise InputError(f"Firth's method is for {listing(offered)}.")
    return chosen, LINKS[link]


def _prior_weights(frame: Frame, name: str | None) -> Floats:
    if name is None:
        return np.ones(len(frame.index))
    weights = frame.numbers(Name(name), "weights")
    if (wrong := weights < 0).any():
        raise InputError(f"{name} {frame.where(wrong, weights)}, and a weight cannot be negative.")
    return weights
