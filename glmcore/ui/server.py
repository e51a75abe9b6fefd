"""Run Streamlit's own command in this process."""

from streamlit.web import cli


def serve(arguments: list[str]) -> None:
    cli.main(arguments, prog_name="glm-explorer")
