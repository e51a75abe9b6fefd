"""GLM Explorer. Start it with `streamlit run app.py`."""

from glmcore.ui.app import shell

shell.run()
