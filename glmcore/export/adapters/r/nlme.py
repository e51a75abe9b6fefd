"""Adapters for `nlme::gls` and `nlme::lme`, which fit linear models with correlated residuals."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise

import numpy as np

from glmcore.design.groups import Groups
from glmcore.export.adapters.r.base import RAdapter
from glmcore.export.adapters.r.standardising import standard_slopes_comment, with_standard_slopes
from glmcore.export.scripts.outline import ScriptOutline, numeral, wrap_call
from glmcore.export.scripts.r_expressions import RNames, r_string, r_vector
from glmcore.formula.functions import LEARNERS
from glmcore.formula.syntax import Name, Node, call, is_call, unparse, walk
from glmcore.formula.terms import Formula
from glmcore.formula.values import Factor
from glmcore.models import features
from glmcore.models.model import Model


class GlsAdapter(RAdapter):
    families = ("gaussian",)
    supports = (features.BASIC | features.CORRELATION | {"method=ml"}) - {"weighting=frequency"}
    libraries = ("nlme",)

    def __init__(self, outline: ScriptOutline, names: RNames) -> None:
        # nlme evaluates a formula on the complete rows alone, which would move knots and centres.
        formula = (model := outline.analysis.model).design.formula
        variables = (formula.response, *formula.all_variables, *formula.all_offsets)
        learners = [node for node in variables if any(is_call(part, *LEARNERS) for part in walk(node))]
        self.made_first = {node: Name(unparse(node)) for node in learners if model.frame.dropped}
        super().__init__(outline, RNames([*names, *(name.name for name in self.made_first.values())]))
        self.names |= names
        self.is_standardised = bool(model.fit.aliased.any())  # nlme takes no column that repeats others

    @classmethod
    def can_fit(cls, model: Model) -> bool:
        return bool(model.correlation)

    def fit_code(self) -> Iterator[str]:
        yield from self.data_code()
        control = "control = glsControl(msMaxIter = 500, apVar = FALSE)"
        yield from self.fitting_code("gls", ".series" * bool(self.model.correlation.term.group), control)

    def data_code(self) -> Iterator[str]:
        """Code that leaves in `d` only the rows used, in order, with each one's `.series` and `.time`."""
        correlation = self.model.correlation
        for node, name in self.made_first.items():
            yield f"d${self.names[name.name]} <- with(d, {self.to_r(node)})"
        yield from () if self.is_standardised else self.used_rows_code()
        yield from [self.labels_code(".series", correlation.term.group)] if correlation.term.group else []
        yield from self.grouping_code()
        time = f"with(d, {self.to_r(correlation.term.time)})"
        if isinstance(self.model.frame.values[correlation.term.time], Factor):
            yield wrap_call(f"d$.time <- match({time}, c(", map(r_string, correlation.visits), "))")
        else:
            yield f"d$.time <- {time}"
        yield "d <- droplevels(d[used, ])"
        if (found := correlation.autoregression) is None:
            yield "d$.time <- match(d$.time, sort(unique(d$.time)))"
        elif found.unit != 1:
            yield f"d$.time <- (d$.time - {self._time_origin_code()}) / {numeral(found.unit)}  # in usual steps"
        yield f"d <- d[order({'d$.series, ' * bool(correlation.term.group)}d$.time), ]"

    def _time_origin_code(self) -> str:
        return "ave(d$.time, d$.series, FUN = min)" if self.model.correlation.term.group else "min(d$.time)"

    def grouping_code(self) -> list[str]:
        return []

    def labels_code(self, name: str, variables: tuple[Node, ...]) -> str:
        codes = [f"as.integer(factor({self.to_r(node)}))" for node in variables]
        labels = f"paste({', '.join(codes)})" if codes[1:] else self.to_r(variables[0])
        return f"d${name} <- with(d, factor({labels}))"

    def fitting_code(self, function: str, within: str, *options: str) -> Iterator[str]:
        correlation, form = self.model.correlation, "form = ~.time" + f" | {within}" * bool(within)
        if found := correlation.autoregression:
            yield "# The search starts near GLM Explorer's correlation, as the likelihood can have several peaks."
            start = np.clip(found.between(np.array(found.unit)), -0.99 if found.may_be_negative else 0.01, 0.99)
            structure = f"{'corAR1' if found.may_be_negative else 'corCAR1'}({start:.2f}, {form})"
        else:
            structure = f"corSymm({form})"
        method = f'method = "{"REML" if correlation.is_reml else "ML"}"'
        yield self.fit_call(function, f"correlation = {structure}", method, *options)

    def weight_arguments(self) -> list[str]:
        model = self.model
        parts = ["varIdent(form = ~1 | .time)"] * bool(model.correlation.unstructured)
        parts += [f"varFixed(~I(1 / {self.names[model.spec.weights]}))"] if model.spec.weights is not None else []
        return [f"weights = varComb({', '.join(parts)})"] if parts[1:] else [f"weights = {part}" for part in parts]

    def terms_code(self, part: Formula) -> str:
        terms = tuple(tuple(self.made_first.get(node, node) for node in term) for term in part.terms)
        return self.right_side(replace(part, terms=terms, offsets=()))

    def formula_code(self) -> str:
        """The formula with any offsets taken from the response, as nlme has none."""
        formula = self.model.design.formula
        response, *offsets = (self.made_first.get(node, node) for node in (formula.response, *formula.offsets))
        if offsets:
            response = call("I", call("+", call("(", response), *(call("-", call("(", each)) for each in offsets)))
        return f"{self.to_r(response)} ~ {self.terms_code(self.as_fitted(formula))}"

    def estimates_code(self) -> Iterator[str]:
        yield from (f"estimate <- {'fixef' if self.model.is_mixed else 'coef'}(fit)", "V <- vcov(fit)")

    def inference_code(self) -> Iterator[str]:
        return self.own_df_code("nlme")

    def aic_expression(self) -> str:
        """The expression for AIC. A restricted likelihood depends on the columns' units."""
        return "AIC(fit)" + " - 2 * sum(log(abs(diag(back))))" * (
            self.is_standardised and self.model.correlation.is_reml
        )

    def printing_code(self) -> Iterator[str]:
        yield from super().printing_code()
        if (found := self.model.correlation.autoregression) is None:
            yield f"# The visits are numbered in the order {r_vector(map(r_string, self.model.correlation.visits))}."
            yield from ("print(fit$modelStruct$corStruct)", "print(fit$modelStruct$varStruct)")
            return
        yield "phi <- coef(fit$modelStruct$corStruct, unconstrained = FALSE)[[1]]"
        yield from [f"phi <- sign(phi) * abs(phi)^(1 / {numeral(found.unit)})  # one unit apart"] * (found.unit != 1)
        yield from ('cat("Phi:", phi, "\\n")', 'cat("Sigma:", fit$sigma, "\\n")')


