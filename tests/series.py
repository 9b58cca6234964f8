import numpy as np


def steps(*levels, length=300, seed=0):
    """Unit noise around each level in turn."""
    return np.random.default_rng(seed).normal(np.repeat(levels, length)).round(4)


def findings(alarms):
    """Alarms, as objects or as JSON, without the fields that only a server fills in."""
    dicts = [a if isinstance(a, dict) else a.model_dump(mode="json") for a in alarms]
    return [{k: v for k, v in a.items() if k not in ("id", "stream", "labels")} for a in dicts]
