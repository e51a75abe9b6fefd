"""Generalized linear models with the numbers that R gives."""
