"""The adapter that writes a likelihood out and maximises it in R, where no package fits the model as the page does."""

from collections.abc import Iterator
from itertools import repeat
from pathlib import Path

import numpy as np

from glmcore.export.adapters.common import family_key
from glmcore.export.adapters.r.base import AS_SP_FUNCTION, RAdapter
from glmcore.export.scripts.outline import comment, numeral, wrap_call
from glmcore.export.scripts.python_expressions import py_string
from glmcore.export.scripts.r_expressions import r_vector
from glmcore.formula.survival import surv_of
from glmcore.formula.syntax import Call
from glmcore.models import features
from glmcore.models.model import Model

_POISSON = "dpois({}, exp(eta[[1]]), log = TRUE)"
_NEGATIVE_BINOMIAL = "dnbinom({}, exp(last), mu = exp(eta[[1]]), log = TRUE)"
_ABOVE_ZERO = "count(y) - log(-expm1(count(0)))"
_HURDLE = f"ifelse(y > 0, log(link(eta[[2]])) + {_ABOVE_ZERO}, log1p(-link(eta[[2]])))"
_INFLATED = "log((y == 0) * link(eta[[2]]) + (1 - link(eta[[2]])) * exp(count(y)))"


def _count_density_code(count: str, whole: str) -> str:
    return f"last <- eta[[length(eta)]]\ncount <- function(y) {count.format('y')}\n{whole}"


def _censored_density_code(name: str, parameters: str) -> str:
    def tail(lower: str) -> str:
        return f"p{name}(y, {parameters}, {lower}, log.p = TRUE)"

    return (
        f"above <- {tail('FALSE')}\nbelow <- {tail('TRUE')}\n"
        f"ifelse(side > 0, above, ifelse(side < 0, below, d{name}(y, {parameters}, log = TRUE)))"
    )


# Each row's log-likelihood. `eta` holds the linear predictors, and `link` turns the first or the zero part's to a mean.
DENSITIES = {
    "gaussian": "dnorm(y, link(eta[[1]]), exp(eta[[2]]) / sqrt(precision), log = TRUE)",
    "student_t": "scale <- exp(eta[[2]]) / sqrt(precision)\n"
    "dt((y - link(eta[[1]])) / scale, exp(eta[[3]]), log = TRUE) - log(scale)",
    "gamma": "shape <- exp(eta[[2]]) * precision\ndgamma(y, shape, shape / link(eta[[1]]), log = TRUE)",
    "negative_binomial": "dnbinom(y, exp(eta[[2]]), mu = link(eta[[1]]), log = TRUE)",
    "beta": "dbeta(y, link(eta[[1]]) * exp(eta[[2]]), (1 - link(eta[[1]])) * exp(eta[[2]]), log = TRUE)",
    "ordered_beta": "mu <- link(eta[[1]])\nzero <- plogis(eta[[3]] - eta[[1]])\none <- plogis(eta[[4]] + eta[[1]])\n"
    "between <- log1p(-zero - one) + dbeta(y, mu * exp(eta[[2]]), (1 - mu) * exp(eta[[2]]), log = TRUE)\n"
    "ifelse(y == 0, log(zero), ifelse(y == 1, log(one), between))",
    "censored_gaussian": _censored_density_code("norm", "eta[[1]], exp(eta[[2]])"),
    "lognormal": _censored_density_code("lnorm", "eta[[1]], exp(eta[[2]])"),
    "weibull": _censored_density_code("weibull", "exp(-eta[[2]]), exp(eta[[1]])"),
    "beta_binomial": "a <- link(eta[[1]]) * exp(eta[[2]])\nb <- exp(eta[[2]]) - a\n"
    "lchoose(trials, y) + lbeta(y + a, trials - y + b) - lbeta(a, b)",
    "truncated_poisson": _count_density_code(_POISSON, _ABOVE_ZERO),
    "truncated_negative_binomial": _count_density_code(_NEGATIVE_BINOMIAL, _ABOVE_ZERO),
    "hurdle_poisson": _count_density_code(_POISSON, _HURDLE),
    "hurdle_negative_binomial": _count_density_code(_NEGATIVE_BINOMIAL, _HURDLE),
    "zero_inflated_poisson": _count_density_code(_POISSON, _INFLATED),
    "zero_inflated_negative_binomial": _count_density_code(_NEGATIVE_BINOMIAL, _INFLATED),
    "ordinal": "cuts <- cbind(-Inf, do.call(cbind, eta[-1]), Inf) - eta[[1]]\n"
    "log(link(cuts[cbind(seq_along(y), y + 1)]) - link(cuts[cbind(seq_along(y), y)]))",
    "multinomial": "all <- cbind(0, do.call(cbind, eta))\nall[cbind(seq_along(y), y)] - log(rowSums(exp(all)))",
}
_LINKS = {"identity": "identity", "log": "exp", "sqrt": "function(eta) eta^2", "inverse": "function(eta) 1 / eta"}
_LINKS |= {"inverse_squared": "function(eta) eta^-0.5", "logit": "plogis", "probit": "pnorm", "cauchit": "pcauchy"}
_LINKS |= {"cloglog": "function(eta) -expm1(-exp(eta))"}
_MAXIMISER = Path(__file__).with_name("maximise.R")


