"""`lm`, `glm`, `glm.nb`, `brglmFit`, `svyglm` and `gam`: one linear predictor, and a variance that follows the mean."""

from collections.abc import Collection, Iterator
from typing import ClassVar

import numpy as np

from glmcore.export.adapters.common import POWER_REMARK, START_REMARK, has_theta, needs_start
from glmcore.export.adapters.r.base import AS_SP, RModel
from glmcore.export.scripts.outline import figure, invoked
from glmcore.export.scripts.r_expressions import vector
from glmcore.families.base import is_fractional
from glmcore.families.traits import Kind
from glmcore.inference.sandwich import newey_west_lags
from glmcore.models import features
from glmcore.models.model import Model

FAMILIES = {name: name for name in ("gaussian", "binomial", "quasibinomial", "poisson", "quasipoisson")}
FAMILIES |= {"gamma": "Gamma", "inverse_gaussian": "inverse.gaussian", "negative_binomial": "poisson", "tweedie": ""}
_POLISH = """\
# A smaller epsilon would also make R miss the columns that repeat others, so the last digits come from further steps.
for (again in 1:20) fit <- update(fit, start = replace(fit$coefficients, is.na(fit$coefficients), 0))"""


class StatsGlm(RModel):
    families: ClassVar[Collection[str]] = FAMILIES
    supports = features.BASIC | features.ROBUST | features.FIRTH | features.POWER

    @property
    def link(self) -> str:
        return f'link = "{self.model.link.name.replace("inverse_squared", "1/mu^2")}"'

    def family(self) -> str:
        if "power" in self.model.shape:
            return f"family = statmod::tweedie({figure(self.model.shape['power'])}, link.power = 0)"
        return f"family = {FAMILIES[self.model.family.name]}({self.link})"

    def weights(self) -> list[str]:
        """A penalty's effect hangs on the size of the weights, and the page gives sampling ones a mean of 1."""
        given, model = super().weights(), self.model
        if model.spec.weighting == "sampling" and (model.smooths or model.spec.method):
            given[0] += f" / {self.outline.mean_weight:.15g}"
        return given

    def control(self, epsilon: float = 1e-12) -> str:
        """R's tolerance for rank is a thousandth of `epsilon`."""
        return f"control = glm.control({1e-8 if self.model.fit.aliased.any() else epsilon:g}, 200)"

    def polish(self) -> list[str]:
        return [_POLISH] * bool(self.model.fit.aliased.any() and not self.model.fit.infinite.any())

    def preamble(self) -> Iterator[str]:
        yield from [START_REMARK] * len(self.start())
        yield from [POWER_REMARK] * ("power" in self.model.shape and self.model.spec.power is None)

    def start(self) -> list[str]:
        model = self.model
        if not needs_start(model) or model.fit.infinite.any() or model.smooths:
            return []
        return [f"start = {vector(f'{value:.10g}' for value in np.nan_to_num(model.fit.estimates))}"]

    def fit(self) -> Iterator[str]:
        model = self.model
        yield from self.preamble()
        if model.is_linear and model.spec.weights is None:
            yield self.call("lm")
        elif has_theta(model):
            yield self.call("MASS::glm.nb", *self.start(), self.link, self.control(1e-11))
            yield from self.polish()
        else:
            firth = ["method = brglm2::brglmFit", 'type = "AS_mean"', "epsilon = 1e-10", "maxit = 1000"]
            yield self.call("glm", *self.start(), self.family(), *(firth if model.spec.method else [self.control()]))
            yield from [] if model.spec.method else self.polish()
        if model.frequencies is not None:
            yield f"fit$df.residual <- sum({self.errors.frequencies}) - fit$rank  # weights are frequencies"

    def inference(self) -> Iterator[str]:
        model, errors = self.model, self.errors
        if not model.errors.is_robust:
            yield from errors.df()
        elif model.frequencies is not None or model.errors.choice.survey or model.smooths:
            yield from self._by_hand()
        elif model.errors.choice.are_adjusted:
            yield f'V <- clubSandwich::vcovCR(fit, {errors.cluster}, "CR2")'
            yield from ("df <- clubSandwich::coef_test(fit, V)$df_Satt", "V <- as.matrix(V)")
        else:
            if model.spec.cluster is not None:
                yield f'V <- sandwich::vcovCL(fit, {errors.cluster}, type = "{model.spec.covariance}")'
            elif model.spec.covariance == "HAC":
                yield f"V <- sandwich::NeweyWest(fit, lag = {newey_west_lags(model.n)}, prewhite = FALSE)"
            else:
                yield f'V <- sandwich::vcovHC(fit, type = "{model.spec.covariance}")'
            yield from errors.df()

    def _by_hand(self) -> Iterator[str]:
        frequencies = self.errors.frequencies
        yield "# Robust errors, from the weighted design and the working residuals"
        yield "slope <- fit$family$mu.eta(fit$linear.predictors)"
        yield "w <- fit$prior.weights * slope^2 / fit$family$variance(fitted(fit))"
        yield "X <- model.matrix(fit)[, names(estimate), drop = FALSE] * sqrt(w)"
        yield from ("r <- (fit$y - fitted(fit)) / slope * sqrt(w)", f"V <- {self.unscaled()}")
        if self.model.errors.choice.are_adjusted:
            yield from ("L <- t(chol(V))", "Z <- X %*% L")
            yield f"variance <- fit$family$variance(fitted(fit)) / fit$prior.weights * {frequencies}"
            yield from self.errors.adjusted()
        else:
            yield from ("scores <- X * r", f"leverage <- rowSums(X %*% V * X) / {frequencies}")
            yield from self.errors.from_scores()
        yield from self.errors.df()

    def unscaled(self) -> str:
        return "chol2inv(qr.R(qr(X, tol = 1e-13)))"

    def limits(self) -> Iterator[str]:
        model = self.model
        if not model.errors.has_profile or model.spec.method or model.fit.infinite.any() or needs_start(model):
            yield from super().limits()
            return
        yield "# Profile-likelihood intervals"
        limits = "suppressMessages(confint(fit, names(estimate), level))"
        yield f'results[c("conf_low", "conf_high")] <- matrix({limits}, ncol = 2)'

    def closing(self) -> Iterator[str]:
        yield from super().closing()
        if self.model.spec.weighting != "sampling":
            yield 'cat("Deviance:", deviance(fit), "\\n")'

    def aic(self) -> str | None:
        model = self.model
        if "power" in model.shape:
            return None
        if model.is_binary and is_fractional(model.response.weights).any():  # R's own would round the weights
            return 'deviance(fit) + 2 * attr(logLik(fit), "df")'
        if model.frequencies is not None and model.family.name == "gaussian":
            return (
                f"{figure(model.cases)} * (log(2 * pi * deviance(fit) / {figure(model.cases)}) + 1) + 2 * fit$rank + 2"
            )
        return super().aic()


