"""What a model answers: by coefficient, by model, by row, and for new rows."""
