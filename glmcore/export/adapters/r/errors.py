"""R code for sandwich and survey errors, for the models and the weights that R's own packages do not cover."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

from glmcore.export.adapters.common import script_df
from glmcore.export.scripts.outline import numeral, wrap_call
from glmcore.export.scripts.r_expressions import RNames
from glmcore.inference.sandwich import newey_west_lags
from glmcore.models.model import Model

_CR2 = """\
parts <- lapply(split(seq_along(r), cluster, drop = TRUE), function(i) {
  z <- Z[i, , drop = FALSE]
  v <- pmax(variance[i] / max(variance[i]), 1e-5)
  e <- eigen(diag(v^2, length(i)) - tcrossprod(v * z), symmetric = TRUE)
  U <- e$vectors[, e$values > 1e-12, drop = FALSE]
  B <- v * U %*% (crossprod(U, z) / sqrt(e$values[e$values > 1e-12])) %*% t(L)
  list(total = drop(crossprod(B, r[i])), a = colSums(B^2), g = crossprod(z, B))
})
V <- crossprod(do.call(rbind, lapply(parts, `[[`, "total")))
df <- sapply(seq_along(estimate), function(j) {
  a <- sapply(parts, function(part) part$a[j])
  g <- do.call(cbind, lapply(parts, function(part) part$g[, j]))
  own <- colSums(g^2)
  sum(a - own)^2 / (sum(a^2 - 2 * a * own) + sum(tcrossprod(g)^2))
})"""
_WHITENED_CLUSTERS = """\
# clubSandwich lacks this model, so each cluster's working rows are turned to be independent here.
root <- sqrt(weights(fit, "{weights}")) / sigma(fit)
loads <- root * lme4::getME(fit, "Z") %*% lme4::getME(fit, "Lambda") * sigma(fit)
X <- lme4::getME(fit, "X")
effects <- as.vector(lme4::getME(fit, "Z") %*% lme4::getME(fit, "b"))
rows <- root * cbind(X, residuals(fit, "working") + effects)
variance <- numeric(nrow(X))
for (i in split(seq_len(nrow(X)), {cluster}, drop = TRUE)) {{
  e <- eigen(diag(length(i)) + as.matrix(Matrix::tcrossprod(loads[i, , drop = FALSE])), symmetric = TRUE)
  rows[i, ] <- crossprod(e$vectors, rows[i, , drop = FALSE]) / sqrt(e$values)
  variance[i] <- e$values
}}
whitened <- qr(rows[, -ncol(rows), drop = FALSE], tol = 0)
Z <- qr.Q(whitened)
r <- qr.resid(whitened, rows[, ncol(rows)])
L <- solve(qr.R(whitened), tol = 0)"""


@dataclass(frozen=True)
class RobustErrorsWriter:
    model: Model
    names: RNames
    rows: str

    def column_code(self, name: str | None) -> str:
        return "1" if name is None else f'd[{self.rows}, "{self.names[name]}"]'

    @property
    def cluster_code(self) -> str:
        return self.column_code(self.model.spec.cluster)

    @property
    def frequencies_code(self) -> str:
        return self.column_code(None if self.model.frequencies is None else self.model.spec.weights)

    def survey_design_code(self) -> Iterator[str]:
        """Code for the whole sample's survey design, as a subgroup's errors depend on the units outside it."""
        spec = self.model.spec
        ids, strata, weights = (name and self.names[name] for name in (spec.cluster, spec.strata, spec.weights))
        known = ", ".join(f"whole${name}" for name in (ids, strata, weights) if name)
        yield f"whole <- whole[complete.cases({known}), ]"
        layers = [f"strata = ~{strata}", "nest = TRUE"] if strata else []
        arguments = [f"~{ids or 1}", *layers, f"weights = ~{weights}", "data = whole"]
        yield wrap_call("design <- survey::svydesign(", arguments)

    def sandwich_code(self) -> Iterator[str]:
        model, covariance = self.model, self.model.spec.covariance
        if model.errors.choice.survey is not None:
            yield from self.survey_design_code()
            yield "influence <- matrix(0, nrow(whole), ncol(V))"
            yield f"influence[match({self.rows}, rownames(whole)), ] <- scores %*% V"
            yield "V <- survey::svyrecvar(influence, design$cluster, design$strata, design$fpc)"
        elif model.errors.choice.is_cr2:
            yield f"r <- sqrt(rep_len({self.frequencies_code}, nrow(scores)))"
            yield "root <- chol(crossprod(scores / r))"
            yield from ("Z <- (scores / r) %*% solve(root)", "L <- V %*% t(root)", "variance <- rep(1, length(r))")
            yield from self.cr2_code()
        else:
            yield from self._meat_code()
            if covariance == "HC1":
                yield f"meat <- meat * {numeral(model.cases - bool(model.spec.cluster))} / {model.fit.df_residual:.10g}"
            yield "V <- V %*% meat %*% V"

    def cr2_code(self) -> Iterator[str]:
        """Code for CR2 errors (Bell and McCaffrey, 2002).

        It reads a whitened design `Z`, its residuals `r` and their `variance`, and the loading `L` on the estimates.
        """
        yield from ("# CR2, with Satterthwaite's degrees of freedom", f"cluster <- {self.cluster_code}", _CR2)

    def mixed_cr2_code(self, is_standardised: bool) -> Iterator[str]:
        """Code for the CR2 errors of a fit by lme4, with its groups' covariance as the working model."""
        weights = "prior" if self.model.is_linear else "working"
        yield _WHITENED_CLUSTERS.format(weights=weights, cluster=self.cluster_code)
        yield from (*["L <- back %*% L"] * is_standardised, *self.cr2_code())

    def club_sandwich_code(self) -> Iterator[str]:
        yield f'V <- clubSandwich::vcovCR(fit, {self.cluster_code}, "CR2")'
        yield from ("df <- clubSandwich::coef_test(fit, V)$df_Satt", "V <- as.matrix(V)")

    def _meat_code(self) -> Iterator[str]:
        model = self.model
        if model.spec.cluster is not None:
            yield f"scores <- rowsum(scores, {self.cluster_code})"
            is_plain = bool(model.stratified) and model.spec.covariance == "HC0"  # as in `coxph`
            yield "meat <- crossprod(scores)" + " / (1 - 1 / nrow(scores))" * (not is_plain)
        elif model.spec.covariance == "HAC":
            yield f"lags <- {newey_west_lags(model.n)}"
            yield 'sums <- apply(scores, 2, convolve, rep(1, lags + 1), type = "open")'
            yield "meat <- crossprod(sums) / (lags + 1)"
        else:
            if model.frequencies is not None:
                yield f"scores <- scores / sqrt({self.frequencies_code})  # weights are frequencies"
            if power := {"HC2": 0.5, "HC3": 1}.get(str(model.spec.covariance)):
                yield f"scores <- scores / pmax(1 - leverage, 1e-10)^{power}"
            yield "meat <- crossprod(scores)"

    def df_code(self) -> Iterator[str]:
        model, df = self.model, script_df(self.model)
        if model.errors.choice.survey is not None:
            yield f"df <- survey::degf(design[rownames(whole) %in% {self.rows}, ]) + 1 - {model.fit.df_model:.10g}"
        elif model.errors.choice.clusters is not None:
            yield from [f"df <- length(unique({self.cluster_code})) - 1"] * (not model.errors.choice.is_cr2)
        else:
            yield f"df <- {'Inf  # the dispersion is known' if df == math.inf else 'df.residual(fit)'}"
