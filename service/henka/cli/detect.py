"""The command `henka detect`, with the live detector."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

import typer

from henka.cli.errors import settings_as_options
from henka.cli.gate import FAILED_STATUS, judge
from henka.cli.output import progress_bar, save_figure
from henka.cli.report import Report, verdict_lines
from henka.detection.warm_up import compile_on_first_use
from henka.offline.parallel import Job
from henka.offline.results import Fleet, Result
from henka.offline.runs import Run, run_series
from henka.schema.alarms import Severity
from henka.schema.durations import counted
from henka.schema.settings import parse_settings
from henka.tables.table import Dataset, Series

log = logging.getLogger(__name__)

MIN_PROGRESS_BAR_VALUES = 100_000  # fewer are done too quickly to need a progress bar


@dataclass(frozen=True)
class Output:
    """What the user wants done with the result."""

    form: Literal["text", "json", "markdown"]
    plot: Path | None
    fail_on: Severity | None
    last: int | None


def run(source: str, dataset: Dataset, given: dict[str, Any], output: Output) -> None:
    """Run the detector on a file's series, and show the result."""
    with settings_as_options():
        settings = parse_settings(given)
    along = f" along {dataset.axis!r}" if dataset.axis else ""
    if dataset.is_fleet:
        by = f" by {', '.join(map(repr, dataset.keys))}" * bool(dataset.keys)
        jobs = [(series, settings) for series in dataset.series]
        run_fleet(source, f"{by}{along}", jobs, output, dataset.notes)
        return
    (series,) = dataset.series
    compile_on_first_use()
    is_long = series.rows["value"].size >= MIN_PROGRESS_BAR_VALUES
    with settings_as_options(), progress_bar("Detecting", len(series.rows), is_long) as advance:
        done = run_series(series, settings, advance, bool(output.plot and series.columns[1:]))
    result = Result.of(series, done)
    if output.plot:
        from henka.offline.drawing import draw_one  # noqa: PLC0415

        figure = draw_one(series, result.alarms, source, dataset.axis, done.trace, done.model)
        save_figure(figure, output.plot)
    what = f"{len(series.columns)} channels" if series.columns[1:] else repr(series.columns[0])
    headline = (
        f"{counted(result.count, 'observation')} of {what}{along}, "
        f"{counted(len(result.alarms), 'alarm')}, now of {_state(done, series)}"
    )
    report = Report(source, headline, result.alarms, None, notes=dataset.notes)
    _finish(result, report, dataset.series, output)


def run_fleet(
    source: str, layout: str, jobs: Sequence[Job], output: Output, notes: Sequence[str] = ()
) -> None:
    """Run the detector on many series, and show the result. `layout` continues the headline."""
    series = [each for each, _ in jobs]
    count = sum(len(each.rows) for each in series)
    is_long = sum(each.rows["value"].size + 1000 for each in series) >= MIN_PROGRESS_BAR_VALUES
    with settings_as_options(), progress_bar("Detecting", count, is_long) as advance:
        fleet = Fleet.of(jobs, advance=advance)
    if output.plot:
        save_figure(fleet.plot(source), output.plot)
    changed = len({each.stream for each in fleet.alarms})
    headline = (
        f"{len(series):,} series{layout}, with {counted(count, 'observation')}, "
        f"{counted(len(fleet.incidents), 'incident')}, and {counted(len(fleet.alarms), 'alarm')}"
        + f" in {changed:,} series"
        * bool(changed)
    )
    _finish(
        fleet, Report(source, headline, fleet.alarms, fleet.incidents, notes=notes), series, output
    )


def _state(done: Run, series: Series) -> str:
    final, state = done.final, f"order {done.final.order}"
    if series.columns[1:]:
        dimension = "unknown" if final.latent_dimension is None else final.latent_dimension
        state = f"latent dimension {dimension}" + " (provisional)" * final.latent_provisional
    return state + (f", with a period of {final.period:.6g}" if final.period else "")


def _finish(
    result: Result | Fleet, report: Report, series: Sequence[Series], output: Output
) -> None:
    """Print the result in the wanted form, and fail if the gate says so."""
    if output.fail_on:
        report = replace(report, verdict=judge(result.alarms, series, output.fail_on, output.last))
    if output.form == "text":
        report.print_text()
    else:
        print(result.model_dump_json() if output.form == "json" else report.markdown())
    if report.verdict and report.verdict.failures:
        if output.form != "text":
            for line in verdict_lines(report.verdict):
                log.warning("%s", line)
        raise typer.Exit(FAILED_STATUS)
