"""Altair charts. Each is a layout that is built once, and small named tables that change with the fit."""

from glmcore.charts.plots import plot_curve, plot_effects, plot_leverage, plot_qq, plot_residuals, plot_scale_location

__all__ = ["plot_curve", "plot_effects", "plot_leverage", "plot_qq", "plot_residuals", "plot_scale_location"]
