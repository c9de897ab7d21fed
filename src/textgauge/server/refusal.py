"""The one way in which a request fails."""

from collections.abc import Mapping


class Refusal(Exception):
    """An HTTP status, and a message that gives the cause and then the remedy."""

    def __init__(self, status: int, message: str, headers: Mapping[str, str] | None = None) -> None:
        super().__init__(message)
        self.status, self.headers = status, headers


def client_left() -> Refusal:
    """Nobody receives it. The status is nginx's, and shows in the counts of requests."""
    return Refusal(499, "The client closed the connection.")
