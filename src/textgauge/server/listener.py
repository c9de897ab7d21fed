"""The socket, which is opened before anything slow happens, and who may use it."""

import errno
import ipaddress
import os
import re
import socket

from textgauge.core.errors import SettingsError
from textgauge.server.access import TOKEN_VARIABLE, Access

_TOKEN = re.compile("[!-~]*")


def listen(host: str, port: int, *, no_token: bool) -> tuple[socket.socket, Access]:
    token = os.environ.get(TOKEN_VARIABLE, "").strip()
    if not _TOKEN.fullmatch(token):
        raise SettingsError(f"{TOKEN_VARIABLE} cannot be sent in a header. Use ASCII characters, and no spaces.")
    if token and no_token:
        raise SettingsError(f"{TOKEN_VARIABLE} is set, and --no-token is given. Keep one.")
    try:
        found = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)
        family, _, protocol, _, address = min(found, key=lambda one: one[0] != socket.AF_INET)
        if not (token or no_token or ipaddress.ip_address(address[0]).is_loopback):
            raise SettingsError(
                f"Other machines can reach {host}. Put a secret in {TOKEN_VARIABLE} for clients to send, or add "
                "--no-token if something else keeps strangers out."
            )
        # asyncio turns off Nagle's delay, 40 ms a response, only for a socket that names its protocol.
        opened = socket.socket(proto=protocol, fileno=socket.create_server(address, family=family).detach())
    except (OSError, UnicodeError) as error:
        if getattr(error, "errno", None) == errno.EADDRINUSE:
            raise SettingsError(f"Port {port} of {host} is in use. Stop what has it, or give another --port.") from None
        raise SettingsError(f"Cannot listen on {host!r}, port {port}: {error}. Check --host and --port.") from None
    return opened, Access(token=token or None, any_name=no_token)


def url_of(opened: socket.socket) -> str:
    host, port = opened.getsockname()[:2]
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
