"""Widgets and helpers that controls and panels share."""
