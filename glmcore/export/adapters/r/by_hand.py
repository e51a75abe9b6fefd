"""Any likelihood, written out and maximised in R. It serves where no package fits the model as the page does."""

from collections.abc import Iterator
from itertools import repeat
from pathlib import Path

import numpy as np

from glmcore.export.adapters.r.base import AS_SP, RModel
from glmcore.export.scripts.outline import figure, invoked, remark
from glmcore.export.scripts.python_expressions import quoted
from glmcore.export.scripts.r_expressions import vector
from glmcore.formula.syntax import Call
from glmcore.models import features
from glmcore.models.model import Model

_POISSON, _NEGATIVE_BINOMIAL = (
    "dpois({}, exp(eta[[1]]), log = TRUE)",
    "dnbinom({}, exp(last), mu = exp(eta[[1]]), log = TRUE)",
)
_ABOVE_ZERO = "count(y) - log(-expm1(count(0)))"
_HURDLE = f"ifelse(y > 0, log(link(eta[[2]])) + {_ABOVE_ZERO}, log1p(-link(eta[[2]])))"
_INFLATED = "log((y == 0) * link(eta[[2]]) + (1 - link(eta[[2]])) * exp(count(y)))"


def _of_counts(count: str, whole: str) -> str:
    return f"last <- eta[[length(eta)]]\ncount <- function(y) {count.format('y')}\n{whole}"


# Each row's log-likelihood. `eta` holds the linear predictors, and `link` turns the first or the zero part's to a mean.
DENSITIES = {
    "gaussian": "dnorm(y, link(eta[[1]]), exp(eta[[2]]) / sqrt(precision), log = TRUE)",
    "student_t": "scale <- exp(eta[[2]]) / sqrt(precision)\n"
    "dt((y - link(eta[[1]])) / scale, exp(eta[[3]]), log = TRUE) - log(scale)",
    "gamma": "shape <- exp(eta[[2]]) * precision\ndgamma(y, shape, shape / link(eta[[1]]), log = TRUE)",
    "negative_binomial": "dnbinom(y, exp(eta[[2]]), mu = link(eta[[1]]), log = TRUE)",
    "beta": "dbeta(y, link(eta[[1]]) * exp(eta[[2]]), (1 - link(eta[[1]])) * exp(eta[[2]]), log = TRUE)",
    "beta_binomial": "a <- link(eta[[1]]) * exp(eta[[2]])\nb <- exp(eta[[2]]) - a\n"
    "lchoose(trials, y) + lbeta(y + a, trials - y + b) - lbeta(a, b)",
    "truncated_poisson": _of_counts(_POISSON, _ABOVE_ZERO),
    "truncated_negative_binomial": _of_counts(_NEGATIVE_BINOMIAL, _ABOVE_ZERO),
    "hurdle_poisson": _of_counts(_POISSON, _HURDLE),
    "hurdle_negative_binomial": _of_counts(_NEGATIVE_BINOMIAL, _HURDLE),
    "zero_inflated_poisson": _of_counts(_POISSON, _INFLATED),
    "zero_inflated_negative_binomial": _of_counts(_NEGATIVE_BINOMIAL, _INFLATED),
    "ordinal": "cuts <- cbind(-Inf, do.call(cbind, eta[-1]), Inf) - eta[[1]]\n"
    "log(link(cuts[cbind(seq_along(y), y + 1)]) - link(cuts[cbind(seq_along(y), y)]))",
    "multinomial": "all <- cbind(0, do.call(cbind, eta))\nall[cbind(seq_along(y), y)] - log(rowSums(exp(all)))",
}
_LINKS = {"identity": "identity", "log": "exp", "sqrt": "function(eta) eta^2", "inverse": "function(eta) 1 / eta"}
_LINKS |= {"inverse_squared": "function(eta) eta^-0.5", "logit": "plogis", "probit": "pnorm", "cauchit": "pcauchy"}
_LINKS |= {"cloglog": "function(eta) -expm1(-exp(eta))"}
_TOOLS = Path(__file__).with_name("maximise.R")


