"""What had happened by a chosen time, where some rows were lost before it."""

from dataclasses import dataclass

import numpy as np

from glmcore.errors import InputError
from glmcore.families import Response
from glmcore.families.risk_sets import RiskSets
from glmcore.models.model import Model
from glmcore.support.arrays import Floats, Mask
from glmcore.support.lazy import cached_property
from glmcore.validation.inseparable import inseparable_sets


def why_no_horizon(model: Model) -> str:
    """Why the model's risks by a given time cannot be judged. Empty if they can."""
    if not model.is_time_to_event:
        return "A horizon is for a time to an event, such as Surv(time, status)."
    if model.response.start is not None:
        return "A row with a start and a stop covers only part of the follow-up, so no risk by a horizon is scored."
    if sets := inseparable_sets(model):
        return f"Each {sets.name} has its own baseline, which no other reveals, so no risk by a horizon is scored."
    return ""


def horizon_range(model: Model) -> tuple[float, float]:
    """The first event's time, and the end of the follow-up."""
    return float(model.response.y[model.response.observed].min()), float(model.response.y.max())


def chosen_horizon(model: Model, asked: float | None) -> float | None:
    """The horizon that was asked for, or else the median time of the events, to two figures. None if there is none."""
    if why := why_no_horizon(model):
        if asked is not None:
            raise InputError(why)
        return None
    (first, last), response = horizon_range(model), model.response
    if asked is not None and not first <= asked <= last:
        raise InputError(
            f"The horizon is {asked:g}, but it must lie between the first event, at {first:g}, and the end of the "
            f"follow-up, at {last:g}."
        )
    times, codes = np.unique(response.y[response.observed], return_inverse=True)
    totals = np.bincount(codes, response.weights[response.observed]).cumsum()
    median = float(times[np.searchsorted(totals, totals[-1] / 2)])
    return float(asked) if asked is not None else near if first <= (near := float(f"{median:.2g}")) < last else median


@dataclass(frozen=True)
class StatusAtHorizon:
    """Averages in which each row of known status also stands for those like it that were lost (Graf et al., 1999)."""

    response: Response
    horizon: float

    @cached_property
    def ended(self) -> Mask:
        return self.response.observed & (self.response.y <= self.horizon)

    @cached_property
    def _lost(self) -> Mask:
        return ~self.response.observed & (self.response.y < self.horizon)

    @property
    def is_followed(self) -> bool:
        """Whether the horizon is within the follow-up, or every row that stayed has ended."""
        y, lost = self.response.y, self._lost
        return len(y) > 0 and not (lost.any() and y[lost].max() == y.max())

    @cached_property
    def _losses(self) -> RiskSets:
        order = 2.0 * np.unique(self.response.y, return_inverse=True)[1] + ~self.ended  # at one time, events go first
        return RiskSets(order + 1, self._lost, self.response.weights)

    @cached_property
    def _hazards(self) -> Floats:
        return self._losses.totals_of_events(self.response.weights) / self._at_risk

    @cached_property
    def _at_risk(self) -> Floats:
        return self._losses.totals_at_risk(self.response.weights)

    def mean(self, values: Floats) -> tuple[float, Floats]:
        """The mean of values that are known unless a row was lost, and each row's influence on it."""
        weights, sets = self.response.weights, self._losses
        terms = np.where(self._lost, 0, values * np.exp(-sets.totals_while_at_risk(np.log1p(-self._hazards))))
        # The chance of being lost is itself estimated, which steadies the mean.
        later = sets.totals_at_risk(terms * weights) / (self._at_risk * (1 - self._hazards))
        own = terms - sets.totals_while_at_risk(later * self._hazards)
        own[sets.events] += later[sets.event_times]
        mean = float(terms @ weights / weights.sum())
        return mean, (own - mean) * weights / weights.sum()
