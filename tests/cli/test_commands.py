import json
import os
import pty
import re
import signal
import subprocess
from contextlib import suppress

import matplotlib.image
import numpy as np
import pytest

from henka import Detector, detect
from tests.processes import HENKA, Server, free_port, henka, wait_until
from tests.series import findings, steps, with_spike

VALUES = steps(100, 110)


def write(path, values, first_minute=None):
    if first_minute is None:
        path.write_text("\n".join(["value", *map(str, values)]))
    else:
        times = 1_700_000_000 + 60 * ((first_minute + np.arange(len(values))) // 2)
        path.write_text("\n".join(["time,cost $^$ [b]", *map("{},{}".format, times, values)]))
    return path


def test_detect_prints_a_table_json_and_a_plot(tmp_path):
    path = write(tmp_path / "f.csv", VALUES, 0)
    run = henka("detect", path, "--plot", tmp_path / "out.png")
    headline, _, _, row = run.stdout.splitlines()
    assert (
        headline
        == "f.csv: 600 observations of 'cost $^$ [b]' along 'time', 1 alarm, now of order 0"
    )
    assert row.split()[0] == "300"
    assert re.search(r"level rose from 100 to 109\.[89] \(\+10%\) at 2023-11-15 00:43:20 UTC", row)
    assert matplotlib.image.imread(tmp_path / "out.png").std() > 0.01

    piped = henka("detect", "-", "--json", input="\n".join(map(str, VALUES)))
    assert json.loads(piped.stdout) == detect(VALUES).model_dump(mode="json")


def test_a_long_file_shows_progress_on_a_terminal_only(tmp_path):
    path = write(tmp_path / "f.csv", steps(0, length=150_000))
    assert henka("detect", path).stderr == ""
    screen, terminal = pty.openpty()
    command, seen = [*HENKA, "detect", path], b""
    with subprocess.Popen(
        command, stdout=subprocess.DEVNULL, stderr=terminal, env=os.environ | {"TERM": "xterm"}
    ):
        os.close(terminal)
        with suppress(OSError):
            while chunk := os.read(screen, 4096):
                seen += chunk
    os.close(screen)
    assert b"Detecting" in seen


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("detect nowhere.csv", "cannot read nowhere.csv"),
        ("detect f.csv --column x", "no column 'x'"),
        ("detect f.csv --max-order 99", "--max-order: "),
        ("detect f.csv --spikes yes", "--spikes: "),
        ("detect f.csv --plot nowhere/out.png", "cannot write the plot"),
        ("send f.csv --stream a/b", "--stream must be"),
        ("send f.csv --stream a --url localhost", "--url must"),
        ("send f.csv --stream a --url {closed}", "Is henka serve running?"),
        ("watch --url http://127.0.0.1:99999", "--url must"),
        ("watch --url {closed}", "Is henka serve running?"),
        ("watch --url {server} --after junk", "after: is not a cursor"),
    ],
)
def test_a_mistake_gets_one_line(tmp_path, server, arguments, cause):
    write(tmp_path / "f.csv", VALUES)
    urls = {"closed": f"http://127.0.0.1:{free_port()}", "server": server.url}
    run = henka(*arguments.format(**urls).split(), cwd=tmp_path)
    assert (run.returncode, run.stdout) == (1, "")
    assert cause in run.stderr
    assert len(run.stderr.splitlines()) == 1


def send(server, name, path, *options):
    run = henka("send", path, "--stream", name, "--url", server.url, "--json", *options)
    assert run.returncode == 0, run.stderr
    result = json.loads(run.stdout)
    return result["accepted"], result["duplicates"], result["too_old"]


