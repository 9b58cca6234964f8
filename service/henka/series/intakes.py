"""Turns series and their samples into intakes for `Writer`. Every protocol's adapter calls this."""

from collections.abc import Iterable

from henka.schema.observations import unpack_rows
from henka.series.joining import Joined
from henka.series.rules import Target
from henka.series.samples import Samples
from henka.turns import in_turns


async def intakes_of(
    series: Iterable[tuple[list[Target], bytes]], backfill: bool
) -> list[Samples | Joined]:
    """Group samples into one intake for each stream. A series may appear several times.

    Its samples are valid rows of one channel, as `pack_row` writes them.
    """
    gathered: dict[tuple[str, str, str], tuple[Target, bytearray]] = {}
    async for targets, samples in in_turns(series):
        for target in targets if samples else ():
            key = target.stream, target.channel, target.series
            gathered.setdefault(key, (target, bytearray()))[1].extend(samples)
    alone, joined = [], dict[str, Joined]()
    async for target, packed in in_turns(gathered.values()):
        name, rows = target.stream, unpack_rows(1, packed)
        if target.join:
            joined.setdefault(name, Joined(name, target.join, backfill)).parts.append(
                (target, rows)
            )
        else:
            alone.append(Samples.of(target, rows, backfill))
    return [*alone, *joined.values()]
