"""A service's latencies as a classic histogram."""

import math

import numpy as np

from tests.processes import wait_until

BOUNDS = [0.005, 0.01, 0.025, 0.05, 0.075, 0.1, 0.15, 0.25, 0.5, 1, 2.5, math.inf]
STATISTICS = "p50", "p95", "p99", "rate"


def latencies(scrapes, seed=0, rises_at=math.inf, per_scrape=400):
    """The seconds that each scrape's requests took, which from one scrape on are 50% longer."""
    random = np.random.default_rng(seed)
    return [
        random.lognormal(
            math.log(0.08 * (1.5 if turn >= rises_at else 1)), 0.5, random.poisson(per_scrape)
        )
        for turn in range(scrapes)
    ]


def classic(name, observed, times, bounds=BOUNDS, **labels):
    """The series of the buckets, the sum and the count, each as its labels and samples."""
    totals = np.cumsum([[np.sum(each <= bound) for bound in bounds] for each in observed], axis=0)
    columns = [
        ({"__name__": f"{name}_bucket", "le": f"{bound:g}".replace("inf", "+Inf")}, column)
        for bound, column in zip(bounds, totals.T, strict=True)
    ]
    columns.append(({"__name__": f"{name}_sum"}, np.cumsum([each.sum() for each in observed])))
    columns.append(({"__name__": f"{name}_count"}, totals[:, -1]))
    return [
        (own | labels, list(zip(times, values.tolist(), strict=True))) for own, values in columns
    ]


def part_of(series, start, stop):
    return [(labels, samples[start:stop]) for labels, samples in series]


def assert_one_incident_that_rose(server, name):
    """Wait for an incident about a histogram, and check what it and all the alarms say."""

    def incidents():
        found = server.get("/v1/incidents", label=f"job={name}")["incidents"]
        return found if found and " rose " in found[0]["title"] else None

    (incident,) = wait_until(incidents)
    alarms = server.get("/v1/alarms", label=f"job={name}", severity="warning")["alarms"]
    assert {(each["kind"], each["direction"]) for each in alarms} == {("level", "up")}
    (median,) = (each for each in alarms if each["labels"].get("statistic") == "p50")
    assert 1.4 < median["after"]["level"] / median["before"]["level"] < 1.6
    assert median["id"] in [each["id"] for each in incident["alarms"]]
    return incident
