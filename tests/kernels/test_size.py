"""The size kernels against slow and obvious twins."""

import io
import math

import numpy as np
import pytest

from henka_kernels.robust import clipped_spread, median, median_spread
from henka_kernels.size import statistics
from henka_kernels.size.departures import Stage
from henka_kernels.size.habit import is_habit, shift_beneath, visits
from henka_kernels.size.scan import Scan, size_since

THRESHOLD = 6.8


def noise(count, seed=0):
    return np.random.default_rng(seed).normal(size=count)


def plain_contrasts(x, width):
    """Give |c_w| at each value, or NaN while too few came before."""
    contrasts = np.full(len(x), np.nan)
    for stop in range(width + max(width, 3), len(x) + 1):
        baseline = x[: stop - width][-max(8, 2 * width) :]
        contrasts[stop - 1] = abs(x[stop - width : stop].mean() - baseline.mean())
    return contrasts


def plain_peak(values):
    """Give the typical maximum of the last 64 whole blocks, or 0 before three."""
    maxima = np.reshape(values[: len(values) // 128 * 128], (-1, 128)).max(axis=1)[-64:]
    if len(maxima) < 3:
        return 0.0
    return max(np.quantile(maxima, [0.75, 0.9], method="lower") * [1, 1 / 3])


def plain_usual(contrasts, width):
    """Give the usual movement after each contrast has been learnt."""
    usual, square, quartile = [], 0.0, 0.0
    for count, contrast in enumerate(contrasts, 1):
        if count % 128 == 0:
            quartile = plain_peak(contrasts[:count])
        floor = 0.4 * (contrasts[:count].max() / 2 if count < 384 else quartile)
        limit = 4 * max(math.sqrt(square), floor) if count > 16 else math.inf
        square += (min(contrast, limit) ** 2 - square) / min(count, 256)
        usual.append(max(math.sqrt(square), floor))
    return np.array(usual)


def plain_sizes(x):
    sizes = np.zeros(len(x))
    for width in (1, 4, 16):
        contrasts = plain_contrasts(x, width)
        known = np.flatnonzero(~np.isnan(contrasts))
        usual = plain_usual(contrasts[known], width)
        for learnt in range(max(width, 8), len(known) - 2 * width):
            t = known[learnt] + 2 * width
            sizes[t] = max(sizes[t], min(contrasts[t] / usual[learnt], t + 1, 1000))
    return sizes


def plain_joint_sizes(rows):
    sizes = np.column_stack([plain_sizes(x) for x in rows.T])
    *others, largest = np.sort(sizes).T
    totals = largest + np.clip(largest - 4, 0, 1) * np.maximum(np.array(others) - 2.5, 0).sum(
        axis=0
    )
    return [total / max(1, 0.15 * plain_peak(totals[:t])) for t, total in enumerate(totals)]


def scanned_sizes(values, times=None):
    scan = Scan.new(values[0].size)
    times = np.arange(len(values)) if times is None else times
    return np.array(
        [scan.highest_size(values[t : t + 1], times[t : t + 1], 1.0) for t in range(len(values))]
    )


def departures(values):
    """List each new stage of a departure with its row."""
    scan, times, read, found = Scan.new(values[0].size), np.arange(len(values)), 0, []
    while read < len(values):
        taken, departure = scan.advance(values[read:], times[read:], 1.0, THRESHOLD)
        read += taken
        found += [(read - 1, departure)] if departure else []
    return found


def stages(values):
    return [(row, each.stage, each.points) for row, each in departures(values)]


@pytest.mark.parametrize(
    "x",
    [
        np.random.default_rng(0).standard_t(2, 1500),
        np.cumsum(noise(1000)),
        noise(1000) + 1e7 * (np.arange(1000) == 600),
        noise(9500) * np.linspace(5, 1, 9500),
    ],
    ids=["heavy tails", "walk", "huge spike", "more blocks than are kept"],
)
def test_a_channels_size_is_its_largest_contrast_over_the_usual_one(x):
    np.testing.assert_allclose(scanned_sizes(x), plain_sizes(x), rtol=1e-6)


def test_the_joint_size_adds_up_the_channels_and_allows_for_their_peaks():
    rows = noise((900, 5)) + np.random.default_rng(1).standard_t(2, (900, 1))
    expected = plain_joint_sizes(rows)
    np.testing.assert_allclose(scanned_sizes(rows), expected, rtol=1e-9)


@pytest.mark.parametrize(("unit", "offset"), [(-1, 0), (1e-40, 0), (1e40, 0), (1, 1e9)])
def test_a_size_is_free_of_units(unit, offset):
    x = noise(600)
    np.testing.assert_allclose(scanned_sizes(unit * x + offset), scanned_sizes(x), atol=1e-5)


@pytest.mark.parametrize(("age", "size"), [(50, 51), (1500, 1000)])
def test_a_constants_first_move_is_as_large_as_its_age(age, size):
    sizes = scanned_sizes(np.append(np.full(age, 0.1), 0.2))
    assert sizes == pytest.approx([0] * age + [size])


def test_a_few_missing_values_are_passed_over():
    x = noise(600)
    x[500:510] = np.nan
    present = ~np.isnan(x)
    np.testing.assert_allclose(scanned_sizes(x)[present], plain_sizes(x[present]))


@pytest.mark.parametrize(("gap", "is_seen"), [(15, True), (16, False)])
def test_no_contrast_reaches_across_a_long_gap(gap, is_seen):
    after = np.arange(600) >= 500
    sizes = scanned_sizes(noise(600) + 50 * after, np.arange(600) + gap * after)
    assert (sizes[500:].max() > THRESHOLD) == is_seen


@pytest.mark.parametrize("length", [1, 2, 3, 4])
def test_a_short_departure_ends_and_leaves_no_echo(length):
    x = noise(700)
    x[500 : 500 + length] -= 100
    assert stages(x) == [(500, Stage.OPENED, 1), (500 + length, Stage.ENDED, length)]


def test_a_departure_lasts_at_its_fifth_value():
    x = noise(700)
    x[500:] += 100
    assert stages(x) == [(500, Stage.OPENED, 1), (504, Stage.LASTED, 5)]
    _, lasted = departures(x)[1]
    assert (lasted.baseline, lasted.level) == pytest.approx((x[492:500].mean(), x[500:505].mean()))
    assert lasted.size == pytest.approx(plain_sizes(x)[500:505].max())


@pytest.mark.parametrize(("second", "end"), [(49, 501), (51, 502)])
def test_a_departure_ends_within_half_of_its_mean(second, end):
    x = np.concatenate([np.zeros(500), [100, second], np.zeros(50)])
    assert stages(x)[1][:2] == (end, Stage.ENDED)


def test_the_channel_that_moves_most_leads():
    rows = noise((600, 3))
    rows[500] += [20, 0, -60]
    _, opened = departures(rows)[0]
    assert opened.lead == 2
    assert opened.channel_sizes.argsort().tolist() == [1, 0, 2]


def test_a_saved_scan_goes_on_alike():
    rows, times, scan, saved = noise((700, 2)), np.arange(700), Scan.new(2), io.BytesIO()
    scan.replay(rows[:500], times[:500], 1.0, THRESHOLD)
    scan.write(saved)
    loaded = Scan.read(io.BytesIO(saved.getvalue()), 2)
    assert loaded.highest_size(rows[500:], times[500:], 1.0) == scanned_sizes(rows)[500:].max()


def test_size_since_leaves_out_what_came_before():
    x = noise(600)
    x[300] += 100
    assert size_since(x, 500, math.inf) == pytest.approx(plain_sizes(x)[500:].max())


def plain_visits(u, width):
    found, state, start = [], None, None
    for t in range(width, len(u)):
        mean = u[t + 1 - width : t + 1].mean()
        if mean > 2 / 3:
            start, state = t if state == "low" else start, "high"
        elif mean < 1 / 3:
            found += [(start, t)] if start else []
            start, state = None, "low"
    return found


@pytest.mark.parametrize("width", [1, 3, 10])
@pytest.mark.parametrize("seed", range(3))
def test_visits_rise_past_two_thirds_and_fall_past_one(seed, width):
    spells = np.random.default_rng(seed).integers(1, 40, 30)
    u = np.repeat((np.arange(30) + seed) % 2, spells) + 0.2 * noise(spells.sum(), seed)
    expected = plain_visits(u, width)
    assert expected
    assert list(zip(*visits(u, width), strict=True)) == expected


@pytest.mark.parametrize(("is_large", "expected"), [(False, True), (True, False)])
def test_gradual_visits_excuse_no_large_step(is_large, expected):
    x = 25 - 25 * np.cos(np.arange(2005) * 2 * np.pi / 100).clip(-0.9, 0.9) + noise(2005)
    x[2000:] += 45
    assert is_habit(x, 2000, is_large) == expected


@pytest.mark.parametrize("shift", [0, 30])
def test_a_shift_is_found_beneath_a_sawtooth(shift):
    x = np.arange(2000) % 60 + noise(2000) + shift * (np.arange(2000) >= 1890)
    position, size = shift_beneath(x)
    assert (size > THRESHOLD) == bool(shift)
    assert not shift or abs(position - 1890) <= 30


@pytest.mark.parametrize(
    ("earlier", "length", "expected"),
    [
        ([], 5, False),
        ([1800], 5, False),
        ([1970], 5, True),
        ([1650, 1730, 1900], 5, True),
        ([1650, 1730, 1900], 100, False),
        ([500, 800, 1100, 1400, 1700], 5, True),
        ([300, 800, 1000, 1450, 1700], 5, False),
    ],
    ids=["new", "once", "just now", "often", "outlasts them", "on schedule", "irregular"],
)
def test_a_move_is_a_habit_if_it_came_lately_often_or_on_schedule(earlier, length, expected):
    x = noise(2000 + length)
    x[2000:] += 50
    for start in earlier:
        x[start : start + 6] += 50
    assert is_habit(x, 2000, is_large=True) == expected


@pytest.mark.parametrize("count", [1, 2, 7, 100])
def test_robust_figures_match_numpy(count):
    x = np.random.default_rng(count).standard_cauchy(count)
    offsets = x - np.median(x)
    limit = 4 * np.quantile(np.abs(offsets), 0.8, method="nearest")
    assert median(x) == pytest.approx(np.median(x))
    assert median_spread(x) == pytest.approx(1.48 * np.median(np.abs(offsets)))
    assert clipped_spread(x) == pytest.approx(offsets.clip(-limit, limit).std())


def test_a_frozen_sensor_is_a_large_move_in_roughness():
    x = np.append(noise(500), np.zeros(32))
    assert size_since(statistics.roughness(x, 500), 500, THRESHOLD) > THRESHOLD
    assert size_since(x, 500, THRESHOLD) < THRESHOLD
