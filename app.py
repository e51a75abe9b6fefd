"""GLM Explorer. Start it with `streamlit run app.py`."""

from glmcore.ui import shell

shell.run()
