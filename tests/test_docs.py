"""The examples in the docs run, and give what they show."""

import json
import os
import re
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from henka.api.config import read_config
from tests.integrations.test_webhooks import NEW

ROOT = Path(__file__).parents[1]
PAGES = [
    "README.md",
    "CHANGELOG.md",
    *(f"docs/{page.name}" for page in sorted(ROOT.glob("docs/*.md"))),
]
# Left out: installing, this suite itself, the benchmarks, and what needs Docker's engine.
NOT_RUN = re.compile(
    r"^(scripts/(test|install)|\. \.venv/|\.venv/bin/python -m benchmarks|.*docker ).*$", re.M
)
SHELL = """set -e
henka() { case $1 in serve|watch) $PYTHON -m tests.briefly "$@";; *) $PYTHON -m henka "$@";; esac; }
"""


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (ROOT / page).read_text(), re.S | re.M)


def pages_with(language):
    return [page for page in PAGES if blocks(page, language)]


@pytest.mark.parametrize("page", pages_with("sh"))
def test_the_commands_run_and_print_what_is_shown(page, server, redis, tmp_path):
    script = NOT_RUN.sub("", "".join(blocks(page, "sh"))).replace("scripts/henka", "henka")
    script = script.replace("http://127.0.0.1:8000", server.url).replace(
        "redis://localhost", redis.url
    )
    (tmp_path / "docs").symlink_to(ROOT / "docs")
    places = dict.fromkeys(["HOME", "XDG_DATA_HOME", "TMPDIR"], str(tmp_path))
    variables = {
        "PYTHON": sys.executable,
        "PYTHONPATH": os.pathsep.join(str(ROOT / part) for part in ("", "kernels", "service")),
        "HENKA_PORT": "0",
        "HENKA_URL": server.url,
    }
    run = subprocess.run(
        ["bash", "-c", SHELL + script],
        cwd=tmp_path,
        env=os.environ | places | variables,
        capture_output=True,
        text=True,
    )
    assert run.returncode == 0, run.stderr
    for line in "".join(blocks(page, "output")).splitlines():
        assert line in run.stdout


PRINTED = {
    "docs/getting-started.md": ["2026-03-02 11:40:00  warning  level         119.9        167.6"],
    "docs/library-and-cli.md": [
        "level rose",
        "2026-03-09 00:00:00+01:00  web-2",
        "cart.latency level rose from 100 to 150",
    ],
    "docs/seasons.md": ["288.0 level fell from 499 to 0"],
    "docs/incidents.md": ["latency rose 48% on 10 hosts of rack=r1 recovered"],
    "docs/theses.md": ["orders 0 then 1"],
    "docs/channels.md": ["1 latent dimension rose from 0 to 1"],
}


@pytest.mark.parametrize("page", pages_with("python"))
def test_the_python_examples_print_their_findings(page, server, capsys, monkeypatch):
    monkeypatch.chdir(ROOT)
    for code, printed in zip(blocks(page, "python"), PRINTED[page], strict=True):
        exec(code.replace("http://127.0.0.1:8000", server.url), {})
        assert printed in capsys.readouterr().out


@pytest.mark.parametrize("page", pages_with("json"))
def test_the_bodies_are_taken(page, server, name):
    for i, line in enumerate("".join(blocks(page, "json")).splitlines()):
        body = json.loads(line)
        for entry in body.get("streams", [body]):
            entry["name"] = f"{name}.{i}.{entry.get('name')}"
            if count := entry.get("start_index"):
                times = list(range(count)) if "timestamps" in entry else None
                server.post(entry["name"], values=[0] * count, timestamps=times)
        response = server.http.post(
            "/v1/observations", json={"streams": body.get("streams", [body])}
        )
        assert response.status_code == 200, response.text


def test_the_configurations_are_valid(tmp_path, monkeypatch):
    monkeypatch.setenv("PAGER_SECRET", NEW)
    monkeypatch.setenv("SLACK_URL", "https://example.com/slack")
    queries, telegraf, rules = blocks("docs/collectors.md", "toml")
    (tmp_path / "toml").write_text(
        "".join([queries, rules, *blocks("docs/integrations.md", "toml")])
    )
    (tmp_path / "yaml").write_text(*blocks("docs/collectors.md", "yaml"))
    assert list(tomllib.loads(telegraf)) == ["outputs", "inputs"]
    assert [each.name for each in read_config(tmp_path / "toml").webhooks] == [
        "pager",
        "chat",
        "alertmanager",
        "on-call",
    ]
    subprocess.run(["promtool", "check", "config", "--syntax-only", tmp_path / "yaml"], check=True)


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\(([^)#:]*)#?([^):]*)\)", (ROOT / page).read_text()):
        target = (ROOT / page).parent / path if path else ROOT / page
        assert target.exists(), path
        headings = re.findall(r"^#+ (.*)", target.read_text(), re.M) if anchor else [""]
        assert anchor in [
            re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings
        ]