class Svyglm(StatsGlm):
    families = FAMILIES.keys() - {"negative_binomial", "tweedie"}
    supports = features.BASIC | features.ROBUST

    @classmethod
    def takes(cls, model: Model) -> bool:
        return model.errors.choice.survey is not None and "of weight zero" not in model.frame.dropped

    def fit(self) -> Iterator[str]:
        yield from (*self.errors.design(), *self.preamble())
        name = FAMILIES[self.model.family.name]
        # Weighted counts are not whole, which only the quasi families take in silence.
        family = f"family = {'quasi' * self.model.family.fixed_dispersion}{name}({self.link})"
        design = "design[rownames(whole) %in% rownames(d), ]"
        yield invoked("fit <- survey::svyglm(", [self.formula(), design, *self.start(), family, self.control()])

    def inference(self) -> Iterator[str]:
        yield "df <- df.residual(fit)"


class Gam(StatsGlm):
    supports = features.BASIC | features.ROBUST | features.POWER | features.SMOOTHS

    @classmethod
    def takes(cls, model: Model) -> bool:
        """mgcv counts rows, not frequencies, when it estimates a scale."""
        return model.frequencies is None or model.family.fixed_dispersion

    def family(self) -> str:
        if "power" in self.model.shape:
            return f'family = mgcv::Tweedie({figure(self.model.shape["power"])}, link = "log")'
        return f"family = mgcv::nb({self.link})" if has_theta(self.model) else super().family()

    def fit(self) -> Iterator[str]:
        model, held = self.model, dict(self.model.spec.smoothness)
        yield from self.preamble()
        yield self.call(
            "mgcv::gam", self.family(), f'method = "{"GCV.Cp" if model.spec.smoothing == "gcv" else "REML"}"'
        )
        if held:
            each = (
                f"as_sp(fit$smooth[[{i}]], fit$model, {figure(held[smooth.label])})" if smooth.label in held else "-1"
                for i, smooth in enumerate(model.smooths, 1)
            )
            yield from (AS_SP, f"fit <- update(fit, sp = {vector(each)})")

    def unscaled(self) -> str:
        return "V / fit$sig2"

    def aic(self) -> str | None:
        """Of a Gamma or inverse Gaussian model as `glm` reckons it, so that the two can be compared."""
        if self.model.family.kind is not Kind.POSITIVE:
            return super().aic()
        own = f"{FAMILIES[self.model.family.name]}()$aic(fit$y, 1, fitted(fit), fit$prior.weights, deviance(fit))"
        return f'{own} + 2 * (attr(logLik(fit), "df") - 1)'

    def closing(self) -> Iterator[str]:
        yield from ("results <- head(results, fit$nsdf)", "print(summary(fit)$s.table)", *super().closing())

    def theta(self) -> str:
        return "fit$family$getTheta(TRUE)"
