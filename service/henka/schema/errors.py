"""Why a request on a stream is refused. Nothing has been applied when one of these is raised."""

from datetime import datetime


class InvalidInputError(ValueError):
    """`field` is a dotted path such as `values.3`."""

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
    """What is lost cannot be derived from the rest, as a snapshot can."""

    def __init__(self, name: str) -> None:
        super().__init__(f"stream {name} is damaged in the store; delete it, or restore a backup")


class BusyError(Exception):
    """There is no room for the request now. There may be in a moment."""
