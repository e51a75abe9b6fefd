"""The address at which a class can reach this computer."""

from collections.abc import Iterable
from ipaddress import IPv4Address, IPv4Network

import ifaddr

from glmcore.errors import InputError

# In order of preference. Containers and virtual machines tend to take the last.
PRIVATE_NETWORKS = [IPv4Network(block) for block in ("192.168.0.0/16", "10.0.0.0/8", "172.16.0.0/12")]


def own_addresses() -> list[str]:
    """This computer's IPv4 addresses, read from its network interfaces so that nothing is sent anywhere."""
    return [each.ip for adapter in ifaddr.get_adapters() for each in adapter.ips if isinstance(each.ip, str)]


def classroom_address(own: Iterable[str], wanted: str | None = None) -> str:
    """The address to serve a class on: `wanted`, or else a private one. A public one must be asked for by name."""
    own = list(own)
    private = (address for block in PRIVATE_NETWORKS for address in own if IPv4Address(address) in block)
    if (chosen := wanted or next(private, None)) is None or chosen not in own:
        cause = f"{wanted} is not an address of this computer" if wanted else "This computer is on no private network"
        raise InputError(f"{cause}. Give --address one of these: {', '.join(own)}.")
    return chosen
