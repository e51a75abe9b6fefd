"""Drawing a question's numbers, and marking an answer."""

import math

import numpy as np

from glmcore.effects.scenario import Scenario
from glmcore.errors import InputError
from glmcore.lessons.lesson import Step

TOLERANCE = 0.02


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


def is_close(typed: str, expected: float) -> bool:
    """Near enough to allow for working from rounded coefficients."""
    try:
        given = float(typed.strip().removesuffix("%").replace("−", "-").replace(",", "."))
    except ValueError:
        raise InputError("Type a number, such as 0.25.") from None
    candidates = [given, given / 100] if typed.strip().endswith("%") else [given]
    return any(abs(value - expected) <= TOLERANCE * abs(expected) + 1e-9 for value in candidates)
