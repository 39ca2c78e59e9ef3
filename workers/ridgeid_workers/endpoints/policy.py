"""Which hosts may be queried. Pure functions of a name, a port and addresses: nothing here touches the network."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network, ip_address, ip_network

from ridgeid.errors import InvalidArgumentError

Address = IPv4Address | IPv6Address

METADATA_NAMES = ("metadata", "metadata.google.internal", "metadata.goog", "instance-data")
# The clouds' metadata services outside the link-local ranges: AWS, Google, Alibaba, Azure and Oracle.
METADATA_NETWORKS = tuple(
    map(ip_network, ("fd00:ec2::/32", "fd20:ce::254", "100.100.100.200", "168.63.129.16", "192.0.0.192"))
)
NAT64 = IPv6Network("64:ff9b::/96")
HOST_PATTERN = re.compile(r"\*|(\*\.)?[\w-]+(\.[\w-]+)*", re.ASCII)
HOST_AND_PORT = re.compile(r"\[(?P<bracketed>.+)\](:(?P<bracketed_port>\d+))?|(?P<host>[^:]+):(?P<port>\d+)")


@dataclass(frozen=True)
class _Rule:
    hosts: str | IPv4Network | IPv6Network
    port: int | None

    @classmethod
    def parse(cls, entry: str) -> "_Rule":
        host, port = entry.strip().lower(), None
        if match := HOST_AND_PORT.fullmatch(host):
            host, port = match["bracketed"] or match["host"], match["bracketed_port"] or match["port"]
        try:
            return cls(ip_network(host, strict=False), int(port) if port else None)
        except ValueError:
            if HOST_PATTERN.fullmatch(host.rstrip(".")):
                return cls(host.rstrip("."), int(port) if port else None)
        problem = f"must list hosts such as models.example.com, *.example.com:8080 or 10.0.0.0/8, not {entry!r}"
        raise InvalidArgumentError("allowed_hosts", problem)

    def admits(self, host: str, port: int, address: Address | None) -> bool:
        """With no address, whether it might, once the host is resolved."""
        if self.port not in (None, port):
            return False
        if not isinstance(self.hosts, str):
            return address is None or address in self.hosts
        # Whoever owns a name can point it at loopback, so loopback must be listed as such.
        is_local = address is not None and address.is_loopback
        return fnmatchcase(host, self.hosts) and (self.hosts == "localhost" or not is_local)


@dataclass(frozen=True)
class AddressPolicy:
    allowed_hosts: tuple[str, ...] | None = None
    """Names, wildcards, addresses or networks, each with an optional port. None allows any host."""

    def __post_init__(self) -> None:
        for entry in self.allowed_hosts or ():
            _Rule.parse(entry)

    def check(self, host: str, port: int, addresses: Sequence[str] = ()) -> None:
        """Raise unless the host may be queried at every one of its addresses.

        With none given, refuse what can be refused without resolving the host.
        """
        host = host.lower().rstrip(".")
        for address in [_plain(each) for each in addresses or [host]]:
            if host in METADATA_NAMES or (address is not None and _is_off_limits(address)):
                problem = f"points at {host}, a link-local, metadata or reserved address; those are never queried"
                raise InvalidArgumentError("url", problem)
            rules = map(_Rule.parse, self.allowed_hosts or ())
            if self.allowed_hosts is not None and not any(rule.admits(host, port, address) for rule in rules):
                raise InvalidArgumentError(
                    "url",
                    f"points at {host} port {port}, which is not on this service's allow-list; "
                    "its operator can add it to RIDGEID_ALLOWED_HOSTS",
                )


def _plain(text: str) -> Address | None:
    """The address, unwrapped if IPv6 carries an IPv4 one, or None for a name."""
    try:
        address = ip_address(text)
    except ValueError:
        return None
    if isinstance(address, IPv6Address):
        translated = IPv4Address(address.packed[-4:]) if address in NAT64 else None
        address = address.ipv4_mapped or address.sixtofour or translated or address
    # Servers print 0.0.0.0 as their address, and connecting to it reaches loopback.
    return ip_address("127.0.0.1" if address.version == 4 else "::1") if address.is_unspecified else address


def _is_off_limits(address: Address) -> bool:
    special = address.is_link_local or address.is_multicast or (address.is_reserved and not address.is_loopback)
    return special or any(address in network for network in METADATA_NETWORKS)
