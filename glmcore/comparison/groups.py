"""What comparing mixed models needs: likelihoods of one kind, and which random terms lie inside which."""

from collections.abc import Sequence

import numpy as np

from glmcore.design.groups import RandomDesign
from glmcore.models.model import Model


def _random_terms(model: Model) -> tuple[RandomDesign, ...]:
    return model.random_effects.terms if model.is_mixed else ()


def _is_reml(model: Model) -> bool:
    return any(part and part.is_reml for part in (model.random_effects, model.correlation))


def by_maximum_likelihood(model: Model) -> Model:
    return model.refit(method="ml") if _is_reml(model) else model


def refit_comparably(models: Sequence[Model]) -> list[tuple[Model, str]]:
    """Each model, refitted where its likelihood is of another kind than the others', and a sentence that says so."""
    fixed = {frozenset(coefficient.name for coefficient in model.coefficients) for model in models}
    keeps_reml = len(fixed) == 1 and all(map(_is_reml, models))
    nodes = [model.random_effects.nodes if model.is_mixed and not model.is_linear else 0 for model in models]
    needs_laplace = any(count == 1 and each.spec.quadrature is None for each, count in zip(models, nodes, strict=True))

    def refit(model: Model, node_count: int) -> tuple[Model, str]:
        if _is_reml(model) and not keeps_reml:
            return by_maximum_likelihood(model), "Refitted by maximum likelihood, since REML's cannot be compared here."
        if node_count > 1 and needs_laplace:
            return model.refit(quadrature=1), "Refitted by Laplace's approximation, which another model needs."
        return model, ""

    return list(map(refit, models, nodes))


def contains_random_terms(large: Model, small: Model) -> bool:
    """Whether `large` allows every covariance of group effects that `small` does."""

    def contains(outer: RandomDesign, inner: RandomDesign) -> bool:
        alike = outer.groups.count == inner.groups.count and outer.groups.is_constant(inner.groups.codes)
        return alike and set(inner.names) <= set(outer.names)

    return all(any(contains(outer, inner) for outer in _random_terms(large)) for inner in _random_terms(small))


def adds_a_variance(small: Model, large: Model) -> bool:
    before, after = (sum(len(term.columns) for term in _random_terms(model)) for model in (small, large))
    return after > before


def contains_correlation(large: Model, small: Model) -> bool:
    """Whether `large` allows every covariance of the residuals that `small` does."""
    if not small.correlation:
        return True
    if not large.correlation or not np.array_equal(large.correlation.series.order, small.correlation.series.order):
        return False
    is_alike = np.array_equal(large.correlation.series.gaps, small.correlation.series.gaps)
    return is_alike and bool(large.correlation.unstructured or small.correlation.autoregression)
