"""What comparing mixed models needs: likelihoods of one kind, and which random terms lie inside which."""

from collections.abc import Sequence

from glmcore.design.groups import Varying
from glmcore.models.model import Model


def _varying(model: Model) -> tuple[Varying, ...]:
    return model.random_effects.terms if model.is_mixed else ()


def _is_reml(model: Model) -> bool:
    return model.is_mixed and model.random_effects.is_reml


def by_maximum_likelihood(model: Model) -> Model:
    return model.refit(method="ml") if _is_reml(model) else model


def fitted_alike(models: Sequence[Model]) -> list[tuple[Model, str]]:
    """Each model, refitted where its likelihood is of another kind than the others', and a sentence that says so."""
    fixed = {frozenset(coefficient.name for coefficient in model.coefficients) for model in models}
    keeps_reml = len(fixed) == 1 and all(map(_is_reml, models))
    nodes = [model.random_effects.nodes if model.is_mixed and not model.is_linear else 0 for model in models]
    found = []
    for model, own in zip(models, nodes, strict=True):
        if _is_reml(model) and not keeps_reml:
            found.append(
                (by_maximum_likelihood(model), "Refitted by maximum likelihood, since REML's cannot be compared here.")
            )
        elif own > 1 and any(
            other == 1 and each.spec.quadrature is None for each, other in zip(models, nodes, strict=True)
        ):
            found.append((model.refit(quadrature=1), "Refitted by Laplace's approximation, which another model needs."))
        else:
            found.append((model, ""))
    return found


def has_groups_of(large: Model, small: Model) -> bool:
    """Whether `large` allows every covariance of group effects that `small` does."""

    def holds(outer: Varying, inner: Varying) -> bool:
        alike = outer.groups.count == inner.groups.count and outer.groups.is_constant(inner.groups.codes)
        return alike and set(inner.names) <= set(outer.names)

    return all(any(holds(outer, inner) for outer in _varying(large)) for inner in _varying(small))


def adds_a_variance(small: Model, large: Model) -> bool:
    return sum(len(each.columns) for each in _varying(large)) > sum(len(each.columns) for each in _varying(small))
