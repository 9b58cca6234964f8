"""The commands and their options."""

# ruff: noqa: PLC0415

import io
import os
import sys
from pathlib import Path
from typing import Annotated, Any, Literal, cast

import typer

from henka import __version__
from henka.cli import incidents
from henka.cli.errors import CommandError
from henka.cli.inputs import (
    DEFAULT_URL,
    FILE_ARGUMENT,
    AsJson,
    Axis,
    By,
    Columns,
    Dates,
    Decimal,
    Each,
    Encoding,
    File,
    KeepEmpty,
    SheetName,
    Timezone,
    Untimed,
    Url,
    connected,
    lasting_objects,
    read_file,
)
from henka.cli.serve import StoreOption, serve
from henka.files.reading import Hints
from henka.logs import log_to_stderr

app = typer.Typer(
    help="Says when a stream of numbers changed, since when, and what changed.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)


def _number_or_text(text: str | None) -> float | str | None:
    try:
        return float(text or "")
    except ValueError:
        return text


def _query_option(metavar: str, meaning: str, **details: Any) -> Any:
    panel = "Reading from Prometheus"
    return typer.Option(metavar=metavar, help=meaning, rich_help_panel=panel, **details)


def _gate_option(meaning: str, *names: str, **details: Any) -> Any:
    return typer.Option(*names, help=meaning, rich_help_panel="A gate for CI", **details)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"henka {__version__}")
        raise typer.Exit


@app.callback()
def _common(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    log_to_stderr()


app.command(context_settings={"allow_extra_args": True})(serve)


@app.command()
def detect(
    file: Annotated[str | None, FILE_ARGUMENT] = None,
    as_json: AsJson = False,
    columns: Columns = None,
    by: By = None,
    each: Each = None,
    axis: Axis = None,
    plot: Annotated[
        Path | None, typer.Option(metavar="OUT.png", help="Draw the series that changed.")
    ] = None,
    untimed: Untimed = False,
    method: Annotated[
        Literal["live", "switching", "switching-shared", "resetting", "dnml"],
        typer.Option(help="The server's detector, or one of the theses' algorithms as defined."),
    ] = "live",
    false_alarm_every: Annotated[
        str | None,
        typer.Option(metavar="N", help="Allow one false alarm in N observations, or in 90d, say."),
    ] = None,
    min_change: Annotated[
        str | None, typer.Option(metavar="SIZE", help="Leave out smaller changes: 5, or 10%.")
    ] = None,
    direction: Annotated[
        str | None, typer.Option(help="Only changes up, or down: the worse way.")
    ] = None,
    spikes: Annotated[
        str | None, typer.Option(help="Alarm at a few far values: on, off, or auto if timed.")
    ] = None,
    period: Annotated[
        str | None, typer.Option(help="auto, off, a number of observations, or a duration.")
    ] = None,
    counter: Annotated[bool, typer.Option("--counter", help="Values are running totals.")] = False,
    max_order: Annotated[int | None, typer.Option(help="The highest order considered.")] = None,
    order_transitions: Annotated[
        str | None, typer.Option(help="any, or adjacent for the thesis's moves by one.")
    ] = None,
    frontier_size: Annotated[int | None, typer.Option(help="Candidate change times kept.")] = None,
    max_latent_dimension: Annotated[
        int | None, typer.Option(help="The most hidden factors considered.")
    ] = None,
    sheet: SheetName = None,
    encoding: Encoding = Hints.encoding,
    decimal: Decimal = None,
    dates: Dates = None,
    timezone: Timezone = None,
    keep_empty: KeepEmpty = False,
    fail_on: Annotated[
        Literal["info", "warning", "critical"] | None,
        _gate_option("Exit with 3 if an alarm is at least so severe."),
    ] = None,
    last: Annotated[
        int | None, _gate_option("Fail only for onsets in the last N rows.", min=1, metavar="N")
    ] = None,
    markdown: Annotated[
        bool, _gate_option("Print a summary for a pull request.", "--markdown")
    ] = False,
    prometheus: Annotated[
        str | None, _query_option("URL", "Its address. A token goes in HENKA_PROMETHEUS_TOKEN.")
    ] = None,
    query: Annotated[str | None, _query_option("EXPR", "PromQL. Each series is a stream.")] = None,
    since: Annotated[str | None, _query_option("SPAN", "How far back.", show_default="14d")] = None,
    step: Annotated[str | None, _query_option("SPAN", "Between values.", show_default="1m")] = None,
) -> None:
    """Find the changes in a file, or in a query's results. No Henka server is needed."""
    settings = {
        "false_alarm_every": _number_or_text(false_alarm_every),
        "min_change": _number_or_text(min_change),
        "direction": direction,
        "spikes": spikes,
        "period": _number_or_text(period),
        "counter": counter or None,
        "order_transitions": order_transitions,
        "max_order": max_order,
        "frontier_size": frontier_size,
        "max_latent_dimension": max_latent_dimension,
    }
    hints = Hints(
        columns or [],
        by or [],
        each,
        axis,
        untimed,
        sheet,
        encoding,
        decimal,
        dates,
        timezone,
        keep_empty,
    )
    if as_json and markdown:
        raise typer.BadParameter("give either --json or --markdown")
    if last and not fail_on:
        raise typer.BadParameter("--last goes with --fail-on")
    if file is None and not (prometheus and query):
        raise typer.BadParameter("give a FILE, or both --prometheus and --query")
    if file is None and (method != "live" or hints != Hints()):
        raise typer.BadParameter("--method and the options for reading need a FILE")
    if file is not None and (prometheus or query or since or step):
        raise typer.BadParameter("--prometheus, --query, --since and --step go without a FILE")
    if method != "live" and (fail_on or markdown):
        raise typer.BadParameter("--fail-on and --markdown need alarms, which --method lacks")
    source = "standard input" if file == "-" else Path(file or "").name
    if file is not None and method != "live":
        from henka.cli import methods

        methods.run(source, read_file(file, hints), method, settings, as_json, plot)
        return
    with lasting_objects():
        dataset = None if file is None else read_file(file, hints)
        from henka.cli import detect

    form: Any = "json" if as_json else "markdown" if markdown else "text"
    output = detect.Output(form, plot, fail_on, last)
    if dataset:
        detect.run(source, dataset, settings, output)
    else:
        from henka.cli import queries

        queries.run(prometheus or "", query or "", since or "14d", step or "1m", settings, output)


@app.command()
def send(
    file: File,
    stream: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="The stream, created if new; of many, their prefix."),
    ] = None,
    url: Url = DEFAULT_URL,
    columns: Columns = None,
    by: By = None,
    each: Each = None,
    axis: Axis = None,
    untimed: Untimed = False,
    start_index: Annotated[
        int | None, typer.Option(min=0, help="The stream's index for the file's first row.")
    ] = None,
    batch: Annotated[int, typer.Option(min=1, max=100_000, help="Rows per request.")] = 1000,
    as_json: AsJson = False,
    backfill: Annotated[
        bool, typer.Option("--backfill", help="It is history: record its alarms, but page nobody.")
    ] = False,
    sheet: SheetName = None,
    encoding: Encoding = Hints.encoding,
    decimal: Decimal = None,
    dates: Dates = None,
    timezone: Timezone = None,
    keep_empty: KeepEmpty = False,
) -> None:
    """Post a file to a server. Sending it again changes nothing."""
    from henka.cli.send import Sender

    hints = Hints(
        columns or [],
        by or [],
        each,
        axis,
        untimed,
        sheet,
        encoding,
        decimal,
        dates,
        timezone,
        keep_empty,
    )
    with connected(url, batch) as client:
        Sender(client, start_index, backfill).run(read_file(file, hints), stream, as_json)


