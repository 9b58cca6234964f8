"""What charts draw beside observations: traces, excerpts, five-minute means and previews."""

import numpy as np
import pytest

import henka
from henka import Detector
from tests.processes import Server
from tests.series import findings, half_hourly, minutes, sensors, steps


def readings_of(values, times=None, **options):
    """What a detector says after each observation, as columns."""
    detector, rows = Detector(**options), []
    for i, value in enumerate(values):
        detector.update([value], times and [times[i]])
        rows.append([detector.evidence_bits, detector.order, detector.latent_dimension])
    return zip(*rows, strict=True)


def assert_traces(trace, values, times=None, **options):
    evidence, orders, dimensions = readings_of(values, times, **options)
    assert trace["indices"] == list(range(len(values)))
    assert (trace["order"], trace["latent_dimension"]) == (list(orders), list(dimensions))
    recorded, real = np.minimum(trace["evidence_bits"], 63.75), np.clip(evidence, 0, 63.75)
    differing = np.flatnonzero(abs(recorded - real) > 0.25)
    return differing.tolist()


def test_a_trace_has_each_reading_however_rows_came_and_across_a_restart(tmp_path, location):
    values, times = steps(0, 3, 1, length=500).tolist(), minutes(0, 1500)
    with Server(tmp_path, "--store", location) as server:
        for start, stop, size in (0, 400, 400), (400, 700, 1), (700, 1100, 37), (1100, 1500, 10):
            for i in range(start, stop, size):
                part = slice(i, min(i + size, stop))
                entry = {"name": "s", "values": values[part], "timestamps": times[part]}
                server.http.post("/v1/observations", json={"streams": [entry]})
            if start == 700:
                server.kill()
                server.start()
        trace, alarms = server.get("/v1/streams/s/trace"), server.get("/v1/alarms")["alarms"]
        later = server.get("/v1/streams/s/trace", start_index=1400)
    raised = {each["detected_index"]: each["evidence_bits"] for each in alarms}
    assert len(raised) == 2
    assert set(assert_traces(trace, values, times)) <= set(raised)
    assert all(trace["evidence_bits"][i] == bits for i, bits in raised.items())
    assert all(bits > trace["threshold_bits"][i] for i, bits in raised.items())
    assert later["evidence_bits"] == trace["evidence_bits"][1400:]


def test_a_trace_of_a_season_or_of_channels_ends_where_the_stream_stands(server, name):
    (times, counts), (channels, rows) = half_hourly(), sensors()
    server.post(f"{name}a", values=counts, timestamps=times)
    server.post(f"{name}b", values=rows, channels=channels)
    for suffix, values, own_times in ("a", counts, times), ("b", rows, None):
        stream = f"/v1/streams/{name}{suffix}"
        trace, status = server.get(f"{stream}/trace"), server.get(stream)
        alarms = server.get("/v1/alarms", stream=name + suffix)["alarms"]
        assert len(assert_traces(trace, values, own_times)) <= 2 * len(alarms)
        for key in "order", "latent_dimension", "latent_provisional", "threshold_bits":
            assert trace[key][-1] == status[key]
        for alarm in alarms:
            revised = trace["evidence_bits"][alarm["detected_index"] : alarm["revised_index"] + 1]
            assert alarm["evidence_bits"] in revised
    assert trace["latent_provisional"][650:700].count(True) > 0
    assert (trace["settled_dimension"][599], trace["settled_dimension"][1099]) == (1, 2)


def test_a_trace_keeps_the_threshold_that_held_at_the_time(server, name):
    server.post(name, values=steps(0).tolist())
    server.http.put(f"/v1/streams/{name}", json={"settings": {"false_alarm_every": 2**30}})
    server.post(name, values=steps(0, seed=1).tolist())
    thresholds = server.get(f"/v1/streams/{name}/trace")["threshold_bits"]
    assert (round(thresholds[299], 1), round(thresholds[300], 1)) == (15.6, 30)


