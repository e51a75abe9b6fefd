"""R code for each table of one model that R has a counterpart of."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NoReturn

from glmcore.comparison.crude import crude_models
from glmcore.effects.counterfactuals import Counterfactuals
from glmcore.effects.subgroups import with_interaction
from glmcore.errors import InputError
from glmcore.export.adapters.r.base import RAdapter
from glmcore.export.adapters.r.penalised import PenalisedAdapter
from glmcore.export.scripts.outline import indented, numeral, wrap_call
from glmcore.export.scripts.r_expressions import r_string, r_vector
from glmcore.export.table_calls import TableCall
from glmcore.formula.editing import factor_columns
from glmcore.formula.syntax import names_in
from glmcore.formula.terms import term_label
from glmcore.formula.values import LOGICAL, Factor
from glmcore.models import features
from glmcore.models.model import Model

_LINKS = {"identity", "log", "logit", "probit", "cloglog", "cauchit", "inverse", "sqrt"}
_ADJUSTMENTS = {"tukey": "tukey", "dunnett": "mvt", "holm": "holm", "none": "none"}


@dataclass(frozen=True)
class TableWriter:
    model: Model
    adapter: RAdapter
    model_code: Callable[[Model], list[str]]  # which fits a model to `d`, and leaves its `results`
    choosing: list[str]  # the code that applies the ranges, where each filled set has it to itself
    start: list[str]  # which leaves `d` and `fit`, where the model is not the script's own

    def code(self, call: TableCall) -> list[str]:
        """The code for a call of `glmcore`. Raises InputError where R has no counterpart."""
        writers: dict[str, Callable[..., Iterable[str]]] = {
            "coefficients": lambda level: ["results"],
            "statistics": self._statistics,
            "variance_components": self._variance_components,
            "describe": self._describe,
            "numbers_by_visit": self._numbers_by_visit,
            "proportional_hazards": self._proportional_hazards,
            "missing_pattern": self._missing_pattern,
            "missing_differences": self._missing_differences,
            "crude_and_adjusted": self._crude_and_adjusted,
            "term_tests": self._term_tests,
            "drop_one": self._drop_one,
            "marginal_means": self._marginal_means,
            "contrasts": self._contrasts,
            "marginal_effects": self._marginal_effects,
            "risks": self._risks,
            "slopes": self._slopes,
            "johnson_neyman": self._johnson_neyman,
            "subgroups": self._subgroups,
        }
        if self.model.penalty:  # the others rest on a covariance
            plain = ("coefficients", "describe", "missing_pattern", "missing_differences")
            writers = {name: writers[name] for name in plain} | {"penalty_path": self._penalty_path}
        return [*self.start, *writers.get(call.function, no_counterpart)(**call.arguments)]

    @property
    def is_plain_glm(self) -> bool:
        """Whether `fit` is R's own `glm` of it, so that R's functions of a fit give the page's figures."""
        model = self.model
        return bool(model.glm) and model.features <= features.BASIC and model.frequencies is None and not model.shape

    def _name(self, name: str) -> str:
        return r_string(self.adapter.names[name])

    def _value(self, name: str, value: Any) -> str:
        column = self.model.column(name)
        if isinstance(column, Factor):
            return str(value) if column.levels == LOGICAL and value in LOGICAL else r_string(str(value))
        return numeral(float(value))

    def _describe(self, columns: list[str], by: str | None, weights: str | None, subject: str | None) -> Iterator[str]:
        yield from self.choosing
        if weights:
            yield f"d <- d[rep(seq_len(nrow(d)), pmax(d[[{self._name(weights)}]], 0, na.rm = TRUE)), ]"
        if subject:
            yield f"subjects <- split(seq_len(nrow(d)), d[[{self._name(subject)}]], drop = TRUE)"
            yield "d <- data.frame(lapply(d, function(x) x[sapply(subjects, function(at) at[!is.na(x[at])][1])]))"
        for name in sorted(factor_columns(self.model.design.formula).intersection(columns)):
            yield f"d[[{self._name(name)}]] <- factor(d[[{self._name(name)}]])"
        yield f"describe(d, {r_vector(map(self._name, columns))}{f', {self._name(by)}' if by else ''})"

    def _statistics(self) -> Iterator[str]:
        if self.model.imputation or not self.model.glm:
            no_counterpart()
        yield "summary(fit)"

    def _penalty_path(self) -> Iterator[str]:
        adapter, spec, path = self.adapter, self.model.spec, self.model.penalty.path
        if not (isinstance(adapter, PenalisedAdapter) and adapter.uses_glmnet) or self.model.frequencies is not None:
            no_counterpart()
        if spec.folds:
            yield f"folds <- as.integer(factor(d[[{self._name(spec.folds)}]][used]))"
        else:
            yield from ("# R draws other folds than the page did, so its deviances differ a little.", "set.seed(0)")
            units = f"d[[{self._name(spec.cluster)}]][used]" if spec.cluster else "seq_len(nrow(X))"
            yield f"units <- as.integer(factor({units}))"
            yield f"folds <- sample(rep_len(1:{path.folds}, max(units)))[units]"
        first, last = map(numeral, path.strengths[[0, -1]])
        yield f"strength <- exp(seq(log({first}), log({last}), length.out = {len(path.strengths)}))"
        yield "glmnet::glmnet.control(factory = TRUE)"
        yield wrap_call("cv <- glmnet::cv.glmnet(", [*adapter.glmnet_arguments("strength"), "foldid = folds"])
        yield "with(cv, data.frame(strength = lambda / mean(is_penalised), deviance = cvm, std_error = cvsd))"

    def _variance_components(self, level: float) -> Iterator[str]:
        if self.model.imputation or self.adapter.is_standardised or self.model.smooths:
            no_counterpart()
        yield "nlme::VarCorr(fit)"

    def _proportional_hazards(self) -> Iterator[str]:
        if self.model.imputation:
            no_counterpart()
        yield "survival::cox.zph(fit)"

    def _numbers_by_visit(self, by: str | None) -> Iterator[str]:
        if self.model.imputation:
            no_counterpart()
        formula = self.model.design.formula
        cells = [self.adapter.to_r(self.model.correlation.term.time), *([self.adapter.names[by]] if by else [])]
        yield from self.adapter.used_rows_code()
        yield f"aggregate({self.adapter.to_r(formula.response)} ~ {' + '.join(cells)}, d[used, ],"
        yield "  function(y) c(n = length(y), mean = mean(y), sd = sd(y)))"

    def _drop_one(self) -> Iterator[str]:
        if not self.is_plain_glm or not self.model.family.fixed_dispersion:
            no_counterpart()
        yield from (*self._same_rows(), *self.model_code(self.model), 'drop1(fit, test = "Chisq")')

    def _risks(self, columns: list[str], step: float, level: float) -> Iterator[str]:
        model, (name,) = self.model, columns
        if not model.glm or model.link.name not in _LINKS or model.response.weights.std():
            no_counterpart()
        yield from self._frame(model)
        levels, own = Counterfactuals(model)[name].contrast_levels, f"rows[[{self._name(name)}]]"
        settings = {label: self._value(name, at) for label, at in levels.items()}
        settings = settings or {"as they are": own, "raised": f"{own} + {numeral(step)}"}
        listed = ", ".join(f"{r_string(label)} = {value}" for label, value in settings.items())
        yield f'risks(own, rows, {self._name(name)}, list({listed}), make.link("{model.link.name}"))'

    def _gaps(self) -> Iterator[str]:
        yield from self.choosing
        names = [name for name in self.model.design.formula.names if name in self.model.table]
        yield f"gaps <- is.na(d <- d[{r_vector(map(self._name, names))}])"

    def _missing_pattern(self) -> Iterator[str]:
        yield from self._gaps()
        yield 'table(missing = apply(gaps, 1, function(row) paste(names(which(row)), collapse = ", ")))'

    def _missing_differences(self) -> Iterator[str]:
        yield from self._gaps()
        yield 'describe(cbind(d, .incomplete = rowSums(gaps) > 0), names(d), ".incomplete")'

    def _same_rows(self) -> list[str]:
        """Code that blanks the response of the other rows. They stay, as knots and centres are learned from them."""
        response = self._name(next(n for n in names_in(self.model.design.formula.response) if n in self.model.table))
        return [] if self.model.imputation else [*self.adapter.used_rows_code(), f"d[!used, {response}] <- NA"]

    def _crude_and_adjusted(self, level: float) -> Iterator[str]:
        yield from (
            "# On the scale of the link, for one unit. The adjusted ones are printed above.",
            *self._same_rows(),
        )
        yield "crude <- list()"
        for term, alone in crude_models(self.model):
            yield f"crude[[{r_string(term_label(term))}]] <- try(local({{"
            yield from (*indented([*self.model_code(alone), "results"]), "}))")
        yield "crude"

    def _term_tests(self, type: int) -> Iterator[str]:
        model, kind = self.model, {2: 2, 3: 3}[type]
        is_plain = model.glm or model.is_time_to_event or (model.is_linear and not model.spec.dispersion)
        has_own_df = model.errors.choice.survey or model.errors.choice.is_cr2
        is_plain = is_plain and not (model.imputation or model.smooths or model.spec.method == "firth")
        if not is_plain or self.adapter.is_standardised or has_own_df or model.frequencies is not None:
            no_counterpart()
        if kind == 3:
            yield 'usual <- options(contrasts = c("contr.sum", "contr.poly"))'
            yield from (*self.model_code(model), "options(usual)")
        if model.is_mixed and not model.correlation:
            yield f"anova(fit, type = {kind})"
            return
        is_f = model.glm and not model.family.fixed_dispersion
        test = ', test.statistic = "F"' * bool(is_f)
        if model.errors.is_robust:
            wald = ', test.statistic = "Wald"' * (not model.is_linear or model.spec.weights is not None)
            yield f"car::Anova(fit, type = {kind}, vcov. = V{wald})"
        else:
            yield f"car::Anova(fit, type = {kind}{test})"

    def _frame(self, model: Model) -> Iterator[str]:
        """Code for the `rows` used and their model `frame`, where one linear predictor gives the mean."""
        is_simple = len(model.parts) == 1 and model.predictions.averaging_scale == "link" and not model.smooths
        if not is_simple or model.imputation or model.fit.aliased.any() or model.frequencies is not None:
            no_counterpart()
        yield from (*self.adapter.used_rows_code(), "rows <- d[used, ]")
        terms = self.adapter.right_side(model.design.formula)
        yield f"frame <- model.frame(~{terms}, d, subset = used, drop.unused.levels = TRUE)"
        yield "own <- list(frame = frame, estimate = estimate, V = V, df = min(df))"

    def _grid(self, by: str, at: dict[str, Any]) -> Iterator[str]:
        model = self.model
        if model.stratified or model.link.name not in _LINKS:
            no_counterpart()
        yield from self._frame(model)
        yield "kept <- seq_len(ncol(model.matrix(terms(frame), frame)))"
        held = ", ".join(f"{self.adapter.names[name]} = {self._value(name, value)}" for name, value in at.items())
        yield "grid <- emmeans::qdrg(terms(frame), droplevels(rows), estimate[kept], V[kept, kept], min(df),"
        yield f'  link = "{model.link.name}", at = list({held}))'
        yield from ['grid <- update(grid, tran = "log")'] * bool(
            model.back_transform and model.back_transform.log_rate == 1
        )
        yield f"means <- emmeans::emmeans(grid, {by})"

    def _marginal_means(self, by: list[str], level: float, **_: Any) -> Iterator[str]:
        yield from self._grid(r_vector(map(self._name, by[::-1])), {})
        yield 'summary(means, type = "response", level = level)'

    def _contrasts(
        self, by: str, adjust: str, at: dict[str, Any] | None, against: str | None, **_: Any
    ) -> Iterator[str]:
        yield from self._grid(self._name(by), at or {})
        levels = list(Counterfactuals(self.model).settings(by))
        method = '"revpairwise"' if against is None else f'"trt.vs.ctrl", ref = {levels.index(against) + 1}'
        adjusted = f'adjust = "{_ADJUSTMENTS[adjust]}"'
        yield f'summary(emmeans::contrast(means, {method}), type = "response", infer = TRUE, level = level, {adjusted})'

    def _effect(self, model: Model, name: str, rows: str = "rows", on_link: bool = False) -> str:
        levels = Counterfactuals(model)[name].contrast_levels.values()
        is_averaged = not (on_link or model.stratified or model.link.name == "identity")
        is_plain = model.glm and model.link.name in _LINKS and not model.response.counts.std()
        if (is_averaged and not is_plain) or (model.back_transform and not on_link):
            no_counterpart()
        link = f', make.link("{model.link.name}")' * is_averaged
        return (
            f"average_effect(own, {rows}, {self._name(name)}, {r_vector(self._value(name, at) for at in levels)}{link})"
        )

    def _held(self, name: str, value: Any) -> str:
        return f"replace(rows, {self._name(name)}, {self._value(name, value)})"

    def _listed(self, effects: Iterable[tuple[str, str]]) -> Iterator[str]:
        yield from (
            "effects <- list(",
            ",\n".join(f"  {r_string(name)} = with_interval(own, {code})" for name, code in effects),
            ")",
        )

    def _marginal_effects(self, **_: Any) -> Iterator[str]:
        yield from self._frame(model := self.model)
        yield from self._listed((name, self._effect(model, name)) for name in Counterfactuals(model).mean_predictors)

    def _slopes(self, of: str, by: str, at: Any, **_: Any) -> Iterator[str]:
        yield from self._frame(model := self.model)
        places = Counterfactuals(model).settings(by, at).items()
        yield from self._listed((label, self._effect(model, of, self._held(by, value))) for label, value in places)

    def _johnson_neyman(self, of: str, by: str, level: float) -> Iterator[str]:
        yield from self._frame(model := self.model)
        at_zero, at_one = (self._effect(model, of, self._held(by, value), on_link=True) for value in (0, 1))
        yield from (f"line <- rbind({at_zero}, {at_one})", "line[2, ] <- line[2, ] - line[1, ]")
        yield "A <- tcrossprod(line[, 1]) - qt((1 + level) / 2, min(df))^2 * line[, -1] %*% V %*% t(line[, -1])"
        yield "if (det(A) < 0) sort((-A[1, 2] + c(-1, 1) * sqrt(-det(A))) / A[2, 2]) else numeric()"

    def _subgroups(self, of: str, by: str, level: float) -> Iterator[str]:
        larger, column, _ = with_interaction(self.model, of, by)
        if column != by:
            no_counterpart()
        yield from (f"d <- d[!is.na(d[[{self._name(by)}]]), ]", *self.model_code(larger), *self._frame(larger))
        places = Counterfactuals(larger).settings(by).items()
        yield from self._listed((label, self._effect(larger, of, self._held(by, at), True)) for label, at in places)
        with suppress(InputError):
            yield from [f"effects$interaction <- {list(self._term_tests(2))[-1]}", "effects"]


def no_counterpart(**_: Any) -> NoReturn:
    raise InputError("R has no counterpart of this table.")
