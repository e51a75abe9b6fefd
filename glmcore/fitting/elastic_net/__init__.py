"""The lasso, ridge and elastic net on arrays: many weightings of one table, solved together along a path."""
