"""Linear models whose residuals are correlated within a series, by REML or maximum likelihood."""
