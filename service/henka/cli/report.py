"""Prints what a run over whole series found: for a terminal, or as Markdown for a pull request."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from henka.cli.output import described, print_alarms, print_table
from henka.cli.terminal import printable
from henka.schema.alarms import Alarm, by_severity
from henka.schema.durations import counted
from henka.schema.incidents import Incident
from henka.schema.texts import shortened
from henka.schema.times import when
from henka.tables.row_names import shown_name

if TYPE_CHECKING:  # the gate loads numba, which `henka send` does without
    from henka.cli.gate import Verdict

MAX_INCIDENTS, MAX_ALARMS = 15, 40
MAX_CODE_CHARS = 200  # of users' text in a cell, so that a summary fits in a comment
_INCIDENT_HEADINGS = "since", "severity", "outcome", "incident"
_ALARM_HEADINGS = "severity", "stream", "what changed"


@dataclass(frozen=True)
class Report:
    source: str
    headline: str
    alarms: Sequence[Alarm]
    incidents: Sequence[Incident] | None  # None for one stream
    verdict: "Verdict | None" = None
    notes: Sequence[str] = ()

    def print_text(self) -> None:
        print(printable(f"{self.source}: {self.headline}"))
        if self.incidents is None:
            print_alarms(self.alarms)
        else:
            if self.incidents:
                print_table((), _INCIDENT_HEADINGS, _incident_rows(self.incidents))
                print(_more(self.incidents, MAX_INCIDENTS), end="")
            print_by_severity(self.alarms)
        if self.verdict:
            print("", *verdict_lines(self.verdict), sep="\n")

    def markdown(self) -> str:
        """Lead with the alarms that fail the job. Users' text goes in code spans."""
        failures = self.verdict.failures if self.verdict else []
        failed = {each.id for each in failures}
        others = by_severity(each for each in self.alarms if each.id not in failed)
        title = self.verdict.sentence if self.verdict else f"{counted(len(self.alarms), 'alarm')}"
        parts = [f"### Henka: {title}", _code(f"{self.source}: {self.headline}", 1000)]
        if failures:
            parts.append(_alarm_table(failures))
        if others:
            rows = [
                [_code(a), b, c, _code(d)] for a, b, c, d in _incident_rows(self.incidents or ())
            ]
            more = _more(self.incidents or (), MAX_INCIDENTS)
            rest = [_table(_INCIDENT_HEADINGS, rows) + more] * bool(rows) + [_alarm_table(others)]
            summary = f"<details><summary>{counted(len(others), 'other alarm')}</summary>"
            parts += [summary, *rest, "</details>"] if self.verdict else rest
        parts += ["\n".join(f"- {_code(note, 500)}" for note in self.notes[:9])] * bool(self.notes)
        return "\n\n".join(each.rstrip() for each in parts)


def verdict_lines(verdict: "Verdict") -> list[str]:
    """List the gate's sentence, and then the alarms that fail the job."""
    return [verdict.sentence] + [
        printable(f"  {f'{alarm.stream}: ' * bool(alarm.stream)}{described(alarm)}")
        for alarm in verdict.failures[:MAX_ALARMS]
    ]


def print_by_severity(alarms: Sequence[Alarm]) -> None:
    """Print many streams' most severe alarms, and count the rest."""
    if ranked := by_severity(alarms):
        rows = [[e.severity, printable(e.stream or ""), described(e)] for e in ranked[:MAX_ALARMS]]
        print_table((), _ALARM_HEADINGS, rows)
        print(_more(ranked, MAX_ALARMS), end="")


def _incident_rows(incidents: Sequence[Incident]) -> list[list[str]]:
    """List the most severe and widest incidents, in the order in which they opened."""
    ranks = sorted(incidents, key=lambda e: (e.severity != "critical", -e.stream_count))
    shown, rows = {each.id for each in ranks[:MAX_INCIDENTS]}, []
    for each in incidents:
        if each.id in shown:
            lead = each.alarms[0]
            since = when(lead.onset_index, each.onset_time)
            since = since if lead.onset_label is None else shown_name(lead.onset_label)
            rows.append([since, each.severity, each.resolution or "open", printable(each.title)])
    return rows


def _more(items: Sequence[Alarm] | Sequence[Incident], shown: int) -> str:
    if len(items) <= shown:
        return ""
    counts = ", ".join(f"{n:,} {name}" for name, n in Counter(e.severity for e in items).items())
    return f"\n{len(items) - shown:,} more, of {counts} in all. --json lists them.\n"


def _alarm_table(alarms: Sequence[Alarm]) -> str:
    rows = [[e.severity, _code(e.stream or ""), _code(described(e))] for e in alarms[:MAX_ALARMS]]
    if alarms[0].stream is None:
        return _table(_ALARM_HEADINGS[::2], [row[::2] for row in rows]) + _more(alarms, MAX_ALARMS)
    return _table(_ALARM_HEADINGS, rows) + _more(alarms, MAX_ALARMS)


def _table(headings: Sequence[str], rows: list[list[str]]) -> str:
    lines = [[each.capitalize() for each in headings], ["---"] * len(headings), *rows]
    escaped = ([cell.replace("|", r"\|") for cell in cells] for cells in lines)
    return "".join(f"| {' | '.join(cells)} |\n" for cells in escaped)


def _code(text: str, most: int = MAX_CODE_CHARS) -> str:
    """Put text in a code span, in which it cannot link, mention anyone or hold HTML."""
    text = printable(shortened(text, most))
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence} {text} {fence}" if fence[1:] or text.endswith("\\") else f"`{text or ' '}`"
