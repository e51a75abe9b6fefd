"""The parts of an R script that fit each filled set and pool the fits, and the file of filled values that it reads."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from glmcore.errors import listing
from glmcore.export.adapters.r.base import WALD_LIMITS
from glmcore.export.analysis import FittedAnalysis
from glmcore.export.scripts.outline import comment, indented, numeral, wrap_call
from glmcore.export.scripts.r_expressions import RNames, r_string
from glmcore.formula.factors import LEVEL_FUNCTIONS
from glmcore.formula.syntax import Call, names_in
from glmcore.formula.values import LOGICAL, Factor
from glmcore.inference.pooled import LEAST_SHARE

_AS_OBSERVED = """\
as_observed <- function(learn) function(x, ...) {
  seen <- eval(substitute(x), observed, parent.frame())
  learned <- learn(seen[!is.na(seen)], ...)
  if (is.null(attr(learned, "class"))) {
    centre <- attr(learned, "scaled:center")
    spread <- attr(learned, "scaled:scale")
    base::scale(x, if (is.null(centre)) FALSE else centre, if (is.null(spread)) FALSE else spread)
  } else predict(learned, x)
}"""
_LEARNERS = {"ns": "splines", "bs": "splines", "poly": "stats", "scale": "base"}

_RUBINS_RULES = """\
# Rubin's rules, with Barnard and Rubin's degrees of freedom, as in mice::pool
m <- length(sets)
estimates <- do.call(rbind, lapply(sets, `[[`, "estimate"))
estimate <- colMeans(estimates)
between <- (1 + 1 / m) * cov(estimates)
V <- Reduce(`+`, lapply(sets, `[[`, "V")) / m + between
share <- pmax(diag(between) / diag(V), {least})
complete <- sets[[{typical}]]$df
complete[is.infinite(complete)] <- {residual_df}
df <- 1 / (share^2 / (m - 1) + (complete + 3) / ((complete + 1) * complete * (1 - share)))"""


def filled_values_name(analysis: FittedAnalysis) -> str:
    return f"{analysis.data.stem}-filled.csv"


def filled_values_file(analysis: FittedAnalysis) -> str:
    """Every set's values as CSV. Rows, columns and levels go by their positions, so it holds numbers alone."""
    sets, parts = analysis.model.imputation, []
    for place, draw in enumerate(sets.draws, 1):
        for number, column in enumerate(sets.columns, 1):
            values = column.values(draw[column.name])
            cells = values.codes + 1 if isinstance(values, Factor) else np.asarray(values)
            parts.append(pd.DataFrame({"set": place, "row": column.gaps.rows + 1, "column": number, "value": cells}))
    return pd.concat(parts).to_csv(index=False, lineterminator="\n")


@dataclass(frozen=True)
class PooledScript:
    analysis: FittedAnalysis
    names: RNames

    def comments(self) -> list[str]:
        return comment(
            f"It also reads {filled_values_name(self.analysis)}, from the Paper tab. That holds the values that "
            "GLM Explorer filled in, as R's mice would draw others that ignore the model's terms and groups."
        )

    def learning_code(self, choosing: list[str]) -> Iterator[str]:
        """Code that gives every set the knots and centres of the observed values. Otherwise they would not pool."""
        model = self.analysis.model
        calls = [
            node for node in model.frame.learned if isinstance(node, Call) and node.function not in LEVEL_FUNCTIONS
        ]
        used = {node.function for node in calls if set(names_in(node)).intersection(model.imputation.names)}
        if held := sorted(used & _LEARNERS.keys()):
            yield "# Every set has the knots and centres of the values that were observed."
            yield from ("observed <- local({", *indented([*choosing, "d"]), "})", _AS_OBSERVED)
            yield from (f"{name} <- as_observed({_LEARNERS[name]}::{name})" for name in held)
        if others := listing(f"{name}()" for name in sorted(used - _LEARNERS.keys())):
            yield from comment(f"R works out {others} anew in each set, so its figures may differ a little.")

    def fitting_code(self, sections: Iterable[Iterable[str]], shown: str) -> Iterator[str]:
        yield "fit_set <- function(own) {"
        yield from indented([*self._filling_code(), *(line for section in sections for line in section)])
        yield f"  shown <- {shown or 'seq_along(estimate)'}"
        yield "  df <- rep_len(df, length(estimate))[shown]"
        yield from ("  list(estimate = estimate[shown], V = as.matrix(V)[shown, shown, drop = FALSE], df = df)", "}")
        yield f"filled <- read.csv({r_string(filled_values_name(self.analysis))})"
        yield "sets <- lapply(split(filled, filled$set), fit_set)"

    def _filling_code(self) -> Iterator[str]:
        for number, column in enumerate(self.analysis.model.imputation.columns, 1):
            yield f"gaps <- own[own$column == {number}, ]"
            target, levels = f"d${self.names[column.name]}[gaps$row] <- ", column.column.levels
            if levels == LOGICAL:
                yield f"{target}gaps$value == 2"
            else:
                yield (
                    wrap_call(f"{target}c(", map(r_string, levels), ")[gaps$value]")
                    if levels
                    else f"{target}gaps$value"
                )

    def pooling_code(self) -> Iterator[str]:
        model = self.analysis.model
        residual_df = numeral(model.errors.classical.residual_df)  # type: ignore[attr-defined]
        yield _RUBINS_RULES.format(
            least=numeral(LEAST_SHARE), typical=model.imputation.typical + 1, residual_df=residual_df
        )

    def interval_code(self) -> Iterator[str]:
        yield WALD_LIMITS
        yield from ("results$df <- df", "results$missing_information <- share + (1 - share) * 2 / (df + 3)")

    def printing_code(self) -> Iterator[str]:
        yield "print(results, digits = 4)"
