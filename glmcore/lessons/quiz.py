"""Drawing a question's numbers, and marking an answer."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from glmcore.effects.scenario import Scenario
from glmcore.errors import InputError
from glmcore.lessons.lesson import Lesson, Step, at_line
from glmcore.lessons.typed_answer import is_same_unit, read_answer
from glmcore.saving.tokens import parse_number

DEFAULT_PERCENT = 0.5
MOST_REDRAWS = 12


def draw_numbers(step: Step, attempt: int) -> Scenario:
    """The question's random numbers at an attempt: the same for everyone, and unlike the attempt before."""
    rng, found = np.random.default_rng(step.line), {}
    for variable in step.draw:
        assert variable.low is not None and variable.high is not None
        size = variable.step or 1.0
        order = rng.permutation(min(math.floor((variable.high - variable.low) / size + 1e-9) + 1, 10_000))
        if variable.start is not None:
            order = np.roll(order, -int(np.abs(order - (variable.start - variable.low) / size).argmin()))
        found[variable.name] = round(variable.low + size * int(order[attempt % len(order)]), 12)
    return dict(found)


def deal_right_places(lesson: Lesson) -> None:
    """Give each place its fair share of a lesson's right choices. Shuffling each question alone can favour one."""
    rng = np.random.default_rng(list(lesson.title.encode()))
    owed = np.zeros(max(len(step.choices) for step in lesson.steps))
    for step in lesson.steps:
        if count := len(step.choices):
            owed[:count] += 1 / count
            step.right_place = int(np.argmax(owed[:count] + rng.uniform(size=count)))  # the noise hides the turns
            owed[step.right_place] -= 1


def choice_order(step: Step) -> list[int]:
    """The order in which to offer the choices, so that an author may always write the right one first."""
    shuffled = np.random.default_rng(list(step.title.encode())).permutation(len(step.choices)).tolist()
    right, wrong = ([i for i in shuffled if step.choices[i][0] is is_right] for is_right in (True, False))
    return [*wrong[: step.right_place], *right, *wrong[step.right_place :]]


def next_distinct_attempt(step: Step, attempt: int, answer_to: Callable[[Scenario], float] | None) -> int:
    """The next attempt whose question the answer to this one would not pass."""
    if answer_to is None:
        return attempt + 1
    old = answer_to(draw_numbers(step, attempt))
    for later in range(attempt + 1, attempt + MOST_REDRAWS):
        if abs((new := answer_to(draw_numbers(step, later))) - old) > 3 * _allowed_error(new, relative_tolerance(step)):
            return later
    return attempt + 1


def relative_tolerance(step: Step) -> float:
    assert step.expect is not None
    with at_line(step.expect.line):
        percent = parse_number(step.expect.formats.get("within", str(DEFAULT_PERCENT)).removesuffix("%"))
        if not 0 <= percent < 100:
            raise InputError("within is a percentage of the answer, from 0 to 99.")
    return percent / 100


@dataclass(frozen=True)
class ExpectedAnswer:
    value: float
    tolerance: float = DEFAULT_PERCENT / 100  # allows for working from rounded figures
    percent: float | None = None  # what 1% is in the value's own units, if it can be put so
    unit: str = ""  # without one, any typed unit is passed over

    def accepts(self, typed: str) -> bool:
        """Whether a typed answer is right. Raises InputError for one that cannot be marked."""
        readings, is_percentage, typed_unit = read_answer(typed)
        if is_percentage and self.percent is None:
            raise InputError("The answer is not a percentage. Type it as a plain number.")
        if self.unit and typed_unit and not is_percentage and not is_same_unit(typed_unit, self.unit):
            raise InputError(f"Give the answer in {self.unit}.")
        scale = self.percent if self.percent and is_percentage else 1
        if any(abs(value * scale - self.value) <= _allowed_error(self.value, self.tolerance) for value in readings):
            return True
        if any(value == float(f"{self.value / scale:.2g}") for value in readings):
            raise InputError("That is too rough to mark. Give three figures.")
        return False


def _allowed_error(value: float, tolerance: float) -> float:
    """How far an answer may be out: the tolerance, plus what rounding to three figures could add."""
    return tolerance * abs(value) + (0.005 * 10 ** math.floor(math.log10(abs(value))) if value else 0) + 1e-9
