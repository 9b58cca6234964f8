"""henka detect."""

from pathlib import Path
from typing import Any

from henka.cli.errors import CommandError
from henka.cli.output import counted, print_alarms, progress_bar
from henka.cli.series import Series
from henka.streams.alarms import Alarm
from henka.streams.detect import Result
from henka.streams.detector import Detector
from henka.streams.errors import InvalidInputError

STEP = 20_000
LONG = 100_000  # observations that take long enough for a progress bar


def run(series: Series, settings: dict[str, Any], as_json: bool, plot: Path | None) -> None:
    try:
        detector = Detector(**settings)
    except InvalidInputError as error:
        raise CommandError(f"--{error.field.replace('_', '-')}: {error.reason}") from None
    detector.compile()
    events: list[Alarm] = []
    with progress_bar("Detecting", len(series.rows), len(series.rows) >= LONG) as advance:
        for start in range(0, len(series.rows), STEP):
            events += detector.apply(series.rows[start : start + STEP])
            advance(STEP)
    result = Result.of(detector, events)
    if plot:
        from henka.cli.plot import draw  # noqa: PLC0415

        draw(series, result.alarms, plot)
    if as_json:
        print(result.model_dump_json())
        return
    along = f" along {series.axis!r}" if series.axis else ""
    print(
        f"{series.source}: {counted(result.count, 'observation')} of {series.column!r}{along}, "
        f"{counted(len(result.alarms), 'alarm')}, now of order {result.order}"
    )
    print_alarms(result.alarms)
