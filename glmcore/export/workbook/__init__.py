"""A model handed over without its data: a workbook that predicts with live formulas, and a rating table."""
