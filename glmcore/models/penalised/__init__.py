"""Models under the lasso, ridge or elastic net."""
