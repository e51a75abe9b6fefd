"""From the results of tests to advice: the thresholds, the ranking, and which remedies are offered."""
