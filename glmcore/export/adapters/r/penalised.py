"""Penalised models in R: by glmnet where it has the same objective, and otherwise by a few lines of our own."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from glmcore.export.adapters.r.glm import FAMILIES, RGlmAdapter
from glmcore.export.scripts.outline import comment, numeral, wrap_call
from glmcore.formula.survival import SURV, surv_of
from glmcore.formula.syntax import call
from glmcore.models.model import Model
from glmcore.models.penalised.parts import SUPPORTED

_GLMNET_CONTROL = "thresh = 1e-20, maxit = 1e7"


class PenalisedAdapter(RGlmAdapter):
    """Leaves the design `X`, the response `y`, the weights `w` and `estimate`. There is no covariance."""

    families = (*FAMILIES, "cox")
    supports = SUPPORTED

    @classmethod
    def can_fit(cls, model: Model) -> bool:
        return bool(model.penalty)

    @property
    def uses_glmnet(self) -> bool:
        """glmnet has no whole terms, no Efron's rule, no lone column, and its own scale without an intercept."""
        problem = self.model.penalty.problem
        return problem.has_intercept and not problem.blocks and problem.matrix.width > 2 and not problem.aliased.any()

    def family_argument(self) -> str:
        if np.isfinite(theta := self.model.shape.get("theta", np.nan)):
            return f"family = MASS::negative.binomial({numeral(theta)}, {self.link_argument})"
        return f"family = poisson({self.link_argument})" if theta == np.inf else super().family_argument()

    def fit_code(self) -> Iterator[str]:
        model, penalty = self.model, self.model.penalty
        yield from self._design_code()
        how = "was set on the page" if model.spec.strength else "was the best in the page's cross-validation"
        yield from (*comment(f"The strength {how}."), f"strength <- {numeral(penalty.strength)}")
        free = [
            place
            for place, coded in enumerate((c for c in model.design.terms if c.term), 1)
            if penalty.problem.is_free[coded.start]
        ]
        yield wrap_call("is_penalised <- !term %in% c(", map(str, free))
        yield from self._glmnet_code() if self.uses_glmnet else self._own_code()

    def _design_code(self) -> Iterator[str]:
        model, formula = self.model, self.model.design.formula
        response = self.r_response(formula.response)
        response = call(SURV, response) if model.stratified and not surv_of(response) else response
        terms = self.right_side(replace(formula, intercept=formula.intercept or bool(model.stratified)))
        yield from ("library(survival)",) * bool(model.stratified)
        yield from self.used_rows_code()
        yield f"frame <- model.frame({self.to_r(response)} ~ {terms}, d, subset = used, drop.unused.levels = TRUE)"
        yield from ("X <- model.matrix(terms(frame), frame)", 'term <- attr(X, "assign")')
        yield from ("X <- X[, term > 0, drop = FALSE]", "term <- term[term > 0]", "y <- model.response(frame)")
        yield f"w <- {f'd${self.names[model.spec.weights]}[used]' if model.spec.weights else 'rep(1, nrow(X))'}"
        yield f"offset <- {'model.offset(frame)' if formula.offsets else 'numeric(nrow(X))'}"
        if not model.stratified:
            given = ["y ~ 1", self.family_argument(), "weights = w", f"start = {numeral(self._start)}"]
            yield wrap_call("null <- suppressWarnings(glm(", given, "))")
            yield from ("y <- null$y", "w <- null$prior.weights")

    @property
    def _start(self) -> float:
        response = self.model.response
        return float(f"{self.model.link.to_eta(np.average(response.y, weights=response.weights)):.10g}")

    def glmnet_arguments(self, strengths: str) -> list[str]:
        """glmnet scales the penalty factors to a mean of 1, which the strengths undo."""
        family = '"gaussian"' if self.model.is_linear else "null$family"
        offset = ["offset = offset"] * bool(self.model.design.formula.offsets)
        given = [
            "X",
            "y",
            f"family = {family}",
            "weights = w",
            *offset,
            f"alpha = {numeral(self.model.penalty.mixing)}",
        ]
        return [*given, f"lambda = {strengths} * mean(is_penalised)", "penalty.factor = 1 * is_penalised"]

    def _glmnet_code(self) -> Iterator[str]:
        yield from ["glmnet::glmnet.control(epsnr = 1e-13, mxitnr = 200)"] * (not self.model.is_linear)
        yield wrap_call("fit <- glmnet::glmnet(", [*self.glmnet_arguments("strength * 2^(4:0)"), _GLMNET_CONTROL])
        yield "estimate <- coef(fit)[, 5]"

    def _own_code(self) -> Iterator[str]:
        model, problem = self.model, self.model.penalty.problem
        yield from comment("glmnet cannot fit this model as the page does, so the script has a solver of its own.")
        yield Path(__file__).with_name("penalised.R").read_text("utf-8").strip()
        if model.stratified:
            sets = ", ".join(map(self.to_r, model.design.formula.strata_variables))
            yield f"sets <- {f'with(d, interaction({sets}))[used]' if sets else 'numeric(nrow(X))'}"
            yield "score <- function(eta) residuals(coxph(y ~ offset(eta + offset) + strata(sets), weights = w))"
        else:
            yield "score <- function(eta) with(null$family, {"
            yield from ("  mu <- linkinv(eta + offset)", "  (y - mu) * mu.eta(eta + offset) / variance(mu)", "})")
        blocks = "term" if problem.blocks else "seq_along(term)"
        given = ["X", "w / sum(w)", "score", f"{blocks} * is_penalised", "strength", numeral(model.penalty.mixing)]
        given += ['sqrt(cov.wt(cbind(y - offset), w, method = "ML")$cov[1])'] * model.is_linear
        given += ["intercept = coef(null) - mean(offset)"] * problem.has_intercept
        given += ["is_centred = FALSE"] * (not (problem.has_intercept or model.stratified))
        yield wrap_call("estimate <- penalised(", given)

    def printing_code(self) -> Iterator[str]:
        yield "print(results, digits = 4)"
