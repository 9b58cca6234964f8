"""Shapes of real data on which detectors go wrong, each with the result that its owner wants.

A case gives (values, Unix times or None, expected onsets, tolerance in observations). Alarms raised
before its `settled` index are not judged. `is_right` is the judge.
"""

import numpy as np

MONDAY = 1_767_571_200  # 2026-01-05 00:00 UTC
DAY = 86_400
CASES = {}


def case(settled=0):
    def register(make):
        CASES[make.__name__] = make, settled
        return make

    return register


def is_right(alarms, count, onsets, tolerance, settled):
    """Tell whether each onset has its alarm or ends a spike, and the other alarms do no harm.

    None of those may be above `info`, and there may be at most 1 + 2 per 10,000 observations.
    """
    others = [alarm for alarm in alarms if alarm.detected_index >= settled]
    ends = [end for alarm in others if (end := getattr(alarm, "end_index", None)) is not None]
    for onset in onsets:
        if any(abs(end - onset) <= tolerance for end in ends):
            continue
        near = [
            a
            for a in others
            if abs(a.onset_index - onset) <= tolerance and a.detected_index >= onset
        ]
        if not near:
            return False
        others.remove(near[0])
    quiet = all(getattr(alarm, "severity", None) == "info" for alarm in others)
    return quiet and len(others) <= 1 + 2 * (count - settled) / 10_000


def _clock(count, step):
    return MONDAY + step * np.arange(count)


def _daily(times):
    """0 at 03:00, 1 at 15:00."""
    return 0.5 - 0.5 * np.cos(2 * np.pi * (times - 3 * 3600) / DAY)


def _heap(random, floor):
    heap, used = np.empty(len(floor)), floor[0]
    for i in range(len(floor)):
        used += random.gamma(4, 2.5)
        if used > 900:
            used = floor[i] + random.normal(0, 10)
        heap[i] = used
    return heap


@case(settled=1000)
def gc_sawtooth(seed=0):
    """A heap that fills at a random pace and is collected about hourly; nothing changes."""
    return _heap(np.random.default_rng(seed), np.full(5000, 300.0)), _clock(5000, 60), [], 0


@case(settled=1000)
def gc_floor_rises(seed=0):
    """The same heap, whose floor after collection goes from 300 to 600 MB at 3000."""
    floor = np.where(np.arange(5000) < 3000, 300.0, 600.0)
    return _heap(np.random.default_rng(seed), floor), _clock(5000, 60), [3000], 200


@case()
def slow_leak(seed=0):
    """Memory steady at 500 MB (noise 2) that gains 0.01 MB a minute from 2000."""
    random = np.random.default_rng(seed)
    values = 500 + random.normal(0, 2, 5000) + 0.01 * np.maximum(np.arange(5000) - 2000, 0)
    return values, _clock(5000, 60), [2000], 400


