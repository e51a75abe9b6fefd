"""Adapters for `ordinal::clm` and `nnet::multinom`."""

from collections.abc import Iterator

from glmcore.export.adapters.r.base import WITHOUT_LEVERAGE, RAdapter
from glmcore.models.model import Model


class ClmAdapter(RAdapter):
    families = ("ordinal",)
    supports = WITHOUT_LEVERAGE

    def fit_code(self) -> Iterator[str]:
        yield self.fit_call("ordinal::clm", f'link = "{self.model.link.name}"')

    def scores_code(self) -> Iterator[str]:
        yield "scores <- sandwich::estfun(fit)[, names(estimate), drop = FALSE]"

    def interval_code(self) -> Iterator[str]:
        yield from super().interval_code()
        if self.model.errors.has_profile and self.model.parts[0].design.terms and self.model.fit.finite.all():
            yield "# It can profile the slopes."
            yield 'results[names(fit$beta), c("conf_low", "conf_high")] <- confint(fit, level = level)'


class MultinomAdapter(RAdapter):
    families = ("multinomial",)
    rows, searches_numerically = "rownames(fitted(fit))", True
    supports = WITHOUT_LEVERAGE

    @classmethod
    def can_fit(cls, model: Model) -> bool:
        """Whether no column is aliased, as `multinom` would fit one as if it were not."""
        return not model.fit.aliased.any()

    def fit_code(self) -> Iterator[str]:
        limits = "reltol = 1e-15", "maxit = 5000", "MaxNWts = 100000"
        yield self.fit_call("nnet::multinom", "Hess = TRUE", "model = TRUE", *limits, "trace = FALSE")

    def estimates_code(self) -> Iterator[str]:
        yield from ("V <- vcov(fit)", "estimate <- setNames(as.vector(t(coef(fit))), rownames(V))")

    def back_matrix_code(self) -> Iterator[str]:
        yield "back <- diag(length(fit$lev) - 1) %x% .X$back"
        yield 'rownames(back) <- paste0(rep(fit$lev[-1], each = nrow(.X$back)), ":", rownames(.X$back))'

    def scores_code(self) -> Iterator[str]:
        yield "gaps <- residuals(fit) * as.vector(fit$weights)"
        columns = "gaps" if len(self.model.categories) == 2 else "gaps[, -1]"
        yield f"scores <- do.call(cbind, lapply(data.frame({columns}), `*`, model.matrix(fit$terms, fit$model)))"
