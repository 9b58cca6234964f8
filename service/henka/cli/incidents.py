"""The commands for a person on call: incidents, verdicts, markers and silences."""

# ruff: noqa: PLC0415

from contextlib import suppress
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Annotated

import typer

from henka.cli.errors import CommandError
from henka.cli.inputs import DEFAULT_URL, AsJson, Url, connected
from henka.cli.terminal import printable

if TYPE_CHECKING:
    from henka.schema.incidents import Incident, Silence

Id = Annotated[str, typer.Argument(metavar="ID", help="As henka incidents lists it.")]
Labels = Annotated[list[str] | None, typer.Option("--label", metavar="NAME=VALUE")]
_TIME_HELP = "such as 2026-03-01T22:00Z or 2026-03-01T23:00+01:00"


def incidents(
    everything: Annotated[bool, typer.Option("--all", help="List resolved ones too.")] = False,
    labels: Labels = None,
    limit: Annotated[int, typer.Option(min=1, help="The most to list.")] = 50,
    url: Url = DEFAULT_URL,
    as_json: AsJson = False,
) -> None:
    """List a server's open incidents, newest first."""
    with connected(url) as client:
        status = None if everything else "open"
        found = client.list_incidents(status, labels=_labels(labels), limit=limit)  # type: ignore[arg-type]
    for incident in found:
        print(incident.model_dump_json() if as_json else described(incident))
    if not (found or as_json):
        print(f"No {'' if everything else 'open '}incidents.")


def acknowledge(incident: Id, url: Url = DEFAULT_URL) -> None:
    """Say that a person has an incident."""
    with connected(url) as client:
        print(described(client.acknowledge(incident)))


def resolve(incident: Id, url: Url = DEFAULT_URL) -> None:
    """End an incident."""
    with connected(url) as client:
        print(described(client.resolve(incident)))


def expect(
    alarm: Annotated[str, typer.Argument(metavar="ID", help="An alarm's.")],
    undo: Annotated[bool, typer.Option("--undo", help="Take that back.")] = False,
    url: Url = DEFAULT_URL,
) -> None:
    """Say that an alarm is normal for its stream, so that its like is info from now on."""
    with connected(url) as client:
        client.expect(alarm, not undo)
    print(f"Alarms like {alarm} are {'no longer' if undo else 'now'} expected.")


def mark(
    text: Annotated[str, typer.Argument(metavar="TEXT", help="What happened.")],
    labels: Labels = None,
    time: Annotated[str | None, typer.Option(help=f"When, {_TIME_HELP}. By default, now.")] = None,
    url: Url = DEFAULT_URL,
    as_json: AsJson = False,
) -> None:
    """Record a deploy or another event, which incidents just after it will name."""
    from henka.schema.times import format_time

    with connected(url) as client:
        marker = client.mark(text, time=_time("--time", time), labels=_labels(labels))
    print(marker.model_dump_json() if as_json else f"Marked at {format_time(marker.time)}.")


def silence(
    match: Annotated[
        str | None, typer.Argument(metavar="[SELECTOR]", help="""Such as 'job="web"' or 'db.*'.""")
    ] = None,
    duration: Annotated[str | None, typer.Option("--for", help="How long, such as 2h.")] = None,
    starts: Annotated[str | None, typer.Option("--from", help=f"When, {_TIME_HELP}.")] = None,
    ends: Annotated[str | None, typer.Option("--until", help="In place of --for.")] = None,
    comment: str = "",
    delete: Annotated[str | None, typer.Option(metavar="ID", help="End this silence.")] = None,
    url: Url = DEFAULT_URL,
    as_json: AsJson = False,
) -> None:
    """Page nobody for some streams, now or later. Without a selector, list the silences."""
    if match is None and (duration or starts or ends):
        raise CommandError("""name the streams to silence, such as 'job="web"', or '*' for all""")
    if match is not None and (delete or (duration is None) == (ends is None)):
        raise CommandError("a new silence needs either --for or --until, and no --delete")
    with connected(url) as client:
        if delete:
            client.unsilence(delete)
            print(f"Deleted silence {delete}.")
            return
        span = {"starts": _time("--from", starts), "ends": _time("--until", ends)}
        found = (
            [client.silence(match, duration, comment=comment, **span)]
            if match is not None
            else client.silences()
        )
    for each in found:
        print(each.model_dump_json() if as_json else _silence_line(each))
    if not (found or as_json):
        print("No silences.")


COMMANDS = incidents, acknowledge, resolve, expect, mark, silence


def described(incident: "Incident") -> str:
    remarks = ("acknowledged", incident.acknowledged), ("silenced", incident.silenced)
    said = "".join(f" ({word})" for word, holds in remarks if holds)
    state = incident.resolution or incident.status
    return f"{incident.id}  {state:<9}  {incident.severity:<8}  {printable(incident.title)}{said}"


def _silence_line(silence: "Silence") -> str:
    from henka.schema.times import format_time

    span = f"from {format_time(silence.starts)} until {format_time(silence.ends)}"
    return printable(f"{silence.id}  {silence.match}  {span}  {silence.comment}".rstrip())


def _labels(pairs: list[str] | None) -> dict[str, str]:
    if not all("=" in each[1:] for each in pairs or ()):
        raise CommandError("--label must be NAME=VALUE")
    return dict(each.split("=", 1) for each in pairs or ())


def _time(option: str, text: str | None) -> datetime | None:
    if text is None:
        return None
    with suppress(ValueError, OverflowError):
        if (moment := datetime.fromisoformat(text.upper())).tzinfo:
            return moment.astimezone(UTC)
    raise CommandError(f"{option} must be a time with its offset, {_TIME_HELP}")
