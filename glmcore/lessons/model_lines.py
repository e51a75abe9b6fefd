"""The options of a `model` line, which are the fields of ModelSpec."""

import re
from collections.abc import Callable
from dataclasses import fields, replace
from typing import Any

from glmcore.errors import InputError
from glmcore.lessons.tokens import bare, known, masked, number, pairs, refuse_commas_in_numbers, split, whole_number
from glmcore.models.build import choose_family
from glmcore.models.model import ModelSpec
from glmcore.models.spec import Range
from glmcore.saving import version1


def _ranges(text: str) -> tuple[Range, ...]:
    refuse_commas_in_numbers(text)
    found = []
    for item in split(text, ","):
        parts = re.fullmatch(r"(.+) from (\S+) to (\S+)", item)
        if parts is None or number(parts[2]) > number(parts[3]):
            raise InputError("Write a range from its lower end to its higher, as in 'ranges = age from 20 to 60'.")
        found.append(Range(bare(parts[1]), number(parts[2]), number(parts[3])))
    return tuple(sorted(found))


def _named_numbers(text: str) -> tuple[tuple[str, float], ...]:
    """A label may hold commas, but only in its brackets."""
    refuse_commas_in_numbers(text)
    items = [re.fullmatch(r"(.+) at (\S+)", item) for item in split(text, r",(?![^()]*\))")]
    if not all(items):
        raise InputError("Write each name and then its number, as in 'smoothness = s(age) at 2.5'.")
    return tuple((item[1].strip(), number(item[2])) for item in items if item)


# By a field's type, so that a new option of a known type needs nothing here.
READERS: dict[Any, Callable[[str], Any]] = {
    str: bare,
    str | None: bare,
    float | None: number,
    int | None: whole_number,
    tuple[str, ...]: lambda text: tuple(map(bare, split(text, ","))),
    tuple[Range, ...]: _ranges,
    tuple[tuple[str, float], ...]: _named_numbers,
}
OPTIONS = {field.name: field.type for field in fields(ModelSpec) if field.name != "formula"}


def read_model(text: str, version: int) -> tuple[ModelSpec, dict[str, str]]:
    """The spec, and whichever of `data` and `label` the line gives."""
    cut = found.start() if (found := re.search(r";(?=\s*\w+\s*=)", masked(text))) else len(text)
    given = pairs(split(text[cut:], r";(?=\s*\w+\s*=)|;\s*$"))
    for name, value in given.items():
        known(name, ["data", "label", *OPTIONS], "option")
        if not value:
            raise InputError(f"{name} has no value. Give it one, or leave it out.")
    if ";" in masked(formula := text[:cut].strip().removesuffix(";")):
        raise InputError("Write each option as a name and a value, as in '; family = poisson'.")
    spec = ModelSpec(formula, **{name: READERS[OPTIONS[name]](given[name]) for name in given if name in OPTIONS})
    choose_family(spec.family, spec.link, spec.method, spec.power)
    if version == 1:
        covariance = spec.covariance or ("HC0" if spec.cluster and spec.weighting != "sampling" else None)
        spec = replace(spec, formula=version1.expression(spec.formula), covariance=covariance)
    return spec, {name: value for name, value in given.items() if name not in OPTIONS}
