"""Run Streamlit's own command in this process."""

from glmcore.ui.internals import run_streamlit
from glmcore.ui.source import is_local
from glmcore.ui.tuning import tune_process


def serve(arguments: list[str]) -> None:
    tune_process(is_local())
    run_streamlit(arguments)
