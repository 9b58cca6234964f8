import numpy as np

TIMES = 1_767_571_200 + 60 * np.arange(1400)  # of the rows that `moved` makes


def steps(*levels, length=300, seed=0):
    """Unit noise around each level in turn."""
    return np.random.default_rng(seed).normal(np.repeat(levels, length)).round(4)


def minutes(start, stop):
    """The times of these observations, in a stream that has one a minute."""
    return (1_700_000_000 + 60 * np.arange(start, stop)).tolist()


def with_spike():
    """600 steady values, but for three zeros from index 400."""
    values = steps(100, 100)
    values[400:403] = 0
    return values


def moved(width, *moves, seed=1, shared=0):
    """Each move is a channel, its first row, the row after its last, and how far it goes."""
    random = np.random.default_rng(seed)
    rows = random.normal(100, 1, (len(TIMES), width)) + shared * random.normal(size=(len(TIMES), 1))
    for channel, start, stop, step in moves:
        rows[start:stop, channel] += step
    return rows


def findings(alarms):
    """Alarms, as objects or as JSON, without what only a server fills in."""
    dicts = [a if isinstance(a, dict) else a.model_dump(mode="json") for a in alarms]
    return [
        {k: v for k, v in a.items() if k not in ("id", "stream", "labels")}
        | {"reverses": a["reverses"] and a["reverses"].rpartition("-")[2]}
        | {"also_reverses": [each.rpartition("-")[2] for each in a["also_reverses"]]}
        for a in dicts
    ]


def half_hourly(days=30, seed=0):
    """Times and counts with a daily cycle, which halve for one day and rise for part of another."""
    rows = np.arange(48 * days)
    rate = 15_000 - 9000 * np.cos(2 * np.pi * rows / 48) + 2500 * np.sin(4 * np.pi * rows / 48)
    rate[48 * 17 + 16 :][:48] *= 0.5
    rate[48 * 25 + 20 :][:20] *= 1.4
    values = rate * np.random.default_rng(seed).normal(1, 0.03, len(rows))
    return (1_699_920_000 + 1800 * rows).tolist(), values.round().tolist()


def sensors(seed=0):
    """Names and rows of six channels. A second factor appears at 600, and one steps at 1,100."""
    random = np.random.default_rng(seed)
    factors = random.normal(size=(1500, 2))
    factors[:600, 1] = 0
    loadings = [[1.2, 1.0, 1.4, 0.9, 1.1, 1.3], [1.5, -1.4, 0, 1.4, 1.3, -1.2]]
    rows = 50 + factors @ loadings + random.normal(0, 0.7, (1500, 6))
    rows[1100:, 2] += 12
    names = ["Accelerometer1RMS", "Accelerometer2RMS", "Current", "Pressure", "Voltage", "Flow"]
    return names, rows.round(3).tolist()
