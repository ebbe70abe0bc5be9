"""Which URLs a node may register, so that it cannot point the gateway at anything else."""

import ipaddress
import re
from collections.abc import Iterable

_ORIGIN = r"(?P<scheme>https?)://(?P<host>{wildcard}[a-z0-9_-][a-z0-9_.-]*|\[[0-9a-f:]+\])"
_PORT = r"(?::(?P<port>[0-9]{1,5}))?"
_PATTERN = _ORIGIN.format(wildcard=r"(?:\*\.)?") + r"(?P<prefix>/[0-9]{1,3})?" + _PORT
# Narrower than what a URL may be, so that no HTTP client can find another host in it.
_URL = _ORIGIN.format(wildcard="") + _PORT + r"(?:/[a-z0-9_~-][a-z0-9_.~-]*)*"
_FLAGS = re.ASCII | re.IGNORECASE


def check_pattern(pattern: str) -> str:
    parts = re.fullmatch(_PATTERN, pattern, _FLAGS)
    if parts is None:
        raise ValueError(
            "expected a scheme, a host and perhaps a port, with no path: "
            "https://*.example.com, http://10.0.0.0/8 or http://127.0.0.1:9001"
        )
    if parts["prefix"]:
        _network(parts)
    return pattern.lower()


def is_allowed(url: str, patterns: Iterable[str]) -> bool:
    """A pattern with no port allows any. An address range never matches a host's name."""
    given = re.fullmatch(_URL, url, _FLAGS)
    allowed = (re.fullmatch(_PATTERN, pattern, _FLAGS) for pattern in patterns)
    return given is not None and any(one and _matches(given, one) for one in allowed)


def _matches(url: re.Match[str], pattern: re.Match[str]) -> bool:
    scheme, host = url["scheme"].lower(), url["host"].lower()
    port = int(url["port"] or (443 if scheme == "https" else 80))
    if scheme != pattern["scheme"] or port != int(pattern["port"] or port):
        return False
    if pattern["prefix"]:
        try:
            return ipaddress.ip_address(host.strip("[]")) in _network(pattern)
        except ValueError:
            return False
    if pattern["host"].startswith("*"):
        return host.endswith(pattern["host"][1:])
    return host == pattern["host"]


def _network(pattern: re.Match[str]) -> ipaddress.IPv4Network | ipaddress.IPv6Network:
    return ipaddress.ip_network(pattern["host"].strip("[]") + pattern["prefix"])
