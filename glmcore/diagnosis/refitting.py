"""Try another family or link before offering it. Only a model with a fault pays for this, and on a sample."""

from dataclasses import replace

import numpy as np

from glmcore.diagnosis.studies import GlmStudy, JointStudy
from glmcore.diagnosis.study import SAMPLE, Study
from glmcore.errors import InputError
from glmcore.families import FAMILIES, Family
from glmcore.families.links import LINKS
from glmcore.fitting.estimation import estimate
from glmcore.fitting.joint_estimation import estimate_jointly
from glmcore.fitting.likelihood import Likelihood, Point

CLEAR_GAIN = 80

Option = tuple[str, str]  # a family and a link


def gains(study: Study, options: list[Option], enough: float) -> dict[Option, float]:
    """Twice the log-likelihood that each option gains, best first. Those that do not fit are left out.

    The search stops at an option that gains `enough`.
    """
    if not options:
        return {}
    # A faint gain needs more rows to show.
    needed = min(study.n * CLEAR_GAIN / max(enough, 1), max(study.n / 4, 2 * SAMPLE))
    rows = study.sample(int(max(SAMPLE / 2, needed, 10 * study.rank)))
    if not isinstance(rows, slice) and study.model.categories:  # a fit needs every category, however rare
        rows = np.union1d(rows, np.unique(study.response.y, return_index=True)[1])
    is_whole = isinstance(rows, slice)
    scale = study.n / len(study.repeats[rows]) * study.shrinkage

    def loss(name: str, link: str) -> float:
        if isinstance(study, JointStudy):
            fitted = estimate_jointly(replace(study.model.likelihood.rows(rows), link=LINKS[link]))
            return fitted.point.objective if fitted.outcome == "converged" else np.inf
        assert isinstance(study, GlmStudy)
        whole, family = study.point.likelihood, study.family if name == study.family.name else FAMILIES[name]
        assert isinstance(family, Family)
        if any(wrong.any() for wrong, _ in family.objections(whole.response.y)):
            return np.inf
        if not is_whole and _may_reach_an_edge(study, link):
            return np.inf
        likelihood = Likelihood(whole.matrix, whole.response, whole.offset, family, LINKS[link]).rows(rows)
        try:
            found = estimate(likelihood, study.model.spec.method == "firth", find_theta=False)
        except InputError:
            return np.inf
        return _loss_at(found.point) if found.outcome == "converged" else np.inf

    if is_whole and isinstance(study, GlmStudy) and not study.model.smooths:
        base = _loss_at(study.point)
    else:
        base = loss(study.family.name, study.model.link.name)
    found = {}
    for option in options:
        if np.isfinite(gain := (base - loss(*option)) * scale):
            found[option] = gain
            if gain >= enough:
                break
    return dict(sorted(found.items(), key=lambda item: -item[1]))


def _loss_at(point: Point) -> float:
    family = point.likelihood.family
    if family.fixed_dispersion:
        return point.deviance
    if not family.has_likelihood:
        return len(point.mu) * np.log(point.deviance)
    return -2 * family.log_likelihood(point.likelihood.response, point.mu, point.deviance)


def _may_reach_an_edge(study: Study, link: str) -> bool:
    """A fit to a sample cannot promise that no other row puts a discrete mean on the edge of its range."""
    if not study.family.discrete or link == study.model.link.name:
        return False
    ends = np.array(study.family.mean_range, dtype=float)
    reached = ends[np.isfinite(LINKS[link].of_mean(ends))]
    return any(np.any(np.abs(study.mu[study.response.y == end] - end) < 1) for end in reached)
