"""A model as the parameters of a link. Links are kept by people, so every version of them must stay readable."""

import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import asdict, fields
from typing import Any

from glmcore.errors import InputError
from glmcore.models.model import ModelSpec
from glmcore.models.spec import Range
from glmcore.preparation.json_records import from_json, parse_json
from glmcore.preparation.steps import Steps, steps_from_dicts, steps_to_dicts
from glmcore.saving import version1
from glmcore.study import Study

VERSION = "2"
Parameters = dict[str, list[str]]
_LABEL_FIELDS = ("without", "auxiliary", "unpenalised")
_LIST_FIELDS = ("ranges", "smoothness", *_LABEL_FIELDS)
# How to read each other field, by its type. A field of a type that is not here stops the package from loading.
_KINDS: dict[Any, type] = {str: str, str | None: str, int | None: int, float | None: float, bool: bool}
_SCALAR_FIELDS = {field.name: _KINDS[field.type] for field in fields(ModelSpec) if field.name not in _LIST_FIELDS}
_TEXT_FIELDS = [name for name, kind in _SCALAR_FIELDS.items() if kind is str]
_NUMBER_FIELDS = {name: kind for name, kind in _SCALAR_FIELDS.items() if kind is not str}


def to_parameters(spec: ModelSpec) -> Parameters:
    found = {"v": [VERSION]} | {name: [value] for name in _TEXT_FIELDS if (value := getattr(spec, name)) is not None}
    found["range"] = [f"{limit.column}:{_number_text(limit.low)}:{_number_text(limit.high)}" for limit in spec.ranges]
    found |= {name: list(getattr(spec, name)) for name in _LABEL_FIELDS}
    found |= {name: [_number_text(value)] for name, value in spec.options if name in _NUMBER_FIELDS}
    found["smoothness"] = [f"{label}:{_number_text(value)}" for label, value in spec.smoothness]
    return {name: values for name, values in found.items() if values}


def from_parameters(parameters: Mapping[str, Sequence[str]], default: ModelSpec) -> ModelSpec:
    """The model that a link's parameters describe. A link without a formula or a family takes those of `default`."""
    last = {name: values[-1] for name, values in parameters.items() if values}
    if last.get("v", VERSION) not in ("1", VERSION):
        raise InputError("The link was made by a newer version of GLM Explorer. Update this copy to open it.")
    words = {name: last[name] for name in _TEXT_FIELDS if name in last}
    if last.get("v") == "1" and "cluster" in words:
        words.setdefault("covariance", "HC0")
    if last.get("v") == "1" and "formula" in words:
        words["formula"] = version1.upgrade_expression(words["formula"])
    if "family" not in words and "formula" not in words:
        words = {name: text for name in ("dispersion", "correlation") if (text := getattr(default, name))} | words
    if "family" not in words:
        words = {"family": default.family} | ({"link": default.link} if default.link else {}) | words
    if "formula" not in words:
        words = {"formula": default.formula} | ({"weights": default.weights} if default.weights else {}) | words
    given = {name: _name_and_numbers(f":{last[name]}", 1, name)[1][0] for name in _NUMBER_FIELDS if name in last}
    options: dict[str, Any] = words | {name: _NUMBER_FIELDS[name](number) for name, number in given.items()}
    limits = (_name_and_numbers(text, 2, "range") for text in parameters.get("range", ()))
    ranges = tuple(sorted({name: Range(name, *sorted(ends)) for name, ends in limits}.values()))
    penalties = (_name_and_numbers(text, 1, "smoothness") for text in parameters.get("smoothness", ()))
    smoothness = tuple((label, value) for label, (value,) in penalties)
    options |= {name: tuple(parameters.get(name, ())) for name in _LABEL_FIELDS}
    return ModelSpec(**options, ranges=ranges, smoothness=smoothness)


def data_parameters(example: str, steps: Steps) -> Parameters:
    """A link's parameters for an example and its steps. Nothing about a visitor's own data goes into a link."""
    written = [json.dumps(step, ensure_ascii=False, separators=(",", ":")) for step in steps_to_dicts(steps)]
    return {"data": [example]} | ({"step": written} if written else {})


def study_parameters(study: Study, usual: Study) -> Parameters:
    """A link's parameter for the study, which it needs only where that is not the example's own."""
    given = {name: value for name, value in asdict(study).items() if name in dict(study.entries)}
    return {} if study == usual else {"study": [json.dumps(given, ensure_ascii=False, separators=(",", ":"))]}


def study_from_parameters(parameters: Mapping[str, Sequence[str]], usual: Study) -> Study:
    what = "The study in the link"
    return next((from_json(Study, parse_json(text, what), what) for text in parameters.get("study", ())[-1:]), usual)


def model_identity(spec: ModelSpec, steps: Steps) -> str:
    """A text that two models of one table share exactly if they are the same. Later releases' options leave it so."""
    return json.dumps([to_parameters(spec) | {"v": []}, steps_to_dicts(steps)], sort_keys=True)


def from_identity(identity: str) -> tuple[ModelSpec, Steps]:
    """The model and the steps of a `model_identity`."""
    match parse_json(identity, "A model in the report"):
        case [dict(parameters), list(steps)] if all(map(_is_texts, parameters.values())):
            return from_parameters(parameters, ModelSpec("")), steps_from_dicts(steps)
    raise InputError("A model in the report is damaged.")


def _is_texts(values: object) -> bool:
    return isinstance(values, list) and all(isinstance(each, str) for each in values)


def steps_from_parameters(parameters: Mapping[str, Sequence[str]]) -> Steps:
    steps = steps_from_dicts([parse_json(text, "A step in the link") for text in parameters.get("step", ())])
    return version1.upgrade_steps(steps) if list(parameters.get("v", ()))[-1:] == ["1"] else steps


def _number_text(value: float) -> str:
    return repr(float(value)).removesuffix(".0")


def _name_and_numbers(text: str, count: int, parameter: str) -> tuple[str, list[float]]:
    """Split 'name:1:2' into a name, which may hold colons itself, and its numbers."""
    name, *figures = text.rsplit(":", count)
    try:
        numbers = [float(figure) for figure in figures]
    except ValueError:
        numbers = []
    if len(numbers) != count or not all(map(math.isfinite, numbers)):
        raise InputError(f"The link's {parameter} is damaged: '{text[:60]}'. It may have been cut short when copied.")
    return name, numbers
