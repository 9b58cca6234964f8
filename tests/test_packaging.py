"""Henka as it is installed and deployed."""

import os
import re
import subprocess
import sys
import tomllib
from collections import Counter
from pathlib import Path

import pytest
import yaml
from packaging.requirements import Requirement

from tests.processes import Server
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
    assert ("compiling" in first.stderr, second.stderr) == (True, "")
    with Server(tmp_path, "--store", redis.url, program=[program], **installed) as server:
        assert server.post("s", values=values).json()["alarms"]
        assert server.http.get("/web/vendor/uPlot.LICENSE").is_success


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
