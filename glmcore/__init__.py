"""Generalized linear models with the numbers that R gives."""

from glmcore.comparison.alternatives import alternatives, effect_by_model
from glmcore.comparison.compare import compare
from glmcore.comparison.crude import crude_and_adjusted
from glmcore.comparison.selection import add_one, drop_one, stepwise
from glmcore.diagnosis.questions import questions
from glmcore.diagnosis.trail import effects_by_model
from glmcore.diagnosis.verdict import checks
from glmcore.effects.average import marginal_effects, risks, slopes
from glmcore.effects.dose import effective_dose
from glmcore.effects.means import contrasts, marginal_means
from glmcore.effects.moderation import johnson_neyman
from glmcore.effects.subgroups import subgroups
from glmcore.effects.survival import fitted_survival, median_survival
from glmcore.effects.tipping import shifted_coefficients, tipping_points
from glmcore.errors import InputError
from glmcore.explain.comparison import conclusion
from glmcore.explain.summary import summary
from glmcore.export.workbook.file import prediction_workbook
from glmcore.export.workbook.rating import rating_table
from glmcore.models.model import Model, ModelSpec, fit
from glmcore.preparation.contingency import cross_tabulate, log_linear_models
from glmcore.preparation.reliability import reliability
from glmcore.reading import read_labels, read_table
from glmcore.study import Study
from glmcore.tables.coefficients import coefficients
from glmcore.tables.descriptive import describe, rows_kept
from glmcore.tables.groups import group_effects, variance_components
from glmcore.tables.missing import missing_differences, missing_pattern
from glmcore.tables.novelty import novelty
from glmcore.tables.observations import observations
from glmcore.tables.penalty import kept_in_resamples, penalty_path
from glmcore.tables.power import power_profile
from glmcore.tables.predictions import predict, prediction_intervals
from glmcore.tables.repeated import correlation_by_lag, correlation_by_visit, numbers_by_visit
from glmcore.tables.statistics import statistics
from glmcore.tables.survival import proportional_hazards, survival_curve
from glmcore.tables.terms import term_tests
from glmcore.validation.confusion import confusion_table
from glmcore.validation.schemes import validate

Model.summarise = summary

__all__ = [
    "InputError",
    "Model",
    "ModelSpec",
    "Study",
    "add_one",
    "alternatives",
    "checks",
    "coefficients",
    "compare",
    "conclusion",
    "confusion_table",
    "contrasts",
    "correlation_by_lag",
    "correlation_by_visit",
    "cross_tabulate",
    "crude_and_adjusted",
    "describe",
    "drop_one",
    "effect_by_model",
    "effective_dose",
    "effects_by_model",
    "fit",
    "fitted_survival",
    "group_effects",
    "johnson_neyman",
    "kept_in_resamples",
    "log_linear_models",
    "marginal_effects",
    "marginal_means",
    "median_survival",
    "missing_differences",
    "missing_pattern",
    "novelty",
    "numbers_by_visit",
    "observations",
    "penalty_path",
    "power_profile",
    "predict",
    "prediction_intervals",
    "prediction_workbook",
    "proportional_hazards",
    "questions",
    "rating_table",
    "read_labels",
    "read_table",
    "reliability",
    "risks",
    "rows_kept",
    "shifted_coefficients",
    "slopes",
    "statistics",
    "stepwise",
    "subgroups",
    "survival_curve",
    "term_tests",
    "tipping_points",
    "validate",
    "variance_components",
]
