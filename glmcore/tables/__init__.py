"""Tidy tables of a model's results: by coefficient, by term, by row, for the whole model, and for new rows."""
