"""Progress bars and the table of alarms."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from rich.console import Console
from rich.progress import Progress
from rich.table import Table

from henka.streams.alarms import Alarm


@contextmanager
def progress_bar(title: str, total: int, shown: bool) -> Iterator[Callable[[int], None]]:
    """Gives a function that advances the bar. It shows only on a terminal."""
    console = Console(stderr=True)
    with Progress(
        console=console, transient=True, disable=not (shown and console.is_terminal)
    ) as bar:
        task = bar.add_task(title, total=total)
        yield lambda done: bar.advance(task, done)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def print_alarms(alarms: Sequence[Alarm]) -> None:
    if not alarms:
        return
    table = Table(box=None, pad_edge=False)
    for heading in ("onset", "detected", "bits"):
        table.add_column(heading, justify="right", no_wrap=True)
    table.add_column("kind", no_wrap=True)
    table.add_column("what changed")
    for alarm in alarms:
        figures = (str(alarm.onset_index), str(alarm.detected_index), f"{alarm.evidence_bits:.0f}")
        table.add_row(*figures, alarm.kind, alarm.summary)
    console = Console(markup=False, highlight=False)
    if not console.is_terminal:
        console.width = 200  # one line for each alarm, for grep
    console.print()
    console.print(table)
