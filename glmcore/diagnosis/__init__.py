"""What is wrong with a model, and what to do about it."""

from glmcore.diagnosis.checks.collinearity import variance_inflation
from glmcore.diagnosis.finding import Finding, Remedy
from glmcore.diagnosis.influence import dfbetas
from glmcore.diagnosis.pearson_distribution import chance_range
from glmcore.diagnosis.plot_data import autocorrelation, group_residuals, partial_residuals, rootogram, slopes_by_cut
from glmcore.diagnosis.trail import effects_by_model
from glmcore.diagnosis.verdict import clean_verdict, findings, not_checked

__all__ = [
    "Finding",
    "Remedy",
    "autocorrelation",
    "chance_range",
    "clean_verdict",
    "dfbetas",
    "effects_by_model",
    "findings",
    "group_residuals",
    "not_checked",
    "partial_residuals",
    "rootogram",
    "slopes_by_cut",
    "variance_inflation",
]
