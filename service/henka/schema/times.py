"""Times are whole microseconds since 1970 in UTC, so that they compare and round-trip exactly."""

from datetime import UTC, datetime, timedelta

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
MICROSECOND = timedelta(microseconds=1)
UNTIMED = -(2**63)


def to_micros(moment: datetime) -> int:
    """A time without an offset counts as UTC."""
    return ((moment if moment.tzinfo else moment.replace(tzinfo=UTC)) - EPOCH) // MICROSECOND


def from_micros(micros: int) -> datetime:
    return EPOCH + timedelta(0, 0, int(micros))


def to_datetime(micros: int) -> datetime | None:
    return None if micros == UNTIMED else from_micros(micros)


def format_time(moment: datetime) -> str:
    """For people: as short as it can be without losing whole seconds."""
    day = moment.date().isoformat()
    if moment.second:
        return f"{day} {moment:%H:%M:%S} UTC"
    return f"{day} {moment:%H:%M} UTC" if moment.hour or moment.minute else day


EARLIEST, LATEST = (
    to_micros(datetime.min.replace(tzinfo=UTC)),
    to_micros(datetime.max.replace(tzinfo=UTC)),
)
