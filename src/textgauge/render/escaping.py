"""Keep users' text as text in spreadsheets, XML and Markdown. For terminals, see `core.printable`."""

import html
import re

_NOT_XML = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")
# An underscore inside a word means nothing to Markdown.
_MARKDOWN = re.compile(r"[\\`*\[\]|~$#]|(?<![^\W_])_|_(?![^\W_])")
_NUMBER = re.compile(r"[+-]\d+(\.\d+)?")


def spreadsheet_text(text: str) -> str:
    """Put an apostrophe before a text that a spreadsheet would run as a formula."""
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) and not _NUMBER.fullmatch(text) else text


def xml_text(text: str) -> str:
    """Spell out control characters and all else that XML 1.0 forbids. The serialiser escapes the rest."""
    return _NOT_XML.sub(lambda match: ascii(match[0])[1:-1], text)


def markdown_text(text: str) -> str:
    """The text on one line, with nothing that GitHub would take for markup, HTML or the end of a cell."""
    return html.escape(_MARKDOWN.sub(r"\\\g<0>", xml_text(" ".join(text.splitlines()))), quote=False)
