"""Receivers that refuse, that ask for patience, and a real Alertmanager."""

import time
from email.utils import formatdate
from itertools import pairwise

import pytest

from henka import Client
from henka.delivery.endpoints import Endpoint
from henka.delivery.sender import seconds_to_wait
from tests.alarms import life, publish
from tests.incidents.fleets import START, Hosts
from tests.integrations.test_prometheus import alertmanager
from tests.integrations.test_webhooks import configure_each, wait_until_all_is_sent
from tests.processes import Server, wait_until
from tests.receiver import Receiver
from tests.remote_write import targets


def alarms(*ids):
    return [life(each, "warning")[0] for each in ids]


def taken(receiver):
    return [body["data"]["id"] for body in receiver.bodies("/hook")]


async def test_a_refused_event_is_set_aside_visibly_and_the_rest_go_on(tmp_path, location, store):
    with Receiver(lambda _: 413 if b"poison" in receiver.body else 204) as receiver:
        configure_each(tmp_path, receiver.url, hook="")
        with Server(tmp_path, "--store", location) as server:
            await publish(store, *alarms("a", "poison", "b", "c"))
            wait_until_all_is_sent(server)
            (aside,) = server.get("/v1/webhooks")["webhooks"][0]["set_aside"]
            assert 'set_aside{webhook="hook"} 1.0' in server.http.get("/metrics/streams").text
    assert (taken(receiver), len(receiver.posts)) == (["a", "b", "c"], 5)
    assert (aside["id"], aside["status"], aside["final"]) == ("poison", 413, True)
    assert len({port for _, port in receiver.sources}) == 1


@pytest.mark.parametrize("refusal", [401, 404, (400, {}, b"Invalid routing key"), 400])
async def test_a_wrong_credential_loses_nothing(tmp_path, redis, open_store, refusal):
    store, answers = await open_store(redis.url), [refusal]
    with Receiver(lambda _: answers[0]) as receiver:
        configure_each(tmp_path, receiver.url, hook="")
        with Server(tmp_path, "--store", redis.url) as server:
            await publish(store, *alarms("a", "b", "c"))
            wait_until(lambda: len(receiver.posts) >= 3)
            answers[0] = 204
            await publish(store, *alarms("d"))
            wait_until(lambda: len(taken(receiver)) == 4)
            wait_until(lambda: not server.get("/v1/webhooks")["webhooks"][0]["set_aside"])
    assert taken(receiver) == list("dabc" if refusal == 400 else "abcd")


async def test_slack_gets_a_message_a_second_and_a_date_to_retry_is_kept(tmp_path, location, store):
    def status(_):
        if receiver.posts:
            return 200
        return 429, {"Retry-After": formatdate(time.time() + 3, usegmt=True)}, b""

    with Receiver(status) as receiver:
        configure_each(tmp_path, receiver.url, hook="format = 'slack'\nevents = 'alarms'")
        with Server(tmp_path, "--store", location) as server:
            await publish(store, *alarms("a", "b", "c"))
            wait_until_all_is_sent(server)
    retry, *others = (later - earlier for (earlier, _), (later, _) in pairwise(receiver.sources))
    assert (retry >= 2, len(others), min(others) >= 1) == (True, 2, True)


@pytest.mark.parametrize(
    ("header", "seconds"), [("7", 7), ("9" * 400, 3600), ("soon", 0), ("", 0), (formatdate(0), 0)]
)
def test_retry_after_is_bounded(header, seconds):
    assert seconds_to_wait(header) == seconds


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"format": "pagerduty"}, "routing_key of 32"),
        ({"format": "alertmanager"}, "url must begin"),
        ({"format": "alertmanager", "url": "http://a", "events": "alarms"}, "only incidents"),
    ],
)
def test_a_webhook_that_cannot_work_is_refused(keys, cause):
    with pytest.raises(ValueError, match=cause):
        Endpoint(name="a", **keys)


async def test_much_backfill_hides_no_live_alarm_from_the_metrics(tmp_path, redis, open_store):
    store, (history,) = await open_store(redis.url), life("h", "warning", backfill=True)
    for start in range(0, 101_000, 1000):
        ids = range(start, start + 1000)
        await publish(store, *(history.model_copy(update={"id": f"h{i}"}) for i in ids))
    await publish(store, *alarms("live"))
    with Server(tmp_path, "--store", redis.url) as server:
        assert 'id="live"' in server.http.get("/metrics/streams").text


@pytest.mark.parametrize(
    ("metric", "job", "is_kept"),
    [
        ("henka_alarms_total", "any", False),
        ("henka_incidents_open", "any", False),
        ("scrape_samples_scraped", "henka-streams", False),
        ("scrape_samples_scraped", "node", True),
        ("up", "henka", True),
    ],
)
def test_henkas_alarms_do_not_breed(metric, job, is_kept):
    assert bool(targets({"__name__": metric, "job": job})) == is_kept


def test_alertmanager_notifies_once_of_each_incident_and_once_of_its_end(tmp_path):
    web = Hosts(count=80).rise(slice(10, 13), 700, 760).rise(slice(13, 20), 701, 760)
    db = Hosts(count=10, job="db").rise(slice(None), 700)

    def notices():
        return [(e["commonLabels"]["label_job"], e["status"]) for e in receiver.bodies("/alerts")]

    with Receiver() as receiver, alertmanager(tmp_path, receiver) as manager:
        hook = f"[[webhooks]]\nname='a'\nurl='http://{manager.address}'\nformat='alertmanager'"
        (tmp_path / "henka.toml").write_text(hook)
        with (
            Server(tmp_path, "--store", str(tmp_path / "h.db")) as server,
            Client(server.url) as client,
        ):
            client.mark("deploy 1.4.2", time=START + 699 * 60)
            for hosts in web, db:
                hosts.create(client, pages_alone=False)
                hosts.post(server, 0, 701)
            wait_until(lambda: len(notices()) == 2)
            web.post(server, 701, 750)
            wait_until(lambda: client.list_incidents(labels={"job": "web"})[0].stream_count == 10)
            web.post(server, 750)
            wait_until(lambda: ("web", "resolved") in notices())
    assert sorted(notices()) == [("db", "firing"), ("web", "firing"), ("web", "resolved")]
    for notice in receiver.bodies("/alerts"):
        summary = notice["commonAnnotations"]["summary"]
        assert ("rack=r" in summary, "1 minute after 'deploy 1.4.2'" in summary) == (True, True)
