"""Keep what a change has cost a model, and put it back once the model can take it again."""

from dataclasses import replace

from glmcore.errors import listing
from glmcore.families import FAMILIES
from glmcore.formula import editing
from glmcore.formula.smooths import smooth_of
from glmcore.formula.syntax import Name, Node, names_in, plain_name, unparse
from glmcore.formula.terms import Formula
from glmcore.models.model import ModelSpec
from glmcore.saving.choices import PageModel, SetAside
from glmcore.ui.session.linked_changes import (
    mean_link,
    offsets_phrase,
    offsets_suit,
    option_phrases,
    supported_options,
)
from glmcore.ui.session.table_cache import Source

# The options that only some families, links or terms take.
_OPTIONS = ("dispersion", "method", "smoothing", "cluster", "covariance", "correlation")


def with_set_aside(old: PageModel, new: PageModel, source: Source) -> tuple[PageModel, str]:
    """The model that follows `old`, with what was set aside put back if it fits, and a sentence that names it."""
    before = source.read(old.spec.formula) or source.read(old.readable)
    if before is None or (formula := source.read(new.spec.formula)) is None:
        return replace(new, set_aside=old.set_aside), ""
    aside = replace(old.set_aside, forms=_forms_after(old.set_aside, before, formula))
    if names_in(before.response) != names_in(formula.response):
        return replace(new, set_aside=SetAside(forms=aside.forms)), ""
    spec, restored = new.spec, list[str]()
    if mean_link(spec) != mean_link(old.spec):
        if earlier := source.read(aside.formula):
            spec, restored = _with_parts_of(earlier, aside.link, spec, formula)
        if (before.offsets and not formula.offsets) or before.response != formula.response:
            aside = replace(aside, formula=editing.write_formula(before), link=mean_link(old.spec))
        elif restored:
            aside = replace(aside, formula="", link="")
    elif (before.offsets, before.response) != (formula.offsets, formula.response):  # the visitor has chosen anew
        aside = replace(aside, formula="", link="")

    held = dict(aside.options) | {name: value for name in _OPTIONS if (value := getattr(old.spec, name))}
    unset = {name: value for name, value in held.items() if getattr(spec, name) is None}
    # Each is tried alone, as one that the visitor has unset must not keep another out.
    trials = {name: supported_options(replace(spec, **{name: value}), formula) for name, value in unset.items()}  # type: ignore[arg-type]
    allowed = {name for name, trial in trials.items() if trial == replace(spec, **{name: unset[name]})}  # type: ignore[arg-type]
    allowed -= {"cluster"} if formula.random and (not before.random or not old.spec.cluster) else set()
    # One that the model could have kept was unset by the visitor.
    back = {name: value for name, value in aside.options if name in allowed}
    aside = replace(aside, options=tuple(pair for pair in unset.items() if pair[0] not in allowed))
    spec = replace(spec, **back)  # type: ignore[arg-type]
    restored += option_phrases(spec, back)
    note = f"Back in the model, as you had it: {listing(restored, 8)}." if restored else ""
    return replace(new, spec=spec, set_aside=aside), note


def earlier_variables(model: PageModel, formula: Formula, source: Source, column: str) -> list[Node]:
    """The form that a column has in the formula or last had, such as factor(x). Empty if it has had none."""
    earlier = source.read(dict(model.set_aside.forms).get(column, ""))
    return editing.variables_of(formula, column) or (list(earlier.variables) if earlier else [])


def _forms_after(aside: SetAside, before: Formula, formula: Formula) -> tuple[tuple[str, str], ...]:
    """The forms to remember: those of columns that are no longer predictors, unless they stood as they are."""
    forms = dict(aside.forms)
    for column in names_in(*before.all_variables):
        # The factor that gave a smooth its curves may be gone by the time that it returns.
        old = [replace(s, by=None).node if (s := smooth_of(v)) else v for v in editing.variables_of(before, column)]
        forms.pop(column, None)
        if old not in ([], [Name(column)]) and not editing.variables_of(formula, column):
            forms[column] = f"{unparse(before.response)} ~ {' + '.join(map(unparse, old))}"
    return tuple(forms.items())


def _with_parts_of(earlier: Formula, link: str, spec: ModelSpec, formula: Formula) -> tuple[ModelSpec, list[str]]:
    """The spec with the response and offsets of a formula under `link` if its own link suits them, and their names."""
    changed, restored, family = formula, [], FAMILIES[spec.family]
    if link == mean_link(spec) and earlier.response != formula.response and isinstance(formula.response, Name):
        changed = changed.with_each_part(lambda part: replace(part, response=earlier.response))
        restored.append(f"the response {plain_name(earlier.response)}")
    if earlier.offsets and not formula.offsets and offsets_suit(earlier, link, mean_link(spec)):
        changed = family.adapt_formula(replace(changed, offsets=earlier.offsets), family, formula)
        restored.append(offsets_phrase(earlier))
    return spec.with_formula(changed) if restored else spec, restored
