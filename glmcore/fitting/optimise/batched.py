"""Newton's method on many small concave problems at once."""

from collections.abc import Callable

import numpy as np

from glmcore.support.arrays import Floats, Integers, Mask
from glmcore.support.interruption import checkpoint


def maximise_each(
    newton: Callable[[Floats, Integers], tuple[Floats, Floats, Mask]], start: Floats, most_iterations: int
) -> tuple[Floats, Mask]:
    """Each problem's maximum, from its row of `start`, and whether it was reached.

    `newton` takes the positions and the numbers of the problems that are still open. It gives their scores, their
    steps, and whether each step is the last. A step of NaN gives its problem up.
    """
    positions, converged, active = start.copy(), np.zeros(len(start), dtype=bool), np.arange(len(start))
    last, gain = np.zeros_like(start), np.zeros(len(start))
    for _ in range(most_iterations):
        checkpoint()
        score, step, is_last = newton(positions[active], active)
        # Half of a step that went far past the top is taken back. The slope shows that, so no value is needed.
        overshot = -np.sum(last * score, axis=1) > gain / 2
        last = np.where(overshot[:, None], last / 2, step)
        gain = np.where(overshot, gain / 2, np.sum(step * score, axis=1))
        positions[active] += np.where(overshot[:, None], -last, last)
        converged[active] = is_last & ~overshot & np.isfinite(gain)
        going = ~converged[active] & np.isfinite(gain)
        if not going.any():
            break
        active, last, gain = active[going], last[going], gain[going]
    return positions, converged
