"""The Compare page: pinned models side by side, one effect under every family, and which terms to keep."""
