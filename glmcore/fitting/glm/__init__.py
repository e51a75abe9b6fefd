"""Solvers for one linear predictor and a variance that follows the mean."""
