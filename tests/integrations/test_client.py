import asyncio
from concurrent.futures import ThreadPoolExecutor
from itertools import islice

import httpx2
import pandas as pd
import pytest

import henka
from henka.streams.bookkeeping import MAX_PRODUCERS
from tests.alarms import life, publish
from tests.processes import Server, free_port
from tests.proxy import Proxy
from tests.series import findings, steps

VALUES = steps(0, 9)


def held(server, name):
    return server.get(f"/v1/streams/{name}/observations")["values"]


def test_it_configures_posts_in_batches_lists_and_deletes(server, name):
    with henka.Client(server.url, batch_size=70) as client:
        assert client.configure(name, {"team": "web"}, max_order=2).settings.max_order == 2
        receipts = [client.post(name, part) for part in (VALUES[:1].item(), [], VALUES[1:])]
        assert [(each.accepted, each.count) for each in receipts[::2]] == [(1, 1), (599, 600)]
        assert findings(receipts[2].alarms) == findings(henka.Detector(max_order=2).update(VALUES))
        assert client.streams(f"{name}*") == [client.stream(name)]
        with pytest.raises(henka.ServerError, match="differs") as refusal:
            client.post(name, [5], start_index=3)
        assert (refusal.value.status, refusal.value.problem["count"]) == (409, 600)
        for _ in range(2):
            client.delete(name)
        table = pd.DataFrame({"a": [1, 2], "b": [3, None]}, pd.date_range("2026", periods=2))
        assert [client.post(name, table).accepted for _ in range(2)] == [2, 0]
        assert held(server, name) == [[1, 3], [2, None]]


def test_replies_that_are_lost_apply_nothing_twice(server, name):
    with Proxy(server.port, b"POST") as proxy:
        client = henka.Client(f"http://127.0.0.1:{proxy.port}", batch_size=100)
        client.post(name, 1.0)
        proxy.lose_replies(3)
        receipt = client.post(name, VALUES)
    assert (receipt.accepted, receipt.duplicates, proxy.to_lose) == (500, 100, [])
    assert held(server, name) == [1, *VALUES]


def test_producers_that_share_a_stream_lose_nothing_even_of_equal_values(server, name):
    def produce(values):
        with henka.Client(server.url) as client:
            return sum(client.post(name, values).accepted for _ in range(20))

    with ThreadPoolExecutor() as pool:
        assert list(pool.map(produce, [[1], [1], [1, 2]])) == [20, 20, 40]
    assert sorted(held(server, name)) == [1] * 60 + [2] * 20


def lose_a_reply(client, is_applied, meanwhile=lambda: None):
    class Losing(httpx2.HTTPTransport):
        has_lost = False

        def handle_request(self, request):
            if self.has_lost:
                return super().handle_request(request)
            self.has_lost = True
            if is_applied:
                super().handle_request(request).read()
            meanwhile()
            raise httpx2.ReadError("lost")

    client._http = httpx2.Client(transport=Losing())


@pytest.mark.parametrize("is_applied", [False, True])
def test_after_a_lost_reply_only_its_own_values_count_as_its_retry(server, name, is_applied):
    """Another producer writes equal values before the retry, whether or not the first got in."""
    with henka.Client(server.url) as client, henka.Client(server.url) as other:
        client.post(name, 0)
        lose_a_reply(client, is_applied, lambda: other.post(name, [1, 1]))
        receipt = client.post(name, [1, 1, 2])
    assert (receipt.accepted, receipt.duplicates) == ((0, 3) if is_applied else (3, 0))
    assert held(server, name) == ([0, 1, 1, 2, 1, 1] if is_applied else [0, 1, 1, 1, 1, 2])


@pytest.mark.parametrize("is_applied", [False, True])
def test_a_batch_resumes_whatever_its_client_has_posted_meanwhile(server, name, is_applied):
    with henka.Client(server.url, patience=0) as client, client.batch() as batch:
        client.post(name, 0)
        lose_a_reply(client, is_applied)
        batch.add(name, 7)
        with pytest.raises(henka.UnavailableError):
            batch.flush()
        client.post(name, 7)
    assert held(server, name) == [0, 7, 7]


def test_a_failed_post_can_be_retried_from_another_thread_and_with_more(server, name):
    with henka.Client(server.url, patience=0) as client, ThreadPoolExecutor() as pool:
        client.post(name, 0)
        lose_a_reply(client, True, lambda: server.post(name, value=9))
        with pytest.raises(henka.UnavailableError):
            client.post(name, [7, 8])
        pool.submit(client.post, name, [7, 8, 9]).result()
    assert held(server, name) == [0, 7, 8, 9, 9]


