"""Parse a lesson's `model` line, whose options are the fields of ModelSpec."""

import re
from collections.abc import Callable
from dataclasses import fields, replace
from typing import Any

from glmcore.errors import InputError
from glmcore.models.build import choose_family
from glmcore.models.model import ModelSpec
from glmcore.models.spec import Range
from glmcore.saving import tokens, version1


def _parse_ranges(text: str) -> tuple[Range, ...]:
    tokens.refuse_comma_numbers(text)
    found = []
    for item in tokens.split_unquoted(text, ","):
        parts = re.fullmatch(r"(.+) from (\S+) to (\S+)", item)
        if parts is None or tokens.parse_number(parts[2]) > tokens.parse_number(parts[3]):
            raise InputError("Write a range from its lower end to its higher, as in 'ranges = age from 20 to 60'.")
        found.append(Range(tokens.unquote(parts[1]), tokens.parse_number(parts[2]), tokens.parse_number(parts[3])))
    return tuple(sorted(found))


def _parse_named_numbers(text: str) -> tuple[tuple[str, float], ...]:
    """Read a list of 'name at number'. A name may hold commas, but only in its brackets."""
    tokens.refuse_comma_numbers(text)
    items = [re.fullmatch(r"(.+) at (\S+)", item) for item in tokens.split_unquoted(text, r",(?![^()]*\))")]
    if not all(items):
        raise InputError("Write each name and then its number, as in 'smoothness = s(age) at 2.5'.")
    return tuple((item[1].strip(), tokens.parse_number(item[2])) for item in items if item)


# By a field's type, so that a new option of a known type needs nothing here.
READERS: dict[Any, Callable[[str], Any]] = {
    str: tokens.unquote,
    str | None: tokens.unquote,
    float | None: tokens.parse_number,
    int | None: tokens.parse_whole_number,
    tuple[str, ...]: lambda text: tuple(map(tokens.unquote, tokens.split_unquoted(text, ","))),
    tuple[Range, ...]: _parse_ranges,
    tuple[tuple[str, float], ...]: _parse_named_numbers,
}
OPTIONS = {field.name: field.type for field in fields(ModelSpec) if field.name != "formula"}


def read_model(text: str, version: int) -> tuple[ModelSpec, dict[str, str]]:
    """Parse a `model` line into its spec, and whichever of `data` and `label` it gives."""
    cut = found.start() if (found := re.search(r";(?=\s*\w+\s*=)", tokens.mask_quoted(text))) else len(text)
    given = tokens.parse_pairs(tokens.split_unquoted(text[cut:], r";(?=\s*\w+\s*=)|;\s*$"))
    for name, value in given.items():
        tokens.match_name(name, ["data", "label", *OPTIONS], "option")
        if not value:
            raise InputError(f"{name} has no value. Give it one, or leave it out.")
    if ";" in tokens.mask_quoted(formula := text[:cut].strip().removesuffix(";")):
        raise InputError("Write each option as a name and a value, as in '; family = poisson'.")
    spec = ModelSpec(formula, **{name: READERS[OPTIONS[name]](given[name]) for name in given if name in OPTIONS})
    choose_family(spec.family, spec.link, spec.method, spec.power)
    if version == 1:
        covariance = spec.covariance or ("HC0" if spec.cluster and spec.weighting != "sampling" else None)
        spec = replace(spec, formula=version1.upgrade_expression(spec.formula), covariance=covariance)
    return spec, {name: value for name, value in given.items() if name not in OPTIONS}
