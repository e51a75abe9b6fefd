"""The base class of the R adapters, which write the part of an R script that fits and reports the model."""

import math
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator
from dataclasses import replace
from typing import ClassVar

from glmcore.export.adapters.common import has_theta, own_df_numerals
from glmcore.export.adapters.r.errors import RobustErrorsWriter
from glmcore.export.adapters.r.standardising import R_SOURCE, needs_standardising, with_matrix_term
from glmcore.export.scripts.outline import ScriptOutline, comment, wrap_call
from glmcore.export.scripts.r_expressions import RNames, r_string
from glmcore.formula.editing import write_formula
from glmcore.formula.syntax import Call, Constant, Name, Node, call, names_in, parse, rewritten
from glmcore.formula.terms import Formula
from glmcore.formula.values import LOGICAL, Factor
from glmcore.models import features
from glmcore.models.model import Model

AS_SP_FUNCTION = """\
# The page's smoothness is the log10 penalty on the gentlest curve. mgcv has another scale.
as_sp <- function(smooth, frame, smoothness) {
  places <- setNames(frame[smooth$term], c("x", "y")[seq_along(smooth$term)])
  term <- do.call(mgcv::s, c(lapply(names(places), as.name), k = smooth$bs.dim))
  plain <- mgcv::smoothCon(term, places, absorb.cons = TRUE)[[1]]
  axes <- eigen(plain$S[[1]], symmetric = TRUE)
  X <- plain$X %*% axes$vectors
  line <- ncol(X) + 1 - seq_along(places)
  curves <- t(residuals(lm(X[, -line] ~ X[, line]))) / sqrt(axes$values[-line])
  10^smoothness * svd(curves)$d[1]^2 / nrow(X)
}"""
WALD_LIMITS = (
    'results[c("conf_low", "conf_high")] <- '
    "matrix(estimate + qt((1 + level) / 2, df) * std_error %o% c(-1, 1), ncol = 2)"
)


# The packages for one kind of response have scores, but no leverage.
WITHOUT_LEVERAGE = (features.BASIC | features.ROBUST) - {"covariance=HC2", "covariance=HC3"}


