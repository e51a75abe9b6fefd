"""Is a penalty's strength one that cross-validation bears out, and does the model then predict at all?"""

from dataclasses import replace

import numpy as np

from glmcore.diagnosis.finding import NOT_CHECKED, Finding, Remedy, rounded
from glmcore.errors import InputError
from glmcore.models.model import Model


def check(model: Model) -> Finding:
    penalty, subject = model.penalty, "the strength of the penalty"
    try:
        path = penalty.path
    except InputError as error:
        return Finding("penalty", "ok", f"{NOT_CHECKED}: {subject}. {error}", title=NOT_CHECKED, unseen=subject)
    if path.is_cut_short and penalty.strength <= path.strengths[-1]:
        subject = "strengths below the path's weakest, which is also its best"
        return Finding("penalty", "ok", f"{NOT_CHECKED}: {subject}.", title=NOT_CHECKED, unseen=subject)
    best, error_of_best = path.deviances[path.best], path.errors[path.best]
    if not (own := path.deviance_at(penalty.strength)) <= best + error_of_best * (1 + 1e-9):
        is_weak = penalty.strength < path.strengths[path.best]
        harm = "follows the noise in these rows" if is_weak else "loses effects that would help"
        more = f" Its deviance on held-out rows is {rounded(100 * (own / best - 1))}% above the least."
        return Finding(
            "penalty",
            "warning",
            f"At this strength the model {harm}.{more * bool(np.isfinite(own) and 1.001 < own / best < 10)}",
            "Let cross-validation choose the strength.",
            (Remedy("Use the best strength", replace(model.spec, strength=None)),),
            title=f"Too {'weak' if is_weak else 'strong'} a penalty",
        )
    if path.starts_empty and not path.beats(path.by_fold[:, 0]):
        without = (
            "the unpenalised terms alone" if penalty.problem.is_free[penalty.problem.has_intercept :].any() else "none"
        )
        message = f"On held-out rows, the penalised terms do no clearly better than {without}."
        advice = "Expect little of the model, and read nothing into which terms it keeps."
        return Finding("penalty", "remark", f"{message} {advice}", title="Little to predict from")
    return Finding(
        "penalty", "ok", "No other strength predicts held-out rows clearly better.", title="Strength borne out"
    )
