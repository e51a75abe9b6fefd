"""Generalized linear models with the numbers that R gives."""

from glmcore.diagnosis import checks
from glmcore.errors import InputError
from glmcore.model import Model, fit
from glmcore.reading import read_table
from glmcore.tables.coefficients import coefficients
from glmcore.tables.observations import observations
from glmcore.tables.predictions import predict
from glmcore.tables.statistics import statistics

__all__ = [
    "InputError",
    "Model",
    "checks",
    "coefficients",
    "fit",
    "observations",
    "predict",
    "read_table",
    "statistics",
]
