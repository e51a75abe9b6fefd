"""What else must change when one part of a model does, whichever control or page changed it."""

from dataclasses import replace

from glmcore.effects.scenario import predictors_of
from glmcore.families import FAMILIES
from glmcore.families.links import link_title
from glmcore.formula import editing
from glmcore.formula.syntax import Name, is_call, names_in, plain_name
from glmcore.formula.terms import Formula
from glmcore.models.model import ModelSpec
from glmcore.ui.session.table_cache import Source

# The links under which the logarithm of an exposure multiplies a rate or a hazard.
EXPOSURE_LINKS = ("log", "cloglog")


def with_linked_changes(
    old: ModelSpec, spec: ModelSpec, before: Formula | None, source: Source
) -> tuple[ModelSpec, str]:
    """The edited spec with whatever else must change, and a sentence on any change that may surprise.

    `before` is the old model's last formula without a typo.
    """
    if (formula := source.read(spec.formula)) is None:
        return spec, ""
    spec, note = _without_unsupported_options(old, spec, formula)
    if spec.formula == old.formula and (once := without_double_transform(old, spec, formula))[1]:
        spec, note = once
        formula = source.read(spec.formula) or formula
    if formula != before:
        gone = set(predictors_of(before) if before else ()) - set(predictors_of(formula))
        spec = replace(spec, ranges=tuple(limit for limit in spec.ranges if limit.column not in gone))
        spec = replace(spec.with_formula(formula), formula=spec.formula)
        if before is None or names_in(formula.response) != names_in(before.response):
            spec = with_frequency_weights(spec, source)
    if formula.random and (plain := with_mixed_model_options(spec)) != spec:
        if spec.method == "firth":
            return plain, "Firth's method is switched off, as it takes no groups."
        if not (spec.covariance or spec.cluster):
            return plain, "With groups, the smoothness is chosen by REML." * (spec.smoothing == "gcv")
        return plain, "The errors are now the model's own, which allow for its groups."
    if before is None or not formula.offsets or before.offsets != formula.offsets:
        return spec, note
    spec, offset_note = without_stray_offsets(old, spec, formula)
    return spec, f"{note} {offset_note}".strip()


def _without_unsupported_options(old: ModelSpec, spec: ModelSpec, formula: Formula) -> tuple[ModelSpec, str]:
    """The spec without what only another family or response could take, and a note if its spread is left out."""
    family, note = FAMILIES[spec.family], ""
    if spec.dispersion and not family.takes_dispersion_formula:
        spec = replace(spec, dispersion=None)
        note = f"The formula of the spread is left out, as the {family.title} family takes none."
    if spec.dispersion == old.dispersion:
        spec = spec.without_spread_by(names_in(formula.response))
    if (spec.family, spec.dispersion) != (old.family, old.dispersion):
        # A smoothness is on the scale of its own likelihood.
        takes_gcv = family.takes_gcv and spec.dispersion is None
        spec = replace(spec, smoothness=(), smoothing=spec.smoothing if takes_gcv else None)
    return spec, note


def with_mixed_model_options(spec: ModelSpec) -> ModelSpec:
    """The spec without robust errors, Firth's method or GCV. A survey's design is kept, for the fit to refuse."""
    if spec.weighting == "sampling":
        return spec
    method = None if spec.method == "firth" else spec.method
    return replace(spec, covariance=None, cluster=None, smoothing=None, method=method)


def clustered_instead(spec: ModelSpec, formula: Formula) -> ModelSpec:
    """The spec without random terms, and with errors clustered by the first one's column if it has just one."""
    columns = names_in(*formula.random[0].group)
    plain = spec.with_formula(editing.with_random(formula, ()))
    return replace(plain, cluster=columns[0] if len(columns) == 1 else None)


def with_frequency_weights(spec: ModelSpec, source: Source) -> ModelSpec:
    """The spec weighted by a frequency table's counts, unless the formula has another use for them."""
    if (counts := source.frequencies) is None or (formula := source.read(spec.formula)) is None:
        return spec
    if counts in formula.names:
        return replace(spec, weights=None, weighting=None, strata=None) if spec.weights == counts else spec
    return spec if spec.weights else replace(spec, weights=counts, weighting="frequency")


def without_stray_offsets(old: ModelSpec, spec: ModelSpec, formula: Formula) -> tuple[ModelSpec, str]:
    """The spec without offsets that mean nothing under its new link, and a note if any were dropped."""
    links = _mean_link(old), _mean_link(spec)
    if not formula.offsets or links[0] == links[1] or all(link in EXPOSURE_LINKS for link in links):
        return spec, ""
    if (exposure := editing.exposure_of(formula)) and links[1] in EXPOSURE_LINKS:
        return spec, ""
    what = f"The exposure, {exposure}," if exposure else "The offset"
    note = f"{what} is left out of this model, as it means nothing under the {link_title(links[1])} link."
    return spec.with_formula(formula.with_each_part(lambda part: replace(part, offsets=()))), note


def without_double_transform(old: ModelSpec, spec: ModelSpec, formula: Formula) -> tuple[ModelSpec, str]:
    """The spec with log(y) or sqrt(y) turned back into y if a new link does the transforming, and a note."""
    response, link = formula.response, _mean_link(spec)
    is_logged = is_call(response, "log", "log2", "log10", "log1p", "sqrt")
    if not (is_logged and _mean_link(old) == "identity" and link != "identity" and len(names_in(response)) == 1):
        return spec, ""
    column = Name(names_in(response)[0])
    reason = f"the {link_title(link)} link would transform {plain_name(response)} again"
    note = f"The response is now {plain_name(column)}: {reason}."
    return spec.with_formula(formula.with_each_part(lambda part: replace(part, response=column))), note


def _mean_link(spec: ModelSpec) -> str:
    """The name of the link of the mean. A two-part model's `link` is that of its zero part."""
    family = FAMILIES[spec.family]
    return "log" if family.two_part else spec.link or family.links[0]
