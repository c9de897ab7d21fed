"""Where texts are sent, and with which key."""

import ipaddress
import os
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from urllib.parse import parse_qsl, urlsplit

from textgauge.core.errors import SettingsError

_OPENAI = "https://api.openai.com/"
# Local servers take any word as a key, and hiding a word would garble replies.
_SHORTEST_SECRET = 8
_API_VERSION = re.compile(r"api-version=[A-Za-z0-9.-]{1,40}")
_HEADERS = r"(?:[A-Za-z0-9_-]+:[ -~]*(?:[\r\n]+|\Z))+"
_HEADERS_WANTED = "a line such as `X-Team: search` for each header"


def checked_url(url: str) -> str:
    """The URL in the form that a signature has. No message repeats it, since it may hold a password."""
    address, mark, query = url.partition("?")
    if "@" in url or "#" in url or (mark and not _API_VERSION.fullmatch(query)):
        raise SettingsError(
            "llm's base_url has a user, a password, or a query other than api-version, and it is stored with every "
            "run. Leave that part out. Put the key in an environment variable, and name the variable with api_key_env."
        )
    address = re.sub(r"(?:/chat/completions|/)+\Z", "", address)
    with suppress(ValueError):
        parts = urlsplit(address)
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0 and re.fullmatch(r"[!-~]+", url):
            return address + mark + query
    raise SettingsError("llm's base_url is not an http or https address. Give one like http://127.0.0.1:8080/v1.")


@dataclass(frozen=True)
class Endpoint:
    """A model at an address, with the secrets that calls to it carry."""

    url: str
    model: str
    key: str | None = field(repr=False)
    extra_headers: Mapping[str, str] = field(default_factory=dict, repr=False)

    @classmethod
    def of(cls, url: str, model: str, key_variable: str | None, headers_variable: str | None = None) -> "Endpoint":
        """Read the secrets from the environment. Unless a variable is named, only OpenAI gets a key."""
        variable = key_variable or ("OPENAI_API_KEY" if f"{url}/".startswith(_OPENAI) else None)
        key = _secret(variable, "api_key_env", f"the key for {url}", r"[ -~]+") if variable else None
        lines = _secret(headers_variable, "headers_env", _HEADERS_WANTED, _HEADERS) if headers_variable else ""
        headers = (line.partition(":") for line in lines.splitlines() if line)
        return cls(url, model, key, {name.lower(): value.strip() for name, _, value in headers})

    @property
    def address(self) -> str:
        """The URL without its query."""
        return self.url.partition("?")[0]

    @property
    def query(self) -> dict[str, str]:
        return dict(parse_qsl(urlsplit(self.url).query))

    @property
    def headers(self) -> dict[str, str]:
        """The header that carries the key, and the user's own headers."""
        if not self.key:
            return dict(self.extra_headers)
        # Azure's versioned API takes a key in a header of its own, and only a JSON Web Token as a bearer.
        azure = self.query and not self.key.startswith("eyJ")
        return {**({"api-key": self.key} if azure else {"authorization": f"Bearer {self.key}"}), **self.extra_headers}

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
        """The endpoint's words with any secret hidden, since some endpoints repeat the key."""
        # Of a header such as `Bearer KEY`, the last word.
        secrets = [self.key or "", *(value.rpartition(" ")[2] for value in self.extra_headers.values())]
        for secret in secrets:
            if len(secret) >= _SHORTEST_SECRET:
                text = text.replace(secret, "[key]")
        return text


def _secret(variable: str, setting: str, wanted: str, form: str) -> str:
    """The variable's value, which must match the pattern `form`."""
    value = os.environ.get(variable, "").strip()
    # What does not look like a variable's name may be the secret itself.
    shown = variable if re.fullmatch(r"[A-Z_][A-Z0-9_]*", variable) else f"that {setting} names"
    if not value:
        raise SettingsError(f"The environment variable {shown} is not set. Put {wanted} in it.")
    if not re.fullmatch(form, value):
        raise SettingsError(f"The environment variable {shown} has characters that do not belong. Put {wanted} in it.")
    return value
