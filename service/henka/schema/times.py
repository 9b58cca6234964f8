"""Time conversions. Times are whole Unix microseconds, so they compare and round-trip exactly."""

from datetime import UTC, datetime, timedelta

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_NAIVE_EPOCH = EPOCH.replace(tzinfo=None)
MICROSECOND = timedelta(microseconds=1)
UNTIMED = -(2**63)  # stands in for the time of an observation that has no timestamp


def to_micros(moment: datetime) -> int:
    """Convert a datetime to Unix microseconds. One without an offset is taken as UTC."""
    return (moment - (EPOCH if moment.tzinfo else _NAIVE_EPOCH)) // MICROSECOND


def from_micros(micros: int) -> datetime:
    return EPOCH + timedelta(0, 0, int(micros))


def to_datetime(micros: int) -> datetime | None:
    """Convert a row's time to a datetime, or to None if it is `UNTIMED`."""
    return None if micros == UNTIMED else from_micros(micros)


def format_time(moment: datetime) -> str:
    """Format a UTC time for people, as briefly as possible without losing whole seconds."""
    day = moment.date().isoformat()
    if moment.second:
        return f"{day} {moment:%H:%M:%S} UTC"
    return f"{day} {moment:%H:%M} UTC" if moment.hour or moment.minute else day


def when(index: int, time: datetime | None) -> str:
    """Say when an observation came: by its time, or else by its index."""
    return f"index {index}" if time is None else format_time(time)


EARLIEST, LATEST = (
    to_micros(datetime.min.replace(tzinfo=UTC)),
    to_micros(datetime.max.replace(tzinfo=UTC)),
)
