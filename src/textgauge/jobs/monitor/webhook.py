"""Post alerts until they are taken. The address is a secret, so no message and no file has it."""

import html
import json
import time
from collections.abc import Callable, Mapping, Sequence
from http.client import HTTPException
from typing import Any
from urllib.error import HTTPError
from urllib.parse import urlsplit
from urllib.request import HTTPRedirectHandler, Request, build_opener

from textgauge.core.errors import SettingsError
from textgauge.jobs.monitor.alerts import alerts_where
from textgauge.storage.monitor import MonitorStore

_TIMEOUT_SECONDS = 10
_FIRST_PAUSE_SECONDS, _LONGEST_PAUSE_SECONDS = 5, 600
_ALERTS_IN_A_POST, _ALERTS_IN_ITS_TEXT = 100, 10
_LONGEST_CHAT_TEXT = 4000
_BODY_REFUSALS = (400, 413, 422)
_REFUSALS = frozenset(range(400, 500)) - {408, 409, 425, 429}
"""The statuses that the same post would get again."""


class Webhook:
    """An address to post alerts to. After a failure it waits, twice as long each time, before it tries again."""

    def __init__(self, url: str) -> None:
        try:
            parts = urlsplit(url)
            usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0 and not parts.username
        except ValueError:
            usable = False
        if not usable or not url.isascii() or not url.isprintable() or " " in url:
            raise SettingsError("Cannot use the webhook's address. Give an http or https URL, with no user name in it.")
        self._url, self._due, self._pause = url, 0.0, _FIRST_PAUSE_SECONDS
        self._last_refused = 0

    def send(self, store: MonitorStore, warn: Callable[[str], None]) -> None:
        """Post the unsent alerts. Each is marked only after it is taken, so a kill can repeat it and cannot lose it."""
        while time.monotonic() >= self._due and (
            alerts := alerts_where(store, f"unsent AND id > {self._last_refused}", _ALERTS_IN_A_POST)
        ):
            first, last = alerts[0]["id"], alerts[-1]["id"]
            failure = self._deliver(alerts)
            if failure is None:
                store.sql("UPDATE alerts SET unsent = 0 WHERE unsent AND id BETWEEN ? AND ?", [first, last])
                self._pause = _FIRST_PAUSE_SECONDS
            elif failure in _REFUSALS:
                warn(
                    f"The webhook refused the alerts up to number {last}, with status {failure}. Check its address. "
                    "They are kept, and will be sent again when the monitor is next started."
                )
                self._last_refused = last
            else:
                cause = f"it answered with status {failure}" if isinstance(failure, int) else failure
                warn(f"The webhook did not take the alerts: {cause}. They are kept, and will be sent again.")
                self._due, self._pause = time.monotonic() + self._pause, min(2 * self._pause, _LONGEST_PAUSE_SECONDS)

    def _deliver(self, alerts: Sequence[Mapping[str, Any]]) -> int | str | None:
        lines = [alert["message"] for alert in alerts[:_ALERTS_IN_ITS_TEXT]]
        if len(alerts) > len(lines):
            lines.append(f"And {len(alerts) - len(lines)} more.")
        # Chat services take <...> for a mention or a link, and a slice's name is anybody's text.
        text = html.escape("\n".join(lines), quote=False)
        failure = self._post({"text": text, "alerts": alerts})
        # Google Chat refuses a message that has a field which it does not know.
        return self._post({"text": text[:_LONGEST_CHAT_TEXT]}) if failure in _BODY_REFUSALS else failure

    def _post(self, body: object) -> int | str | None:
        """Return None if the post was taken, and otherwise its status or the name of the error."""
        headers = {"Content-Type": "application/json", "User-Agent": "textgauge"}
        request = Request(self._url, json.dumps(body).encode(), headers)
        try:
            build_opener(_NoRedirects).open(request, timeout=_TIMEOUT_SECONDS).close()
        except HTTPError as error:
            error.close()
            return error.code
        except (OSError, HTTPException, ValueError) as error:
            return type(getattr(error, "reason", error)).__name__
        return None


class _NoRedirects(HTTPRedirectHandler):
    """Refuses redirects, since urllib would follow with a GET that has no alerts in it, and call that a success."""

    def redirect_request(self, *_: object, **__: object) -> None:
        return None
