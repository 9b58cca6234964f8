"""The command `henka detect`, with the live detector."""

from pathlib import Path
from typing import Any

from henka.cli.errors import settings_as_options
from henka.cli.output import print_alarms, progress_bar
from henka.detection.offline import Result
from henka.detection.pipeline import Pipeline
from henka.detection.trace import traced
from henka.detection.warm_up import compile_on_first_use
from henka.files.series import Series
from henka.schema.durations import counted
from henka.schema.settings import parse_settings

MIN_PROGRESS_BAR_VALUES = 100_000  # fewer are done too quickly to need a progress bar


def run(series: Series, settings: dict[str, Any], as_json: bool, plot: Path | None) -> None:
    """Run the detector on a file's series, print the result, and plot it if asked."""
    with settings_as_options():
        detector = Pipeline.new(parse_settings(settings), series.batch.channels())
        detector.check_timing(series.rows)
    compile_on_first_use()
    rows = series.rows
    with progress_bar(
        "Detecting", len(rows), rows["value"].size >= MIN_PROGRESS_BAR_VALUES
    ) as advance:
        events, trace = traced(detector, rows, advance)
    final = detector.readings()
    result = Result.of(detector.count, final, events)
    if plot:
        from henka.cli.plot import draw  # noqa: PLC0415

        dimensions = list(zip(trace.indices, trace.latent_dimension, strict=True))
        draw(series, result.alarms, dimensions, detector.model().latent, plot)
    if as_json:
        print(result.model_dump_json())
        return
    along = f" along {series.axis!r}" if series.axis else ""
    what, state = repr(series.columns[0]), f"order {result.order}"
    if detector.channels:
        what, state = (
            f"{len(detector.channels)} channels",
            f"latent dimension {result.latent_dimension}",
        )
        state = state.replace("None", "unknown") + " (provisional)" * final.latent_provisional
    if final.period:
        state += f", with a period of {final.period:.6g}"
    print(
        f"{series.source}: {counted(result.count, 'observation')} of {what}{along}, "
        f"{counted(len(result.alarms), 'alarm')}, now of {state}"
    )
    print_alarms(result.alarms)
