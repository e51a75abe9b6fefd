"""Run Streamlit's own command in this process."""

import gc
import time
from importlib import import_module
from threading import Thread

from glmcore.ui.server.internals import is_server, run_streamlit
from glmcore.ui.server.process_settings import tune_process
from glmcore.ui.session.table_cache import is_local

APP = "glmcore.ui.app.shell"
SOON_NEEDED = "scipy.stats"  # by every model page


def serve(arguments: list[str]) -> None:
    gc.disable()  # imports make many objects and no garbage, and collecting took a quarter of their time
    tune_process(is_local())
    Thread(target=_load_app, daemon=True).start()
    run_streamlit(arguments)


def _load_app() -> None:
    """Import the app while the browser loads its own part. Any sooner would only hold up the server."""
    while not is_server():
        time.sleep(0.02)
    time.sleep(0.1)
    try:
        import_module(APP)
        import_module(SOON_NEEDED)
    finally:
        gc.freeze()
        gc.enable()
