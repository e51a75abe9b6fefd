"""Adapters for the `survival` package: `coxph`, `clogit` and `survreg`."""

from collections.abc import Iterator
from dataclasses import replace

from glmcore.export.adapters.common import family_key
from glmcore.export.adapters.r.base import WITHOUT_LEVERAGE, RAdapter
from glmcore.formula.editing import write_formula
from glmcore.formula.evaluation import Evaluator
from glmcore.formula.survival import SURV, is_strata, surv_of
from glmcore.formula.syntax import Constant, Name, Node, call, parse
from glmcore.formula.values import Factor
from glmcore.models import features
from glmcore.models.model import Model

_COX_LEVERAGE = """\
# A row's leverage is its expected events times its squared distance from the rows that it is compared with.
ended <- fit$y[, "status"] == 1
by_time <- order(if (is.null(fit$strata)) 0 * ended else fit$strata, fit$y[, ncol(fit$y) - 1])
own <- matrix(0, length(ended), ncol(V))
own[by_time[ended[by_time]], ] <- as.matrix(residuals(fit, "schoenfeld"))[, known]
apart <- own - scores / w
leverage <- rowSums(apart %*% V * apart) / pmax(ended - residuals(fit), 1e-12) * w"""
_MATCHED_SCORES = """\
# clogit has no scores for the exact likelihood. `ways` adds up the odds of every choice of m cases.
ways <- function(odds, m) Reduce(function(sums, r) sums + r * c(0, head(sums, -1)), odds, c(1, numeric(m)))[m + 1]
scores <- fit$x[, known, drop = FALSE]
for (i in split(seq_len(nrow(scores)), fit$strata, drop = TRUE)) {
  y <- fit$y[i, "status"]
  odds <- exp(fit$linear.predictors[i] - mean(fit$linear.predictors[i]))
  others <- if (any(y > 0)) sapply(seq_along(i), function(j) ways(odds[-j], sum(y) - 1)) else 0
  chance <- odds * others / ways(odds, sum(y))
  X <- scores[i, , drop = FALSE]
  scores[i, ] <- (y - chance) * sweep(X, 2, colSums(chance * X) / max(sum(y), 1))
}"""
_COX_CONTROL = "control = coxph.control(1e-11, iter.max = 100)"


class SurvivalAdapter(RAdapter):
    """The base of the adapters for `survival`, whose functions keep the levels that no row has."""

    libraries = ("survival",)

    def opening_code(self) -> Iterator[str]:
        yield from ["d <- droplevels(d)"] * bool(self.model.design.levels)

    def formula_code(self) -> str:
        formula = self.model.design.formula
        terms = tuple(tuple(map(self._with_used_levels, term)) for term in formula.terms)
        if terms == formula.terms:
            return super().formula_code()
        removed = "".join(f" - {self.to_r(node)}" for node in formula.removed)
        return self.two_sided_code(parse(write_formula(replace(formula, terms=terms)))) + removed

    def _with_used_levels(self, node: Node) -> Node:
        """The variable with its levels listed, if its first is only in rows that the fit drops."""
        if is_strata(node) or (levels := self.model.design.levels.get(node)) is None:
            return node
        whole = Evaluator(self.model.frame.data).variable(node)
        assert isinstance(whole, Factor)
        first = (whole.seen_levels() if isinstance(node, Name) else whole.levels)[0]
        return node if first == levels[0] else call("factor", node, levels=call("c", *map(Constant, levels)))

    def r_response(self, node: Node) -> Node:
        return node if surv_of(node) else call(SURV, node)

    def estimates_code(self) -> Iterator[str]:
        yield "known <- which(!is.na(coef(fit)))"
        yield from ("estimate <- coef(fit)[known]", "V <- vcov(fit)[known, known, drop = FALSE]")

    def weight_arguments(self) -> list[str]:
        return self.weight_arguments_of_mean_one()

    def weights_code(self) -> str:
        return f"w <- {1 if self.model.spec.weights is None else 'model.weights(fit$model)'}"


