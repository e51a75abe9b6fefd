"""What else must change when one part of a model does, whichever control or page changed it."""

from collections.abc import Iterable
from dataclasses import replace

from glmcore.effects.scenario import predictors_of
from glmcore.errors import listing
from glmcore.families import FAMILIES, family_for
from glmcore.families.links import link_title
from glmcore.formula import editing
from glmcore.formula.correlation import UNSTRUCTURED, correlation_of
from glmcore.formula.syntax import Name, call, is_call, names_in, plain_name
from glmcore.formula.terms import Formula
from glmcore.models.mixed.build import why_no_clustering
from glmcore.models.model import ModelSpec
from glmcore.models.penalised.build import why_no_penalty
from glmcore.ui.session.table_cache import Source

# The links under which the logarithm of an exposure multiplies a rate or a hazard.
EXPOSURE_LINKS = ("log", "cloglog")
_OPTION_PHRASES = {
    "weights": "weighting by {}",
    "weighting": "your answer on what the weights are",
    "strata": "the strata of {}",
    "cluster": "clustering by {}",
    "covariance": "the {} errors",
    "inference": "large-sample errors",
    "dispersion": "the formula of the spread",
    "smoothing": "the smoothness criterion",
    "smoothness": "the smoothness that you set",
    "quadrature": "the number of quadrature nodes",
    "power": "the power that you set",
    "without": "leaving out rows",
    "correlation": "the correlation {}",
    "missing": "the filling of gaps",
    "penalty": "the penalty",
    "strength": "the strength that you set",
}


def with_linked_changes(
    old: ModelSpec, spec: ModelSpec, before: Formula | None, source: Source
) -> tuple[ModelSpec, str]:
    """The edited spec with whatever else must change, and a sentence on any change that may surprise.

    `before` is the old model's last formula without a typo.
    """
    if (formula := source.read(spec.formula)) is None:
        return spec, ""
    asked, notes = spec, []
    if formula.strata_terms and spec.family != old.family and not family_for(spec.family, formula).has_baselines:
        names, formula = names_in(*formula.strata_terms), with_strata_as_predictors(formula)
        asked = spec = spec.with_formula(formula)
        notes.append(f"This family takes no strata, so {listing(names)} is now among the predictors.")
    has_new_groups = not (before and before.random) and spec.cluster == old.cluster
    if formula.random and (plain := with_mixed_model_options(spec, formula, not has_new_groups)) != spec:
        notes.append(_mixed_model_note(spec, plain))
        asked = spec = plain
    if spec.dispersion and not (family := family_for(spec.family, formula)).takes_dispersion_formula:
        notes.append(f"The formula of the spread is left out, as the {family.title} family takes none.")
        asked = spec = replace(spec, dispersion=None)
    if spec.dispersion == old.dispersion:
        spec = spec.without_spread_by(names_in(formula.response))
    if (spec.family, spec.dispersion) != (old.family, old.dispersion):
        spec = replace(spec, smoothness=())  # it is on the scale of its own likelihood
    if old.penalty and spec.strength == old.strength:
        has_same_scale = (spec.family, mean_link(spec), formula.response) == (
            old.family,
            mean_link(old),
            before and before.response,
        )
        spec = spec if has_same_scale else replace(spec, strength=None)
    spec = supported_options(spec, formula)
    if spec.formula == old.formula:
        spec, note = without_double_transform(old, spec, formula)
        formula = source.read(spec.formula) or formula
        notes.append(note)
    if formula != before:
        gone = set(predictors_of(before) if before else ()) - set(predictors_of(formula))
        spec = replace(spec, ranges=tuple(limit for limit in spec.ranges if limit.column not in gone))
        spec = replace(spec.with_formula(formula), formula=spec.formula)
        if before is None or names_in(formula.response) != names_in(before.response):
            spec = with_frequency_weights(spec, source)
    if before is not None and before.offsets == formula.offsets:
        spec, note = without_stray_offsets(old, spec, formula)
        notes.append(note)
    return spec, joined(*notes, options_note(asked, spec))


def joined(*sentences: str) -> str:
    """The sentences that are not empty, as one text."""
    return " ".join(filter(None, sentences))


def option_phrases(spec: ModelSpec, names: Iterable[str]) -> list[str]:
    """The words for each of these fields of the spec that has any: 'clustering by site'."""
    phrases = _OPTION_PHRASES | {"method": "Firth's method" if spec.method == "firth" else "maximum likelihood"}
    return [phrases[name].format(getattr(spec, name)) for name in names if name in phrases]


def options_note(asked: ModelSpec, given: ModelSpec) -> str:
    """Sentences on the options that were asked for and not given, and on weights that were added unasked."""
    names = [name for name, value in asked.options if getattr(given, name) != value]
    lost = option_phrases(asked, (name for name in names if name != "weighting" or given.weights))
    if asked.dispersion and given.dispersion and "dispersion" in names:
        lost[lost.index(_OPTION_PHRASES["dispersion"])] = "the response's part in the spread"
    lost += [f"the range of {limit.column}" for limit in asked.ranges if limit not in given.ranges]
    added = f"The rows are weighted by their counts, {given.weights}." * bool(given.weights and not asked.weights)
    return joined(f"No longer in the model: {listing(lost, 8)}." * bool(lost), added)


def column_roles(formula: Formula) -> dict[str, list[str]]:
    """The columns in each role of a formula, by the words for that role."""
    return {
        "a predictor": names_in(*formula.all_variables),
        "the exposure" if editing.exposure_of(formula) else "in the offset": names_in(*formula.offsets),
        "a grouping": names_in(*formula.group_variables),
        "among the strata or sets": names_in(*formula.strata_terms),
    }


