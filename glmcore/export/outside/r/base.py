"""What an adapter tells the R script."""

import math
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator
from dataclasses import replace
from typing import ClassVar

from glmcore.export.outside.common import has_theta
from glmcore.export.outside.r.errors import RobustErrors
from glmcore.export.scripts.outline import Outline, invoked, remark
from glmcore.export.scripts.r_expressions import Names
from glmcore.formula.editing import write
from glmcore.formula.syntax import Call, Constant, Name, Node, call, parse, rewritten
from glmcore.formula.terms import Formula
from glmcore.formula.values import LOGICAL, Factor
from glmcore.models.base import Model

AS_SP = """\
# The page's smoothness is the log10 penalty on the gentlest curve. mgcv has another scale.
as_sp <- function(smooth, frame, smoothness) {
  x <- frame[[smooth$term]]
  plain <- mgcv::smoothCon(mgcv::s(x, k = smooth$bs.dim), data.frame(x), absorb.cons = TRUE)[[1]]
  axes <- eigen(plain$S[[1]], symmetric = TRUE)
  X <- plain$X %*% axes$vectors
  line <- ncol(X)
  curves <- t(residuals(lm(X[, -line] ~ X[, line]))) / sqrt(axes$values[-line])
  10^smoothness * svd(curves)$d[1]^2 / nrow(X)
}"""
WALD = "estimate + qt((1 + level) / 2, df) * std_error %o% c(-1, 1)"


def is_plain(model: Model) -> bool:
    """Without what the packages for one kind of response lack: smooths, groups, a formula for the spread, leverage."""
    formula = model.design.formula
    has_more = model.smooths or formula.dispersion or any(part.random for part in formula.parts.values())
    return not has_more and model.spec.covariance not in ("HC2", "HC3")


class RModel(ABC):
    """Its lines leave `fit`, then `estimate` and its covariance `V`, then the degrees of freedom `df`."""

    families: ClassVar[Collection[str]]
    rows = "rownames(model.frame(fit))"  # the names in `d` of the rows used

    def __init__(self, outline: Outline, names: Names) -> None:
        self.outline, self.names, self.model = outline, names, outline.analysis.model
        self.errors = RobustErrors(self.model, names, self.rows)

    @classmethod
    @abstractmethod
    def takes(cls, model: Model) -> bool:
        """Whether it can fit this model, which is of one of its `families`."""

    @abstractmethod
    def fit(self) -> Iterator[str]: ...

    def estimates(self) -> Iterator[str]:
        lost = bool(self.model.aliased.any())
        yield "estimate <- coef(fit)" + "[!is.na(coef(fit))]" * lost
        yield "V <- vcov(fit)" + "[names(estimate), names(estimate), drop = FALSE]" * lost

    def scores(self) -> Iterator[str]:
        """Leaves each row's contribution to the `scores`, with a column for each row of `V`."""
        yield "scores <- sandwich::estfun(fit)"

    def inference(self) -> Iterator[str]:
        if self.model.is_robust:
            yield "# Robust errors, from each row's contribution to the score"
            yield from self.scores()
            yield from self.errors.from_scores()
        yield from self.errors.df()

    def limits(self) -> Iterator[str]:
        yield from remark(
            "Wald intervals. The page profiles the likelihood, which R cannot do here." * self.model.has_profile
        )
        yield f'results[c("conf_low", "conf_high")] <- matrix({WALD}, ncol = 2)'

    def closing(self) -> Iterator[str]:
        yield "print(results, digits = 4)"
        if math.isfinite(self.model.log_likelihood) and (aic := self.aic()):
            yield f'cat("AIC:", {aic}, "\\n")'
        if has_theta(self.model):
            yield f'cat("Theta:", {self.theta()}, "\\n")'

    def aic(self) -> str | None:
        """An infinite θ counts as a parameter too."""
        return "AIC(fit)" + " + 2" * (self.model.shape.get("theta") == math.inf)

    def theta(self) -> str:
        return "fit$theta"

    def call(self, function: str, *arguments: str) -> str:
        return invoked(f"fit <- {function}(", [self.formula(), "data = d", *self.weights(), *arguments])

    def weights(self) -> list[str]:
        if (name := self.model.spec.weights) is None:
            return []
        some_are_zero = "of weight zero" in self.model.frame.dropped
        return [f"weights = {self.names[name]}", *[f"subset = {self.names[name]} > 0"] * some_are_zero]

    def formula(self) -> str:
        tree = self.outline.formula
        assert isinstance(tree, Call)
        return self.code(call("~", self.response(tree.arguments[0]), tree.arguments[1]))

    def right_side(self, part: Formula) -> str:
        """Of one part of the formula, alone."""
        tree = parse(write(Formula(Name("y"), part.terms, intercept=part.intercept, offsets=part.offsets)))
        assert isinstance(tree, Call)
        return self.code(tree.arguments[1])

    def code(self, tree: Node) -> str:
        """With each smooth's k spelled out, as mgcv has a default of its own."""
        sizes = {smooth.node: Constant(float(smooth.k)) for smooth in self.model.smooths}

        def spelled_out(node: Node) -> Node:
            if not isinstance(node, Call) or node not in sizes:
                return node
            return replace(node, keywords=tuple((dict(node.keywords) | {"k": sizes[node]}).items()))

        return self.names.formula(rewritten(tree, spelled_out), self.model)

    def response(self, node: Node) -> Node:
        """Categories as a factor with the page's levels, in the page's order."""
        model, values = self.model, self.model.frame.values[self.model.design.formula.response]
        if not model.categories:
            return node if model.response.event is None else call("factor", node)
        if not isinstance(values, Factor) or values.levels == LOGICAL:
            return call("factor", node)
        if isinstance(node, Name) and values.levels == model.categories:
            return node
        return call("factor", node, levels=call("c", *map(Constant, model.categories)))
