"""Solvers for a row likelihood with several linear predictors."""
