"""Observations as validated rows of time and value, laid out alike in memory and in stores."""

import math
import struct
from collections.abc import Sequence
from datetime import datetime
from functools import cache
from typing import Any, cast

import numpy as np
from numpy.typing import ArrayLike, NDArray

from henka.schema.errors import InvalidInputError
from henka.schema.times import EARLIEST, LATEST, UNTIMED, from_micros, to_micros

LARGEST_VALUE = 1e50  # the largest absolute value that is accepted
MAX_SECONDS_AHEAD = 86_400  # how far a timestamp may be ahead of a server's clock
COPY_BYTES = 2**18  # copied in one go, which holds Python's lock
_SECONDS_TYPES = float, int, np.float64, np.int64

Rows = NDArray[np.void]  # a structured array of `row_type`


@cache
def row_type(channels: int) -> np.dtype[np.void]:
    """Return a row's dtype. `value` is a scalar for one channel, and a vector for several."""
    return np.dtype([("time", "<i8"), ("value", "<f8", (channels,) if channels > 1 else ())])


_ONE_CHANNEL_TYPE, _ONE_CHANNEL_STRUCT = row_type(1), struct.Struct("<qd")


def width_of(rows: Rows) -> int:
    """Return the number of channels."""
    return rows.itemsize // 8 - 1


def column_of(rows: Rows, channel: int) -> NDArray[np.float64]:
    """Select one channel's values. A stream of one channel has only channel 0."""
    values = rows["value"]
    return values if values.ndim == 1 else values[:, channel]


def make_rows(values: ArrayLike, timestamps: Any = None, names: Sequence[str] = ()) -> Rows:
    """Validate values and timestamps, and pack them into rows.

    NaN and None are missing values. Timestamps are datetimes or Unix seconds. `names` are the
    channels' names, for error messages.
    """
    if (micros := plain_micros(values, timestamps)) is not None:
        return np.frombuffer(pack_row(cast(float, values), micros), _ONE_CHANNEL_TYPE)
    numbers = _checked_values(values, names)
    if timestamps is None and hasattr(values, "iloc"):
        index = cast(Any, values).index
        timestamps = index if index.dtype.kind == "M" else None
    rows = np.empty(len(numbers), row_type(numbers.shape[1] if numbers.ndim > 1 else 1))
    # Normalise -0.0 and every kind of NaN, so that equal rows have equal bytes.
    rows["value"] = np.where(np.isnan(numbers), np.nan, numbers + 0.0)
    rows["time"] = UNTIMED if timestamps is None else _checked_micros(timestamps, len(numbers))
    return rows


def listed(rows: Rows) -> Any:
    """Return the values as lists for JSON, with None for a missing value."""
    values = rows["value"].astype(object)
    values[np.isnan(rows["value"])] = None
    return values.tolist()


def listed_times(rows: Rows) -> list[datetime]:
    return [from_micros(micros) for micros in rows["time"].tolist()]


def is_timed(rows: Rows) -> bool:
    return bool(len(rows) and rows["time"].item(0) != UNTIMED)


def first_step_back(rows: Rows) -> int | None:
    """Return the position of the first row whose time is before the previous row's, or None."""
    if len(rows) < 2:
        return None
    back = rows["time"][1:] < rows["time"][:-1]
    return int(np.argmax(back)) + 1 if back.any() else None


def check_order(rows: Rows, newest_time: int = UNTIMED) -> None:
    """Refuse rows whose times go back, among themselves or from the newest one before them."""
    goes_back = len(rows) and rows["time"].item(0) < newest_time
    if (position := 0 if goes_back else first_step_back(rows)) is not None:
        raise InvalidInputError(f"timestamps.{position}", "is earlier than the time before it")


def bytes_of(rows: Rows) -> bytes:
    """Copy rows. Many are copied in parts, between which other threads may run."""
    if rows.nbytes <= COPY_BYTES:
        return rows.tobytes()
    step = COPY_BYTES // rows.itemsize
    return b"".join([rows[start : start + step].tobytes() for start in range(0, len(rows), step)])


def unpack_rows(channels: int, *parts: bytes | bytearray) -> Rows:
    """Concatenate stored bytes, and view them as rows."""
    return np.frombuffer(b"".join(parts), row_type(channels))


def pack_row(value: float, micros: int) -> bytes:
    """Pack a value and a time that are known to be valid, so that equal rows have equal bytes."""
    return _ONE_CHANNEL_STRUCT.pack(micros, math.nan if math.isnan(value) else value + 0.0)


