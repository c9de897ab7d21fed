"""Make anybody's text safe to print: it cannot drive a terminal, or give a CI runner a command."""

import re

# Controls, Unicode's two line breaks, and the overrides that show text backwards.
_UNSAFE = r"\x00-\x08\x0b\x0c\x0e-\x1a\x1c-\x1f\x7f-\x9f\u2028\u2029\u202d\u202e"
_ANY_CONTROL = re.compile(rf"[{_UNSAFE}\t\r\x1b]")
_DATA_CONTROL = re.compile(rf"[{_UNSAFE}\x1b]|\r(?!\n)")
_STREAM_CONTROL = re.compile(f"[{_UNSAFE}]")
# GitHub takes a line that starts with :: for a command. It, Azure and TeamCity take the others anywhere in a line.
_LINE_COMMAND = re.compile(r"(?:^|(?<=[\r\n]))([^\S\r\n]*+)::")
_INLINE_COMMAND = re.compile(r"##(?=(?:vso|teamcity)?\[)", re.IGNORECASE)


def printable(text: str) -> str:
    """The text with every control character but the line feed escaped, and CI commands disarmed."""
    return _without_commands(_ANY_CONTROL.sub(_spelt, text))


def printable_line(text: str) -> str:
    """Like `printable`, on one line, so that no part of it can pass for a line of textgauge's own."""
    return printable(text.replace("\n", r"\n"))


def printable_cell(text: str) -> str:
    """Escape the control characters of a CSV cell, which keeps its tabs and line breaks."""
    return _DATA_CONTROL.sub(_spelt, text)


def printable_output(text: str) -> str:
    """Make any of the command's output safe. JSON keeps its meaning, and colours and progress bars still work."""
    if not text.isprintable():
        text = _STREAM_CONTROL.sub(lambda match: f"\\u{ord(match[0]):04x}", text)
    return _without_commands(text)


def _without_commands(text: str) -> str:
    if "::" in text:
        text = _LINE_COMMAND.sub(r"\1\\::", text)
    return _INLINE_COMMAND.sub(r"#\\u0023", text) if "##" in text else text


def _spelt(match: re.Match[str]) -> str:
    return ascii(match[0])[1:-1]
