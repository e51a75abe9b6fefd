"""From a model straight to a chart, for notebooks and reports."""

from glmcore.charts import residuals
from glmcore.charts.base import Chart
from glmcore.charts.curve import CurveView, fitted_curve_plot
from glmcore.charts.forest import forest_plot
from glmcore.effects.scenario import ModelInputs
from glmcore.errors import InputError, listing
from glmcore.explain.effects import readable_effects
from glmcore.models.model import Model
from glmcore.preparation.columns import Columns
from glmcore.tables.coefficients import coefficients


def plot_curve(model: Model, column: str | None = None, by: str | None = None, level: float = 0.95) -> Chart:
    """The fit against one predictor, by whatever that interacts with. The others stay at typical values."""
    inputs = ModelInputs(_require_converged(model), Columns(model.frame.data, model.labels))
    if not inputs.predictors:
        raise InputError("The model has no predictors, so it has no curve. Add one.")
    if unknown := [name for name in (column, by) if name is not None and name not in inputs.predictors]:
        raise InputError(f"{unknown[0]} is not a predictor. Choose {listing(inputs.predictors, 12, 'or')}.")
    view = CurveView.of(model, inputs, column, by, "response", level)
    return fitted_curve_plot(model, inputs, inputs.scenario({}), view, None).without("what_if")


def plot_effects(model: Model, part: str | None = None, level: float = 0.95) -> Chart:
    """A forest plot. `part` is count, zero or a multinomial category; the default is the first."""
    parts = {each.name: each for each in _require_converged(model).parts}
    if part is not None and part not in parts:
        raise InputError(f"The model has no part called {part}. Leave it out, or choose {listing(parts, 12, 'or')}.")
    found = readable_effects(model, coefficients(model, level=level), Columns(model.frame.data, model.labels), {})
    if (chart := forest_plot(model, found, model.parts[0] if part is None else parts[part], level)) is None:
        raise InputError("No coefficient here has a reading of its own. Use plot_curve.")
    return chart


def plot_residuals(model: Model) -> Chart:
    return residuals.residuals_against_fitted(_residual_plot_data(model))


def plot_qq(model: Model) -> Chart:
    return residuals.residual_qq_plot(_residual_plot_data(model))


def plot_scale_location(model: Model) -> Chart:
    return residuals.scale_location_plot(_residual_plot_data(model))


def plot_leverage(model: Model) -> Chart:
    return residuals.leverage_plot(_residual_plot_data(model))


def _residual_plot_data(model: Model) -> residuals.ResidualPlotData:
    return residuals.ResidualPlotData(_require_converged(model), residuals.available_residual_kinds(model)[0])


def _require_converged(model: Model) -> Model:
    if not model.converged:
        raise InputError("The fit did not converge, so there is nothing to plot. glmcore.checks says why.")
    return model
