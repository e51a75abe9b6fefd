"""Prepare a table for modelling, and keep the analysis."""
