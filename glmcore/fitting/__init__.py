"""Estimation on arrays. Nothing here knows about formulas, names or pages."""