class ByHand(RModel):
    families = DENSITIES
    supports = features.BASIC | features.ROBUST | features.SMOOTHS | features.ZERO_PART | features.DISPERSION_FORMULA
    rows = "rownames(d)[used]"

    @classmethod
    def takes(cls, model: Model) -> bool:
        return bool(model.joint)

    def fit(self) -> Iterator[str]:
        model = self.model
        yield "# No package fits this model as the page does, so its likelihood is written out and maximised here."
        yield from (_TOOLS.read_text("utf-8").strip(), *[AS_SP] * bool(model.smooths))
        yield from self._rows()
        yield f"link <- {_LINKS[model.link.name]}"
        yield "\n  ".join(["log_density <- function(eta) {", *DENSITIES[model.family.name].split("\n")]) + "\n}"
        yield from remark("The smoothness is held at GLM Explorer's." * bool(model.smooths))
        yield "blocks <- list(\n  " + ",\n  ".join(self._blocks()) + "\n)"
        yield "fit <- maximise(log_density, blocks, copies)"

    def _rows(self) -> Iterator[str]:
        model, tree = self.model, self.outline.formula
        assert isinstance(tree, Call)
        response, spec = model.response, model.spec
        sides = " + ".join(self.right_side(design.formula) for design in model.joint.designs)
        yield f"y <- with(d, {self.code(self.response(tree.arguments[0]))})"
        yield f"w <- {'rep(1, nrow(d))' if spec.weights is None else f'd${self.names[spec.weights]}'}"
        yield f"known <- model.frame(mgcv::interpret.gam(y ~ {sides})$fake.formula[-2], d, na.action = na.pass)"
        yield "used <- complete.cases(y, w) & rowSums(is.na(known)) == 0 & w > 0"
        if response.trials is response.weights:
            yield from ("trials <- w[used]", "y <- round(y[used] * trials)", "w[] <- 1")
        elif response.trials is not None:
            yield from ("used <- used & rowSums(y) > 0", "trials <- rowSums(y)[used]", "y <- y[used, 1]")
        else:
            yield "y <- as.numeric(y[used])"
        are_precisions = model.family.weights_are_precisions and response.repeats is None
        yield f"precision <- {'w[used]' if are_precisions else 1}"
        yield f"copies <- {1 if are_precisions else 'w[used]'}" + " / mean(w[used])" * (spec.weighting == "sampling")

    def _blocks(self) -> Iterator[str]:
        """One for each linear predictor. Each starts near the page's fit, as a likelihood can have several peaks."""
        model, held = self.model, {smooth.label: smooth.smoothness for smooth in self.model.smooths}
        pulls = self._pulls()
        for part, eta in zip(model.parts, model.joint.point.etas, strict=False):
            estimates = model.fit.estimates[part.columns]
            if part.constants:
                yield from (
                    f"constant({quoted(name)}, {value:.3g}{next(pulls)})"
                    for name, value in zip(part.constants, estimates, strict=True)
                )
                continue
            options = [f"y ~ {self.right_side(part.design.formula)}", quoted(part.prefix)]
            if model.parts[-1].constants:
                options += ["0", "intercept = FALSE"]
            else:
                options.append(f"{np.clip(np.median(eta), -1e300, 1e300):.3g}")
            values = [figure(round(held[part.prefix + coded.label], 8)) for coded in part.design.smooths]
            yield invoked("block(", options + [f"smoothness = {vector(values)}"] * bool(values))
        count = len(model.family.constants)
        for auxiliary, eta in zip(model.family.constants, model.joint.point.etas[-count:], strict=False):
            yield f"constant({quoted(f'log {auxiliary.name}')}, {np.ravel(eta)[0]:.3g}, reported = FALSE{next(pulls)})"

    def _pulls(self) -> Iterator[str]:
        """An argument for each constant in turn. Our thresholds are measured from the first, and R's are not."""
        likelihood, family = self.model.joint.estimate.point.likelihood, self.model.joint.family
        if likelihood.penalty is None:
            return repeat("")
        first = likelihood.predictors[len(family.sides(likelihood.response)) - 1].columns.stop
        pulls = -np.broadcast_to(likelihood.penalty.tilt, likelihood.width)[first:] / 2
        return (f", pull = {pull:.6g}" for pull in (*[-pulls.sum()] * bool(self.model.parts[-1].constants), *pulls))

    def estimates(self) -> Iterator[str]:
        yield from ("estimate <- fit$estimate", "V <- fit$V")

    def scores(self) -> Iterator[str]:
        yield "scores <- fit$scores"
        if self.model.spec.covariance in ("HC2", "HC3"):
            sides = len(self.model.joint.family.sides(self.model.response))
            yield f"leverage <- pmax(fit$shares / {sides} / {self.errors.frequencies}, 0)"

    def closing(self) -> Iterator[str]:
        yield "results <- results[fit$reported, ]"
        yield from super().closing()

    def aic(self) -> str | None:
        count = f"{self.model.fit.parameter_count:.8g}" if self.model.smooths else "length(estimate)"
        return f"2 * {count} - 2 * fit$log_likelihood"

    def theta(self) -> str:
        return 'exp(estimate["log theta"])'
