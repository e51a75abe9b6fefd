"""Adapters for `lm`, `glm`, `glm.nb`, `brglmFit`, `svyglm` and `gam`, whose variance follows the mean."""

from collections.abc import Collection, Iterator
from typing import ClassVar

import numpy as np

from glmcore.export.adapters.common import POWER_COMMENT, START_COMMENT, has_theta, needs_starting_values
from glmcore.export.adapters.r.base import AS_SP_FUNCTION, RAdapter
from glmcore.export.scripts.outline import numeral, wrap_call
from glmcore.export.scripts.r_expressions import r_vector
from glmcore.families.base import is_fractional
from glmcore.families.traits import Kind
from glmcore.inference.sandwich import newey_west_lags
from glmcore.models import features
from glmcore.models.model import Model

FAMILIES = {name: name for name in ("gaussian", "binomial", "quasibinomial", "poisson", "quasipoisson")}
FAMILIES |= {"gamma": "Gamma", "inverse_gaussian": "inverse.gaussian", "negative_binomial": "poisson", "tweedie": ""}
_EXTRA_ITERATIONS = """\
# A smaller epsilon would also make R miss the columns that repeat others, so the last digits come from further steps.
for (again in 1:20) fit <- update(fit, start = replace(fit$coefficients, is.na(fit$coefficients), 0))"""


class RGlmAdapter(RAdapter):
    families: ClassVar[Collection[str]] = FAMILIES
    supports = features.BASIC | features.ROBUST | features.FIRTH | features.POWER

    @property
    def link_argument(self) -> str:
        return f'link = "{self.model.link.name.replace("inverse_squared", "1/mu^2")}"'

    def family_argument(self) -> str:
        if "power" in self.model.shape:
            return f"family = statmod::tweedie({numeral(self.model.shape['power'])}, link.power = 0)"
        return f"family = {FAMILIES[self.model.family.name]}({self.link_argument})"

    def weight_arguments(self) -> list[str]:
        is_penalised = self.model.smooths or self.model.spec.method
        return self.weight_arguments_of_mean_one() if is_penalised else super().weight_arguments()

    def control_argument(self, epsilon: float = 1e-12) -> str:
        """The `glm.control` argument: looser with aliased columns, as R's tolerance for rank is `epsilon`/1000."""
        return f"control = glm.control({1e-8 if self.model.fit.aliased.any() else epsilon:g}, 200)"

    def extra_iterations_code(self) -> list[str]:
        return [_EXTRA_ITERATIONS] * bool(self.model.fit.aliased.any() and not self.model.fit.infinite.any())

    def opening_comments(self) -> Iterator[str]:
        yield from [START_COMMENT] * len(self.start_argument())
        yield from [POWER_COMMENT] * ("power" in self.model.shape and self.model.spec.power is None)

    def start_argument(self) -> list[str]:
        model = self.model
        may_overshoot = model.family.name == "inverse_gaussian"  # `glm` never shortens a step that raises the deviance
        if not (needs_starting_values(model) or may_overshoot) or model.fit.infinite.any() or model.smooths:
            return []
        return [f"start = {r_vector(f'{value:.10g}' for value in np.nan_to_num(model.fit.estimates))}"]

    def fit_code(self) -> Iterator[str]:
        model, start = self.model, self.start_argument()
        yield from self.opening_comments()
        if model.is_linear and model.spec.weights is None:
            yield self.fit_call("lm")
        elif has_theta(model):
            yield self.fit_call("MASS::glm.nb", *start, self.link_argument, self.control_argument(1e-11))
            yield from self.extra_iterations_code()
        elif model.spec.method:
            firth = ["method = brglm2::brglmFit", 'type = "AS_mean"', "epsilon = 1e-10", "maxit = 1000"]
            yield self.fit_call("glm", *start, self.family_argument(), *firth)
        else:
            yield self.fit_call("glm", *start, self.family_argument(), self.control_argument())
            yield from self.extra_iterations_code()
        if model.frequencies is not None:
            yield f"fit$df.residual <- sum({self.errors.frequencies_code}) - fit$rank  # weights are frequencies"

    def inference_code(self) -> Iterator[str]:
        model, errors = self.model, self.errors
        if not model.errors.is_robust:
            yield from errors.df_code()
        elif model.frequencies is not None or model.errors.choice.survey or model.smooths:
            yield from self._manual_sandwich_code()
        elif model.errors.choice.is_cr2:
            yield from errors.club_sandwich_code()
        else:
            if model.spec.cluster is not None:
                yield f'V <- sandwich::vcovCL(fit, {errors.cluster_code}, type = "{model.spec.covariance}")'
            elif model.spec.covariance == "HAC":
                yield f"V <- sandwich::NeweyWest(fit, lag = {newey_west_lags(model.n)}, prewhite = FALSE)"
            else:
                yield f'V <- sandwich::vcovHC(fit, type = "{model.spec.covariance}")'
            yield from errors.df_code()

    def _manual_sandwich_code(self) -> Iterator[str]:
        frequencies = self.errors.frequencies_code
        yield "# Robust errors, from the weighted design and the working residuals"
        yield "slope <- fit$family$mu.eta(fit$linear.predictors)"
        yield "w <- fit$prior.weights * slope^2 / fit$family$variance(fitted(fit))"
        yield "X <- model.matrix(fit)[, names(estimate), drop = FALSE] * sqrt(w)"
        yield from ("r <- (fit$y - fitted(fit)) / slope * sqrt(w)", f"V <- {self.unscaled_covariance_code()}")
        if self.model.errors.choice.is_cr2:
            yield from ("L <- t(chol(V))", "Z <- X %*% L")
            yield f"variance <- fit$family$variance(fitted(fit)) / fit$prior.weights * {frequencies}"
            yield from self.errors.cr2_code()
        else:
            yield from ("scores <- X * r", f"leverage <- rowSums(X %*% V * X) / {frequencies}")
            yield from self.errors.sandwich_code()
        yield from self.errors.df_code()

    def unscaled_covariance_code(self) -> str:
        return "chol2inv(qr.R(qr(X, tol = 1e-13)))"

    def interval_code(self) -> Iterator[str]:
        model = self.model
        can_profile = model.errors.has_profile and not (model.spec.method or needs_starting_values(model))
        if not can_profile or model.fit.infinite.any():
            yield from super().interval_code()
            return
        yield "# Profile-likelihood intervals"
        limits = "suppressMessages(confint(fit, names(estimate), level))"
        yield f'results[c("conf_low", "conf_high")] <- matrix({limits}, ncol = 2)'

    def printing_code(self) -> Iterator[str]:
        yield from super().printing_code()
        if self.model.spec.weighting != "sampling":
            yield 'cat("Deviance:", deviance(fit), "\\n")'

    def aic_expression(self) -> str | None:
        model = self.model
        if "power" in model.shape:
            return None
        if model.is_binary and is_fractional(model.response.weights).any():  # R's own would round the weights
            return 'deviance(fit) + 2 * attr(logLik(fit), "df")'
        if model.frequencies is not None and model.family.name == "gaussian":
            n = numeral(model.cases)
            return f"{n} * (log(2 * pi * deviance(fit) / {n}) + 1) + 2 * fit$rank + 2"
        return super().aic_expression()


