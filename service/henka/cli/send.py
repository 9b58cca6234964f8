"""henka send."""

import json
import re

import httpx2

from henka.cli.errors import CommandError
from henka.cli.output import counted, print_alarms, progress_bar
from henka.cli.series import Series
from henka.client.http import Api, ServerError
from henka.client.upload import Upload
from henka.streams.alarms import Alarm, last_revisions
from henka.streams.errors import InvalidInputError
from henka.streams.names import NAME, NAME_RULE
from henka.streams.observations import is_timed


def run(series: Series, url: str, name: str, start: int | None, batch: int, as_json: bool) -> None:
    if not re.fullmatch(NAME, name):
        raise CommandError(f"--stream {NAME_RULE}")
    rows, accepted, duplicates = series.rows, 0, 0
    events: list[Alarm] = []
    try:
        with (
            httpx2.Client(base_url=url) as http,
            progress_bar("Sending", len(rows), len(rows) > 10 * batch) as advance,
        ):
            upload = Upload(Api(http), name, series.batch, start)
            advance(upload.too_old)
            for reply in upload.batches(batch):
                accepted, duplicates = (
                    accepted + reply["accepted"],
                    duplicates + reply["duplicates"],
                )
                events += map(Alarm.model_validate, reply["alarms"])
                advance(reply["accepted"] + reply["duplicates"])
    except InvalidInputError as error:
        raise CommandError(error) from None
    except httpx2.InvalidURL as error:
        raise CommandError(f"--url: {error}") from None
    except ServerError as error:
        raise CommandError(f"{error}{_advice(error, accepted, is_timed(rows))}") from None
    alarms = last_revisions(events)
    if as_json:
        totals = {"accepted": accepted, "duplicates": duplicates, "too_old": upload.too_old}
        as_dicts = [alarm.model_dump(mode="json") for alarm in alarms]
        print(json.dumps({**totals, "alarms": as_dicts, "stream": reply["stream"]}))
        return
    parts = [f"{counted(accepted, 'observation')} accepted"]
    if duplicates:
        parts.append(f"{duplicates:,} already there")
    if upload.too_old:
        parts.append(f"{upload.too_old:,} passed over as older than the server retains")
    print(f"{name}: {', '.join(parts)}, {counted(len(alarms), 'alarm')}")
    print_alarms(alarms)


def _advice(error: ServerError, accepted: int, timed: bool) -> str:
    if error.status == 409 and not timed:
        return "\nTo add a new file to a stream without times, pass its count as --start-index."
    if accepted:
        return f"\n{accepted:,} rows were accepted before this. Send the file again to go on."
    return ""
