"""One file for each check. Each declares, as its `CHECK`, where it applies and what it needs."""
