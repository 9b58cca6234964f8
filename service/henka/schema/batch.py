"""Validates the observations that users give, and aligns them with a stream's channels."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from henka.schema.errors import InvalidInputError
from henka.schema.observations import Rows, make_rows, row_type, width_of

Channels = tuple[str, ...]  # the channels' names; empty for a stream of one channel

MAX_CHANNELS = 256
MAX_NAME_CHARS = 200  # in a channel's name
MAX_ROWS = 10_000  # in one request to a server, for a stream of several channels
MAX_CELLS = MAX_ROWS * MAX_CHANNELS  # values in one request, summed over its streams
TOO_MANY_ROWS = f"has over {MAX_ROWS:,} rows of channels; split the batch"


class Batch(NamedTuple):
    """Validated observations for one stream, with the names of their columns."""

    rows: Rows
    names: Channels | None = None  # None if the columns are not named

    @classmethod
    def of(cls, values: Any, timestamps: Any = None, names: Sequence[str] | None = None) -> Self:
        """Build a batch from numbers, a matrix, a DataFrame, or mappings from channel to value.

        A single number or mapping is one observation.
        """
        if type(values) is float and names is None:
            return cls(make_rows(values, timestamps))
        if isinstance(values, Mapping):
            values = [values]
        if isinstance(values, list | tuple) and any(
            issubclass(kind, Mapping) for kind in set(map(type, values))
        ):
            if names is not None:
                raise InvalidInputError("channels", "goes with rows of numbers, not named values")
            names, values = _tabulate(values)
        elif names is None and len(getattr(values, "columns", ())) > 1:
            names = [str(name) for name in values.columns]
        if names is not None:
            _check_names(names)
        rows = make_rows(values, timestamps, names or ())
        if names is not None and len(rows) and width_of(rows) != len(names):
            raise InvalidInputError("values", f"needs rows of {len(names)}, one for each channel")
        if width_of(rows) > MAX_CHANNELS:
            raise InvalidInputError("values", f"has over {MAX_CHANNELS} channels; rows come first")
        return cls(rows, None if names is None else tuple(names))

    def channels(self) -> Channels:
        """Return the channels that a new stream would get if this were its first batch."""
        width = width_of(self.rows)
        if width == 1 and self.names:
            raise InvalidInputError(
                "channels", "a stream begins with a number, or 2 or more channels"
            )
        return () if width == 1 else self.names or tuple(map(str, range(width)))

    def aligned_to(self, channels: Channels) -> Rows:
        """Return the rows with their columns in the order of a stream's channels.

        A channel that the batch lacks gets missing values.
        """
        rows, names = self
        if names in (None, channels) and width_of(rows) == max(len(channels), 1):
            return rows
        if not channels:
            raise InvalidInputError("values", "must be single numbers: the stream has one channel")
        expected = f"the stream's channels are {', '.join(map(repr, channels))}"
        if names is None and not (width_of(rows) == 1 and np.isnan(rows["value"]).all()):
            raise InvalidInputError("values", f"needs rows of {len(channels)}; {expected}")
        fitted = np.empty(len(rows), row_type(len(channels)))
        fitted["time"], fitted["value"] = rows["time"], np.nan
        columns = rows["value"].reshape(len(rows), -1).T
        for name, column in zip(names or (), columns, strict=False):
            if name not in channels:
                raise InvalidInputError("channels", f"{name!r} is unknown; {expected}")
            fitted["value"][:, channels.index(name)] = column
        return fitted


def _tabulate(rows: Sequence[Any]) -> tuple[list[str], list[list[Any]]]:
    """Convert mappings from channel to value into column names and rows.

    The names are sorted, so that the order of the keys has no effect.
    """
    if not all(row is None or isinstance(row, Mapping) for row in rows):
        raise InvalidInputError("values", "must all be named by channel, or none")
    keys = sorted({key for row in rows for key in row or ()}, key=str)
    _check_names(names := [str(key) for key in keys])
    if not keys:
        raise InvalidInputError("values", "names no channel; null is a row of missing values")
    return names, [[(row or {}).get(key) for key in keys] for row in rows]


def _check_names(names: Sequence[str]) -> None:
    if len(names) > MAX_CHANNELS:
        raise InvalidInputError("channels", f"a stream has at most {MAX_CHANNELS}")
    if len(set(names)) < len(names):
        raise InvalidInputError("channels", "has the same name twice")
    if any(len(name) > MAX_NAME_CHARS for name in names):
        raise InvalidInputError("channels", f"a name has at most {MAX_NAME_CHARS} characters")