class RAdapter(ABC):
    """Writes R code that leaves `fit`, then `estimate` and its covariance `V`, then the degrees of freedom `df`."""

    families: ClassVar[Collection[str]]
    supports: ClassVar[frozenset[str]]  # of `models/features.py`
    rows = "rownames(model.frame(fit))"  # the names in `d` of the rows used
    shown = ""  # the places in `estimate` of the page's coefficients, where it holds more
    libraries: ClassVar[tuple[str, ...]] = ()  # to attach, as their formulas or calls need it
    searches_numerically = False  # and so needs columns of like size

    def __init__(self, outline: ScriptOutline, names: RNames) -> None:
        self.outline, self.names, self.model = outline, names, outline.analysis.model
        self.is_standardised = self.searches_numerically and needs_standardising(self.model)
        self.errors = RobustErrorsWriter(self.model, names, self.rows)

    @classmethod
    def can_fit(cls, model: Model) -> bool:
        """Whether it can fit this model, which is of one of its `families` and has only features that it `supports`."""
        return True

    @abstractmethod
    def fit_code(self) -> Iterator[str]: ...

    def standardising_code(self) -> Iterator[str]:
        """Code that puts a matrix of standardised columns in `d` for each part's terms, where that is needed."""
        if not self.is_standardised:
            return
        yield from (R_SOURCE.read_text("utf-8").strip(), *self.used_rows_code())
        for name, (design, prefix) in self._matrices.items():
            terms = self.right_side(replace(design, offsets=()))
            yield f"{name} <- standardise(~{terms}{f', {r_string(prefix)}' * bool(prefix)})"
            yield f"d${name} <- {name}$columns"

    def used_rows_code(self) -> Iterator[str]:
        """Code for `used`, which says of each row of `d` whether it is complete and has weight."""
        formula, weights = self.model.design.formula, self.model.spec.weights
        variables = [formula.response, *formula.all_variables, *formula.all_offsets, *formula.group_variables]
        variables += [formula.correlation.time, *formula.correlation.group] if formula.correlation else []
        variables = [node for node in variables if node not in formula.all_smooths]
        variables += map(Name, names_in(*formula.all_smooths))
        as_terms = tuple((call("I", node),) for node in dict.fromkeys([*variables, *formula.all_removed]))
        every = self.right_side(Formula(formula.response, as_terms))
        yield f"used <- complete.cases(model.frame(~{every}, d, na.action = na.pass))"
        yield from [f"used <- used & (d${self.names[str(weights)]} > 0) %in% TRUE"] if weights else []

    @property
    def _matrices(self) -> dict[str, tuple[Formula, str]]:
        """Each design's formula and the prefix of its coefficients, by a matrix name that no column can have."""
        prefixes = [""] if self.model.categories else [part.prefix for part in self.model.parts]
        designs = self.model.joint.designs if self.model.joint else [self.model.design]
        pairs = zip((".X", ".Z"), designs, prefixes, strict=False)
        return {name: (design.formula, prefix) for name, design, prefix in pairs}

    def as_fitted(self, formula: Formula, index: int = 0) -> Formula:
        """The formula's first or second part as R fits it: on the standardised matrix, if there is one."""
        return with_matrix_term(formula, (".X", ".Z")[index]) if self.is_standardised else formula

    def back_matrix_code(self) -> Iterator[str]:
        """Code for the matrix `back`, which takes estimates on standardised columns to the original scale."""
        blocks = [f"{name}$back" for name in self._matrices]
        if len(blocks) == 1:
            yield f"back <- {blocks[0]}"
        else:
            yield f"back <- as.matrix(Matrix::bdiag({', '.join(blocks)}))"
            yield f"rownames(back) <- c({', '.join(f'rownames({block})' for block in blocks)})"

    def unstandardising_code(self) -> Iterator[str]:
        if self.is_standardised:
            yield from (*self.back_matrix_code(), "estimate <- drop(back %*% estimate)", "V <- back %*% V %*% t(back)")

    def estimates_code(self) -> Iterator[str]:
        lost = bool(self.model.fit.aliased.any())
        yield "estimate <- coef(fit)" + "[!is.na(coef(fit))]" * lost
        yield "V <- vcov(fit)" + "[names(estimate), names(estimate), drop = FALSE]" * lost

    def scores_code(self) -> Iterator[str]:
        """Code for `scores`: each row's contribution to the score, with a column for each row of `V`."""
        yield "scores <- sandwich::estfun(fit)"

    def inference_code(self) -> Iterator[str]:
        if self.model.errors.is_robust:
            yield "# Robust errors, from each row's contribution to the score"
            yield from self.scores_code()
            yield from ["scores <- scores %*% solve(back, tol = 0)"] * self.is_standardised
            yield from self.errors.sandwich_code()
        yield from self.errors.df_code()

    def own_df_code(self, package: str) -> Iterator[str]:
        yield f"# {package} has no Satterthwaite's degrees of freedom, so these are GLM Explorer's."
        yield wrap_call("df <- c(", own_df_numerals(self.model, "Inf"))

    def interval_code(self) -> Iterator[str]:
        if self.model.errors.has_profile:
            yield from comment("Wald intervals. The page profiles the likelihood, which R cannot do here.")
        yield WALD_LIMITS

    def printing_code(self) -> Iterator[str]:
        yield "print(results, digits = 4)"
        if math.isfinite(self.model.fit.log_likelihood) and (aic := self.aic_expression()):
            yield f'cat("AIC:", {aic}, "\\n")'
        if has_theta(self.model):
            yield f'cat("Theta:", {self.theta_expression()}, "\\n")'

    def aic_expression(self) -> str | None:
        """The R expression for the page's AIC, in which an infinite θ counts as a parameter. None if there is none."""
        return "AIC(fit)" + " + 2" * (self.model.shape.get("theta") == math.inf)

    def theta_expression(self) -> str:
        return "fit$theta"

    def fit_call(self, function: str, *arguments: str) -> str:
        return wrap_call(f"fit <- {function}(", [self.formula_code(), "data = d", *self.weight_arguments(), *arguments])

    def weight_arguments(self) -> list[str]:
        if (name := self.model.spec.weights) is None:
            return []
        some_are_zero = "of weight zero" in self.model.frame.dropped
        return [f"weights = {self.names[name]}", *[f"subset = {self.names[name]} > 0"] * some_are_zero]

    def weight_arguments_of_mean_one(self) -> list[str]:
        """The arguments for weights where their size matters, so that sampling ones get the page's mean of 1."""
        given = RAdapter.weight_arguments(self)
        if self.model.spec.weighting == "sampling":
            given[0] += f" / {self.outline.mean_weight:.15g}"
        return given

    def formula_code(self) -> str:
        if self.is_standardised:
            return self.two_sided_code(parse(write_formula(self.as_fitted(self.model.design.formula.sides[0]))))
        return self.two_sided_code(self.outline.formula)

    def two_sided_code(self, tree: Node) -> str:
        assert isinstance(tree, Call)
        return self.to_r(call("~", self.r_response(tree.arguments[0]), tree.arguments[1]))

    def right_side(self, part: Formula) -> str:
        """The R code for the right-hand side of one part of the formula."""
        tree = parse(write_formula(Formula(Name("y"), part.terms, intercept=part.intercept, offsets=part.offsets)))
        assert isinstance(tree, Call)
        return self.to_r(tree.arguments[1])

    def to_r(self, tree: Node) -> str:
        """The R code for a formula's tree, with each smooth's k spelled out, as mgcv has a default of its own."""
        sizes = {smooth.node: Constant(float(smooth.k)) for smooth in self.model.smooths}

        def spelled_out(node: Node) -> Node:
            if not isinstance(node, Call) or node not in sizes:
                return node
            return replace(node, keywords=tuple((dict(node.keywords) | {"k": sizes[node]}).items()))

        return self.names.formula(rewritten(tree, spelled_out), self.model)

    def r_response(self, node: Node) -> Node:
        """The response for R: categories become a factor with the page's levels, in the page's order."""
        model, values = self.model, self.model.frame.values[self.model.design.formula.response]
        if not model.categories:
            return node if model.response.event is None else call("factor", node)
        if not isinstance(values, Factor) or values.levels == LOGICAL:
            return call("factor", node)
        if isinstance(node, Name) and values.levels == model.categories:
            return node
        return call("factor", node, levels=call("c", *map(Constant, model.categories)))
