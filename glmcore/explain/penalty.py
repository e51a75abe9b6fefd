"""A penalised model in words: its penalty, its headline figures, its methods, and the terms that it keeps."""

from collections.abc import Sequence

import numpy as np

from glmcore.errors import counted, listing
from glmcore.explain.numbers import MISSING, number, percent, short
from glmcore.models.model import Model, ModelSpec
from glmcore.models.penalised.parts import WHY_NO_ERRORS
from glmcore.models.penalised.penalty import RESAMPLES

TITLES = {"lasso": "lasso", "ridge": "ridge", "elastic_net": "elastic net"}
SHRUNK = "These say how the model predicts. They are shrunk, and a term that is kept may stand in for one that is not."
TILT = "A penalty draws the fitted values together, so their residuals may rise with them. That is no fault."
KEPT_TITLE, KEPT_HEADER = "How often resamples keep each term", ["Term", "Coefficient × SD", "Kept in"]


def penalty_title(spec: ModelSpec) -> str:
    return TITLES.get(str(spec.penalty), "")


def strength_text(strength: float) -> str:
    return short(strength, 3)


def penalty_phrases(model: Model) -> list[str]:
    """All of the penalty's settings, such as 'lasso at the best strength, 0.0213'. None for a model without one."""
    if not model.penalty:
        return []
    spec, strength = model.spec, strength_text(model.penalty.strength)
    kind = penalty_title(spec) + f" (mixing {short(spec.lasso_share, 3)})" * (spec.penalty == "elastic_net")
    phrases = [f"{kind} at strength {strength}" + " (the best)" * (spec.strength is None)]
    phrases += ["factors whole"] * bool(model.penalty.problem.blocks)
    phrases += [f"not on {listing(model.labels.titles(spec.unpenalised), 4)}"] if spec.unpenalised else []
    if spec.folds or spec.cluster:
        phrases.append(f"folds by {model.labels.title(str(spec.folds or spec.cluster))}")
    return phrases


def dropped_note(model: Model) -> str:
    """Why there are no intervals, and how many coefficients the table leaves out."""
    count = int(model.penalty.is_dropped.sum())
    return f"The penalty sets {counted(count, 'other coefficient')} to zero. " * bool(count) + WHY_NO_ERRORS


def strength_note(model: Model) -> str:
    if model.spec.strength is None:
        return f"the best in {model.penalty.path.folds} folds"
    return (
        f"set; the best is {strength_text(model.penalty.path.strengths[model.penalty.path.best])}"
        if model.penalty.has_path
        else "set"
    )


def penalty_figures(model: Model) -> list[tuple[str, str, str]]:
    """The label, value and note of the headline figures that take the places of the AIC and the overall test."""
    penalty = model.penalty
    count, dropped = int(penalty.is_penalised.sum()), int(penalty.is_dropped.sum())
    kept = "Coefficients kept", f"{count - dropped:,} of {count:,}", f"{short(model.fit.df_model, 3)} effective df"
    if not penalty.has_path:
        return [kept, ("Held-out deviance", MISSING, "the folds cannot be fitted")]
    own, none = penalty.path.deviance_at(penalty.strength), penalty.path.deviances[0]
    return [kept, ("Held-out deviance", number(own, 4), f"per row; {number(none, 4)} at the strongest")]


def penalty_methods(model: Model) -> list[str]:
    spec, penalty = model.spec, model.penalty
    kind = f"the {penalty_title(spec)}" + f", with a mixing of {short(spec.lasso_share, 3)}" * (
        spec.penalty == "elastic_net"
    )
    lines = [f"Coefficients were shrunk by {kind}, on standardised columns, with the objective of glmnet."]
    lines += ["Ties were handled by Efron's rule."] * bool(model.stratified)
    lines += ["The coefficients of each term were penalised together, as a group."] * bool(penalty.problem.blocks)
    if spec.unpenalised:
        lines.append(f"The terms of {listing(model.labels.titles(spec.unpenalised), 20)} were not penalised.")
    if spec.strength is None:
        named = f", with the folds given by {model.labels.title(spec.folds)}" if spec.folds else ""
        whole = named or (f", with each {model.labels.title(spec.cluster)} kept whole" if spec.cluster else "")
        lines.append(
            f"The strength, {strength_text(penalty.strength)}, had the least deviance of {len(penalty.path.strengths)} "
            f"in {penalty.path.folds}-fold cross-validation{whole}."
        )
    else:
        lines.append(f"We set the strength at {strength_text(penalty.strength)}.")
    for name, title in (("power", "variance power"), ("theta", "θ")):
        if name in model.shape:
            how = "set" if name == "power" and spec.power else "estimated from one lightly penalised fit, and then held"
            lines.append(f"The {title} was {how} at {number(model.shape[name])}.")
    return [*lines, "We report no intervals or p-values, as the usual ones do not hold for penalised estimates."]


def kept_rows(model: Model, titles: Sequence[str]) -> list[list[str]]:
    """For each penalised coefficient that some resample keeps: its title, its size and that share, commonest first."""
    penalty, shares = model.penalty, np.nan_to_num(model.penalty.shares_kept)
    order = np.lexsort([-np.abs(penalty.standardised), -shares])
    shown = order[penalty.is_penalised[order] & ((shares[order] > 0) | ~penalty.is_dropped[order])]
    sizes = ["left out" if penalty.is_dropped[j] else number(penalty.standardised[j]) for j in shown]
    return [[titles[j], size, percent(round(shares[j], 2))] for j, size in zip(shown, sizes, strict=True)]


def kept_note(model: Model) -> str:
    whole = f" of whole levels of {model.labels.title(model.spec.cluster)}" if model.spec.cluster else ""
    never = int(np.sum(model.penalty.is_dropped & (model.penalty.shares_kept == 0)))
    return (
        f"From {RESAMPLES} bootstrap resamples{whole}, each fitted at this strength. A share is no p-value: "
        "chance alone can keep a term in most, and related terms stand in for each other."
        + f" No resample keeps {counted(never, 'other')}."
        * bool(never)
    )
