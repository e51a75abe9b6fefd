"""Run Streamlit's own command in this process."""

from streamlit.web import cli

from glmcore.ui.source import is_local
from glmcore.ui.tuning import tune_process


def serve(arguments: list[str]) -> None:
    tune_process(is_local())
    cli.main(arguments, prog_name="glm-explorer")
