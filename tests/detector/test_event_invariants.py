"""What holds for every list of events, on seeded mixtures of steps, spikes, pulses and gaps."""

import math
from functools import cache

import numpy as np
import pytest

from henka import Detector
from henka.schema.alarms import SEVERITIES, last_revisions

ROWS = 1200
SEEDS = range(24)


def mixture(seed):
    """Return the values, times and settings of a stream in which much happens."""
    random = np.random.default_rng(seed)
    width, index = random.choice([1, 1, 1, 3]), np.arange(ROWS)
    values = random.normal(size=(ROWS, width)) * random.choice([0, 1, 1, 1], width)
    values += 100 + random.choice([0, 0, 8]) * np.sin(2 * np.pi * index / 24)[:, None]
    waits, at = np.full(ROWS, 60), 0
    while (at := at + random.choice([3, 8, 20, 60, 150, 300])) < ROWS:
        x, length = values[at:, random.integers(width)], random.integers(5, 60)
        size = random.choice([-1, 1]) * random.choice([3, 10, 30, 100, 1e6]) * random.uniform(1, 2)
        match random.integers(8):
            case 0:
                x += size
            case 1:
                x[: random.integers(1, 5)] += size
            case 2:
                x[:length] += size
            case 3:
                x[:length] += size * (random.random(len(x[:length])) < 0.3)
            case 4:
                x[: random.choice([1, length])] = np.nan
            case 5:
                waits[at] *= length
            case 6:
                x += size * np.minimum(np.arange(len(x)) / length, 1)
            case 7:
                x[: 3 * length] += size * random.normal(size=len(x[: 3 * length]))
    times = 1_767_571_200 + np.cumsum(waits) if random.random() < 0.7 else None
    options = [{}, {}, {"spikes": "on"}, {"spikes": "off"}, {"min_change": "20%"}]
    settings = random.choice([*options, {"direction": "down"}])
    return values[:, 0] if width == 1 else values, times, settings


@cache
def events_of(seed):
    values, times, settings = mixture(seed)
    return Detector(**settings).update(values, times)


def versions_by_id(seed):
    versions = {}
    for event in events_of(seed):
        versions.setdefault(event.id, []).append(event)
    return versions.values()


def outline(events):
    fields = ("id", "onset_index", "end_index", "severity", "reverses")
    return [tuple(getattr(alarm, name) for name in fields) for alarm in last_revisions(events)]


def numbers_in(value):
    if isinstance(value, dict | list):
        parts = value.values() if isinstance(value, dict) else value
        return [number for part in parts for number in numbers_in(part)]
    return [value] if isinstance(value, float) else []


def test_the_mixtures_raise_every_sort_of_event():
    events = [event for seed in SEEDS for event in events_of(seed)]
    assert {event.kind for event in events} >= {"spike", "level", "variance", "trend"}
    assert {event.severity for event in events} == set(SEVERITIES)
    assert any(event.reverses for event in events)


@pytest.mark.parametrize("seed", SEEDS)
def test_an_id_is_its_index_and_its_revisions_count_up(seed):
    for versions in versions_by_id(seed):
        assert [event.revision for event in versions] == list(range(len(versions)))
        assert {str(event.detected_index) for event in versions} == {versions[0].id}
        assert len({event.detected_time for event in versions}) == 1


@pytest.mark.parametrize("seed", [546, 608, 960, 961])
def test_a_held_change_that_is_released_near_a_spike_counts_up_too(seed):
    values, revisions = mixture(seed)[0].reshape(ROWS, -1)[:, 0], {}
    for event in Detector().update(values, 1.7e9 + 60 * np.arange(ROWS)):
        assert event.revision == revisions.get(event.id, -1) + 1
        revisions[event.id] = event.revision


@pytest.mark.parametrize("seed", SEEDS)
def test_severity_never_falls_and_names_the_one_before(seed):
    for versions in versions_by_id(seed):
        severities = [event.severity for event in versions]
        assert severities == sorted(severities, key=SEVERITIES.index)
        assert [event.previous_severity for event in versions] == [None, *severities[:-1]]


@pytest.mark.parametrize("seed", SEEDS)
def test_indices_are_in_order(seed):
    revised = [event.revised_index for event in events_of(seed)]
    assert revised == sorted(revised)
    for event in events_of(seed):
        assert event.onset_index <= event.detected_index <= event.revised_index
        if event.end_index is not None:
            assert event.kind == "spike"
            assert event.onset_index < event.end_index <= event.revised_index


@pytest.mark.parametrize("seed", SEEDS)
def test_a_return_names_an_earlier_published_alarm(seed):
    published = set()
    for event in events_of(seed):
        assert event.reverses is None or event.reverses in published - {event.id}
        published.add(event.id)


@pytest.mark.parametrize("seed", SEEDS)
def test_every_spike_ends_or_becomes_a_change(seed):
    for *_, last in versions_by_id(seed):
        if last.kind == "spike" and last.revised_index < ROWS - 100:
            assert last.end_index is not None


@pytest.mark.parametrize("seed", SEEDS)
def test_every_number_is_finite(seed):
    for event in events_of(seed):
        assert all(map(math.isfinite, numbers_in(event.model_dump())))


@pytest.mark.parametrize("seed", SEEDS)
def test_batching_and_saving_change_no_event(seed):
    values, times, settings = mixture(seed)
    busy = [event.revised_index + offset for event in events_of(seed) for offset in (0, 1, 2)]
    cuts = {*busy, *np.random.default_rng(seed).integers(ROWS, size=10)}
    detector, events = Detector(**settings), []
    for rows in np.split(np.arange(ROWS), sorted(cuts)):
        if len(rows):
            events += detector.update(values[rows], None if times is None else times[rows])
            detector = Detector.from_bytes(detector.to_bytes())
    assert events == events_of(seed)


@pytest.mark.parametrize(("unit", "offset"), [(1e-30, 0), (1e30, 0), (-1, 0), (1, 4096)])
@pytest.mark.parametrize("seed", SEEDS[:12])
def test_unit_sign_and_offset_move_no_alarm(seed, unit, offset):
    values, times, settings = mixture(seed)
    settings = {"spikes": settings.get("spikes", "auto")}
    plain = Detector(**settings).update(values, times)
    assert outline(Detector(**settings).update(unit * values + offset, times)) == outline(plain)
