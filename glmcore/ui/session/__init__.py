"""One visitor's work: their analysis, its history, their tables and their address."""