class CoxphAdapter(SurvivalAdapter):
    families = ("cox",)
    supports = (features.BASIC | features.ROBUST | features.CENSORING | features.STRATA_TERMS) - {"covariance=HAC"}

    @property
    def has_own_sandwich(self) -> bool:
        """Whether the errors are those that `coxph` gives for clusters."""
        return self.model.spec.covariance == "HC0" and self.model.spec.cluster is not None

    def fit_code(self) -> Iterator[str]:
        spec, options = self.model.spec, ['ties = "efron"', _COX_CONTROL]
        if self.has_own_sandwich:
            options.append(f"cluster = {self.names[str(spec.cluster)]}")
        elif spec.weights is not None:  # or fractional weights would bring robust errors
            options.append("robust = FALSE")
        yield from self.opening_code()
        yield self.fit_call("coxph", *options, "model = TRUE", "x = TRUE")

    def estimates_code(self) -> Iterator[str]:
        if self.model.fit.aliased.all():
            yield from ("estimate <- numeric()", "V <- diag(0)")
        else:
            yield from super().estimates_code()

    def inference_code(self) -> Iterator[str]:
        if self.model.fit.aliased.all():
            yield "df <- Inf"
        else:
            yield from self.errors.df_code() if self.has_own_sandwich else super().inference_code()

    def scores_code(self) -> Iterator[str]:
        yield self.weights_code()
        yield 'scores <- w * as.matrix(residuals(fit, "score"))[, known, drop = FALSE]'
        if self.model.spec.covariance in ("HC2", "HC3"):
            yield _COX_LEVERAGE + f" / {self.errors.frequencies_code}" * (self.model.frequencies is not None)

    def interval_code(self) -> Iterator[str]:
        is_empty = self.model.fit.aliased.all()
        yield from ["results$conf_high <- results$conf_low <- numeric()"] if is_empty else super().interval_code()

    def aic_expression(self) -> str:
        return "2 * length(estimate) - 2 * tail(fit$loglik, 1)"

    def printing_code(self) -> Iterator[str]:
        yield from super().printing_code()
        if self.model.coefficients and self.model.fit.finite.all():
            yield 'cat("Concordance:", fit$concordance[["concordance"]], "\\n")'
            yield "try(print(cox.zph(fit)))  # the tests of proportional hazards"


class ClogitAdapter(CoxphAdapter):
    families = ("conditional_logistic",)
    has_own_sandwich = False  # the exact likelihood takes no clusters

    def r_response(self, node: Node) -> Node:
        event = self.model.response.event
        return node if event is None else call("I", call("==", node, Constant(event)))

    def fit_code(self) -> Iterator[str]:
        yield from self.opening_code()
        yield self.fit_call("clogit", 'method = "exact"', _COX_CONTROL, "model = TRUE", "x = TRUE")

    def scores_code(self) -> Iterator[str]:
        yield _MATCHED_SCORES

    def printing_code(self) -> Iterator[str]:
        return RAdapter.printing_code(self)


class SurvregAdapter(SurvivalAdapter):
    families = ("weibull", "lognormal", "censored_gaussian")
    supports = WITHOUT_LEVERAGE | features.CENSORING
    shown = "-length(estimate)"

    @classmethod
    def can_fit(cls, model: Model) -> bool:
        """Whether no column repeats others, which can derail the search of `survreg`."""
        return not model.fit.aliased.any()

    def fit_code(self) -> Iterator[str]:
        distribution = f'dist = "{family_key(self.model).removeprefix("censored_")}"'
        yield from self.opening_code()
        yield self.fit_call("survreg", distribution, "control = survreg.control(200, 1e-13)", "model = TRUE")

    def estimates_code(self) -> Iterator[str]:
        yield 'estimate <- c(coef(fit), "Log(scale)" = log(fit$scale))'
        yield from ("known <- which(!is.na(estimate))", "estimate <- estimate[known]", "V <- fit$var[known, known]")

    def scores_code(self) -> Iterator[str]:
        yield self.weights_code()
        yield 'slopes <- residuals(fit, "matrix")'
        yield 'scores <- w * cbind(model.matrix(fit) * slopes[, "dg"], slopes[, "ds"])[, known]'

    def printing_code(self) -> Iterator[str]:
        yield from (*super().printing_code(), 'cat("Sigma:", fit$scale, "\\n")')

    def aic_expression(self) -> str:
        return "2 * length(estimate) - 2 * fit$loglik[2]"
