"""The adapter for `statsmodels.api.GLM`."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from glmcore.export.adapters.common import POWER_COMMENT, START_COMMENT, has_theta, needs_starting_values
from glmcore.export.adapters.python.base import LINKS, StatsmodelsAdapter, offset_or_zeros
from glmcore.export.scripts.outline import numeral, wrap_call
from glmcore.formula.syntax import is_call
from glmcore.models import features

MOST_CELLS = 5_000_000
FAMILY_CLASSES = {"gaussian": "Gaussian", "gamma": "Gamma", "inverse_gaussian": "InverseGaussian", "tweedie": "Tweedie"}
FAMILY_CLASSES |= dict.fromkeys(["binomial", "quasibinomial"], "Binomial")
FAMILY_CLASSES |= dict.fromkeys(["poisson", "quasipoisson", "negative_binomial"], "Poisson")


class GlmAdapter(StatsmodelsAdapter):
    families = FAMILY_CLASSES
    supports = features.BASIC | features.ROBUST | features.POWER

    @property
    def repeats_rows(self) -> bool:
        return self.model.frequencies is not None

    @property
    def family_class(self) -> str:
        return "NegativeBinomial" if has_theta(self.model) else FAMILY_CLASSES[self.model.family.name]

    @property
    def needs_rescaling(self) -> bool:
        errors = np.linalg.norm(self.model.errors.covariance_root, axis=1)[self.model.fit.finite]
        return len(errors) > 0 and bool(errors.max() > 1e6 * errors.min())

    def fit_code(self) -> Iterator[str]:
        model, options, start, shape = self.model, "offset=offset, var_weights=weights", [], ""
        if needs_starting_values(model) and not model.fit.infinite.any():
            yield START_COMMENT
            yield wrap_call("start = [", (f"{value:.10g}" for value in model.fit.estimates[~model.fit.aliased]), "]")
            start = ["start * units.to_numpy()" if self.needs_rescaling else "start"]
        if self.needs_rescaling:
            yield "# statsmodels silently drops a column that is tiny beside another, so all get the same size."
            yield from ("units = X.abs().max()", "X = X / units")
        yield f"link = {self.link_code}"
        if has_theta(model):
            yield f"theta = estimate_theta({', '.join(['y, X, link', *start, options])})"
            shape = ", alpha=1 / theta"
        elif "power" in model.shape:
            yield from [POWER_COMMENT] * (not model.spec.power)
            shape = f", var_power={numeral(model.shape['power'])}"
        unchecked = ", check_link=False" * needs_starting_values(model)
        yield f"family = sm.families.{self.family_class}(link{shape}{unchecked})"
        scale = "scale=1.0" if model.family.fixed_dispersion else 'scale="X2"'
        yield f"fit = sm.GLM(y, X, family, {options}).fit({', '.join([*start, scale])}, tol=1e-11)"
        yield "names, estimate, V = X.columns, fit.params.to_numpy(), fit.cov_params().to_numpy()"

    def sandwich_code(self, cluster: str) -> Iterator[str]:
        yield "scores = fit.model.score_obs(estimate, scale=fit.scale)"
        if power := {"HC2": 0.5, "HC3": 1}.get(str(self.model.spec.covariance)):
            yield "room = 1 - fit.get_hat_matrix_diag(observed=False)"
            yield f"scores = scores / np.maximum(room, 1e-10)[:, None] ** {power}"
        yield from super().sandwich_code(cluster)

    def interval_code(self) -> Iterator[str]:
        if self.model.errors.has_profile and not self.model.fit.infinite.any():
            yield 'results[["conf_low", "conf_high"]] = profile_limits(fit, offset, level)'
        else:
            yield from super().interval_code()
        if self.needs_rescaling:
            yield 'for name in ["estimate", "std_error", "conf_low", "conf_high"]:\n    results[name] /= units'

    def printing_code(self) -> Iterator[str]:
        yield from ['print("Deviance:", fit.deviance)'] * (self.model.spec.weighting != "sampling")
        if np.isfinite(self.model.fit.log_likelihood) and "power" not in self.model.shape:
            yield from (f"log_likelihood = {self._log_likelihood_code()}", *super().printing_code())

    def _log_likelihood_code(self) -> str:
        """The expression for the log-likelihood, as R defines it."""
        model = self.model
        if model.response.trials is not None:
            trials = "trials" if is_call(model.design.formula.response, "cbind") else "weights"
            return f"stats.binom.logpmf(np.rint(y * {trials}), {trials}, fit.mu) @ (weights / {trials})"
        if model.family.fixed_dispersion:
            return "fit.llf"
        if self.family_class == "Gaussian":
            return "family.loglike(y, fit.mu, weights, scale=fit.deviance / len(y))"
        return "family.loglike(y, fit.mu, freq_weights=weights, scale=fit.deviance / weights.sum())"

    @property
    def relative_cost(self) -> float:
        return self.model.cases * len(self.model.coefficients) / MOST_CELLS

    def refit(self) -> tuple[Any, Any]:
        from glmcore.export.scripts.python_helpers import estimate_theta, sm

        model = self.model
        rows = np.arange(model.n).repeat(model.response.counts.astype(int) if self.repeats_rows else 1)
        response = (model.response.per_case if self.repeats_rows else model.response).rows(rows)
        design = model.glm.likelihood.matrix.columns().T[rows][:, ~model.fit.aliased]
        offset = offset_or_zeros(model.glm.likelihood.offset, model.n)[rows]
        options = {"offset": offset, "var_weights": response.weights}
        link = getattr(sm.families.links, LINKS[model.link.name])()
        # statsmodels silently drops a column that is tiny beside another.
        design = design / (units := np.abs(design).max(axis=0))
        start = model.fit.estimates[~model.fit.aliased] * units if needs_starting_values(model) else None
        shape = {"var_power": model.shape["power"]} if "power" in model.shape else {}
        if has_theta(model):
            shape["alpha"] = 1 / estimate_theta(response.y, design, link, start, **options)
        family = getattr(sm.families, self.family_class)(link, check_link=False, **shape)
        scale = 1.0 if model.family.fixed_dispersion else "X2"
        fit = sm.GLM(response.y, design, family, **options).fit(start, scale=scale, tol=1e-11)
        return fit.params / units, fit.cov_params() / np.outer(units, units)
