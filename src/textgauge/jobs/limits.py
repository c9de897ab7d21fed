"""Limits on how much one request may ask for, where the caller is not the operator: over HTTP, or as an MCP tool."""

from dataclasses import dataclass

from textgauge.core.errors import InputError


class TooLarge(InputError):
    """A request is past a `Limit`. The message quotes none of its texts."""


@dataclass(frozen=True)
class Limit:
    """The most of something that a request may hold, and what to do about more."""

    most: int
    unit: str
    remedy: str

    def check(self, count: int, subject: str) -> None:
        """`subject` is the start of the sentence that the count ends, such as "The request has"."""
        if count > self.most:
            raise TooLarge(f"{subject} {count:,} {self.unit}, and the limit is {self.most:,}. {self.remedy}")
