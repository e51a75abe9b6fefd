"""One adapter for each model of another package. It owns the call, the packages, and the limits of that model."""
