"""A model in words and figures, as plain text that a page or a report can show."""
