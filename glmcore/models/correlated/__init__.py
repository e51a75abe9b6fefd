"""Linear models with correlated residuals. Each is an ordinary one on whitened rows, which it keeps."""
