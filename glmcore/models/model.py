"""A fitted model, put together from its parts, and the spec that gives it. Each refers to the other."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, fields, replace
from numbers import Real
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from glmcore.errors import InputError, TooManyCoefficientsError, listing
from glmcore.families import Response, family_for
from glmcore.formula.arguments import Learned
from glmcore.formula.back_transform import BackTransform, back_transform
from glmcore.formula.evaluation import Evaluator
from glmcore.formula.survival import measured_part
from glmcore.formula.syntax import Node
from glmcore.formula.terms import Formula
from glmcore.formula.values import Factor, take_rows
from glmcore.labels import NO_LABELS, Labels
from glmcore.limits import LOCAL, Limits
from glmcore.models.absent import absent
from glmcore.models.build import chosen_errors, fit_to_rows, refuse_unsupported
from glmcore.models.correlation import ResidualCorrelation
from glmcore.models.data import ModelData
from glmcore.models.fit import Fit
from glmcore.models.glm import GlmFit
from glmcore.models.imputed.build import impute, pool
from glmcore.models.imputed.sets import NO_IMPUTATION, Imputation, SetFitter
from glmcore.models.joint import JointFit
from glmcore.models.parts import build_model_parts, refuse_unusable_errors
from glmcore.models.penalised.build import why_no_penalty
from glmcore.models.penalised.parts import refuse_test
from glmcore.models.penalised.penalty import ChosenPenalty
from glmcore.models.prediction import Predictions
from glmcore.models.random_effects import RandomEffects
from glmcore.models.residuals import Residuals
from glmcore.models.smooths import Smooth, build_smooths
from glmcore.models.spec import FitOptions, Range, rows_with_labels, wrong_type_message
from glmcore.models.standard_errors import StandardErrors
from glmcore.models.stratified import StratifiedFit
from glmcore.models.submodels import Submodels
from glmcore.preparation.recipe import Recipe
from glmcore.support.arrays import Floats, Integers, Mask
from glmcore.support.lazy import cached_property

# A row's own group where that is known; one whose effects are zero; one not yet seen; or the average over all.
GROUPS = ("own", "typical", "new", "average")
_USED = "is used "  # the name of a column that marks rows, which ends as none that was read from a file can


@dataclass(frozen=True)
class ModelSpec(FitOptions):
    """Everything that decides a fit, as one frozen value: the cache key, a link's content, a remedy's result."""

    @classmethod
    def of(cls, model: "Model") -> "ModelSpec":
        """The model's spec, with its link and its kind of weights spelt out."""
        return model.spec

    def fit(self, data: pd.DataFrame | Recipe, limits: Limits = LOCAL) -> "Model":
        """Fit the model. Rows are restricted first, so knots and centres come from the rows that stay."""
        if not isinstance(data, pd.DataFrame | Recipe):
            raise InputError(wrong_type_message("data"))
        recipe = data if isinstance(data, Recipe) else Recipe.of(data.copy(deep=False))
        if self.missing is None or self.penalty:  # which refuses to fill
            return self._fit_rows(recipe, limits)
        self.refuse_unknown_values()

        def fit_set(plain: ModelSpec, table: pd.DataFrame, learned: dict[Node, Learned]) -> Model:
            return plain._fit_rows(replace(recipe, table=table), limits, learned)

        if (found := impute(self, recipe.table, limits, fit_set)) is None:
            return replace(self.on_complete_rows._fit_rows(recipe, limits), chosen_spec=self)
        return _pooled_model(recipe, found)

    def _fit_rows(self, recipe: Recipe, limits: Limits, learned: dict[Node, Learned] | None = None) -> "Model":
        kept = self.kept_rows(recipe.table)
        try:
            fitted, choice = fit_to_rows(self, recipe.table, kept, limits, recipe.labels, learned, recipe.memo)
        except TooManyCoefficientsError as error:
            formula = self.parsed(recipe.table)
            if self.penalty or why_no_penalty(self, formula, family_for(self.family, formula)):
                raise
            raise TooManyCoefficientsError(f"{error} To predict, a penalty such as the lasso allows more.") from None
        shared = {each.name: getattr(fitted, each.name) for each in fields(ModelData)}
        parts = build_model_parts(fitted, choice)
        return Model(**shared, chosen_spec=self, recipe=recipe, kept=kept, limits=limits, fit=fitted, **parts)


