"""The parts that sentences on effects are made of."""

from collections.abc import Callable
from dataclasses import dataclass

from glmcore.design.coding import Part
from glmcore.errors import listing
from glmcore.explain.effects import ColumnChange, exposure_of, ratio_name
from glmcore.explain.labels import measured_column, typical_subject
from glmcore.explain.numbers import interval, number, percent, short, step_size
from glmcore.families import Kind
from glmcore.formula.syntax import names_in
from glmcore.labels import NO_LABELS, Labels
from glmcore.models.model import Model


def signed_number(value: float) -> str:
    return "+" * bool(value > 0) + number(value)


def interval_suffix(low: float, high: float, level: float, write: Callable[[float], str] = number) -> str:
    return f" ({percent(level)} interval {ends})" if (ends := interval(low, high, write)) else ""


def signed_change(model: Model, part: Part, value: float) -> str:
    """A change in what a part acts on, such as '+42 g'. Only a change in the response's mean has its unit."""
    return model.labels.change(measured_column(model) if part is model.parts[0] else "", signed_number(value))


def level_phrase(title: str, level: str, reference: str) -> str:
    """The words for a comparison of two levels that open a sentence."""
    return f"Having {title} = {level}, rather than {reference},"


@dataclass(frozen=True)
class Wording:
    """How a sentence on an effect compares two levels, and its verb."""

    contrast: Callable[[str, str, str], str]
    verb: str


PLAIN = Wording(level_phrase, "goes with")
FORMAL = Wording(lambda title, level, reference: f"{title} ({level} vs {reference})", "is associated with")


def change_phrase(name: str, move: ColumnChange, labels: Labels = NO_LABELS, wording: Wording = PLAIN) -> str:
    """The words for a change in a column that open a sentence, such as 'Each rise of 10 in age'."""
    title = labels.title(name)
    if move.start is not None:
        return wording.contrast(
            title, *(labels.value(name, short(end)) for end in (move.start + move.size, move.start))
        )
    if move.is_factor:
        usual = {2: "doubling", 0.5: "halving"}.get(move.size)
        fold = f"{short(max(move.size, 1 / move.size))}-fold {'rise' if move.size > 1 else 'fall'}"
        return f"Each {usual or fold} of {title}"
    if move.calendar:
        return f"Each {step_size(abs(move.size), move.calendar)} {'later' if move.size > 0 else 'earlier'} in {title}"
    return f"Each {'rise' if move.size > 0 else 'fall'} of {labels.change(name, short(abs(move.size)))} in {title}"


def effect_subject(model: Model, part: Part) -> str:
    """The words for what a part's ratios multiply, or its differences add to, such as 'the odds of death'."""
    subject = f"the hazard of {model.response_title}" if part.link == "cloglog" else part.subject
    if model.back_transform and part is model.parts[0] and ratio_name(model, part):
        subject = typical_subject(model)
    if (exposure := exposure_of(part)) is not None:
        is_mean = part is model.parts[0] and subject.startswith("the mean of")
        rate = f"the rate of {model.response_title}" if is_mean else f"{subject},"
        return f"{rate} per unit of {model.labels.of(exposure)}"
    same = listing(model.labels.titles(names_in(*part.design.formula.offsets)))
    return f"{subject}, at the same {same}" if same else subject


def average_subject(model: Model, part: Part) -> str:
    """The words for what `average_change` is a change in, such as 'the probability of death'."""
    if model.categories:
        return f"the probability of the highest {model.response_title}, {model.category_title(model.categories[-1])}"
    if model.back_transform and part is model.parts[0]:
        return typical_subject(model)
    if model.family.kind is Kind.PROPORTION and part is model.parts[0]:
        return f"the mean of {model.response_title}"
    return part.subject.replace("the odds of", "the probability of", 1)
