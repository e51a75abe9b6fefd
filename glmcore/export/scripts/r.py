"""An R script that repeats the analysis."""

import math
import re
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from glmcore.export.analysis import FittedAnalysis
from glmcore.export.scripts.outline import (
    Outline,
    Script,
    cautions,
    figure,
    invoked,
    needs_start,
    remark,
)
from glmcore.export.scripts.r_data import PACKAGES, preparing, reading
from glmcore.export.scripts.r_expressions import Names, vector
from glmcore.export.scripts.statsmodels_support import has_theta
from glmcore.formula.syntax import Call, Constant, Node, call, rewritten
from glmcore.formula.values import as_factor
from glmcore.inference.sandwich import newey_west_lags
from glmcore.models.base import Model
from glmcore.models.glm import Glm

_FAMILIES = {"gamma": "Gamma", "inverse_gaussian": "inverse.gaussian", "negative_binomial": "poisson"}
_AS_SP = """\
# A smoothness set by hand is the log10 penalty on the gentlest curve. mgcv has another scale.
as_sp <- function(i, smoothness) {
  smooth <- fit$smooth[[i]]
  axes <- eigen(smooth$S[[1]], symmetric = TRUE)
  X <- model.matrix(fit)[, smooth$first.para:smooth$last.para] %*% axes$vectors
  line <- ncol(X)
  curves <- t(residuals(lm(X[, -line] ~ X[, line]))) / sqrt(axes$values[-line])
  10^smoothness * svd(curves)$d[1]^2 / nrow(X)
}"""
_TIGHT = "control = list(epsilon = 1e-12, maxit = 200)"


def r_script(analysis: FittedAnalysis) -> Script:
    outline, model = Outline(analysis, in_r=True), analysis.model
    names = Names(outline.names)
    fitting = [*cautions(model), *_fit(outline, names)]
    results = [*_covariance(model, names)], [*_results(model, analysis.level)]
    # Every package that a fit needs is named at the start of a call, where no user's text can stand.
    called = re.findall(r"^(?:fit|V) <- (\w+)::", "\n".join([*fitting, *results[0]]), re.MULTILINE)
    needs = [*called, *["statmod"] * (model.family.name == "tweedie" and not model.smooths)]
    needs += ["brglm2"] * bool(model.spec.method) + ["sandwich"] * (model.is_robust and not model.smooths)
    needs += filter(None, [PACKAGES.get(outline.plan.format)])
    opening = outline.opening(dict.fromkeys(needs))
    return outline.script(
        opening, _setup(outline), reading(outline, names), preparing(outline, names), fitting, *results
    )


def _setup(outline: Outline) -> Iterator[str]:
    if outline.functions & {"ns", "bs"}:
        yield "library(splines)"
    has_gaps = any(field.has_gaps for field in outline.plan.fields) or bool(outline.analysis.steps)
    if "poly" in outline.functions and has_gaps:
        yield "# R's own poly() refuses missing values."
        yield "poly <- function(x, ...) predict(stats::poly(x[!is.na(x)], ...), x)"


def _family(model: Model) -> str:
    name, link = model.family.name, model.link.name.replace("inverse_squared", "1/mu^2")
    if name == "tweedie":
        power = figure(model.shape["power"])
        return (
            f'mgcv::Tweedie({power}, link = "log")' if model.smooths else f"statmod::tweedie({power}, link.power = 0)"
        )
    return f'{"mgcv::nb" if has_theta(model) else _FAMILIES.get(name, name)}(link = "{link}")'


def _formula(outline: Outline) -> Node:
    model = outline.analysis.model
    smooths = {smooth.node: smooth for smooth in model.smooths}

    def spelled_out(node: Node) -> Node:
        if not isinstance(node, Call) or (smooth := smooths.get(node)) is None:
            return node
        return replace(node, keywords=(("k", Constant(float(smooth.k))),))

    tree = rewritten(outline.formula, spelled_out)
    assert isinstance(tree, Call)
    response, right = tree.arguments
    if model.categories or model.response.event is not None:
        values = model.frame.values[model.design.formula.response]
        is_ready = not isinstance(values, np.ndarray) and as_factor(values).levels == model.categories  # type: ignore[arg-type]
        if not is_ready or model.categories == ("FALSE", "TRUE"):
            response = call("factor", response)
    return call("~", response, right)