class SvyglmAdapter(RGlmAdapter):
    families = FAMILIES.keys() - {"negative_binomial", "tweedie"}
    supports = features.BASIC | features.ROBUST

    @classmethod
    def can_fit(cls, model: Model) -> bool:
        return model.errors.choice.survey is not None and "of weight zero" not in model.frame.dropped

    def fit_code(self) -> Iterator[str]:
        yield from (*self.errors.survey_design_code(), *self.opening_comments())
        name = FAMILIES[self.model.family.name]
        # Weighted counts are not whole, which only the quasi families take in silence.
        family = f"family = {'quasi' * self.model.family.fixed_dispersion}{name}({self.link_argument})"
        design = "design[rownames(whole) %in% rownames(d), ]"
        arguments = [self.formula_code(), design, *self.start_argument(), family, self.control_argument()]
        yield wrap_call("fit <- survey::svyglm(", arguments)

    def inference_code(self) -> Iterator[str]:
        yield "df <- df.residual(fit)"


class GamAdapter(RGlmAdapter):
    supports = features.BASIC | features.ROBUST | features.POWER | features.SMOOTHS
    shown = "seq_len(fit$nsdf)"

    @classmethod
    def can_fit(cls, model: Model) -> bool:
        """Whether no scale is estimated under frequency weights, as mgcv would count rows and not frequencies."""
        return model.frequencies is None or model.family.fixed_dispersion

    def family_argument(self) -> str:
        if "power" in self.model.shape:
            return f'family = mgcv::Tweedie({numeral(self.model.shape["power"])}, link = "log")'
        return f"family = mgcv::nb({self.link_argument})" if has_theta(self.model) else super().family_argument()

    def fit_code(self) -> Iterator[str]:
        model, held = self.model, dict(self.model.spec.smoothness)
        yield from self.opening_comments()
        method = "GCV.Cp" if model.spec.smoothing == "gcv" else "REML"
        yield self.fit_call("mgcv::gam", self.family_argument(), f'method = "{method}"')
        if held:
            each = (
                f"as_sp(fit$smooth[[{i}]], fit$model, {numeral(held[smooth.label])})" if smooth.label in held else "-1"
                for i, smooth in enumerate(model.smooths, 1)
            )
            yield from (AS_SP_FUNCTION, f"fit <- update(fit, sp = {r_vector(each)})")

    def unscaled_covariance_code(self) -> str:
        return "V / fit$sig2"

    def aic_expression(self) -> str | None:
        """The expression for AIC: for a Gamma or inverse Gaussian model as `glm` has it, so that the two compare."""
        if self.model.family.kind is not Kind.POSITIVE:
            return super().aic_expression()
        own = f"{FAMILIES[self.model.family.name]}()$aic(fit$y, 1, fitted(fit), fit$prior.weights, deviance(fit))"
        return f'{own} + 2 * (attr(logLik(fit), "df") - 1)'

    def printing_code(self) -> Iterator[str]:
        yield from ("print(summary(fit)$s.table)", *super().printing_code())

    def theta_expression(self) -> str:
        return "fit$family$getTheta(TRUE)"