def test_timed_files_find_their_own_place_in_the_stream(tmp_path, server, name):
    def part(start, stop):
        return send(server, name, write(tmp_path / "f.csv", VALUES[start:stop], start))

    assert part(0, 201) == (201, 0, 0)
    assert part(201, 400) == (199, 0, 0)
    assert part(200, 400) == (0, 200, 0)
    assert part(351, 500) == (100, 49, 0)
    assert part(0, 600) == (100, 500, 0)
    assert server.get(f"/v1/streams/{name}/observations")["values"] == VALUES.tolist()


def test_another_untimed_file_needs_its_place_named(tmp_path, server, name):
    send(server, name, write(tmp_path / "a.csv", VALUES[:300]))
    second = write(tmp_path / "b.csv", VALUES[300:])
    assert "--start-index" in henka("send", second, "--stream", name, "--url", server.url).stderr
    assert send(server, name, second, "--start-index", 300) == (300, 0, 0)
    assert findings(server.get("/v1/alarms", stream=name)["alarms"]) == findings(
        detect(VALUES).alarms
    )


@pytest.mark.parametrize("first_minute", [None, 0])
def test_a_file_longer_than_the_retention_can_be_resent(tmp_path, server, name, first_minute):
    values = steps(0, length=13_000)
    send(server, name, write(tmp_path / "f.csv", values[:12_000], first_minute))
    new, repeated, too_old = send(server, name, write(tmp_path / "f.csv", values, first_minute))
    assert (new, repeated + too_old) == (1000, 12_000)
    assert 8000 <= repeated < 12_000  # snapshots, and so the oldest block, vary with the name


def heed_interrupts():
    """A shell's background job ignores them, and so would its children."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)


def test_watch_prints_alarms_and_misses_none_across_a_restart(tmp_path):
    log, store = tmp_path / "watch.log", str(tmp_path / "h.db")
    with Server(tmp_path, "--store", store) as server, log.open("w") as out:
        command = [*HENKA, "watch", "--url", server.url, "--stream", "a*"]
        with subprocess.Popen(
            command, stdout=out, stderr=out, preexec_fn=heed_interrupts
        ) as watcher:
            try:
                wait_until(lambda: "Watching" in log.read_text())
                server.kill()
                with Server(tmp_path, "--store", store) as other:
                    for stream in ("b", "a1"):
                        other.post(stream, values=VALUES.tolist())
                server.start()
                wait_until(lambda: "level rose" in log.read_text())
            finally:
                watcher.send_signal(signal.SIGINT)
    lines = log.read_text().splitlines()
    assert [line.split()[:5] for line in lines if line.startswith("alarm")] == [
        ["alarm", Detector().update(VALUES)[0].severity, "a1", "level", "rose"]
    ]
    assert "Traceback" not in log.read_text()


def test_detect_and_send_show_severities_spikes_and_returns(tmp_path, server, name):
    values = np.concatenate([with_spike(), steps(160, 100, seed=1)])
    path = write(tmp_path / "f.csv", values)
    server.http.put(f"/v1/streams/{name}", json={"settings": {"spikes": "on"}})
    for command in ["detect", "--spikes", "on"], ["send", "--stream", name, "--url", server.url]:
        heading, *rows = henka(*command, path).stdout.splitlines()[2:]
        assert heading.split()[3:5] == ["severity", "kind"]
        assert [(row.split()[3] == "info", row.split()[4]) for row in rows] == [
            (False, "spike"),
            (False, "level"),
            (True, "level"),
        ]
        assert [row.rstrip().endswith("(back to normal)") for row in rows] == [False, False, True]
    assert "spike" not in henka("detect", path).stdout


def test_a_plot_marks_spikes_and_info_alarms_apart(tmp_path):
    svg = tmp_path / "out.svg"
    path = write(tmp_path / "f.csv", np.concatenate([with_spike(), steps(160, 100, seed=1)]))
    henka("detect", path, "--spikes", "on", "--plot", svg, check=True)
    legend = re.findall(r"<!-- (.*) -->", svg.read_text().partition('id="legend_1"')[2])
    assert legend == ["onset", "detected", "spike", "onset (info)", "detected (info)"]
