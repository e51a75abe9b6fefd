"""Fitted models. Everything downstream reads them through `base.Model`."""
