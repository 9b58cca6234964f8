"""Remote write 2.0, and native histograms."""

import time

import numpy as np
import pytest

from henka.collectors.messages import Histogram
from tests.collectors.latencies import assert_one_incident_that_rose, latencies
from tests.collectors.test_remote_write import only
from tests.remote_write import COUNTER, GAUGE, V2, V2_HEADERS, compressed, request_v2

START = 1_700_000_000


def send(server, request):
    response = server.http.post("/api/v1/write", content=compressed(request), headers=V2_HEADERS)
    kinds = "samples", "histograms", "exemplars"
    written = [response.headers.get(f"x-prometheus-remote-write-{each}-written") for each in kinds]
    return response.status_code, *written


def native(observed, times, schema=3):
    """Integer histograms, whose buckets lie in one span."""
    indices = [np.ceil(np.log2(each) * 2**schema).astype(int) for each in observed]
    first, last = min(map(min, indices)), max(map(max, indices))
    totals = np.cumsum(
        [np.bincount(e - first, minlength=last + 1 - first) for e in indices], axis=0
    )
    return [
        Histogram(
            timestamp=1000 * at,
            schema=schema,
            positive_spans=[{"offset": first, "length": len(counts)}],
            positive_deltas=np.diff(counts, prepend=0).tolist(),
        ).SerializeToString()
        for at, counts in zip(times, totals, strict=True)
    ]


def test_it_gives_the_streams_of_version_1_with_the_declared_kinds(server, name):
    request = request_v2(
        ({"__name__": f"{name}{e}"}, [(START, 1), (START + 15, 2)]) for e in ("_count", "x")
    )
    request.timeseries[0].metadata.type, request.timeseries[1].metadata.type = GAUGE, COUNTER
    assert send(server, request) == send(server, request) == (204, "4", "0", "0")
    gauge, counter = only(server, f"{name}_count.*"), only(server, f"{name}x.*")
    assert (gauge["settings"]["counter"], counter["settings"]["counter"]) == (False, True)
    assert (gauge["values"], gauge["labels"]) == ([1, 2], {"__name__": f"{name}_count"})


def test_a_refusal_says_how_many_were_written(server, name):
    good, bad = {"__name__": name}, {"__name__": name, "long": "x" * 3000}
    request = request_v2(
        [(good, [(START, 1), (START, 2), (-5, 1), (START + 15, 3)]), (bad, [(START, 1)])]
    )
    for entry in request.timeseries:
        entry.histograms.extend(
            [*native(latencies(1), [START]), Histogram(positive_deltas=[1]).SerializeToString()]
        )
    assert send(server, request) == (400, "2", "1", "0")


@pytest.mark.parametrize(
    ("symbols", "references", "series", "status"),
    [(["", "a"], [1, 2], 1, 400), (["", "a"], [1], 1, 400), (["", "a" * 10**5], [1, 1], 1000, 413)],
    ids=["no such symbol", "a name alone", "vast once written out"],
)
def test_faulty_symbols_are_refused(server, symbols, references, series, status):
    entry = {"labels_refs": references, "samples": [{"value": 1}]}
    assert send(server, V2["Request"](symbols=symbols, timeseries=[entry] * series))[0] == status


def test_a_native_histogram_that_rises_is_one_incident(server, name):
    times = (int(time.time()) - 15 * np.arange(440)[::-1]).tolist()
    request = request_v2([({"__name__": name, "job": name}, [])])
    request.timeseries[0].histograms.extend(native(observed := latencies(440, rises_at=400), times))
    assert send(server, request) == (204, "0", "440", "0")
    assert "p50 rose" in assert_one_incident_that_rose(server, name)["title"]
    medians = only(server, f"{name}.*.p50.*")["values"][1:]
    np.testing.assert_allclose(medians, [np.median(each) for each in observed[1:]], rtol=0.03)


def test_custom_buckets_and_a_reset_that_only_a_hint_shows(server, name):
    request = request_v2([({"__name__": name}, [])])
    for turn in range(4):
        histogram = Histogram(
            timestamp=1000 * (START + 10 * turn),
            schema=-53,
            custom_values=[1, 2, 4],
            positive_spans=[{"offset": 0, "length": 1}, {"offset": 1, "length": 1}],
            positive_counts=[10 * turn, 40 * turn],
            reset_hint=int(turn == 2),
        )
        request.timeseries[0].histograms.append(histogram.SerializeToString())
    assert send(server, request)[0] == 204
    assert only(server, f"{name}.p50.*")["values"] == [None, 2.75, None, 2.75]
    assert only(server, f"{name}.rate.*")["values"] == [None, 5, None, 5]
