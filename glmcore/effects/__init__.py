"""What a model says about its predictors, on the scale of the response."""
