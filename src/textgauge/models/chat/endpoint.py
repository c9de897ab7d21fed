"""Where texts are sent, and with which key."""

import ipaddress
import os
import re
from contextlib import suppress
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from textgauge.core.errors import SettingsError

_OPENAI = "https://api.openai.com/"
# Local servers take any word as a key, and hiding a word would garble replies.
_SHORTEST_SECRET = 8


def checked_url(url: str) -> str:
    """In the form that a signature has. No message repeats it, since it may hold a password."""
    if any(mark in url for mark in "@?#"):
        raise SettingsError(
            "llm's base_url has a user, a password or a query, and it is stored with every run. Leave that part out. "
            "Put the key in an environment variable, and name the variable with api_key_env."
        )
    url = re.sub(r"(?:/chat/completions|/)+\Z", "", url)
    with suppress(ValueError):
        parts = urlsplit(url)
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0 and re.fullmatch(r"[!-~]+", url):
            return url
    raise SettingsError("llm's base_url is not an http or https address. Give one like http://127.0.0.1:8080/v1.")


@dataclass(frozen=True)
class Endpoint:
    url: str
    model: str
    key: str | None = field(repr=False)

    @classmethod
    def of(cls, url: str, model: str, key_variable: str | None) -> "Endpoint":
        """Unless a variable is named, only OpenAI gets a key."""
        variable = key_variable or ("OPENAI_API_KEY" if f"{url}/".startswith(_OPENAI) else None)
        if variable is None:
            return cls(url, model, None)
        key = os.environ.get(variable, "").strip()
        # What does not look like a variable's name may be the key itself.
        shown = variable if re.fullmatch(r"[A-Z_][A-Z0-9_]*", variable) else "that api_key_env names"
        if not key:
            raise SettingsError(f"The environment variable {shown} is not set. Put the key for {url} in it.")
        if not re.fullmatch(r"[ -~]+", key):
            raise SettingsError(f"The environment variable {shown} has characters that no key has. Set it again.")
        return cls(url, model, key)

    @property
    def is_openai(self) -> bool:
        return f"{self.url}/".startswith(_OPENAI)

    @property
    def is_local(self) -> bool:
        host = urlsplit(self.url).hostname or ""
        try:
            address = ipaddress.ip_address(host)
        except ValueError:
            return host == "localhost"
        # Servers announce themselves at 0.0.0.0, and users copy that.
        return address.is_loopback or address.is_unspecified

    def without_key(self, text: str) -> str:
        """For whatever the endpoint says, since some repeat the key."""
        return text.replace(self.key, "[key]") if self.key and len(self.key) >= _SHORTEST_SECRET else text
