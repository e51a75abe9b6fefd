"""Try another family or link before offering it. Only a model with a fault pays for this, and on a sample."""

from dataclasses import replace

import numpy as np

from glmcore.diagnosis.study import SAMPLE, Study
from glmcore.errors import InputError
from glmcore.families import FAMILIES
from glmcore.fitting.estimation import estimate
from glmcore.fitting.likelihood import Likelihood, Point
from glmcore.links import LINKS


def gains(study: Study, options: list[tuple[str, str]]) -> dict[tuple[str, str], float]:
    """Twice the log-likelihood that each family and link gains, best first. Those that do not fit are left out."""
    whole = study.point.likelihood
    sample = Likelihood(whole.matrix, whole.response, whole.offset, whole.family, whole.link).rows(
        study.sample(max(SAMPLE // 2, study.n // 20, 10 * study.rank))
    )
    y, scale = whole.response.y, study.n / sample.matrix.height * study.shrinkage
    base, found = _loss(study, sample) if sample.matrix.height < study.n else _loss_at(study.point), {}
    for name, link in options:
        family = study.family if name == study.family.name else FAMILIES[name]
        if not any(wrong.any() for wrong, _ in family.objections(y)):
            gain = (base - _loss(study, replace(sample, family=family, link=LINKS[link]))) * scale
            if np.isfinite(gain) and (scale == 1 or _is_safe(study, name, link)):
                found[name, link] = gain
    return dict(sorted(found.items(), key=lambda item: -item[1]))


def _loss(study: Study, likelihood: Likelihood) -> float:
    try:
        fitted = estimate(likelihood, study.model.method == "firth", find_theta=False)
    except InputError:
        return np.inf
    return _loss_at(fitted.point) if fitted.outcome == "converged" else np.inf


def _loss_at(point: Point) -> float:
    family = point.likelihood.family
    if family.fixed_dispersion:
        return point.deviance
    if not family.has_likelihood or family.name == "tweedie":
        return len(point.mu) * np.log(point.deviance)
    return -2 * family.log_likelihood(point.likelihood.response, point.mu, point.deviance)


def _is_safe(study: Study, name: str, link: str) -> bool:
    """A fit to a sample cannot promise that no other row puts a discrete mean on the edge of its range."""
    family = FAMILIES[name]
    return (
        not family.discrete
        or bool(np.isinf(LINKS[link].of_mean(np.array(family.mean_range, dtype=float))).all())
        or study.response.y.min() > 0
        or np.quantile(study.point.mu, 0.01) > 1
    )
