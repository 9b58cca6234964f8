"""Read folders of labelled series.

A folder holds one CSV file for each series, with a header and a column for each channel. A column
`timestamp` may give Unix seconds or dates. The labels are 0-based rows, in these files:

- `labels.json`: changes, as {series: {annotator: [row, ...]}}.
- `windows.json`: incidents, as {series: [[start, stop], ...]}.
- `labelled_from.json`, optional: the first row that was labelled, as {series: row}.

Henka's defaults were tuned on the series at even positions in sorted order. The rest are held out.
"""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from benchmarks.scenarios import Values

CHANGES, WINDOWS, LABELLED_FROM = "labels.json", "windows.json", "labelled_from.json"
TUNED, HELD_OUT = slice(0, None, 2), slice(1, None, 2)
HALVES = {"Henka, tuned half": TUNED, "Henka, held-out half": HELD_OUT}


@dataclass(frozen=True)
class Series:
    folder: str
    name: str
    values: Values  # (rows, channels)
    times: Values | None  # Unix seconds
    labels: Any  # its windows if the folder has those, or else its changes
    labelled_from: int


def folders(root: Path) -> list[Path]:
    """List the folders with labels, at `root` or below it."""
    return sorted({path.parent for name in (CHANGES, WINDOWS) for path in root.rglob(name)})


def has_changes(folder: Path) -> bool:
    return (folder / CHANGES).exists()


def has_windows(folder: Path) -> bool:
    return (folder / WINDOWS).exists()


def load(folder: Path) -> list[Series]:
    """Read a folder's series, sorted by name."""
    labels = json.loads((folder / (WINDOWS if has_windows(folder) else CHANGES)).read_text())
    starts = folder / LABELLED_FROM
    first = json.loads(starts.read_text()) if starts.exists() else {}
    return [
        Series(folder.name, name, *_read(folder / f"{name}.csv"), labels[name], first.get(name, 0))
        for name in sorted(labels)
    ]


def _read(path: Path) -> tuple[Values, Values | None]:
    table = pd.read_csv(path, skip_blank_lines=False)
    times = _seconds(table.pop("timestamp")) if "timestamp" in table else None
    return table.select_dtypes("number").to_numpy(float), times


def _seconds(column: pd.Series) -> Values:
    if not pd.api.types.is_numeric_dtype(column):
        column = (pd.to_datetime(column, utc=True) - pd.Timestamp(0, tz="UTC")).dt.total_seconds()
    return column.to_numpy(float)
