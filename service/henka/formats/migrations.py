"""Converts a saved detector of format 1, as commit 7927504 wrote it, into the sections of format 2.

Both formats are spelt out here, and nothing is imported from the detector, so that later changes
to it cannot alter this conversion. Format 1 holds, after its magic number and format:

    the lengths of the next three parts; a JSON header; the state; earlier values; recent rows

The state begins with a counter's totals, if there are any, and each channel's season. Those hold
the five-minute means and other facts that the recent rows cannot give back, so they are lifted
out. The rest of the state is dropped, and will be rebuilt.
"""

import io
import json
import math
import struct
import zlib
from typing import Any

import numpy as np
from numpy.typing import NDArray

from henka.formats.alarms import read_alarm

SCAN_BYTES = 2816  # of the record in which a pattern is followed


def from_format_1(content: bytes) -> dict[str, bytes]:
    """Convert the bytes between the format number and the checksum."""
    source = io.BytesIO(content)
    text, state, earlier = map(source.read, _numbers(source, "<III"))
    old, state_source = json.loads(text), io.BytesIO(state)
    counters = _read_counters(state_source) if old["settings"]["counter"] else None
    seasons, means = zip(*(_read_season(state_source) for _ in old["channels"] or "."), strict=True)
    header = {
        "settings": old["settings"],
        "channels": old["channels"],
        "count": old["count"],
        "counters": counters,
        "notes": {
            "published": {
                "report": old["report"] and _report(old["report"]),
                "gate": old["gate"] | {"published_onset": _published_onset(old)} | _severity(old),
            },
            "next_refit": old["schedule"]["due"],
            "seasons": seasons,
        },
    }
    return {
        "header": zlib.compress(json.dumps(header).encode()),
        "earlier": earlier,
        "rows": source.read(),
        "long_history": b"".join(means),
    }


def _report(old: dict[str, Any]) -> dict[str, Any]:
    return {"revisits" if name == "reviews" else name: value for name, value in old.items()}


def _published_onset(header: dict[str, Any]) -> int:
    """Guess where the latest published alarm began. Format 1 knows only the last two changes."""
    if not (report := header["report"]):
        return 0
    return int(
        report["old_regime_start"] if header["gate"]["held"] else report["alarm"]["onset_index"]
    )


def _severity(header: dict[str, Any]) -> dict[str, str]:
    """Give the gate the latest alarm's estimated severity, for its revisions to start from."""
    if not header["report"] or header["gate"]["held"]:
        return {}
    return {"severity": read_alarm(header["report"]["alarm"]).severity}


def _read_counters(source: io.BytesIO) -> dict[str, Any]:
    totals, at, (first_rows, first_rates) = (_array(source).tolist() for _ in range(3))
    return {"totals": totals, "at": at, "first_rows": first_rows, "first_rates": first_rates}


def _read_season(source: io.BytesIO) -> tuple[dict[str, Any], bytes]:
    """Read one channel's season. Return its notes, and its part of the long history."""
    period = None
    if any(source.read(1)):  # whether it has a pattern
        axis, length, _origin, _centre, _unit = _numbers(source, "<q4d")
        _table, _rest = _array(source), source.read(SCAN_BYTES + 16)
        period = {"axis": ("index", "time", "cells")[axis], "length": length}
    times, values = _array(source), _array(source)
    clock_time, clock_shift = _numbers(source, "<2d")
    alarms, (shape_index, shape_time) = _array(source).tolist(), _array(source).tolist()
    notes = {
        "period": period,
        "clock_time": clock_time,
        "clock_shift": clock_shift,
        "shape_index": shape_index,
        "shape_time": shape_time,
        "alarms": alarms,
    }
    return notes, struct.pack("<Q", len(times)) + times.tobytes() + values.tobytes()


def _array(source: io.BytesIO) -> NDArray[Any]:
    """Read an array, which is stored as its element type, its shape and its elements."""
    code, dimensions = _numbers(source, "<4sB")
    element, shape = np.dtype(code.rstrip(b"\0").decode()), _numbers(source, f"<{dimensions}q")
    return np.frombuffer(source.read(math.prod(shape) * element.itemsize), element).reshape(shape)


def _numbers(source: io.BytesIO, layout: str) -> tuple[Any, ...]:
    return struct.unpack(layout, source.read(struct.calcsize(layout)))