def _fit(outline: Outline, names: Names) -> Iterator[str]:
    model = outline.analysis.model
    name, link = model.family.name, f'link = "{model.link.name}"'
    arguments = [names.formula(_formula(outline), model), "data = d"]
    if model.spec.weights is not None:
        arguments.append(f"weights = {names[model.spec.weights]}")
        arguments += [f"subset = {names[model.spec.weights]} > 0"] * ("of weight zero" in model.frame.dropped)
    if isinstance(model, Glm) and needs_start(model) and not model.smooths and not model.infinite.any():
        yield "# This link can leave the range of the mean, so the search starts from GLM Explorer's estimates."
        arguments.append(f"start = {vector(f'{value:.10g}' for value in np.nan_to_num(model.estimates))}")
    if name == "tweedie" and model.spec.power is None:
        yield "# The variance power is GLM Explorer's maximum-likelihood estimate."
    if model.family.two_part:
        function = "pscl::hurdle" if name.startswith("hurdle") else "pscl::zeroinfl"
        arguments += [f'dist = "{"negbin" if has_theta(model) else "poisson"}"', link, "reltol = 1e-15"]
    elif name == "ordinal":
        function, arguments = "ordinal::clm", [*arguments, link]
    elif name == "multinomial":
        function = "nnet::multinom"
        arguments += ["Hess = TRUE", "reltol = 1e-15", "maxit = 5000", "MaxNWts = 100000", "trace = FALSE"]
    elif model.smooths:
        method = "GCV.Cp" if model.spec.smoothing == "gcv" else "REML"
        function, arguments = "mgcv::gam", [*arguments, f"family = {_family(model)}", f'method = "{method}"']
    elif model.is_linear:
        function = "lm"
    elif has_theta(model):
        function, arguments = "MASS::glm.nb", [*arguments, link, "control = glm.control(1e-11, 200)"]
    else:
        firth = ["method = brglm2::brglmFit", 'type = "AS_mean"', "epsilon = 1e-10", "maxit = 1000"]
        function, arguments = (
            "glm",
            [*arguments, f"family = {_family(model)}", *(firth if model.spec.method else [_TIGHT])],
        )
    yield invoked(f"fit <- {function}(", arguments)
    held = dict(model.spec.smoothness)
    if any(smooth.label in held for smooth in model.smooths):
        each = (
            f"as_sp({i}, {figure(held[s.label])})" if s.label in held else "-1" for i, s in enumerate(model.smooths, 1)
        )
        yield from (_AS_SP, f"fit <- update(fit, sp = {vector(each)})")


def _covariance(model: Model, names: Names) -> Iterator[str]:
    if model.family.name == "multinomial":
        yield from ("V <- vcov(fit)", "estimate <- setNames(as.vector(t(coef(fit))), rownames(V))")
    else:
        yield "estimate <- coef(fit)" + "[!is.na(coef(fit))]" * bool(model.aliased.any())
        yield "V <- vcov(fit)" + "[names(estimate), names(estimate)]" * bool(model.aliased.any())
    if not model.is_robust:
        return
    cluster = None if model.spec.cluster is None else f'd[rownames(model.frame(fit)), "{names[model.spec.cluster]}"]'
    if not isinstance(model, Glm) or model.smooths:
        yield from _sandwich(model, cluster)
    elif cluster:
        yield f'V <- sandwich::vcovCL(fit, {cluster}, type = "{model.spec.covariance or "HC0"}")'
    elif model.spec.covariance == "HAC":
        yield f"V <- sandwich::NeweyWest(fit, lag = {newey_west_lags(model.n)}, prewhite = FALSE)"
    else:
        yield f'V <- sandwich::vcovHC(fit, type = "{model.spec.covariance}")'


