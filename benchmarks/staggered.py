"""How a failure pages and resolves when a stream's channels leave and return one after another."""

from functools import partial
from itertools import product
from typing import NamedTuple

import numpy as np

from benchmarks.incidents import stream_events
from benchmarks.parallel import in_parallel
from benchmarks.report import print_table
from benchmarks.scenarios import Values
from henka.incidents.groups import GROUP_BY
from henka.incidents.members import Member
from henka.incidents.replay import incidents_of
from henka.schema.incidents import Incident

ONSET, RETURN, ROWS = 1000, 1120, 1600
TIMES = 1.7e9 + 60 * np.arange(ROWS)
WIDTHS = (3, 8, 20)
# Over how many rows the channels leave, and over how many they return.
SPREADS = ((0, 0), (0, 40), (10, 10), (40, 0), (40, 40))


class Move(NamedTuple):
    channel: int
    start: int
    stop: int
    step: float  # in standard deviations


def evaluate(seeds: range) -> None:
    print_table(
        f"Two or three channels fail and return, {len(seeds)} seeds of each width and correlation",
        [
            "Rows to leave, and return",
            "One incident",
            "Recovered",
            "Early",
            "A return pages",
            "Recovered, though one stays",
        ],
        in_parallel(partial(_row, seeds), SPREADS),
    )


def _row(seeds: range, spreads: tuple[int, int]) -> list[str]:
    cases = product(WIDTHS, (False, True), seeds)
    shares = np.mean([_outcome(*noise_and_moves(spreads, *case)) for case in cases], axis=0)
    return ["{}, {}".format(*spreads), *(f"{each:.2f}" for each in shares)]


def noise_and_moves(
    spreads: tuple[int, int], width: int, is_correlated: bool, seed: int
) -> tuple[Values, list[Move]]:
    """Draw moves of two or three channels, by 10 to 40 standard deviations, each either way."""
    random, (leaving, returning) = np.random.default_rng([seed, width]), spreads
    values = random.normal(size=(ROWS, width))
    values += is_correlated * random.normal(size=(ROWS, 1)) * random.uniform(1, 2, width)
    values = 100 + values / values.std(axis=0)
    moves = [
        Move(
            int(channel),
            ONSET + int(random.integers(leaving + 1)),
            RETURN + int(random.integers(returning + 1)),
            random.uniform(10, 40) * random.choice([-1, 1]),
        )
        for channel in random.choice(width, random.integers(2, 4), replace=False)
    ]
    return values, moves


def _outcome(noise: Values, moves: list[Move]) -> list[bool]:
    """Score a failure's incidents, and those of the same failure if one channel never returns.

    An incident is early if it resolves before the last channel is back.
    """
    events, incidents = run(noise, moves)
    _, lasting = run(noise, [moves[0]._replace(stop=ROWS), *moves[1:]])
    resolved = [each.resolved_time.timestamp() for each in incidents if each.resolved_time]
    return [
        len(incidents) == 1,
        _have_recovered(incidents),
        max(resolved, default=np.inf) < TIMES[max(move.stop for move in moves)],
        any(each.is_notable and each.alarm.onset_index >= RETURN for each in events),
        _have_recovered(lasting),
    ]


def run(noise: Values, moves: list[Move]) -> tuple[list[Member], list[Incident]]:
    """Give the events of a stream that makes these moves, and its incidents since `ONSET`."""
    values = noise.copy()
    for move in moves:
        values[move.start : move.stop, move.channel] += move.step
    events = stream_events("failure", values, TIMES, {}, {})
    incidents = incidents_of(events, [{}], GROUP_BY, TIMES[-1])
    return events, [each for each in incidents if each.opened_time.timestamp() >= TIMES[ONSET]]


def _have_recovered(incidents: list[Incident]) -> bool:
    return {each.resolution for each in incidents} == {"recovered"}
