"""Newton's method, once for a single problem and once for a batch. `support/roots.py` finds roots."""