def _sandwich(model: Model, cluster: str | None) -> Iterator[str]:
    """By hand, as the sandwich package lacks some of these models, and frequency weights."""
    yield "# Robust errors, from each row's contribution to the score"
    if model.smooths:
        yield 'scores <- model.matrix(fit) * residuals(fit, "working") * fit$weights / fit$sig2'
    elif model.family.name == "multinomial":
        yield "gaps <- residuals(fit) * as.vector(fit$weights)"
        columns = "gaps" if len(model.categories) == 2 else "gaps[, -1]"
        yield f"scores <- do.call(cbind, lapply(data.frame({columns}), `*`, model.matrix(fit)))"
    elif model.family.name == "ordinal":
        yield "scores <- sandwich::estfun(fit)[, names(estimate)]"
    else:
        yield from remark("pscl treats θ as known here, so these differ a little from the page's." * has_theta(model))
        yield "scores <- sandwich::estfun(fit)"
    if cluster:
        yield from (f"scores <- rowsum(scores, {cluster})", "meat <- crossprod(scores) / (1 - 1 / nrow(scores))")
    elif model.spec.covariance == "HAC":
        yield f"lags <- {newey_west_lags(model.n)}"
        yield 'sums <- apply(scores, 2, convolve, rep(1, lags + 1), type = "open")'
        yield "meat <- crossprod(sums) / (lags + 1)"
    else:
        if model.frequencies is not None:
            yield "scores <- scores / sqrt(model.weights(model.frame(fit)))  # weights are frequencies"
        if model.spec.covariance in ("HC2", "HC3") and model.smooths:
            yield f"scores <- scores / (1 - fit$hat)^{0.5 if model.spec.covariance == 'HC2' else 1}"
        elif model.spec.covariance in ("HC2", "HC3"):
            yield "# R has no leverage for this model, so these are HC0: a little below the page's."
        yield "meat <- crossprod(scores)"
    if model.spec.covariance == "HC1":
        yield f"meat <- meat * {figure(model.cases - bool(cluster))} / {model.df_residual:.10g}"
    yield "V <- V %*% meat %*% V"


def _results(model: Model, level: float) -> Iterator[str]:
    yield f"level <- {figure(level)}"
    yield f"df <- {'Inf  # the dispersion is known' if model.inference.df == math.inf else 'df.residual(fit)'}"
    yield "std_error <- sqrt(diag(V))"
    yield "statistic <- estimate / std_error"
    yield "results <- data.frame(estimate, std_error, statistic, p_value = 2 * pt(-abs(statistic), df))"
    can_profile = isinstance(model, Glm) and not (model.spec.method or model.infinite.any() or needs_start(model))
    if model.has_profile and can_profile:
        limits = "suppressMessages(confint(fit, names(estimate), level))"
        yield "# Profile-likelihood intervals"
    else:
        limits = "estimate + qt((1 + level) / 2, df) * std_error %o% c(-1, 1)"
        yield from remark(
            "Wald intervals. The page profiles the likelihood, which R cannot do here." * model.has_profile
        )
    yield f'results[c("conf_low", "conf_high")] <- matrix({limits}, ncol = 2)'
    if model.has_profile and model.family.name == "ordinal" and model.parts[0].design.terms and model.finite.all():
        yield 'results[names(fit$beta), c("conf_low", "conf_high")] <- confint(fit, level = level)  # but for slopes'
    if model.smooths:
        yield from ("results <- head(results, fit$nsdf)", "print(summary(fit)$s.table)")
    yield "print(results, digits = 4)"
    if isinstance(model, Glm):
        yield 'cat("Deviance:", deviance(fit), "\\n")'
    if math.isfinite(model.log_likelihood) and model.family.name != "tweedie":
        theta = " + 2" * (model.shape.get("theta") == math.inf)
        yield f'cat("AIC:", AIC(fit){theta}, "\\n")' + "  # theta counts too" * bool(theta)
    if has_theta(model):
        yield f'cat("Theta:", {"fit$family$getTheta(TRUE)" if model.smooths else "fit$theta"}, "\\n")'
