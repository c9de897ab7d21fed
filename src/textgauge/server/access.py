"""Who may use the server."""

import hmac
import ipaddress
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import lru_cache

from textgauge.server.refusal import Refusal

TOKEN_VARIABLE = "TEXTGAUGE_TOKEN"
_OPEN_PATHS = ("/", "/health", "/ready")


@dataclass(frozen=True, kw_only=True)
class Access:
    """With a token, whoever has it. Without, any program that can connect, but no page of another site."""

    token: str | None = field(default=None, repr=False)
    any_name: bool = False
    """Whether programs may reach a server that has no token by a name other than localhost."""

    def check(self, path: str, headers: Mapping[str, str]) -> None:
        if self.token is None:
            self._check_site(headers.get("host", "localhost").lower(), headers.get("origin"))
        elif path not in _OPEN_PATHS:
            scheme, _, given = headers.get("authorization", "").partition(" ")
            if not hmac.compare_digest(given.strip().encode(), self.token.encode()) or scheme.lower() != "bearer":
                raise Refusal(
                    401,
                    "The token is missing or wrong. Send the server's, as Authorization: Bearer TOKEN.",
                    {"WWW-Authenticate": "Bearer"},
                )

    def _check_site(self, host: str, origin: str | None) -> None:
        remedy = f"Or start the server with a token in {TOKEN_VARIABLE}."
        # A browser says which page a POST comes from.
        if origin is not None and origin.lower().partition("://")[2] != host:
            raise Refusal(403, f"A page of another site may not use this server. Use its own page. {remedy}")
        # A site can point its own name at this machine (DNS rebinding), and its pages then pass for ours.
        if (origin is not None or not self.any_name) and not _is_fixed(host):
            raise Refusal(403, f"This server does not answer to {host!r}. Use localhost or its address. {remedy}")


@lru_cache(maxsize=16)
def _is_fixed(host: str) -> bool:
    """Whether no name server decides where a Host header leads."""
    name = host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0]
    try:
        ipaddress.ip_address(name)
    except ValueError:
        return name == "localhost"
    return True