def lost_roles_note(before: Formula, formula: Formula) -> str:
    """Sentences on the columns that have taken a new role in the formula, and lost an old one for it."""
    had, has = column_roles(before), column_roles(formula)
    moved = set(names_in(formula.response)) - set(names_in(before.response))
    moved |= {name for role, names in has.items() for name in names if name not in had.get(role, ())}
    lost = ((name, role) for role, names in had.items() for name in names if name not in has.get(role, ()))
    return joined(*(f"{name} is no longer {role}." for name, role in lost if name in moved))


def supported_options(spec: ModelSpec, formula: Formula) -> ModelSpec:
    """The spec without the options that its family, its link, its groups or its correlation rule out."""
    family = family_for(spec.family, formula)
    if family is not FAMILIES[spec.family] and spec.link not in (None, *family.links):
        spec = replace(spec, link=None)
    link, term = spec.link or family.links[0], correlation_of(spec.correlation)
    if term and not (family.is_linear(link) and not (formula.random and term.kind == UNSTRUCTURED)):
        spec = replace(spec, correlation=None)
    if spec.penalty:
        is_ruled_out = formula.terms and why_no_penalty(spec, formula, family)
        kept = tuple(name for name in spec.unpenalised if name in formula.names)
        spec = spec.without_penalty if is_ruled_out else replace(spec.without_errors, unpenalised=kept)
    if not family.takes_dispersion_formula or spec.correlation:
        spec = replace(spec, dispersion=None)
    if spec.correlation and spec.weighting != "sampling":
        spec = replace(spec, cluster=None, covariance=None)
    if spec.method == "firth" and link not in family.firth_links:
        spec = replace(spec, method=None)
    if spec.dispersion or not family.takes_gcv:
        spec = replace(spec, smoothing=None)
    return with_mixed_model_options(spec, formula, keeps_cluster=True) if formula.random else spec


def _mixed_model_note(spec: ModelSpec, plain: ModelSpec) -> str:
    """Sentences on each option of the spec that its `plain` form, with groups, has lost."""
    has_other_errors = (spec.covariance, spec.cluster) != (plain.covariance, plain.cluster)
    errors = "clustered by CR2" if plain.cluster else "the model's own, which allow for its groups"
    return joined(
        "Firth's method is switched off, as it takes no groups." * (spec.method == "firth"),
        "With groups, the smoothness is chosen by REML." * (spec.smoothing == "gcv"),
        f"The errors are now {errors}." * has_other_errors,
    )


def with_mixed_model_options(spec: ModelSpec, formula: Formula, keeps_cluster: bool = False) -> ModelSpec:
    """The spec without robust errors, Firth's method or GCV. A survey's design is kept, for the fit to refuse."""
    if spec.weighting == "sampling":
        return spec
    method = None if spec.method == "firth" else spec.method
    keeps_cluster &= not (spec.dispersion or why_no_clustering(formula, family_for(spec.family, formula)))
    return replace(
        spec, covariance=None, cluster=spec.cluster if keeps_cluster else None, smoothing=None, method=method
    )


def with_strata_as_predictors(formula: Formula) -> Formula:
    """The formula for a family that takes no strata."""
    plain = editing.with_strata(formula, ())
    return editing.with_terms(plain, [*plain.terms, *((call("factor", node),) for node in formula.strata_variables)])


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


def offsets_suit(formula: Formula, old_link: str, link: str) -> bool:
    """Whether the offsets of a formula under `old_link` keep their meaning under `link`."""
    is_exposure = old_link in EXPOSURE_LINKS or editing.exposure_of(formula) is not None
    return link == old_link or (is_exposure and link in EXPOSURE_LINKS)


def offsets_phrase(formula: Formula) -> str:
    return f"the exposure {exposure}" if (exposure := editing.exposure_of(formula)) else "the offset"


def without_stray_offsets(old: ModelSpec, spec: ModelSpec, formula: Formula) -> tuple[ModelSpec, str]:
    """The spec without offsets that mean nothing under its new link, and a note if any were dropped."""
    if not formula.offsets or offsets_suit(formula, mean_link(old), link := mean_link(spec)):
        return spec, ""
    what = f"The exposure, {exposure}," if (exposure := editing.exposure_of(formula)) else "The offset"
    note = f"{what} is left out of this model, as it means nothing under the {link_title(link)} link."
    return spec.with_formula(formula.with_each_part(lambda part: replace(part, offsets=()))), note


def without_double_transform(old: ModelSpec, spec: ModelSpec, formula: Formula) -> tuple[ModelSpec, str]:
    """The spec with log(y) or sqrt(y) turned back into y if a new link does the transforming, and a note."""
    response, link = formula.response, mean_link(spec)
    is_logged = is_call(response, "log", "log2", "log10", "log1p", "sqrt")
    if not (is_logged and mean_link(old) == "identity" and link != "identity" and len(names_in(response)) == 1):
        return spec, ""
    column = Name(names_in(response)[0])
    reason = f"the {link_title(link)} link would transform {plain_name(response)} again"
    note = f"The response is now {plain_name(column)}: {reason}."
    return spec.with_formula(formula.with_each_part(lambda part: replace(part, response=column))), note


def mean_link(spec: ModelSpec) -> str:
    """The name of the link of the mean. A two-part model's `link` is that of its zero part."""
    family = FAMILIES[spec.family]
    return "log" if family.two_part else spec.link or family.links[0]
