"""The status patch: the few fields of a stream's progress that quiet rows change, in 64 bytes.

Compiled code writes one with each extension, where a commit writes the whole progress as JSON.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from henka.streams.head import Progress
from henka.streams.rhythm import Rhythm
from henka_kernels.order.tracker import odds_bits
from henka_kernels.season.scan import season_bits

PATCH = np.dtype(
    [
        ("mark", "u1"),  # 0, which the JSON before it cannot hold
        ("warming", "?"),
        ("young", "?"),
        ("has_ended", "?"),
        ("credits", "?"),  # whether the rows are the latest producer's
        ("is_seasonal", "?"),
        ("order", "<u2"),
        ("count", "<i8"),
        ("newest_time", "<i8"),
        ("arrived", "<f8"),
        ("longest_wait", "<f4"),  # with the next two, the rhythm
        ("second_wait", "<f4"),
        ("beats", "<f8"),
        ("longest_step", "<f4"),
        ("second_step", "<f4"),
        ("evidence", "<f8"),  # the pattern's strength, or else the tracker's odds
    ]
)


def patched(progress: Progress, patch: np.void) -> Progress:
    fields: Any = patch.item()
    _, warming, young, has_ended, credits, is_seasonal, order, count, *rest = fields
    newest_time, arrived, *rhythm, longest_step, second_step, evidence = rest
    producers = progress.producers
    if credits:
        latest, (first, _) = list(producers.items())[-1]
        producers = {**producers, latest: (first, count)}
    bits = season_bits(evidence) if is_seasonal else odds_bits(evidence)
    return replace(
        progress,
        count=count,
        newest_time=newest_time,
        arrived=arrived,
        rhythm=Rhythm(*rhythm),
        steps=(longest_step, second_step),
        has_ended=has_ended,
        producers=producers,
        readings=replace(
            progress.readings, warming=warming, young=young, order=order, evidence_bits=bits
        ),
    )


def split_status(status: bytes) -> tuple[bytes, np.void | None]:
    """Split a stored status into its JSON and its last patch, if it has any."""
    text, mark, _ = status.partition(b"\0")
    return text, np.frombuffer(status[-PATCH.itemsize :], PATCH)[0] if mark else None
