"""Fitted models. Everything downstream reads them through `model.Model`."""
