"""Run Streamlit's own command in this process."""

from glmcore.ui.server.internals import run_streamlit
from glmcore.ui.server.process_settings import tune_process
from glmcore.ui.session.table_cache import is_local


def serve(arguments: list[str]) -> None:
    tune_process(is_local())
    run_streamlit(arguments)
