"""Describe a table's columns, and prepare it for modelling."""
