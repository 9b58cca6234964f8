import ssl
from urllib.parse import quote

import httpx2
import pytest
from websockets.exceptions import InvalidStatus

from henka.api.guard import is_open
from tests import specs
from tests.processes import Server, certificate, henka, receive

WRITE, SPARE, READ = "write-0123456789abcdef", "spare-0123456789abcdef", "read/0123456789abcdef+=="


def bearer(token):
    return {"Authorization": f"Bearer {token}"}


@pytest.fixture(scope="module")
def guarded(tmp_path_factory):
    folder = tmp_path_factory.mktemp("guarded")
    (folder / "read").write_text(f"\ufeff{READ}\r\n")
    options = "--store", str(folder / "h.db"), "--read-token", f"@{folder / 'read'}"
    with Server(folder, *options, HENKA_WRITE_TOKEN=f"{WRITE} {SPARE}") as server:
        yield server
    assert "0123456789" not in server.log.read_text()


ROUTES = [(m, path) for path, methods in specs.openapi()["paths"].items() for m in methods]


@pytest.mark.parametrize(("method", "route"), ROUTES)
def test_each_route_needs_a_token_of_its_scope(guarded, method, route):
    def outcome(headers):
        response = guarded.http.request(method, route.format(name="s", id="1"), headers=headers)
        assert "0123456789" not in response.text
        return response.status_code if response.status_code in (401, 403) else "let in"

    tried = [{}, bearer(WRITE[:-1]), {"Authorization": f"Basic {WRITE}"}]
    closed = route not in ("/healthz", "/readyz", "/metrics")
    assert is_open(route) != closed
    assert [outcome(headers) for headers in tried] == [401 if closed else "let in"] * 3
    assert outcome(bearer(READ)) == ("let in" if method == "get" or route == "/v1/detect" else 403)
    assert outcome(bearer(WRITE)) == outcome(bearer(SPARE)) == "let in"


def test_a_socket_takes_a_token_as_a_header_or_as_a_browser_can_send_it(guarded):
    offered = ["henka", f"bearer.{quote(READ, safe='')}"]
    for options in {"additional_headers": bearer(READ)}, {"subprotocols": offered}:
        with guarded.socket(origin="https://dashboard.example", **options) as socket:
            receive(socket, "hello")
            assert socket.subprotocol in (None, "henka")
    for query, options in (f"token={READ}", {}), ("", {"subprotocols": ["henka", "bearer.x"]}):
        with pytest.raises(InvalidStatus, match="401"):
            guarded.socket(query, **options).__enter__()


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--host 0.0.0.0", "Set HENKA_WRITE_TOKEN, or pass --allow-anonymous"),
        ("--host ::", "--allow-anonymous"),
        ("--write-token hunter2", "at least 16"),
        ("--write-token 0123456789abcdef hunter2", "only options"),
        ("--read-token @nowhere", "cannot read"),
        ("--write-token @/dev/null", "at least 16"),
        ("--tls-cert nowhere", "cannot load --tls-cert"),
    ],
)
def test_an_unsafe_start_is_refused(tmp_path, options, cause):
    run = henka("serve", "--store", tmp_path / "h.db", "--port", 0, *options.split())
    assert (run.returncode, cause in run.stderr, "hunter2" in run.stderr) == (1, True, False)


def test_a_waived_server_with_tls_still_keeps_other_sites_pages_out(tmp_path):
    cert, key = map(str, certificate(tmp_path))
    options = "--host", "0.0.0.0", "--allow-anonymous", "--tls-cert", cert, "--tls-key", key
    server = Server(tmp_path, "--store", str(tmp_path / "h.db"), *options)
    trusted = ssl.create_default_context(cafile=cert)
    server.http = httpx2.Client(base_url=server.url.replace("http", "https"), verify=trusted)
    with server:
        hosts = ["192.0.2.7:8000", "rebound.example"]
        replies = [server.http.get("/v1/streams", headers={"Host": host}) for host in hosts]
        assert [reply.status_code for reply in replies] == [200, 403]
        server.http.close()
