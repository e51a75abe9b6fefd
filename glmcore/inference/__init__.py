"""How sure a fit is: covariances, degrees of freedom and intervals."""
