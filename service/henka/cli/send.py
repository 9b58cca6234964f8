"""The command `henka send`."""

import json
import re

from henka.cli.errors import CommandError
from henka.cli.output import print_alarms, progress_bar
from henka.client.blocking import Client
from henka.client.errors import ServerError
from henka.files.series import Series
from henka.schema.alarms import last_revisions
from henka.schema.durations import counted
from henka.schema.names import NAME, NAME_RULE
from henka.schema.observations import is_timed


def run(
    client: Client, series: Series, name: str, start: int | None, backfill: bool, as_json: bool
) -> None:
    """Post a file's series to a stream, and print what was accepted and any alarms."""
    if not re.fullmatch(NAME, name):
        raise CommandError(f"--stream {NAME_RULE}")
    (rows, channels), timed = series.batch, is_timed(series.rows)
    times = rows["time"].astype("datetime64[us]") if timed else None
    try:
        with progress_bar("Sending", len(rows), len(rows) > 10_000) as advance:
            start = start if timed else start or 0  # so that sending it again changes nothing
            receipt = client.post(
                name,
                rows["value"],
                times,
                channels,
                start_index=start,
                backfill=backfill,
                progress=advance,
            )
    except ServerError as error:
        raise CommandError(f"{error}{_advice(error, timed)}") from None
    alarms = last_revisions(receipt.alarms)
    if as_json:
        totals = {key: getattr(receipt, key) for key in ("accepted", "duplicates", "too_old")}
        stream, *as_dicts = (
            each.model_dump(mode="json") for each in (client.stream(name), *alarms)
        )
        print(json.dumps({**totals, "alarms": as_dicts, "stream": stream}))
        return
    parts = [f"{counted(receipt.accepted, 'observation')} accepted"]
    if receipt.duplicates:
        parts.append(f"{receipt.duplicates:,} already there")
    if receipt.too_old:
        parts.append(f"{receipt.too_old:,} passed over as older than the server retains")
    print(f"{name}: {', '.join(parts)}, {counted(len(alarms), 'alarm')}")
    print_alarms(alarms)


def _advice(error: ServerError, timed: bool) -> str:
    """Return a hint to append to an error's message, or an empty string."""
    if error.status == 401:
        return "\nSet HENKA_TOKEN."
    if error.status == 409 and not timed:
        return "\nTo add a new file to a stream without times, pass its count as --start-index."
    if error.accepted:
        return f"\n{error.accepted:,} rows were accepted before this. Send the file again to go on."
    return ""
