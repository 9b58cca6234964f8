import numpy as np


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


def findings(alarms):
    """Alarms, as objects or as JSON, without what only a server fills in."""
    dicts = [a if isinstance(a, dict) else a.model_dump(mode="json") for a in alarms]
    return [
        {k: v for k, v in a.items() if k not in ("id", "stream", "labels")}
        | {"reverses": a["reverses"] and a["reverses"].rpartition("-")[2]}
        for a in dicts
    ]
