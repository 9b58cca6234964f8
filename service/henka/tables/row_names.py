"""Dates alarms by the names of their rows, such as commits."""

import re
from collections.abc import Sequence
from datetime import datetime

from henka.schema.alarms import Alarm
from henka.schema.texts import escaped, shortened
from henka.schema.times import when
from henka.tables.names import ROW_NAMES

HASH = re.compile(r"[0-9a-f]{6,64}")
SHORT_HASH_CHARS, MAX_SHOWN_CHARS = 7, 60


def holds_hashes(cells: Sequence[object]) -> bool:
    return all(HASH.fullmatch(str(cell)) for cell in cells[:12])


def is_column_of_runs(name: str, cells: Sequence[object]) -> bool:
    """Tell whether a column is called as commits or builds are, or holds hashes."""
    return holds_hashes(cells) or ROW_NAMES.fullmatch(name) is not None


def along_names(alarm: Alarm, names: Sequence[str], first: int = 0) -> Alarm:
    """Label an alarm, and reword its summary. `names` begin at the index `first`."""

    def renamed(text: str, index: int, time: datetime | None) -> str:
        place = re.compile(rf"(?<= )(at|since) {re.escape(when(index, time))}(?=$|[,;])")
        return place.sub(lambda found: f"{found[1]} {shown_name(names[index - first])}", text)

    if not first <= alarm.onset_index <= alarm.revised_index < first + len(names):
        return alarm
    summary = renamed(alarm.summary, alarm.onset_index, alarm.onset_time)
    if alarm.end_index is not None:
        summary = renamed(summary, alarm.end_index, alarm.end_time)
    onset, detected = names[alarm.onset_index - first], names[alarm.detected_index - first]
    changes = {"summary": summary, "onset_label": onset, "detected_label": detected}
    return alarm.model_copy(update=changes)


def shown_name(name: str) -> str:
    """Shorten a row's name for a sentence: a full hash as git does, and other text to one line."""
    if len(name) >= 32 and HASH.fullmatch(name):
        return name[:SHORT_HASH_CHARS]
    return shortened(escaped(name), MAX_SHOWN_CHARS)
