"""Henka as it is installed and deployed."""

import os
import re
import subprocess
import sys
import tomllib
from collections import Counter
from itertools import pairwise, product
from pathlib import Path

import numpy as np
import pytest
import yaml
from packaging.requirements import Requirement

from tests.processes import Server
from tests.remote_write import write
from tests.series import steps

ROOT = Path(__file__).parents[1]


def test_the_wheel_works_outside_the_checkout_and_compiles_once(tmp_path, redis):
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--no-build-isolation"]
    subprocess.run([*pip, "--target", tmp_path / "site", ROOT], check=True)
    installed = {"PYTHONPATH": str(tmp_path / "site")}
    program, values = tmp_path / "site" / "bin" / "henka", steps(0, 9).tolist()
    first, second = (
        subprocess.run(
            [program, "detect", "-"],
            input="\n".join(map(str, values)),
            env=os.environ | installed,
            cwd=tmp_path,
            capture_output=True,
            text=True,
        )
        for _ in range(2)
    )
    assert "level rose" in first.stdout == second.stdout
    assert (first.stderr.count("compiling"), second.stderr) == (1, "")
    assert re.findall(r"Step (.) of 5", first.stderr) == list("12345")
    with Server(tmp_path, "--store", redis.url, program=[program], **installed) as server:
        assert server.post("s", values=values).json()["alarms"]
        assert server.http.get("/web/vendor/uPlot.LICENSE").is_success
        compiled = set(tmp_path.glob("site/**/*.nbc"))
        post_every_kind(server)
        assert set(tmp_path.glob("site/**/*.nbc")) == compiled
    assert "compiling" not in server.log.read_text()


def post_every_kind(server):
    """Streams with and without times, seasons, gaps and channels, singly and in batches."""
    random, hours = np.random.default_rng(0), np.arange(1500)
    for width, step, wave in product([1, 2, 20], [None, 60, 3600], [0, 9]):
        name, rows = f"s{width}.{step}.{wave}", random.normal(size=(len(hours), width)).cumsum(1)
        rows += (wave * np.sin(hours * np.pi / 12) + 20 * (hours > 1100))[:, None]
        rows[700, 0] += 60
        values = rows.squeeze().round(3).tolist()
        values[300:310] = [None] * 10
        for start, stop in pairwise([0, 1, 2, 3, 1400, 1401, 1500]):
            times = step and (step * hours[start:stop]).tolist()
            assert server.post(name, values=values[start:stop], timestamps=times).is_success
        assert server.http.put(
            f"/v1/streams/{name}", json={"settings": {"counter": True}}
        ).is_success
        assert server.post(name, value=values[0], timestamp=step and step * 1500).is_success
        assert server.get(f"/v1/streams/{name}/model")
    assert server.get(f"/v1/streams/{name}/trace")
    assert write(server, ({"__name__": "m_total"}, [(i, float(i)) for i in range(999)])).is_success


def test_no_package_has_more_than_twenty_modules():
    sources = [*ROOT.glob("kernels/**/*.py"), *ROOT.glob("service/**/*.py")]
    assert max(Counter(path.parent for path in sources).values()) <= 20


@pytest.mark.parametrize("file", ["requirements.txt", "requirements-dev.txt"])
def test_the_pins_lie_within_the_ranges(file):
    pins = re.findall(r"^([\w-]+)==(\S+)", (ROOT / file).read_text(), re.MULTILINE)
    for text in tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]:
        wanted = Requirement(text)
        versions = [version for name, version in pins if name == wanted.name]
        assert versions, wanted.name
        assert all(version in wanted.specifier for version in versions), wanted.name


def test_compose_is_valid_keeps_its_data_and_publishes_on_loopback_only():
    subprocess.run(["docker-compose", "config", "--quiet"], cwd=ROOT, check=True)
    config = ROOT / "docker" / "prometheus.yml"
    subprocess.run(["promtool", "check", "config", "--syntax-only", config], check=True)
    services = yaml.safe_load((ROOT / "compose.yaml").read_text())["services"]
    ports = [port for service in services.values() for port in service.get("ports", [])]
    assert ports == [f"127.0.0.1:{port}:{port}" for port in (8000, 9090, 9093, 3000)]
    mounts = [mount for service in services.values() for mount in service["volumes"]]
    assert all((ROOT / m.partition(":")[0]).is_file() for m in mounts if m.startswith("."))
    subprocess.run(["amtool", "check-config", ROOT / "docker" / "alertmanager.yml"], check=True)
    assert "--appendonly yes --appendfsync always" in services["redis"]["command"]
    assert services["redis"]["volumes"] == ["redis:/data"]


def test_compose_makes_its_tokens_once_and_the_server_needs_them(tmp_path):
    text = (ROOT / "compose.yaml").read_text().replace("/tokens/", f"{tmp_path}/")
    services = yaml.safe_load(text.replace("$$", "$"))["services"]
    tokens = set()
    for _ in range(2):
        subprocess.run(services["tokens"]["entrypoint"], check=True)
        tokens |= {(tmp_path / scope).read_text() for scope in ("read", "write")}
    variables = services["henka"]["environment"] | {"HENKA_STORE": str(tmp_path / "h.db")}
    variables["HENKA_CONFIG"] = str(ROOT / "docker" / "henka.toml")
    with Server(tmp_path, **variables) as server:
        sent = [{"Authorization": f"Bearer {token}"} for token in [*tokens, "none"]]
        replies = [server.http.put("/v1/streams/s", headers=headers) for headers in sent]
    assert sorted(reply.status_code for reply in replies) == [200, 401, 403]
