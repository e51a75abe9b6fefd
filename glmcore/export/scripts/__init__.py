"""R and Python scripts that repeat an analysis. Users' text enters them only as a quoted literal."""
