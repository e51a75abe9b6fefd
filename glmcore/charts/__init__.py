"""Altair charts. Each is a layout that is built once, and small named tables that change with the fit."""
