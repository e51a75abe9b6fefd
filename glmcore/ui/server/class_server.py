"""Several servers behind one address, as one Python process can use only one core.

A tab's work, uploads and downloads live in one server's memory, so a device's connections all go to the same one.
"""

import asyncio
import multiprocessing
import os
import socket
import sys
import webbrowser
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from functools import partial
from ipaddress import IPv4Address
from multiprocessing.connection import wait
from threading import Thread

from glmcore.errors import InputError

LOOPBACK = "127.0.0.1"
USUAL_PORTS = range(8501, 8601)


def serve_class(
    address: str, port: int | None, browser: bool, count: int, arguments: Callable[[int], list[str]]
) -> None:
    """Serve at this address until a server ends. `arguments` gives Streamlit's for a server on a port of loopback."""
    with listening_socket(address, port) as front:
        ports, context = _free_ports(count), multiprocessing.get_context("spawn")
        servers = [context.Process(target=_serve_until_orphaned, args=(arguments(each),)) for each in ports]
        for server in servers:
            server.start()
        url = f"http://{address}:{front.getsockname()[1]}"
        Thread(target=asyncio.run, args=(_open_when_ready(front, ports, url, browser),), daemon=True).start()
        with suppress(KeyboardInterrupt):
            try:
                wait([server.sentinel for server in servers])
            finally:
                for server in servers:
                    server.kill()
                    server.join()
            sys.exit("A server has stopped, so the others were stopped too.")


def listening_socket(address: str, port: int | None) -> socket.socket:
    """A socket on this port, or else on the first of the usual ones that is free."""
    for each in USUAL_PORTS if port is None else [port]:
        with suppress(OSError):
            return socket.create_server((address, each), backlog=1024)
    raise InputError(f"Port {port or USUAL_PORTS[0]} of {address} is in use, or not allowed. Give another with --port.")


def _free_ports(count: int) -> list[int]:
    probes = [socket.create_server((LOOPBACK, 0)) for _ in range(count)]
    ports = [probe.getsockname()[1] for probe in probes]
    for probe in probes:
        probe.close()
    return ports


def _serve_until_orphaned(arguments: list[str]) -> None:
    from glmcore.ui.server.launch import serve

    def end_with_parent() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(0)

    Thread(target=end_with_parent, daemon=True).start()
    serve(arguments)


async def _open_when_ready(front: socket.socket, ports: Sequence[int], url: str, browser: bool) -> None:
    for port in ports:
        while not await _is_listening(port):
            await asyncio.sleep(0.05)
    server = await asyncio.start_server(partial(relay, ports), sock=front, backlog=1024)
    print(f"\n  GLM Explorer is at {url}\n", flush=True)
    if browser:
        Thread(target=webbrowser.open, args=(url,), daemon=True).start()
    await server.serve_forever()


async def _is_listening(port: int) -> bool:
    with suppress(OSError):
        (await asyncio.open_connection(LOOPBACK, port))[1].close()
        return True
    return False


async def relay(ports: Sequence[int], reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    """Pass a connection's bytes to and from its device's server, until either end closes it."""
    with closing(writer), suppress(OSError):
        if (peer := writer.get_extra_info("peername")) is None:  # it has gone already
            return
        answers, requests = await asyncio.open_connection(LOOPBACK, ports[int(IPv4Address(peer[0])) % len(ports)])
        await asyncio.gather(_copy(reader, requests), _copy(answers, writer))


async def _copy(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    with closing(writer), suppress(OSError):
        while chunk := await reader.read(1 << 16):
            writer.write(chunk)
            await writer.drain()
