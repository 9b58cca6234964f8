"""The places where people run it."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from henka_kernels.runtime import cache_folder
from tests.processes import Server, certificate, free_port, henka

ROOT = Path(__file__).parents[2]
NOWHERE = "/dev/null/nowhere"  # which even root cannot write to


def health(port):
    command = [sys.executable, "-I", ROOT / "docker" / "healthcheck.py"]
    return subprocess.run(command, env=os.environ | {"HENKA_PORT": str(port)}).returncode


def test_a_kubernetes_service_named_henka_does_not_set_the_port(tmp_path):
    run = henka("serve", "--store", tmp_path, env=os.environ | {"HENKA_PORT": "tcp://10.0.0.7:80"})
    assert "cannot use the SQLite file" in run.stderr  # so it got past its options
    assert "HENKA_PORT" in henka("serve", env=os.environ | {"HENKA_PORT": "eighty"}).stderr


def test_the_images_health_check_works_with_and_without_tls(tmp_path, own_redis):
    cert, key = certificate(tmp_path)
    secure = Server(tmp_path, "--store", own_redis.url, "--tls-cert", cert, "--tls-key", key)
    secure.answers = lambda: health(secure.port) == 0
    with secure, Server(tmp_path, "--store", own_redis.url) as plain:
        assert [health(port) for port in (plain.port, secure.port, free_port())] == [0, 0, 1]
        own_redis.kill()
        assert [health(port) for port in (plain.port, secure.port)] == [1, 1]
        problem = plain.http.get("/readyz").json()
        assert problem["detail"] == "the store takes no writes; the log has the cause"
        assert str(own_redis.port) in plain.log.read_text()


def test_it_imports_where_numba_can_write_to_none_of_its_folders(tmp_path):
    ignored = shutil.ignore_patterns("__pycache__")
    copy = shutil.copytree(
        ROOT / "kernels" / "henka_kernels", tmp_path / "henka_kernels", ignore=ignored
    )
    (copy / "__pycache__").touch()
    code = """if True:
        import numpy, henka_kernels.robust as robust
        assert robust.median_in_place(numpy.ones(3)) == 1
        print(sum(robust.median_in_place.stats.cache_hits.values()))"""
    places = {"HOME": NOWHERE, "XDG_CACHE_HOME": NOWHERE, "TMPDIR": str(tmp_path)}
    command, environment = [sys.executable, "-c", code], os.environ | places
    hits = [subprocess.check_output(command, env=environment, cwd=tmp_path) for _ in range(2)]
    assert hits == [b"0\n", b"1\n"]


@pytest.mark.parametrize("is_shared", [False, True])
def test_a_read_only_cache_is_copied_to_a_private_folder(tmp_path, monkeypatch, is_shared):
    (image := tmp_path / "image" / "order_1").mkdir(parents=True)
    (image / "step.nbi").write_text("compiled")
    (usual := tmp_path / f"henka-kernels-{os.getuid()}").mkdir()
    usual.chmod(0o777 if is_shared else 0o700)
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(image.parent))
    monkeypatch.setattr("numba.config.CACHE_DIR", "")
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    monkeypatch.setattr(cache_folder, "_is_writable", lambda _: False)
    cache_folder.ensure_cache_folder(tmp_path)
    chosen = Path(os.environ["NUMBA_CACHE_DIR"])
    assert (chosen / "order_1" / "step.nbi").read_text() == "compiled"
    assert (chosen == usual, chosen.stat().st_mode & 0o077) == (not is_shared, 0)