def fit(
    formula: str,
    data: pd.DataFrame,
    family: str = "gaussian",
    link: str | None = None,
    weights: str | None = None,
    method: str | None = None,
    limits: Limits = LOCAL,
    labels: Labels | Mapping[str, Any] = NO_LABELS,
    **options: Any,
) -> "Model":
    """Fit a model, as R's `glm` would. `options` are the other fields of `ModelSpec`, which docs/api.md describes."""
    return _with_options(ModelSpec(formula, family, link, weights, method), options).fit(
        _labelled(data, labels), limits
    )


def _pooled_model(recipe: Recipe, parts: dict[str, Any]) -> "Model":
    sets = parts["imputation"]
    return replace(sets.on_whole_table(sets.typical), recipe=recipe, **parts)


def _labelled(data: pd.DataFrame, labels: Labels | Mapping[str, Any]) -> pd.DataFrame | Recipe:
    if not isinstance(labels, Labels | Mapping):
        raise InputError('labels must be a dict by column, such as {"lwt": "weight"}.')
    if not labels or not isinstance(data, pd.DataFrame):
        return data
    return Recipe.of(data.copy(deep=False), labels=labels if isinstance(labels, Labels) else Labels.from_dict(labels))


def _with_options(spec: ModelSpec, options: dict[str, Any]) -> ModelSpec:
    known = [each.name for each in fields(spec)]
    if unknown := [name for name in options if name not in known]:
        raise InputError(f"fit has no option called {unknown[0]}. It has {listing(known[1:], 99)}.")
    return replace(spec, **options)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Model(ModelData):
    """A fitted model. Read it through `coefficients`, `statistics`, `observations`, `predict` or its parts.

    A part that a model lacks is false in a condition, and raises InputError when it is used.
    """

    spec: ModelSpec
    chosen_spec: ModelSpec  # as it was given, with its defaults left open
    recipe: Recipe  # the table, and how it was made
    kept: Integers | None  # the rows of the table that the spec lets through, which are `frame.data`
    limits: Limits
    fit: Fit
    errors: StandardErrors = absent("This model has no standard errors, tests or intervals.")
    residuals: Residuals = absent("This model has no residuals.")
    submodels: Submodels = absent("This model cannot be set against smaller ones.")
    predictions: Predictions = absent("This model has no mean to predict.")
    glm: GlmFit = absent("Only a plain GLM has that.")  # `fit`, where it has working weights and one linear predictor
    joint: JointFit = absent("A plain GLM does not have that.")  # `fit`, where it has a row likelihood
    stratified: StratifiedFit = absent("Only a Cox model, or one of matched sets, has that.")  # `fit`, if it is one

    imputation: "Imputation[Model]" = NO_IMPUTATION  # with it, `frame` and `residuals` are those of one filled set
    summarise: ClassVar[Callable[["Model"], str]] = repr  # the package sets it, as a summary is made in a higher layer

    @property
    def table(self) -> pd.DataFrame:
        """The whole table, with the rows that the spec leaves out."""
        return self.recipe.table

    @property
    def random_effects(self) -> RandomEffects:
        return self.fit.random_effects

    @property
    def correlation(self) -> ResidualCorrelation:
        return self.fit.correlation

    @property
    def penalty(self) -> ChosenPenalty:
        return self.fit.penalty

    @cached_property
    def smooths(self) -> tuple[Smooth, ...]:
        return tuple(build_smooths(self.fit, self.errors))

    @property
    def formula(self) -> str:
        return self.spec.formula

    @property
    def used(self) -> Mask:
        """Which rows of `table` were fitted."""
        used = np.zeros(len(self.table), dtype=bool)
        used[self.frame.rows if self.kept is None else self.kept[self.frame.rows]] = True
        return used

    def column(self, name: str) -> Floats | Factor:
        """Any column of the table, whether the model reads it or not, on the rows that were fitted."""
        return self.frame.column(name) if name in self.frame.data else self.observed_column(name)

    def is_filled(self, names: Iterable[str]) -> Mask:
        """Which of the fitted rows have a filled value in any of these columns."""
        if not self.imputation:
            return np.zeros(self.n, dtype=bool)
        filled = np.zeros(len(self.table), dtype=bool)
        for name in set(names).intersection(self.imputation.names):
            filled[self.imputation.column(name).gaps.rows] = True
        return filled[self.used]

    def observed_column(self, name: str) -> Floats | Factor:
        """`column` as it was observed, with its gaps where values were filled."""
        return take_rows(Evaluator(self.table).column(name), np.flatnonzero(self.used))

    @cached_property
    def back_transform(self) -> BackTransform | None:
        """The inverse of a transformed response such as log(y), or None."""
        if self.family.has_point_mass or self.family.has_baselines:
            return None
        evaluator = Evaluator(self.frame.data, self.frame.learned)
        response = measured_part(self.design.formula.response)
        return back_transform(response, evaluator, self.frame.rows, self.response.y)

    @property
    def original_name(self) -> str:
        """The response's name before any transformation."""
        return self.back_transform.name if self.back_transform else self.response_name

    @property
    def original_title(self) -> str:
        """The same in the table's labels."""
        return self.labels.of(self.back_transform.original) if self.back_transform else self.response_title

    @property
    def converged(self) -> bool:
        return self.fit.converged

    @property
    def shape(self) -> dict[str, float]:
        """The family's own parameters, such as theta and theta_std_error, or power."""
        return (self.errors if self.errors or self.penalty else self.fit).shape

    @cached_property
    def notes(self) -> tuple[str, ...]:
        """Plain sentences on anything unusual about the fit."""
        if not self.converged:
            return ()
        notes = (*self.fit.notes, *(self.errors.notes if self.errors else ()), *(each.note for each in self.smooths))
        return tuple(filter(None, notes))

    def distribution(self, rows: pd.DataFrame | None = None, response: Response | None = None) -> Any:
        """The response's distribution at the fitted rows or at new ones, with SciPy's methods."""
        return self.predictions.distribution(rows, response)

    def simulate(self, count: int = 1, seed: int | np.random.Generator = 0) -> Floats:
        """New responses that the fitted model might have given, as draws by rows."""
        return self.predictions.simulate(count, seed)

    def refit(self, data: pd.DataFrame | None = None, **changes: Any) -> "Model":
        """What `fit` gives with some of its arguments changed, or on another table. Defaults are chosen anew."""
        rows = self.recipe if data is None else _labelled(data, self.labels)
        return _with_options(self.chosen_spec, changes).fit(rows, self.limits)

    def with_errors(
        self, covariance: str | None = None, cluster: str | None = None, strata: str | None = None
    ) -> "Model":
        """The same fit, with these errors in every interval, band and test."""
        changes: dict[str, Any] = {"covariance": covariance, "cluster": cluster, "strata": strata}
        if (spec := replace(self.spec, **changes)) == self.spec:
            return self
        if self.imputation or self.penalty:
            return self.refit(**changes)
        spec.refuse_unknown_values()
        refuse_unsupported(spec, self.design.formula, self.family, type(self.fit))
        choice = chosen_errors(spec, self.table, self.kept, self.frame, len(self.coefficients), self.limits)
        refuse_unusable_errors(self.fit, choice)
        errors, chosen = replace(self.errors, choice=choice), replace(self.chosen_spec, **changes)
        predictions = replace(self.predictions, errors=errors)
        return replace(self, spec=spec, chosen_spec=chosen, errors=errors, predictions=predictions)

    @property
    def one_set(self) -> "Model":
        """The plain model of the typical filled set. Without filled values, that is the model itself."""
        return self.imputation.on_whole_table(self.imputation.typical) if self.imputation else self

    def require_errors(self) -> None:
        """Raise InputError for a penalised model, on behalf of whatever rests on tests or intervals."""
        if self.penalty:
            refuse_test()

    def on_complete_rows(self) -> "Model":
        """The same model with its incomplete rows left out."""
        return self.chosen_spec.on_complete_rows.fit(self.recipe, self.limits) if self.imputation else self

    def on_same_rows(self, formula: Formula) -> "Model":
        """A model with fewer terms, fitted to just these rows, with the same knots, centres and filled values."""
        spec, table = self.chosen_spec.with_formula(formula), self.table
        plain, learned = spec.on_complete_rows, dict(self.frame.learned)

        def fit_to(table: pd.DataFrame) -> Model:
            return plain._fit_rows(replace(self.recipe, table=table), self.limits, learned)

        if self.imputation:
            sets = replace(self.imputation, whole=(fitter := SetFitter(table, slice(None), fit_to)), quick=fitter)
            return _pooled_model(self.recipe, pool(spec, sets, iter(()), len(sets)))
        if self.n < len(self.frame.data):  # a range, unlike a smaller table, leaves a survey its design
            plain = replace(plain, ranges=(Range(_USED, 1, 1),), without=())
            table = table.assign(**{_USED: self.used * 1.0})
        return fit_to(table)

    def with_filled_shifted(self, column: str, shift: float, towards: str | None = None) -> "Model":
        """The pooled model with one column's filled values moved by `shift` SDs, or `towards` a level."""
        if not (isinstance(shift, Real) and abs(shift) <= 10):
            raise InputError("A shift is a number of standard deviations, from -10 to 10.")
        sets = self.imputation.shifted(column, shift, towards)
        return _pooled_model(self.recipe, pool(self.chosen_spec, sets, iter(()), len(sets))) if shift else self

    def for_groups(self, groups: str, levels: tuple[int, Integers | int] | None = None) -> "Model":
        """The same fit, with new rows standing for one of `GROUPS`. Without random terms those are all alike.

        `levels` puts the rows in one level, or each in its own, of the grouping at that place.
        """
        if groups not in GROUPS:
            raise InputError(f"There are no groups called {groups}. Choose {listing(GROUPS, last='or')}.")
        if not self.is_mixed or (groups == self.predictions.groups and levels is None):
            return self
        if groups == "average" and not self.predictions.has_average:
            raise InputError("Under an inverse link the average over groups is not finite. Use the log link.")
        view = replace(self, predictions=replace(self.predictions, groups=groups, levels=levels))
        vars(view).update(vars(self) | vars(view))  # with all that has been worked out, as none of it changes
        return view

    @property
    def averaged(self) -> "Model":
        """The same fit, with predictions averaged over the groups, so that they describe the whole population."""
        return self.for_groups("average" if self.predictions.has_average else "typical")

    def __repr__(self) -> str:
        return f"<{self.family.title} model, {self.link.name} link, {self.n:,} rows: {self.formula}>"

    def __str__(self) -> str:
        return Model.summarise(self)

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle as the spec and the table, to be fitted again on loading, so that it opens in any later release."""
        if not self.predictions or (view := (self.predictions.groups, self.predictions.levels)) == ("own", None):
            return self.chosen_spec.fit, (_labelled(self.table, self.labels), self.limits)
        plain = replace(self, predictions=replace(self.predictions, groups="own", levels=None))
        return Model.for_groups, (plain, *view)

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        """Print the summary in a notebook."""
        printer.text(str(self))


def rows_left_out(model: Model) -> dict[str, int]:
    """By reason, how many rows of the table the spec kept from the fit."""
    by_choice = int(rows_with_labels(model.table.index, model.spec.without).sum())
    return {"by choice": by_choice, "out of range": len(model.table) - len(model.frame.data) - by_choice}
