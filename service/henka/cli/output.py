"""Progress bars and the table of alarms."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from rich.console import Console
from rich.progress import Progress
from rich.table import Table

from henka.cli.errors import CommandError
from henka.schema.alarms import Alarm

if TYPE_CHECKING:
    from matplotlib.figure import Figure


REDRAW_SECONDS = 0.1


@contextmanager
def progress_bar(title: str, total: int, shown: bool) -> Iterator[Callable[[int], None]]:
    """Yield a function that advances a progress bar. The bar shows only on a terminal."""
    console = Console(stderr=True)
    if not (shown and console.is_terminal):
        yield lambda _: None
        return
    # It has no thread to redraw it, since that would keep the work from being forked.
    with Progress(console=console, transient=True, auto_refresh=False) as bar:
        task, drawn = bar.add_task(title, total=total), 0.0

        def advance(done: int) -> None:
            nonlocal drawn
            bar.advance(task, done)
            if time.monotonic() > drawn + REDRAW_SECONDS:
                bar.refresh()
                drawn = time.monotonic()

        yield advance


def save_figure(figure: "Figure", path: Path) -> None:
    from henka.offline.drawing import save  # noqa: PLC0415

    try:
        save(figure, path)
    except (OSError, ValueError) as error:
        raise CommandError(f"cannot write the plot: {error}") from None


def described(alarm: Alarm) -> str:
    """Give an alarm's summary, and say if it undoes an earlier one."""
    return alarm.summary + " (back to normal)" * (alarm.reverses is not None)


def print_alarms(alarms: Sequence[Alarm]) -> None:
    rows = [
        [
            *(str(a.onset_index), str(a.detected_index), f"{a.evidence_bits:.0f}"),
            *(a.severity, a.kind, described(a)),
        ]
        for a in alarms
    ]
    if rows:
        print_table(("onset", "detected", "bits"), ("severity", "kind", "what changed"), rows)


def print_table(figures: Sequence[str], words: Sequence[str], rows: list[list[str]]) -> None:
    """Print a table with right-aligned columns headed `figures`, then left-aligned `words`."""
    table = Table(box=None, pad_edge=False)
    for heading in figures:
        table.add_column(heading, justify="right", no_wrap=True)
    for heading in words:
        table.add_column(heading, no_wrap=heading != words[-1])
    for row in rows:
        table.add_row(*row)
    console = Console(markup=False, emoji=False, highlight=False)
    if not console.is_terminal:
        console.width = 1000  # one line for each row, for grep
    console.print()
    console.print(table)
