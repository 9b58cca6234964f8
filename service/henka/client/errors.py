"""The exceptions that a client raises."""

from collections.abc import Mapping
from typing import Any


class ServerError(Exception):
    """The server refused, or could not be reached. `problem` is its RFC 9457 answer, if any."""

    def __init__(self, reason: str, problem: Mapping[str, Any] | None = None) -> None:
        super().__init__(reason)
        self.problem = dict(problem or {})
        self.accepted = 0  # observations of the same call that were applied before this

    @property
    def status(self) -> int | None:
        return self.problem.get("status")


class UnavailableError(ServerError):
    """The server could not be reached, or stayed unavailable for longer than `patience`."""


def refusal(problem: Mapping[str, Any]) -> ServerError:
    """Build the exception for an RFC 9457 problem that the server returned."""
    return ServerError(problem.get("detail", "the server refused"), problem)