def test_an_alarms_figures_are_those_of_the_spans_that_it_names():
    values = steps(100, 108, 103)
    alarms = henka.detect(values).alarms
    assert len(alarms) == 2
    for alarm in alarms:
        assert (alarm.before.span[1] + 1, alarm.after.span[0]) == (alarm.onset_index,) * 2
        for regime in alarm.before, alarm.after:
            described = values[regime.span[0] : regime.span[1] + 1]
            assert regime.level == pytest.approx(described.mean(), abs=0.05)
            assert not regime.expected


def test_an_excerpt_has_what_a_season_expected(server, name):
    times, values = half_hourly()
    server.post(name, values=values, timestamps=times)
    alarm = server.get("/v1/alarms", stream=name, severity="warning")["alarms"][-1]
    excerpt = server.get(f"/v1/alarms/{alarm['id']}/excerpt")
    first, last = alarm["before"]["span"]
    assert (alarm["before"]["expected"], alarm["after"]["span"]) == (True, [first, last])
    expected = np.array(excerpt["expected"]["values"], float)
    line = np.interp(range(first, last + 1), excerpt["indices"], expected)
    assert line.mean() == pytest.approx(alarm["before"]["level"], rel=0.01)
    assert line == pytest.approx(values[first - 48 : last - 47], rel=0.15)  # the day before
    assert np.mean(values[first : last + 1]) == pytest.approx(alarm["after"]["level"], rel=0.01)


def test_a_returns_excerpt_expects_nothing_before_the_change_that_it_undoes(server, name):
    times, values = half_hourly()
    server.post(name, values=values, timestamps=times)
    alarms = {each["id"]: each for each in server.get("/v1/alarms", stream=name)["alarms"]}
    back = next(each for each in alarms.values() if each["reverses"])
    excerpt, onset = (
        server.get(f"/v1/alarms/{back['id']}/excerpt"),
        alarms[back["reverses"]]["onset_index"],
    )
    is_expected = [each is not None for each in excerpt["expected"]["values"]]
    assert not is_expected[0]
    assert is_expected == [index >= onset for index in excerpt["indices"]]


def test_an_excerpt_outlasts_its_observations_and_its_stream(tmp_path, location):
    values = steps(100, 110, *[110] * 38).tolist()
    times = minutes(0, len(values))
    with Server(tmp_path, "--store", location) as server:
        for i in range(0, len(values), 500):
            server.post("s", values=values[i : i + 500], timestamps=times[i : i + 500])
        oldest = server.get("/v1/streams/s/observations", start_index=0)["start_index"]
        assert oldest > 400
        means = server.get("/v1/streams/s/means")
        server.http.delete("/v1/streams/s")
        alarm = server.get("/v1/alarms")["alarms"][-1]
        excerpt = server.get(f"/v1/alarms/{alarm['id']}/excerpt")
        assert server.http.get("/v1/alarms/none/excerpt").status_code == 404
    assert set(range(290, alarm["revised_index"] + 1)[:20]) <= set(excerpt["indices"])
    kept = np.array(values)[excerpt["indices"]]
    assert np.ravel(excerpt["values"]) == pytest.approx(kept, abs=0.05)
    assert (excerpt["channels"], excerpt["expected"]) == (None, None)
    assert oldest <= 5 * len(means["timestamps"]) <= len(values)
    assert np.mean(means["values"][:50]) == pytest.approx(100, abs=0.3)


def test_a_preview_gives_another_settings_alarms_and_changes_nothing(server, name):
    values = steps(0, 1.5, 6, length=150).tolist()
    server.post(name, values=values)
    before, found = server.get(f"/v1/streams/{name}"), []
    for every in 100, 10**12:
        found.append(server.get(f"/v1/streams/{name}/preview", false_alarm_every=every)["alarms"])
        detector = Detector(false_alarm_every=every)
        latest = {each.id: each for each in detector.update(values)}
        assert findings(found[-1]) == findings(latest.values())
    assert len(found[0]) > len(found[1])
    assert server.get(f"/v1/streams/{name}") == before
    assert server.http.get(f"/v1/streams/{name}/preview?false_alarm_every=1").status_code == 422