@app.command()
def watch(
    stream: Annotated[str, typer.Option(metavar="GLOB", help="The streams to watch.")] = "*",
    url: Url = DEFAULT_URL,
    after: Annotated[str, typer.Option(help="A cursor, now or oldest.")] = "now",
    as_json: AsJson = False,
) -> None:
    """Print a server's alarms and incidents as they happen."""
    from henka.cli.watch import run

    with connected(url) as client:
        run(client, stream, after, as_json)


for _command in incidents.COMMANDS:
    app.command()(_command)


@app.command()
def export(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="The backup to write.")],
    store: StoreOption = None,
) -> None:
    """Back up a store: its streams, observations and alarms. It may be in use."""
    from henka.cli import backup

    backup.export(store, file)


@app.command("import")
def restore(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="What henka export wrote.")],
    store: StoreOption = None,
) -> None:
    """Fill an empty store, of either kind, from a backup."""
    from henka.cli import backup

    backup.restore(store, file)


def main() -> None:
    # Kubernetes and Docker set this to tcp://HOST:PORT if there is a service named henka.
    if "://" in os.environ.get("HENKA_PORT", ""):
        del os.environ["HENKA_PORT"]
    # A name may have letters that the terminal lacks.
    cast(io.TextIOWrapper, sys.stdout).reconfigure(errors="backslashreplace")
    try:
        app(prog_name="henka")
    except CommandError as error:
        raise SystemExit(f"henka: {error}") from None
