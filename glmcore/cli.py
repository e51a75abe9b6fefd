"""The `glm-explorer` command."""

import argparse
import json
import os
import sys
from functools import partial
from pathlib import Path

from glmcore.datasets import APP_ROOT
from glmcore.errors import InputError
from glmcore.families import FAMILIES
from glmcore.families.links import LINKS
from glmcore.lessons.lan_address import classroom_address, own_addresses
from glmcore.limits import HOSTED, LOCAL
from glmcore.saving.study_text import STUDY_HELP, read_study
from glmcore.support.cores import usable_cores

USUAL_SERVERS, MOST_SERVERS = 2, 32


def argument_parser() -> argparse.ArgumentParser:
    options = argparse.ArgumentParser(prog="glm-explorer", description="Open GLM Explorer in your browser.")
    options.epilog = "For a report without a browser, see: glm-explorer report --help"
    options.add_argument("file", nargs="?", type=Path, help="a data file, or a saved .glmx analysis")
    options.add_argument("--formula", help="the model to open on, as R writes it: 'y ~ x + z'")
    listed = "one of: %(choices)s"
    options.add_argument("--family", choices=list(FAMILIES), metavar="NAME", help=f"{listed} (default: gaussian)")
    options.add_argument("--link", choices=list(LINKS), metavar="NAME", help=listed)
    options.add_argument("--study", metavar="FACTS", help=STUDY_HELP)
    options.add_argument("--port", type=int, metavar="N", help="default: 8501, or the next that is free")
    options.add_argument("--no-browser", action="store_true", help="only print the address")
    options.add_argument("--share", action="store_true", help="let others on the local network join, as if hosted")
    options.add_argument("--address", metavar="IP", help="with --share: which of this computer's addresses to serve")
    options.add_argument("--servers", type=int, metavar="N", help="with --share: how many, each on a core (default: 2)")
    return options


def server_arguments(port: int | None, browser: bool = False, shared: str | None = None) -> list[str]:
    """The arguments of Streamlit's `run` command, for this computer alone or for a server behind `shared`."""
    settings = {
        "server.address": "127.0.0.1",
        "server.headless": str(not browser).lower(),
        "server.maxUploadSize": (HOSTED if shared else LOCAL).file_bytes // 10**6,
        "server.maxMessageSize": 20 if shared else 200,
        "browser.gatherUsageStats": "false",
    } | ({} if port is None else {"server.port": port})
    if shared:  # its own address is of no use to anyone
        settings |= {"logger.hideWelcomeMessage": "true", "logger.level": "warning"}
    # Only these names are answered, so that a web page cannot reach the open file by pointing its own name here.
    hosts = [f"--server.allowedHosts={host}" for host in ([shared] if shared else ["127.0.0.1", "localhost"])]
    return ["run", str(APP_ROOT / "app.py"), *(f"--{name}={value}" for name, value in settings.items()), *hosts]


def main(arguments: list[str] | None = None) -> None:
    arguments = sys.argv[1:] if arguments is None else arguments
    if arguments[:1] == ["report"]:
        from glmcore.export import command

        return command.main(arguments[1:])
    options = argument_parser()
    given = options.parse_args(arguments)
    if ((given.formula or given.study) and not given.file) or ((given.family or given.link) and not given.formula):
        options.error("--formula and --study need a FILE, and --family and --link need --formula")
    if given.file and not given.file.expanduser().is_file():
        options.error(f"there is no file at {given.file}")
    if given.port is not None and not 0 < given.port < 65536:
        options.error("--port takes a number from 1 to 65535")
    if (given.share and given.file) or ((given.address or given.servers) and not given.share):
        options.error("--address and --servers need --share, which opens no FILE, as everyone who joined could read it")
    if given.servers is not None and not 0 < given.servers <= MOST_SERVERS:
        options.error(f"--servers takes a number from 1 to {MOST_SERVERS}")
    try:
        read_study(given.study or "")
        if given.share:
            return _share(given)
    except InputError as error:
        options.error(str(error))
    os.environ["GLM_EXPLORER_LOCAL"] = "1"
    if given.file:
        model = {
            "formula": given.formula,
            "family": given.family or "gaussian",
            "link": given.link,
            "study": given.study,
        }
        os.environ["GLM_EXPLORER_OPEN"] = json.dumps({"file": str(given.file.expanduser().resolve()), **model})
    from glmcore.ui.server.launch import serve

    serve(server_arguments(given.port, not given.no_browser))


def _share(given: argparse.Namespace) -> None:
    from glmcore.ui.server.class_server import serve_class

    address = classroom_address(own_addresses(), given.address)
    for name in ("GLM_EXPLORER_LOCAL", "GLM_EXPLORER_OPEN"):
        os.environ.pop(name, None)
    count = given.servers or min(usable_cores(), USUAL_SERVERS)
    serve_class(address, given.port, not given.no_browser, count, partial(server_arguments, shared=address))