class CustomLikelihoodAdapter(RAdapter):
    families = DENSITIES
    supports = features.BASIC | features.ROBUST | features.SMOOTHS | features.ZERO_PART | features.DISPERSION_FORMULA
    shown = "fit$reported"
    supports |= features.CENSORING
    rows = "rownames(d)[used]"

    @classmethod
    def can_fit(cls, model: Model) -> bool:
        return bool(model.joint)

    def fit_code(self) -> Iterator[str]:
        model = self.model
        yield "# No package fits this model as the page does, so its likelihood is written out and maximised here."
        yield from (_MAXIMISER.read_text("utf-8").strip(), *[AS_SP_FUNCTION] * bool(model.smooths))
        yield from self._data_code()
        yield f"link <- {_LINKS[model.link.name]}"
        ends = (f"eta <- append(eta, -Inf, {place})  # no row is at this end" for place in self._empty_ends.values())
        yield "\n  ".join(["log_density <- function(eta) {", *ends, *DENSITIES[family_key(model)].split("\n")]) + "\n}"
        yield from comment("The smoothness is held at GLM Explorer's." * bool(model.smooths))
        yield "blocks <- list(\n  " + ",\n  ".join(self._block_calls()) + "\n)"
        yield "fit <- maximise(log_density, blocks, copies)"

    @property
    def _empty_ends(self) -> dict[str, int]:
        """By name, the place among the linear predictors of each cut point of an ordered beta that is infinite."""
        places = {"odds_of_zero": 2, "odds_of_one": 3}
        return {name: place for name, place in places.items() if self.model.shape.get(name) == 0}

    def _data_code(self) -> Iterator[str]:
        model, tree = self.model, self.outline.formula
        assert isinstance(tree, Call)
        response, spec = model.response, model.spec
        sides = " + ".join(self.right_side(design.formula) for design in model.joint.designs)
        surv = surv_of(tree.arguments[0])
        yield f"y <- with(d, {'survival::' * bool(surv)}{self.to_r(self.r_response(tree.arguments[0]))})"
        yield f"w <- {'rep(1, nrow(d))' if spec.weights is None else f'd${self.names[spec.weights]}'}"
        yield f"known <- model.frame(mgcv::interpret.gam(y ~ {sides})$fake.formula[-2], d, na.action = na.pass)"
        yield "used <- complete.cases(y, w) & rowSums(is.na(known)) == 0 & w > 0"
        if model.is_censored:
            sides = {"left": "c(-1, 0)", "interval": "c(1, 0, -1)"}.get(surv.kind, "c(1, 0)") if surv else ""
            yield "# 1 where the true value is above the one recorded, and -1 where it is below"
            yield f'side <- {sides}[y[used, "status"] + 1]' if surv else "side <- numeric(sum(used))"
            yield f"y <- y[used{', 1' * bool(surv)}]"
        elif response.trials is response.weights:
            yield from ("trials <- w[used]", "y <- round(y[used] * trials)", "w[] <- 1")
        elif response.trials is not None:
            yield from ("used <- used & rowSums(y) > 0", "trials <- rowSums(y)[used]", "y <- y[used, 1]")
        else:
            yield "y <- as.numeric(y[used])"
        are_precisions = model.family.weights_are_precisions and response.repeats is None
        yield f"precision <- {'w[used]' if are_precisions else 1}"
        yield f"copies <- {1 if are_precisions else 'w[used]'}" + " / mean(w[used])" * (spec.weighting == "sampling")

    def _block_calls(self) -> Iterator[str]:
        """An R call for each linear predictor, starting near the page's fit, as a likelihood can have several peaks."""
        model, held = self.model, {smooth.label: smooth.smoothness for smooth in self.model.smooths}
        penalties = self._penalty_arguments()
        for part, eta in zip(model.parts, model.joint.point.etas, strict=False):
            estimates = model.fit.estimates[part.columns]
            if part.constants:
                for name, value in zip(part.constants, estimates, strict=True):
                    yield f"constant({py_string(name)}, {value:.3g}{next(penalties)})"
                continue
            options = [f"y ~ {self.right_side(part.design.formula)}", py_string(part.prefix)]
            if model.parts[-1].constants:
                options += ["0", "intercept = FALSE"]
            else:
                options.append(f"{np.clip(np.median(eta), -1e300, 1e300):.3g}")
            values = [numeral(round(held[part.prefix + coded.label], 8)) for coded in part.design.smooths]
            yield wrap_call("block(", options + [f"smoothness = {r_vector(values)}"] * bool(values))
        count = len(model.family.constants)
        for auxiliary, eta in zip(model.family.constants, model.joint.point.etas[-count:], strict=False):
            name, pull = py_string(f"log {auxiliary.name}"), next(penalties)
            if auxiliary.name not in self._empty_ends:
                yield f"constant({name}, {np.ravel(eta)[0]:.3g}, reported = FALSE{pull})"

    def _penalty_arguments(self) -> Iterator[str]:
        """The slope of the penalty on each constant, as an R argument. Only our thresholds count from the first."""
        likelihood, family = self.model.joint.estimate.point.likelihood, self.model.joint.family
        if likelihood.penalty is None:
            return repeat("")
        first = likelihood.predictors[len(family.sides(likelihood.response)) - 1].columns.stop
        penalties = -np.broadcast_to(likelihood.penalty.tilt, likelihood.width)[first:] / 2
        first_threshold = [-penalties.sum()] if self.model.parts[-1].constants else []
        return (f", pull = {slope:.6g}" for slope in (*first_threshold, *penalties))

    def estimates_code(self) -> Iterator[str]:
        yield from ("estimate <- fit$estimate", "V <- fit$V")

    def scores_code(self) -> Iterator[str]:
        yield "scores <- fit$scores"
        if self.model.spec.covariance in ("HC2", "HC3"):
            sides = len(self.model.joint.family.sides(self.model.response))
            yield f"leverage <- pmax(fit$shares / {sides} / {self.errors.frequencies_code}, 0)"

    def aic_expression(self) -> str | None:
        is_known = self.model.smooths or self._empty_ends
        count = f"{self.model.fit.parameter_count:.8g}" if is_known else "length(estimate)"
        return f"2 * {count} - 2 * fit$log_likelihood"

    def theta_expression(self) -> str:
        return 'exp(estimate["log theta"])'
