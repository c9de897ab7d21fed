"""Post alerts until they are taken. The address is a secret, so no message and no file has it."""

import html
import json
import time
from collections.abc import Callable
from http.client import HTTPException
from urllib.error import HTTPError
from urllib.parse import urlsplit
from urllib.request import HTTPRedirectHandler, Request, build_opener

from textgauge.core.errors import SettingsError
from textgauge.store.monitor import MonitorStore
from textgauge.workflows.monitor.alerts import alerts_where

_TIMEOUT_SECONDS = 10
_FIRST_PAUSE_SECONDS, _LONGEST_PAUSE_SECONDS = 5, 600
_ALERTS_IN_A_POST, _ALERTS_IN_ITS_TEXT = 100, 10


class Webhook:
    def __init__(self, url: str) -> None:
        try:
            parts = urlsplit(url)
            usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0 and not parts.username
        except ValueError:
            usable = False
        if not usable or not url.isascii() or not url.isprintable() or " " in url:
            raise SettingsError("Cannot use the webhook's address. Give an http or https URL, with no user name in it.")
        self._url, self._due, self._pause = url, 0.0, _FIRST_PAUSE_SECONDS

    def send(self, store: MonitorStore, warn: Callable[[str], None]) -> None:
        """An alert is marked only after it is taken, so a kill can repeat it and cannot lose it."""
        while time.monotonic() >= self._due and (alerts := alerts_where(store, "unsent", _ALERTS_IN_A_POST)):
            lines = [alert["message"] for alert in alerts[:_ALERTS_IN_ITS_TEXT]]
            lines += [f"And {len(alerts) - len(lines)} more."] * (len(alerts) > len(lines))
            # Chat services take <...> for a mention or a link, and a slice's name is anybody's text.
            if cause := self._post({"text": html.escape("\n".join(lines), quote=False), "alerts": alerts}):
                warn(f"The webhook did not take the alerts: {cause}. They are kept, and will be sent again.")
                self._due, self._pause = time.monotonic() + self._pause, min(2 * self._pause, _LONGEST_PAUSE_SECONDS)
                return
            store.sql("UPDATE alerts SET unsent = 0 WHERE unsent AND id <= ?", [alerts[-1]["id"]])
            self._pause = _FIRST_PAUSE_SECONDS

    def _post(self, body: object) -> str | None:
        """Why it failed, if it did."""
        headers = {"Content-Type": "application/json", "User-Agent": "textgauge"}
        try:
            build_opener(_NoRedirects).open(
                Request(self._url, json.dumps(body).encode(), headers), None, _TIMEOUT_SECONDS
            ).close()
        except HTTPError as error:
            error.close()
            return f"it answered with status {error.code}"
        except (OSError, HTTPException, ValueError) as error:
            return type(getattr(error, "reason", error)).__name__
        return None


class _NoRedirects(HTTPRedirectHandler):
    """urllib would follow with a GET that has no alerts in it, and call that a success."""

    def redirect_request(self, *_: object, **__: object) -> None:
        return None
