"""What a reader has to know about the scoring of censored, matched or correlated rows."""

import numpy as np

from glmcore.errors import counted
from glmcore.models.model import Model
from glmcore.validation.forecasts import Forecasts
from glmcore.validation.horizon import why_no_horizon


def remarks_on_design(model: Model, held: Forecasts) -> list[str]:
    notes = []
    if model.correlation:
        notes.append("Each row is forecast from its predictors, with no help from the outcomes of the rows before it.")
    if model.is_matched and (idle := int(np.sum(~held.response.matched_sets.is_informative))):
        notes.append(f"Left out: {counted(idle, 'set')} without both a case and a control.")
    if model.is_time_to_event and (why := why_no_horizon(model)):
        notes.append(why)
    if held.start is not None and held.groups is None:
        notes.append("Each row is taken for a separate case. If people have several, keep each person's together.")
    if held.risks is not None and (unknown := int(np.isnan(held.risks).sum())):
        notes.append(
            f"Left out of the figures at the horizon: {counted(unknown, 'row')} of a stratum that the fit did not "
            "follow so long, or never saw."
        )
    return notes
