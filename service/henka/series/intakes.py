"""Turns series and their samples into intakes for `Writer`. Every protocol's adapter calls this."""

from collections.abc import Iterable

from henka.series.joining import Joined
from henka.series.rules import Target
from henka.series.samples import Sample, Samples


def intakes_of(
    series: Iterable[tuple[list[Target], list[Sample]]], backfill: bool
) -> list[Samples | Joined]:
    """Group samples into one intake for each stream. A series may appear several times."""
    alone: dict[str, tuple[Target, list[Sample]]] = {}
    joined: dict[str, Joined] = {}
    for targets, samples in series:
        for target in targets:
            name = target.stream
            if target.join:
                intake = joined.setdefault(name, Joined(name, target.join, backfill))
                intake.parts.append((target, samples))
            elif name in alone:
                alone[name][1].extend(samples)
            else:
                alone[name] = target, samples
    return [*(Samples.of(*each, backfill) for each in alone.values()), *joined.values()]
