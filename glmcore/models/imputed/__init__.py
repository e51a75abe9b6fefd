"""A model of a table whose gaps are filled several times: fill them, fit each set, and pool the fits."""