def nested_groupings(model: Model) -> list[Groups] | None:
    """The groupings from the outermost in, or None if any two are crossed."""
    ordered = sorted(model.random_effects.groupings, key=lambda groups: groups.count)
    return ordered if all(inner.is_constant(outer.codes) for outer, inner in pairwise(ordered)) else None


class LmeAdapter(GlsAdapter):
    supports = GlsAdapter.supports | {"random"}

    @classmethod
    def can_fit(cls, model: Model) -> bool:
        return bool(model.correlation) and model.is_mixed and nested_groupings(model) is not None

    @property
    def groupings(self) -> dict[str, Groups]:
        """The groupings by their columns in the script, from the outermost in. The last may be the series."""
        count = self.model.correlation.series.count
        named = {f".group{i}": groups for i, groups in enumerate(nested_groupings(self.model) or (), 1)}
        *outer, (name, innermost) = named.items()
        return dict([*outer, (".series" if innermost.count == count else name, innermost)])

    def grouping_code(self) -> list[str]:
        return [self.labels_code(name, each.variables) for name, each in self.groupings.items() if name != ".series"]

    def fit_code(self) -> Iterator[str]:
        yield from self.data_code()
        random = ", ".join(f"{name} = {self._effects_code(groups)}" for name, groups in self.groupings.items())
        within = "/".join(dict.fromkeys([*self.groupings, ".series"]))
        control = "control = lmeControl(msMaxIter = 500, msMaxEval = 2000, apVar = FALSE, returnObject = TRUE)"
        yield from self.fitting_code("lme", within, f"random = list({random})", control)

    def _effects_code(self, groups: Groups) -> str:
        model, blocks = self.model, []
        for term in (each.term for each in model.random_effects.terms if each.groups is groups):
            for block in term.blocks:
                scaled = with_standard_slopes(model, block)
                blocks.append(f"~{self.terms_code(Formula(Name('y'), scaled.slopes, scaled.intercept))}")
        return f"pdBlocked(list({', '.join(blocks)}))" if blocks[1:] else blocks[0]

    def printing_code(self) -> Iterator[str]:
        yield from super().printing_code()
        yield from standard_slopes_comment(self.model)
        yield "print(VarCorr(fit))"