def plain_micros(value: Any, timestamp: Any) -> int | None:
    """Check one float and its time, the commonest input, without NumPy's overhead.

    Return the time in microseconds, or None if the input needs the full validation.
    """
    if not isinstance(value, float) or abs(value) > LARGEST_VALUE:
        return None
    if timestamp is None:
        return UNTIMED
    if type(timestamp) in _SECONDS_TYPES and 0 <= timestamp < 1e11:
        whole = int(timestamp)
        return whole * 1_000_000 + round(float(timestamp - whole) * 1e6)
    return (
        to_micros(timestamp) if type(timestamp) is datetime and 1 < timestamp.year < 9999 else None
    )


def _checked_values(values: Any, names: Sequence[str]) -> NDArray[np.float64]:
    """Validate values, and return them as floats of shape (rows,) or (rows, channels)."""
    try:
        if hasattr(values, "iloc"):  # pandas, whose NA value NumPy cannot convert
            if np.asarray(values).dtype.kind in "mM":
                raise TypeError("found times")
            values = values.to_numpy(float, na_value=np.nan)
        array = np.asarray(values)
        if array.dtype.kind not in "biufO":
            raise TypeError(f"found {array.dtype}")
        numbers = np.atleast_1d(array.astype(np.float64))
    except (TypeError, ValueError, OverflowError):
        raise InvalidInputError("values", _why_not_numbers(values)) from None
    if np.ma.isMaskedArray(values):
        numbers[np.ma.getmaskarray(values)] = np.nan
    if numbers.ndim > 2 or numbers.shape[1:] == (0,):
        raise InvalidInputError("values", f"must be rows by channels, not of shape {numbers.shape}")
    if (too_large := np.abs(numbers) > LARGEST_VALUE).any():
        place = np.argwhere(too_large)[0].tolist()
        named = f" in channel {names[place[1]]!r}" if numbers.shape[1:] == (len(names),) else ""
        field = ".".join(map(str, ["values", *place]))
        raise InvalidInputError(field, f"must lie within ±1e50{named}")
    return numbers[:, 0] if numbers.shape[1:] == (1,) else numbers


def _why_not_numbers(values: Any) -> str:
    types = values.dtypes.items() if hasattr(values, "iloc") and values.ndim == 2 else ()
    if names := [name for name, dtype in types if dtype.kind not in "biuf"]:
        return (
            f"must be numbers, and column {names[0]!r} is not. Leave it out or, if it holds "
            "times, make it the index with pandas.to_datetime. detect_each takes such a table "
            "as it is"
        )
    return "must be numbers, in rows of one length"


def _checked_micros(timestamps: Any, count: int) -> NDArray[np.int64]:
    """Validate `count` timestamps, and return them as Unix microseconds."""
    # Convert pandas's zoned times all at once, to avoid creating a datetime for each.
    if getattr(getattr(timestamps, "dtype", None), "tz", None):
        timestamps = timestamps.to_numpy("datetime64[us]")
    times = np.atleast_1d(timestamps)
    if times.shape != (count,):
        raise InvalidInputError("timestamps", f"has {times.size} entries for {count} values")
    if times.dtype.kind == "M":
        micros = times.astype("datetime64[us]").astype(np.int64)
    elif times.dtype.kind in "iuf":
        micros = _seconds_to_micros(times)
    else:
        micros = _mixed_to_micros(times.tolist())
    if (outside := (micros < EARLIEST) | (micros > LATEST)).any():
        raise InvalidInputError(
            f"timestamps.{np.argmax(outside)}",
            "must be a time in the years 1 to 9999; Unix times are in seconds, not milliseconds",
        )
    return micros


def _seconds_to_micros(seconds: NDArray[Any]) -> NDArray[np.int64]:
    """Convert Unix seconds to microseconds.

    NaN and huge numbers become out-of-range times, which the caller refuses.
    """
    bounded = np.fmin(np.maximum(seconds.astype(np.float64), -1e12), 1e12)
    whole = np.floor(bounded)
    fraction: NDArray[np.int64] = np.rint((bounded - whole) * 1e6).astype(np.int64)
    return np.asarray(whole, np.int64) * 1_000_000 + fraction


def _mixed_to_micros(times: Sequence[Any]) -> NDArray[np.int64]:
    """Convert a sequence that may mix datetimes and Unix seconds."""
    for position, time in enumerate(times):
        # pandas's NaT is a datetime that is not equal to itself.
        if not isinstance(time, datetime | int | float) or time != time:  # noqa: PLR0124
            raise InvalidInputError(f"timestamps.{position}", "must be a datetime or Unix seconds")
    seconds = np.array([0.0 if isinstance(time, datetime) else time for time in times], float)
    moments = np.array([to_micros(time) if isinstance(time, datetime) else 0 for time in times])
    return _seconds_to_micros(seconds) + moments.astype(np.int64)