def _nightly(random, days, step, late_minutes, lasts=(30, 30)):
    times = _clock(days * DAY // step, step)
    values = 10 + random.normal(0, 1, len(times))
    for day in range(days):
        start = MONDAY + day * DAY + 6 * 3600 + 60 * random.uniform(0, late_minutes)
        values[(times >= start) & (times < start + 60 * random.uniform(*lasts))] += 60
    return values, times


@case(settled=2016)
def cron_fixed(seed=0):
    """A 30-minute job at 06:00 daily, and one at 14:00 on day 24, which is the incident."""
    values, times = _nightly(np.random.default_rng(seed), 28, 300, 0)
    values[24 * 288 + 168 : 24 * 288 + 174] += 60
    return values, times, [24 * 288 + 168, 24 * 288 + 174], 2


@case(settled=2016)
def cron_varying_length(seed=0):
    """A job at 06:00 daily that takes 30 to 90 minutes; nothing changes."""
    return *_nightly(np.random.default_rng(seed), 28, 300, 0, (30, 90)), [], 0


@case()
def bimodal_steady(seed=0):
    """600 benchmark runs, each at 100 or (30% of them) at 120; nothing changes."""
    random = np.random.default_rng(seed)
    return 100 + 20 * (random.random(600) < 0.3) + random.normal(0, 1, 600), None, [], 0


@case()
def bimodal_share(seed=0):
    """The slow mode's share goes from 10% to 50% at 300."""
    random = np.random.default_rng(seed)
    slow = random.random(600) < np.where(np.arange(600) < 300, 0.1, 0.5)
    return 100 + 20 * slow + random.normal(0, 1, 600), None, [300], 30


def _shop(seed, factor):
    times = _clock(70 * 24, 3600)
    hour, weekday = times % DAY // 3600, (times - MONDAY) // DAY % 7
    is_open = (hour >= 7) & (hour < 17) & (weekday < 5)
    rate = is_open * (60 + 90 * np.exp(-((hour - 12) ** 2) / 4))
    rate[56 * 24 :] *= factor
    return np.random.default_rng(seed).poisson(rate).astype(float), times, is_open


@case(settled=504)
def shop_zero_when_closed(seed=0):
    """Hourly sales, 0 at night and at weekends, that fall by 40% from week 9."""
    values, times, _ = _shop(seed, 0.6)
    return values, times, [56 * 24 + 7], 24


def _month_days(times):
    days = times.astype("datetime64[s]").astype("datetime64[D]")
    next_months = days.astype("datetime64[M]") + np.timedelta64(1, "M")
    return (next_months.astype("datetime64[D]") - days).astype(int)


@case(settled=365)
def month_end_daily(seed=0):
    """Three years of daily volume that triples on each month's last 3 days; nothing changes."""
    times = _clock(1095, DAY) - 1092 * DAY
    scale = np.where(_month_days(times) <= 3, 3, 1)
    return scale * np.random.default_rng(seed).normal(1000, 40, len(times)), times, [], 0


@case(settled=4368)
def month_end_hourly(seed=0):
    """A year of hourly volume with a daily cycle, doubled on each month's last day; no change."""
    times = _clock(365 * 24, 3600) - 364 * DAY
    rate = (200 + 300 * _daily(times)) * np.where(_month_days(times) <= 1, 2, 1)
    return np.random.default_rng(seed).poisson(rate).astype(float), times, [], 0


def _error_ratio(seed, chance):
    random, times = np.random.default_rng(seed), _clock(len(chance), 300)
    requests = random.poisson(3 + 400 * _daily(times) ** 2)
    errors = random.binomial(requests, chance)
    return np.where(requests > 0, errors / np.maximum(requests, 1), np.nan), times


@case(settled=2016)
def error_ratio_rises(seed=0):
    """The share of requests that fail goes from 1% to 5% at noon on day 21, and stays.

    There are 3 requests in five minutes by night, and 400 by day.
    """
    onset = 21 * 288 + 144
    return *_error_ratio(seed, np.where(np.arange(28 * 288) < onset, 0.01, 0.05)), [onset], 24


@case()
def rare_errors_rise(seed=0):
    """Errors a minute go from 0.02 to 0.5 at 3000."""
    rate = np.where(np.arange(4000) < 3000, 0.02, 0.5)
    return np.random.default_rng(seed).poisson(rate).astype(float), _clock(4000, 60), [3000], 30


@case()
def short_benchmark(seed=0):
    """45 nightly runs (noise 2%) with two slow outliers and a 35% speed-up at 30."""
    values = np.random.default_rng(seed).normal(100, 2, 45)
    values[30:] *= 0.65
    values[[1, 17]] *= 1.5
    return values, _clock(45, DAY), [30], 1


@case()
def very_short_benchmark(seed=0):
    """15 nightly runs (noise 2%), 20% slower from the ninth."""
    values = np.random.default_rng(seed).normal(100, 2, 15)
    values[8:] *= 1.2
    return values, _clock(15, DAY), [8], 1


def _traffic(random, times):
    """Requests with a daily cycle, lower weekends, and days that differ by about 5%."""
    day = (times - MONDAY) / DAY
    mood = np.interp(day, np.arange(60), random.normal(1, 0.05, 60))
    return (100 + 900 * _daily(times)) * np.where(day.astype(int) % 7 >= 5, 0.7, 1) * mood


def _dip(seed, hour, length, factor):
    random, times = np.random.default_rng(seed), _clock(28 * 288, 300)
    rate, onset = _traffic(random, times), 23 * 288 + 12 * hour
    rate[onset : onset + length] *= factor
    return random.poisson(rate).astype(float), times, [onset, onset + length], 3


@case(settled=4608)
def outage_by_day(seed=0):
    """Seasonal traffic that is 0 for 30 minutes at 16:00 on day 23."""
    return _dip(seed, 16, 6, 0)


@case(settled=4608)
def outage_by_night(seed=0):
    """Seasonal traffic that is 0 instead of about 100 for two hours from 02:00 on day 23."""
    return _dip(seed, 2, 24, 0)


def _resampled(before, after):
    first = _clock(21 * DAY // before, before)
    return np.concatenate([first, MONDAY + 21 * DAY + after * np.arange(7 * DAY // after)])


@case(settled=2016)
def interval_shortens(seed=0):
    """A gauge with a daily cycle, read every 5 minutes and from day 21 every minute; no change."""
    times = _resampled(300, 60)
    return (
        20 + 50 * _daily(times) + np.random.default_rng(seed).normal(0, 2, len(times)),
        times,
        [],
        0,
    )


@case()
def interval_changes_on_trend(seed=0):
    """A disk that fills at a steady 1 GB an hour, read every 5 minutes and then every 15."""
    times = _resampled(300, 900)
    return (
        (times - MONDAY) / 3600 + np.random.default_rng(seed).normal(0, 0.2, len(times)),
        times,
        [],
        0,
    )


def _spells(random, count, off, on):
    state = []
    while len(state) < count:
        state += [0] * random.integers(*off) + [1] * random.integers(*on)
    return np.array(state[:count], float)


@case()
def two_pulses(seed=0):
    """A flat line with two pulses of 40 observations."""
    values = np.random.default_rng(seed).normal(0, 0.05, 800)
    values[200:240] += 1
    values[500:540] += 1
    return values, None, [200, 240, 500, 540], 2


@case()
def starts_flapping(seed=0):
    """An `up` gauge that from 2000 is down for 1 to 9 scrapes after every 5 to 39; one incident."""
    down = _spells(np.random.default_rng(seed), 1000, (5, 40), (1, 10))
    return 1 - np.concatenate([np.zeros(2000), down]), _clock(3000, 60), [2000], 100


@case(settled=1200)
def up_after_a_failed_scrape(seed=0):
    """An `up` gauge with one failed scrape, then two outages. The blip is not judged."""
    lengths = [1150 + seed, 1, 120, 29, 300, 60, 3000]
    values = np.repeat([1.0, 0, 1, 0, 1, 0, 1], lengths)
    return values, _clock(len(values), 15), np.cumsum(lengths)[2:-1].tolist(), 0


@case(settled=300)
def held_gauge(seed=0):
    """Steady noise that is refreshed every minute and scraped every 15 seconds; nothing changes."""
    return np.repeat(np.random.default_rng(seed).normal(100, 5, 2000), 4), _clock(8000, 15), [], 0


@case()
def irregular_steps(seed=0):
    """A level that flips by five times its noise every 120 to 379 observations: no season."""
    random = np.random.default_rng(seed)
    lengths = random.integers(120, 380, 30)
    values = np.repeat(100.0 + 5 * (np.arange(30) % 2), lengths) + random.normal(
        0, 1, lengths.sum()
    )
    return values, None, np.cumsum(lengths)[:-1].tolist(), 3


@case(settled=4000)
def three_minute_outage(seed=0):
    """Traffic with a daily cycle that is 0 for three minutes: one alarm."""
    times = _clock(7200, 60)
    values = (400 + 1200 * _daily(times)) * np.random.default_rng(seed).normal(1, 0.03, 7200)
    values[5200:5203] = 0
    return values, times, [5200], 0


@case()
def noise_grows_early(seed=0):
    """Noise that triples at 270."""
    return (
        np.random.default_rng(seed).normal(0, np.where(np.arange(400) < 270, 1, 3)),
        None,
        [270],
        20,
    )


@case(settled=16 * 288)
def clocks_change(seed=0):
    """A smooth daily cycle that moves an hour on day 23, for daylight saving; nothing changes."""
    times = _clock(28 * 288, 300)
    shifted = times + 3600 * (times >= MONDAY + 23 * DAY + 7200)
    return 20 * _daily(shifted) + np.random.default_rng(seed).normal(0, 1, len(times)), times, [], 0


def obvious(background, age, kind, seed=0):
    """Return `age` quiet values, then 60 with a change that nobody could miss in a plot.

    `kind` is step, noise or ramp. Return None where the background has not yet moved.
    """
    values = np.array(background[: age + 60], float)
    span = np.ptp(np.quantile(values[max(age - 500, 0) : age], [0.01, 0.99]))
    shapes = {
        "step": 2.0,
        "noise": np.random.default_rng(seed).standard_normal(60),
        "ramp": 3 * np.minimum(np.arange(60) / 30, 1),
    }
    values[age:] += span * shapes[kind]
    return values if span else None
