"""`glm-explorer --share`, and the link that the QR code holds."""

import asyncio
import os
import socket
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest
from driving import LAUNCHER, serve, slow

from glmcore import cli
from glmcore.errors import InputError
from glmcore.lessons.lan_address import classroom_address
from glmcore.ui.server.class_server import listening_socket, relay
from glmcore.ui.teaching.page_frame import students_link

OWN = ["127.0.0.1", "203.0.113.9", "172.17.0.1", "192.168.1.20"]


@pytest.fixture
def served(monkeypatch):
    calls = []
    monkeypatch.setattr("glmcore.ui.server.class_server.serve_class", lambda *given: calls.append(given))
    monkeypatch.setattr(cli, "own_addresses", lambda: OWN)
    monkeypatch.setenv("GLM_EXPLORER_LOCAL", "1")
    monkeypatch.setenv("GLM_EXPLORER_OPEN", "{}")
    return calls


def test_sharing_serves_one_private_address_under_the_hosted_rules(served):
    cli.main(["--share", "--servers=3"])
    address, port, browser, count, arguments = served[0]
    assert (address, port, browser, count) == ("192.168.1.20", None, True, 3)
    # Behind the relay every visitor seems to be this computer, which only a headless server does not trust.
    assert {"--server.address=127.0.0.1", "--server.headless=true", "--server.maxUploadSize=50"} <= set(arguments(9))
    assert [each for each in arguments(9) if "allowedHosts" in each] == ["--server.allowedHosts=192.168.1.20"]
    assert not {"GLM_EXPLORER_LOCAL", "GLM_EXPLORER_OPEN"} & set(os.environ)


@pytest.mark.parametrize(
    "arguments",
    [
        ["--share", __file__],
        ["--address=127.0.0.1"],
        ["--share", "--address=nowhere"],
        ["--servers=2"],
        ["--share", "--servers=0"],
    ],
)
def test_what_sharing_refuses(served, arguments):
    with pytest.raises(SystemExit):
        cli.main(arguments)
    assert served == []


def test_a_public_address_is_never_picked_unasked():
    with pytest.raises(InputError, match="no private network"):
        classroom_address(OWN[:2])
    assert classroom_address(OWN[:2], OWN[1]) == OWN[1]


def test_students_get_the_step_without_presenting_mode():
    place = {"lesson": "ozone", "step": "3", "present": "1"}
    assert (
        students_link("http://class.test/walkthroughs", place) == "http://class.test/walkthroughs?lesson=ozone&step=3"
    )
    assert students_link("http://localhost:8501/walkthroughs", place) is None


@pytest.mark.skipif(sys.platform != "linux", reason="It needs several loopback addresses.")
def test_a_device_always_reaches_one_server_and_every_byte_arrives():
    content = os.urandom(1_000_000)

    async def answer(name, reader, writer):
        writer.write(name + await reader.readexactly(len(content)))
        writer.close()

    async def ask(port, device):
        reader, writer = await asyncio.open_connection("127.0.0.1", port, local_addr=(f"127.0.0.{device}", 0))
        writer.write(content)
        reply = await reader.read()
        writer.close()
        assert reply[1:] == content
        return reply[:1]

    async def names():
        servers = [await asyncio.start_server(partial(answer, name), "127.0.0.1") for name in (b"a", b"b")]
        ports = [server.sockets[0].getsockname()[1] for server in servers]
        async with servers[0], servers[1], await asyncio.start_server(partial(relay, ports), "127.0.0.1") as front:
            return await asyncio.gather(
                *(ask(front.sockets[0].getsockname()[1], device) for device in [2, 3, 4, 5] * 2)
            )

    with ThreadPoolExecutor(1) as pool:  # Playwright may have an event loop in this thread
        reached = pool.submit(asyncio.run, names()).result(30)
    assert reached[:4] == reached[4:] and reached.count(b"a") == 4


def test_a_port_in_use_is_named():
    with socket.create_server(("127.0.0.1", 0)) as taken, pytest.raises(InputError, match="is in use"):
        listening_socket("127.0.0.1", taken.getsockname()[1])


@slow
def test_a_shared_app_takes_a_file_and_its_servers_end_with_it(visit):
    psutil = pytest.importorskip("psutil")
    with serve([*LAUNCHER, "--share", "--address=127.0.0.1", "--servers=2"], "--port") as address:
        visitor = visit("linear", address)
        visitor.upload("own.csv", b"x,y\n1,2\n2,3\n3,5\n4,4\n5,7\n6,9\n")
        visitor.until(lambda: visitor.formula() == "y ~ x")
        visitor.page.reload()
        visitor.until(lambda: visitor.page.locator("table.coefficients").count() and visitor.formula() == "y ~ x")
        visitor.page.close()
        behind = psutil.Process().children(recursive=True)
        behind = [each for each in behind if each.name().startswith("python") and "spawn_main" in str(each.cmdline())]
    assert len(behind) == 2 and not psutil.wait_procs(behind, timeout=20)[1]
