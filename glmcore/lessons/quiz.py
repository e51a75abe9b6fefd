"""Drawing a question's numbers, and marking an answer."""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from glmcore.effects.scenario import Scenario
from glmcore.errors import InputError
from glmcore.lessons.lesson import Step, at_line
from glmcore.lessons.tokens import number

USUAL_PERCENT = 0.5
MOST_REDRAWS = 12
_NUMBER = re.compile(r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?")
_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}(?:,\d{3})+(?:\.\d*)?")


def drawn(step: Step, attempt: int) -> Scenario:
    """The first attempt is the same for everyone, and each later one differs from the one before."""
    rng, found = np.random.default_rng(step.line), {}
    for dial in step.draw:
        assert dial.low is not None and dial.high is not None
        size = dial.step or 1.0
        order = rng.permutation(min(math.floor((dial.high - dial.low) / size + 1e-9) + 1, 10_000))
        if dial.start is not None:
            order = np.roll(order, -int(np.abs(order - (dial.start - dial.low) / size).argmin()))
        found[dial.name] = round(dial.low + size * int(order[attempt % len(order)]), 12)
    return dict(found)


def shuffled(step: Step) -> list[int]:
    """The order in which to offer the choices, so that an author may always write the right one first."""
    return np.random.default_rng(list(step.title.encode())).permutation(len(step.choices)).tolist()


def redrawn(step: Step, attempt: int, answer_to: Callable[[Scenario], float] | None) -> int:
    """The next attempt that the answer to this one would not pass."""
    if answer_to is None:
        return attempt + 1
    old = answer_to(drawn(step, attempt))
    later = range(attempt + 1, attempt + MOST_REDRAWS)
    fresh = (
        each for each in later if abs((new := answer_to(drawn(step, each))) - old) > 3 * _margin(new, tolerance(step))
    )
    return next(fresh, attempt + 1)


def tolerance(step: Step) -> float:
    assert step.expect is not None
    with at_line(step.expect.line):
        if not 0 <= (percent := number(step.expect.formats.get("within", str(USUAL_PERCENT)).removesuffix("%"))) < 100:
            raise InputError("within is a percentage of the answer, from 0 to 99.")
    return percent / 100


@dataclass(frozen=True)
class Expected:
    value: float
    tolerance: float = USUAL_PERCENT / 100  # allows for working from rounded figures
    percent: float | None = None  # what 1% is in the value's own units, if it can be put so

    def accepts(self, typed: str) -> bool:
        """Raises InputError for what is no answer yet."""
        text = typed.strip().replace("−", "-")
        if text.endswith("%") and self.percent is None:
            raise InputError("The answer is not a percentage. Type it as a plain number.")
        unit = self.percent if self.percent and text.endswith("%") else 1
        readings = _readings("".join(text.removesuffix("%").split()))
        if any(abs(value * unit - self.value) <= _margin(self.value, self.tolerance) for value in readings):
            return True
        if any(value == float(f"{self.value / unit:.2g}") for value in readings):
            raise InputError("That is too rough to mark. Give three figures.")
        return False


def _readings(text: str) -> list[float]:
    """1,366 is two different numbers in two parts of the world, and a student means the nearer."""
    written = [text.replace(",", "."), *[text.replace(",", "")] * bool(_THOUSANDS.fullmatch(text))]
    if not (found := [float(each) for each in written if _NUMBER.fullmatch(each)]):
        raise InputError("Type a number, such as 0.25.")
    return found


def _margin(value: float, tolerance: float) -> float:
    """The tolerance, and what rounding to three figures could add."""
    return tolerance * abs(value) + (0.005 * 10 ** math.floor(math.log10(abs(value))) if value else 0) + 1e-9
