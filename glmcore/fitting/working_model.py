"""The weighted linear model that a fit of any row likelihood resembles at its optimum."""

import numpy as np

from glmcore.design.matrix import Matrix
from glmcore.families import Trait
from glmcore.families.links import LINKS
from glmcore.fitting.joint.estimation import JointEstimate
from glmcore.fitting.joint.likelihood import JointPoint
from glmcore.fitting.restricted_likelihood import RowSpread, WorkingModel
from glmcore.support.arrays import Floats, consecutive_slices


@np.errstate(all="ignore")
def working_model(
    point: JointPoint, estimate: JointEstimate, designs: list[Matrix], penalty: Floats | float
) -> WorkingModel:
    """Linearise a fit. `designs`, one for each linear predictor, and `penalty` are on the working columns."""
    likelihood = point.likelihood
    family, response = likelihood.family, likelihood.response
    blocks = consecutive_slices(design.width for design in designs)
    penalties = [penalty[block, block] if isinstance(penalty, np.ndarray) else 0 for block in blocks]
    weights = _expected_curvature(point)
    counts = likelihood.copies * (family.informative_weights(response, 0) > 0)
    if not family.auxiliaries:
        return WorkingModel(designs[0], weights, counts, penalty=penalties[0])
    side, auxiliary = len(designs) - len(family.auxiliaries), family.auxiliaries[0]
    means = LINKS["log"].mean(point.etas[0]) if family.two_part else likelihood.link.mean(point.etas[0])
    shares = auxiliary.share(means, np.exp(np.clip(point.etas[side], -30, 30)), response.trials)
    at_limit = np.zeros(designs[side].width, dtype=bool)
    if estimate.flat.size:
        at_limit = estimate.is_flat(np.linalg.pinv(estimate.from_working)[blocks[side]])
    tail_df = float(np.exp(point.etas[-1][0])) if Trait.LONG_TAILED in family.traits else np.inf
    rows = RowSpread(designs[side], auxiliary.power * shares * np.ones(len(means)), at_limit, tail_df, penalties[side])
    return WorkingModel(designs[0], weights, counts, rows, penalty=penalties[0])


def _expected_curvature(point: JointPoint) -> Floats:
    """Each row's weight in the first linear predictor. The observed curvature can be negative in a long tail."""
    family, copies = point.likelihood.family, point.likelihood.copies
    observed = point.rows.curvature_in(0) * copies
    shape = observed = np.clip(np.nan_to_num(observed), -1e100, 1e100)  # a spread of zero makes it infinite
    if Trait.LONG_TAILED in family.traits:
        _, _, (slope, *_) = next(family.means(point))
        shape = copies * slope**2 / family.residuals(point)[2]
    shape = np.clip(np.nan_to_num(shape), 0, 1e100)
    return shape * (abs(observed.sum()) / (shape.sum() + 1e-300))