def test_a_stream_remembers_its_latest_producers(server, name):
    def post(producer, index):
        body, headers = {"value": 1, "start_index": index}, {"Henka-Producer": producer}
        return server.http.post(f"/v1/streams/{name}/observations", json=body, headers=headers)

    assert all(post(f"p{i}", i).is_success for i in range(MAX_PRODUCERS + 1))
    retries = ("p1", 1), ("p1", 2), ("p0", 0), ("", 0), ("no good", 0)
    assert [post(*each).status_code for each in retries] == [200, 409, 409, 200, 422]


def test_a_batch_copies_what_it_is_given_and_refuses_a_misfit_at_once(server, name):
    with henka.Client(server.url) as client, client.batch() as batch:
        row = {}
        for i in range(3):
            row |= {"a": i, "b": 7}
            batch.add(name, row, 10)
        batch.add(name, None, pd.Timestamp(11, unit="s"))
        for misfit in (row, 9), (row, None), (1.0, 12), ([1.0, 2.0], 12):
            with pytest.raises(ValueError, match="stream's|a value is"):  # noqa: RUF043
                batch.add(name, *misfit)
    assert held(server, name) == [[0, 7], [1, 7], [2, 7], [None, None]]


def test_a_stream_that_went_back_is_reported_once(server, name):
    with henka.Client(server.url) as client:
        client.post(name, [1, 2, 3])
        server.http.delete(f"/v1/streams/{name}")
        with pytest.raises(henka.ServerError, match="has lost observations"):
            client.post(name, 4)
        assert client.post(name, 4).count == 1


def test_a_batch_and_alarms_outlive_a_restart(tmp_path):
    token = "0123456789abcdef"
    with Server(tmp_path, "--store", str(tmp_path / "h.db"), HENKA_WRITE_TOKEN=token) as server:
        server.http.headers["Authorization"] = f"Bearer {token}"
        with pytest.raises(henka.ServerError, match="needs a token"):
            henka.Client(server.url).alarms()
        client = henka.Client(server.url, token, patience=0.2)
        alarms, batch = client.alarms("s.*"), client.batch(size=10_000, seconds=600)
        client.post("s.first", VALUES)
        assert next(alarms).stream == "s.first"
        for value in VALUES[:300]:
            batch.add("s.a", value)
        server.kill()
        with pytest.raises(henka.UnavailableError):
            batch.flush()
        server.start()
        with pytest.raises(henka.ServerError, match="s.first: timestamps"), batch:  # noqa: PT012, RUF043
            for value in VALUES[300:]:
                batch.add("s.a", value)
            batch.add("s.first", 1, timestamp=5)
            with pytest.raises(ValueError, match="1e50"):
                batch.add("s.a", 1e60)
        assert (next(alarms).stream, held(server, "s.a")) == ("s.a", VALUES.tolist())


async def test_the_async_client_keeps_the_order_of_calls_and_hears_alarms(server, name):
    async with henka.AsyncClient(server.url) as client:
        alarms = client.alarms(name)
        await asyncio.gather(*(client.post(name, part) for part in VALUES[:300].reshape(30, -1)))
        async with client.batch(size=128) as batch:
            for value in VALUES[300:].tolist():
                await batch.add(name, value)
        assert (await anext(alarms)).onset_index == 300
        assert (await client.stream(name)).count == 600
    assert held(server, name) == VALUES.tolist()


def test_a_wrong_address_fails_at_once():
    with pytest.raises(henka.UnavailableError, match="Is henka serve running"):
        henka.Client(f"http://127.0.0.1:{free_port()}", patience=600).post("s", 1)


async def test_a_subscriber_gets_each_alarm_when_it_reaches_a_severity(tmp_path, location, store):
    await publish(
        store,
        *life("small", "info", "info"),
        *life("grows", "info", "warning", "critical"),
        *life("last", "critical"),
    )
    with Server(tmp_path, "--store", location) as server, henka.Client(server.url) as client:
        for options, expected in [
            ({}, [("small", 0), ("grows", 0), ("last", 0)]),
            ({"severity": "warning"}, [("grows", 1), ("last", 0)]),
            ({"severity": "warning", "revisions": True}, [("grows", 1), ("grows", 2), ("last", 0)]),
        ]:
            alarms = islice(client.alarms(after="oldest", **options), len(expected))
            assert [(alarm.id, alarm.revision) for alarm in alarms] == expected
        with pytest.raises(ValueError, match="severity must be one of"):
            client.alarms(severity="high")
