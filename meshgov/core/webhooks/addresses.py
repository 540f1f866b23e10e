"""Keeps webhooks away from addresses inside the company's network, unless an operator has admitted them."""

import contextlib
import socket
from collections.abc import Callable
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network

import httpx
from django.conf import settings

from meshgov.core.errors import Invalid, Unavailable

Resolver = Callable[[str], list[str]]
_NAT64 = ip_network("64:ff9b::/96")
_GLOBAL_UNICAST = ip_network("2000::/3")


def web_address(text: str) -> str:
    with contextlib.suppress(httpx.InvalidURL, UnicodeError):
        url = httpx.URL(text.strip())
        if url.scheme in ("http", "https") and url.host and not url.userinfo and 0 < (url.port or 1) < 65536:
            return str(url)
    raise ValueError("must be an http or https address, with no user or password in it")


def resolve(host: str) -> list[str]:
    try:
        return list(dict.fromkeys(str(info[4][0]) for info in socket.getaddrinfo(host, None, type=socket.SOCK_STREAM)))
    except (OSError, UnicodeError) as error:
        raise Unavailable("unknown-host", f"The name {host} cannot be resolved.") from error


def admitted(host: str, resolver: Resolver = resolve) -> list[str]:
    """The host's addresses, if all may be used. Connect to these and not to the name, whose answer may change."""
    found = resolver(host)
    for text in found:
        address = _unwrapped(ip_address(text))
        if not _is_public(address) and not any(address in network for network in settings.MESHGOV_WEBHOOK_ALLOW):
            detail = f"{host} leads to {address}, which is not public. To admit it, add it to MESHGOV_WEBHOOK_ALLOW."
            raise Invalid("private-address", detail, field="url")
    return found


def _unwrapped(address: IPv4Address | IPv6Address) -> IPv4Address | IPv6Address:
    """The IPv4 address that an IPv6 one stands for, if any."""
    if isinstance(address, IPv4Address):
        return address
    if address in _NAT64:
        return IPv4Address(int(address) & 0xFFFFFFFF)
    return address.ipv4_mapped or address.sixtofour or address


def _is_public(address: IPv4Address | IPv6Address) -> bool:
    # `is_global` alone accepts multicast, and IPv6 ranges that are local or not assigned.
    return address.is_global and not address.is_multicast and (address.version == 4 or address in _GLOBAL_UNICAST)
