"""The reasons for refusing a request on a stream. After any but `BusyError`, nothing is applied."""

from datetime import datetime


class InvalidInputError(ValueError):
    """A value in the request is invalid. `field` locates it, as a dotted path like `values.3`."""

    def __init__(self, field: str, reason: str) -> None:
        super().__init__(f"{field}: {reason}")
        self.field, self.reason = field, reason


class ConflictError(Exception):
    """The observations contradict those that the stream holds."""

    def __init__(self, reason: str, count: int, newest_time: datetime | None) -> None:
        super().__init__(reason)
        self.count, self.newest_time = count, newest_time


class NotFoundError(LookupError):
    pass


class NoSuchStreamError(NotFoundError):
    def __init__(self, name: str) -> None:
        super().__init__(f"there is no stream {name}")


class NewerFormatError(ValueError):
    """Saved state comes from a later release."""


class DamagedStreamError(Exception):
    """Stored data is damaged and, unlike a snapshot, cannot be rebuilt from the rest."""

    def __init__(self, name: str) -> None:
        super().__init__(f"stream {name} is damaged in the store; delete it, or restore a backup")


class BusyError(Exception):
    """The server has no capacity now, or a worker stopped midway. A retry may soon succeed."""
