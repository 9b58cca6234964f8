"""The commands and the server on a file of many series, and the gate for CI."""

import json

import matplotlib.image
import numpy as np
import pandas as pd
import pytest
from markdown_it import MarkdownIt

from benchmarks.regressions import Scenario
from tests.processes import henka

FRAME = Scenario(metrics=20).make(0)[0]
COMMITS = FRAME.index


def results(**onsets):
    """Make benchmarks' results that are half as high again from each onset."""
    values = np.random.default_rng(0).normal(100, 2, (200, len(onsets)))
    values *= 1 + 0.5 * (np.arange(200)[:, None] >= np.array(list(onsets.values())))
    return pd.DataFrame(values, COMMITS, list(onsets))


def detect(frame, *options):
    return henka("detect", "-", *options, input=frame.to_csv(), check=False)


@pytest.mark.parametrize(
    ("options", "status"),
    [
        ([], 0),
        (["--fail-on", "warning"], 3),
        (["--fail-on", "warning", "--last", "10"], 3),
        (["--fail-on", "warning", "--last", "9"], 0),
        (["--fail-on", "info", "--direction", "down"], 0),
        (["--last", "9"], 2),
    ],
)
def test_the_status_says_whether_a_recent_alarm_is_severe(options, status):
    assert detect(results(old=50, new=190, flat=200), "--each", *options).returncode == status


def test_one_stream_has_a_gate_too_and_json_stays_json():
    run = detect(results(a=199, b=200), "--json", "--fail-on", "warning", "--last", "1")
    (alarm,) = json.loads(run.stdout)["alarms"]
    assert (run.returncode, alarm["onset_label"], alarm["unconfirmed"]) == (3, COMMITS[-1], True)
    assert "Failed: 1 alarm of severity warning or more began in the last 1 row." in run.stderr
    assert COMMITS[-1] in run.stderr


def test_a_retired_benchmark_fails_no_later_job():
    long = results(gone=95, kept=200).melt(var_name="name", ignore_index=False)
    long = long[(long.name == "kept") | long.index.isin(COMMITS[:100])]
    run = detect(long, "--fail-on", "warning", "--last", "10")
    assert (run.returncode, f"at {COMMITS[95]}" in run.stdout) == (0, True)


def test_two_hundred_changed_series_fit_on_two_screens_and_in_a_plot(tmp_path):
    frame = results(**{f"m{i}": 20 + i // 2 for i in range(200)})
    lines = detect(frame, "--plot", tmp_path / "out.png").stdout.splitlines()
    assert "200 series along 'commit'" in lines[0]
    assert [each.split()[0] for each in lines if "severity" in each] == ["since", "severity"]
    assert len(lines) < 70
    assert "--json lists them" in lines[-1]
    assert matplotlib.image.imread(tmp_path / "out.png").std() > 0.01


@pytest.mark.parametrize(
    "name", ["a|b", "`x` @team <img src=x>", "[a](http://b) \\| **c**\\", "\x1b[2J\n# h"]
)
def test_a_summary_keeps_users_text_as_text(name):
    frame = results(**{name: 195, "older": 50}).rename({COMMITS[195]: f"{COMMITS[195]} | <b>"})
    run = detect(frame, "--each", "--markdown", "--fail-on", "warning", "--last", "10")
    tokens = MarkdownIt("commonmark").enable("table").parse(run.stdout)
    inline = [part for each in tokens for part in each.children or ()]
    assert (run.returncode, run.stdout.startswith("### Henka: Failed: 1 alarm")) == (3, True)
    assert {each.type for each in inline} == {"text", "code_inline"}
    codes = [each.content for each in inline if each.type == "code_inline"]
    assert codes[1] == name.replace("\x1b", " ").replace("\n", " ")
    assert codes[2].endswith(f"at {COMMITS[195]} | <b>")


@pytest.mark.parametrize("onset", [50, 199, 200])
@pytest.mark.parametrize("options", [[], ["--each", "--fail-on", "warning", "--last", "1"]])
def test_a_summary_has_its_alarm_whether_the_job_fails_or_not(onset, options):
    run = detect(results(a=onset), "--markdown", *options)
    assert run.returncode == 3 * (onset == 199 and bool(options))
    assert run.stdout.count("level rose") == (onset < 200)


def test_a_first_run_passes_and_says_that_it_is_too_early():
    document = json.dumps({"sha": COMMITS[0], "results": [{"name": "a", "median": 1.5}]}, indent=1)
    options = "--axis", "sha", "--by", "name", "--fail-on", "info"
    assert "1 series had under 9 rows" in henka("detect", "-", *options, input=document).stdout


def hosts():
    times = pd.date_range("2026-01-01", periods=200, freq="min", name="time")
    wide = results(**{"web 1": 120, "web_1": 200}).set_axis(times)
    return wide.melt(var_name="host", ignore_index=False)


def test_send_makes_a_labelled_stream_of_each_series_and_can_be_repeated(server, name):
    def send(frame, *options):
        arguments = "send", "-", "--url", server.url, "--stream", name, *options
        return henka(*arguments, input=frame.to_csv()).stdout

    sent = json.loads(send(hosts(), "--json"))
    first, second = sent["streams"]
    assert (first["labels"]["host"], second["name"]) == ("web 1", f"{name}.web_1")
    assert [(e["stream"], e["onset_index"]) for e in sent["alarms"]] == [(first["name"], 120)]
    assert "0 observations accepted, 400 already there" in send(hosts())
    send(results(a=150, b=200)[:140], "--each")
    assert f"%) at {COMMITS[150]}" in send(results(a=150, b=200), "--each")


def test_without_a_prefix_two_files_of_the_same_hosts_share_no_stream(server, name):
    for column in f"{name}.cpu", f"{name}.memory":
        text = hosts().rename(columns={"value": column}).to_csv()
        assert (
            "400 observations accepted"
            in henka("send", "-", "--url", server.url, input=text).stdout
        )
        assert server.get(f"/v1/streams/{column}.web_1")["count"] == 200


def test_the_server_finds_what_the_command_does(server):
    for frame, query, options in (hosts(), "", []), (results(a=199, b=9), "each=true", ["--each"]):
        reply = server.http.post(f"/v1/detect?{query}", content=frame.to_csv()).json()
        printed = json.loads(detect(frame, "--json", *options).stdout)
        assert printed["incidents"]
        assert {key: reply[key] for key in printed} == printed
    one = server.http.post("/v1/detect?by=host&stream=web+1", content=hosts().to_csv()).json()
    assert (one["count"], len(one["alarms"]), bool(one["trace"]["indices"])) == (200, 1, True)
    assert server.http.post("/v1/detect?stream=x", content=hosts().to_csv()).status_code == 422
