"""The values of JSON Schema's `format` that are checked. They need no optional package, so no score depends on one."""

import re
from functools import partial

from jsonschema import FormatChecker

FORMATS = FormatChecker(["date", "ipv4", "ipv6", "uuid"])

# RFC 3339, with its leap second.
_TIME = r"(?:[01]\d|2[0-3]):[0-5]\d:(?:[0-5]\d|60)(?:\.\d+)?(?:[Zz]|[-+](?:[01]\d|2[0-3]):[0-5]\d)"
_PATTERNS = {
    "time": _TIME,
    "date-time": rf"(?P<date>.{{10}})[Tt]{_TIME}",
    "email": r"[^\s@]++@[^\s@]++",
    "uri": r"[A-Za-z][A-Za-z\d+.-]*+:\S*+",
}


def _conforms(pattern: re.Pattern[str], value: object) -> bool:
    if not isinstance(value, str):
        return True
    found = pattern.fullmatch(value)
    return found is not None and FORMATS.conforms(found.groupdict().get("date"), "date")


for _name, _pattern in _PATTERNS.items():
    FORMATS.checks(_name)(partial(_conforms, re.compile(_pattern, re.ASCII)))
