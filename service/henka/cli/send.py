"""The command `henka send`."""

import hashlib
import json
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from henka.cli.errors import CommandError
from henka.cli.output import print_alarms, progress_bar
from henka.cli.report import print_by_severity
from henka.client.blocking import Client
from henka.client.errors import ServerError
from henka.client.uploads import Receipt
from henka.schema.alarms import Alarm, last_revisions
from henka.schema.durations import counted
from henka.schema.names import NAME, NAME_RULE
from henka.schema.observations import is_timed
from henka.tables.row_names import along_names
from henka.tables.table import Dataset, Series

_TOTALS = "accepted", "duplicates", "too_old"
MAX_READABLE_CHARS = 190  # of a stream's name, which leaves room for a digest


@dataclass(frozen=True)
class Sender:
    client: Client
    start: int | None  # the index of the file's first row
    backfill: bool

    def run(self, dataset: Dataset, name: str | None, as_json: bool) -> None:
        """Post a file's series, and print what was accepted and any alarms.

        `name` is that of the one stream, or else the start of each one's.
        """
        if name is None and not dataset.is_fleet:
            raise CommandError("the file is one series: name its stream with --stream")
        if name is not None and not re.fullmatch(NAME, name):
            raise CommandError(f"--stream {NAME_RULE}")
        names = [_full_name(name, each, dataset) for each in dataset.series]
        count = sum(len(each.rows) for each in dataset.series)
        with progress_bar("Sending", count, count + 1000 * len(names) > 10_000) as advance:
            pairs = list(zip(names, dataset.series, strict=True))
            receipts = [self._post(*pair, advance, len(pairs) > 1) for pair in pairs]
        alarms = [
            a for e, r in zip(dataset.series, receipts, strict=True) for a in self._alarms(e, r)
        ]
        totals = {key: sum(getattr(each, key) for each in receipts) for key in _TOTALS}
        if as_json:
            self._print_json(totals, alarms, names, dataset.is_fleet)
            return
        parts = [f"{counted(totals['accepted'], 'observation')} accepted"]
        if totals["duplicates"]:
            parts.append(f"{totals['duplicates']:,} already there")
        if totals["too_old"]:
            parts.append(f"{totals['too_old']:,} passed over as older than the server retains")
        what = f"{counted(len(names), 'stream')} such as {names[0]}" if dataset.is_fleet else name
        print(f"{what}: {', '.join(parts)}, {counted(len(alarms), 'alarm')}")
        (print_by_severity if dataset.is_fleet else print_alarms)(alarms)

    def _post(
        self, name: str, series: Series, advance: Callable[[int], None], is_one_of_many: bool
    ) -> Receipt:
        (rows, channels), timed = series.batch, is_timed(series.rows)
        try:
            if series.labels:
                self.client.configure(name, series.labels)
            return self.client.post(
                name,
                rows["value"],
                rows["time"].astype("datetime64[us]") if timed else None,
                channels,
                start_index=self.start
                if timed
                else self.start or 0,  # so that it can be sent again
                backfill=self.backfill,
                progress=advance,
            )
        except ServerError as error:
            rest = "\nThe series before it were sent, and sending them again is harmless."
            where, rest = (
                (f"{name}: ", rest) if is_one_of_many and error.status != 401 else ("", "")
            )
            raise CommandError(f"{where}{error}{_advice(error, timed)}{rest}") from None

    def _alarms(self, series: Series, receipt: Receipt) -> list[Alarm]:
        alarms = last_revisions(receipt.alarms)
        if not series.row_names or is_timed(series.rows):
            return alarms
        return [along_names(each, series.row_names, self.start or 0) for each in alarms]

    def _print_json(
        self, totals: dict[str, int], alarms: Sequence[Alarm], names: list[str], is_fleet: bool
    ) -> None:
        streams = [self.client.stream(name).model_dump(mode="json") for name in names]
        own = {"streams": streams} if is_fleet else {"stream": streams[0]}
        print(json.dumps(totals | {"alarms": [e.model_dump(mode="json") for e in alarms]} | own))


def _full_name(prefix: str | None, series: Series, dataset: Dataset) -> str:
    """Make a valid name for a series' stream. If it has to change, a digest keeps it distinct.

    A key's value alone would name another file's series too, so by default its column comes first.
    """
    if prefix and not dataset.is_fleet:
        return prefix
    if not (prefix or series.name.endswith(series.columns[0])):
        prefix = series.columns[0]
    name = f"{prefix}.{series.name}" if prefix else series.name
    if re.fullmatch(NAME, name):
        return name
    readable = re.sub(r"[^A-Za-z0-9_.:-]+", "_", name).strip("_.:-")[:MAX_READABLE_CHARS]
    return f"{readable}-{hashlib.sha256(name.encode()).hexdigest()[:8]}".lstrip("-")


def _advice(error: ServerError, timed: bool) -> str:
    """Return a hint to append to an error's message, or an empty string."""
    if error.status == 401:
        return "\nSet HENKA_TOKEN."
    if error.status == 409 and not timed:
        return "\nTo add a new file to a stream without times, pass its count as --start-index."
    if error.accepted:
        return f"\n{error.accepted:,} rows were accepted before this. Send the file again to go on."
    return ""
