import base64
import logging
import random
import socket
import threading
from dataclasses import replace
from datetime import UTC, datetime

import pytest
from standardwebhooks import Webhook, WebhookVerificationError
from urllib3.util import parse_url

from monitor.errors import LeaseLost
from monitor.notify.proxies import proxy_for
from monitor.notify.receivers.webhook import Webhook as WebhookNotifier
from monitor.store import leases, outbox
from monitor.store.outbox import Depth
from tests.notify.desk import alert, states
from tests.receiver import MockReceiver, Reply
from tests.servers import free_port, wait_until


@pytest.mark.parametrize("trouble", [500, 503, 408, 429, Reply(hang_up=True)])
def test_a_passing_error_backs_off_and_keeps_the_order_and_the_id(desk, hook, advance, trouble):
    hook.script(trouble)
    chat = desk.open(alert("chat"))
    desk.tick()
    advance(minutes=-1)
    desk.resolve(chat)
    desk.tick()
    assert len(hook.requests) == 1
    assert desk.depths == {"oncall": Depth(2, 0, desk.notifications[0].created_at)}

    advance(minutes=2)
    desk.deliver()
    assert [states(body) for body in hook.bodies] == [["firing chat"], ["resolved chat"]]
    first, again, _ = hook.requests
    assert first.body == again.body
    assert first.headers["webhook-id"] == again.headers["webhook-id"] == first.json["id"]
    assert desk.depths == {}


def test_passing_errors_never_give_up_and_back_off_is_capped(desk, hook, advance):
    hook.script(*[502] * 15)
    desk.open(alert("chat"))
    for _ in range(16):
        desk.tick()
        advance(seconds=61)

    assert [(each.status, each.attempts) for each in desk.notifications] == [("delivered", 16)]


def test_eager_delivery_ignores_back_off_and_retries_quickly(desk, hook):
    hook.script(500, 500, 500)
    desk.open(alert("chat"))
    desk.tick()
    desk.deliver(eager=True)

    assert desk.statuses == ["delivered"]


def test_retry_after_is_honoured_even_when_eager(desk, hook, advance):
    hook.script(Reply(429, headers={"Retry-After": "300"}))
    desk.open(alert("chat"))
    desk.announce()
    desk.deliver(eager=True)
    advance(seconds=200)
    desk.deliver(eager=True)
    assert len(hook.requests) == 1

    advance(seconds=101)
    desk.deliver()
    assert desk.statuses == ["delivered"]


@pytest.mark.parametrize("value", ["soon", "9" * 400, "Fri, 31 Dec 9999 23:59:59 GMT", "-5"])
def test_an_absurd_retry_after_holds_nothing_back_for_long(desk, hook, advance, value):
    hook.script(Reply(503, headers={"Retry-After": value}))
    desk.open(alert("chat"))
    desk.tick()
    assert desk.notifications[0].last_error == "HTTP 503 Service Unavailable"
    advance(minutes=61)
    desk.deliver()

    assert desk.statuses == ["delivered"]


def test_a_redirect_is_not_followed(desk, hook):
    with MockReceiver() as elsewhere:
        hook.default = Reply(307, headers={"Location": elsewhere.url})
        desk.open(alert("chat"))
        desk.tick()

    assert (elsewhere.requests, desk.statuses) == ([], ["refused"])


def test_a_receiver_that_hangs_times_out(desk, hook):
    desk.configure({"url": hook.url, "timeout": "0.1s"})
    hook.default = Reply(delay=60)
    desk.open(alert("chat"))
    desk.tick()

    assert [(n.status, n.last_error) for n in desk.notifications] == [
        ("waiting", "no answer in time")
    ]


def test_a_refusal_blocks_nothing_and_stays_visible(desk, hook):
    hook.script(400)
    for channel in ("chat", "web"):
        desk.open(alert(channel))
        desk.tick()
    desk.deliver()

    assert desk.statuses == ["refused", "delivered"]
    assert desk.depths == {"oncall": Depth(refused=1)}


@pytest.mark.parametrize("status", [307, 400, 401, 404, 410, 413])
def test_any_refusal_is_tried_again_within_a_minute(desk, hook, advance, status):
    hook.script(*[503] * 8, status)
    desk.open(alert("chat"))
    for _ in range(10):
        desk.tick()
        advance(seconds=60)

    assert desk.statuses == ["delivered"]


def test_a_refusal_is_tried_ever_more_slowly_and_never_given_up(desk, hook, advance, monkeypatch):
    monkeypatch.setattr(random, "uniform", lambda _, most: most)
    hook.default = 400
    desk.open(alert("chat"))
    desk.tick()
    for tries, seconds in enumerate([30, 60, 120, 240, 480, 960, 1_920, 3_600, 3_600], 1):
        advance(seconds=seconds * 0.6)
        desk.deliver()
        assert len(hook.requests) == tries
        advance(seconds=seconds * 0.4)
        desk.deliver()
        assert len(hook.requests) == tries + 1


def test_a_refusal_that_the_first_release_gave_up_is_tried_again(desk, hook):
    desk.open(alert("chat"))
    desk.announce()
    never = {
        "status": "refused",
        "attempts": 1,
        "next_attempt_at": datetime(9000, 1, 1, tzinfo=UTC),
    }
    given_up = replace(desk.notifications[0], **never)
    with desk.store.write() as db:
        outbox.save_progress(db, given_up)
    desk.deliver()

    assert desk.statuses == ["delivered"]


@pytest.mark.parametrize("eager", [False, True])
@pytest.mark.parametrize(
    ("kind", "trouble"),
    [
        ("webhook", 500),
        ("webhook", Reply(hang_up=True)),
        ("alertmanager", 500),
        ("alertmanager", 400),
        ("alertmanager", Reply(hang_up=True)),
    ],
)
def test_one_bad_body_holds_up_no_other_monitor(desk, hook, kind, trouble, eager):
    desk.configure({"type": kind, "url": hook.url})
    hook.default = lambda request: trouble if b"fraud" in request.body else 200
    for monitor in ("fraud", "churn"):
        desk.open(alert("chat", monitor=monitor))
        desk.announce(monitor=monitor)
    desk.deliver(eager)

    assert [each.monitor for each in desk.notifications if each.delivered_at] == ["churn"]


def test_a_body_that_cannot_be_written_holds_up_no_other_monitor(desk, monkeypatch):
    def bodies(_, notice, id):
        return {"message": float("nan") if notice.monitor == "fraud" else {}}

    monkeypatch.setattr(WebhookNotifier, "notice_bodies", bodies)
    for monitor in ("fraud", "churn"):
        desk.open(alert("chat", monitor=monitor))
        desk.announce(monitor=monitor)
    desk.deliver()

    assert desk.statuses == ["refused", "delivered"]


@pytest.mark.parametrize("trouble", [500, Reply(hang_up=True)])
def test_a_bad_body_does_not_keep_back_its_own_monitors_next_page_for_good(
    desk, hook, advance, trouble
):
    chat = desk.open(alert("chat"))
    desk.tick()
    hook.default = lambda request: trouble if b"chat" in request.body else 200
    desk.resolve(chat)
    desk.tick()
    desk.open(alert("web"))
    desk.tick()
    advance(minutes=11)
    desk.deliver()

    assert states(hook.bodies[-1]) == ["firing web"]


def test_a_retry_after_holds_for_every_monitor(desk, hook):
    hook.script(Reply(429, headers={"Retry-After": "300"}))
    for monitor in ("fraud", "churn"):
        desk.open(alert("chat", monitor=monitor))
        desk.announce(monitor=monitor)
    desk.deliver()

    assert len(hook.requests) == 1


@pytest.mark.parametrize(
    ("scheme", "start", "is_proxy"),
    [
        ("http", b"HTTP/1.1 200 OK\r\nX-A: ", False),
        ("http", b"HTTP/1.1 500 No\r\nContent-Length: 99999\r\n\r\n", False),
        ("https", b"\x16\x03\x03\x3f\xff", False),
        ("http", b"HTTP/1.1 200 OK\r\nX-A: ", True),
        ("https", b"HTTP/1.1 200 OK\r\nX-A: ", True),
    ],
    ids=["headers", "body", "handshake", "proxy", "tunnel"],
)
def test_a_dripping_answer_ends_with_its_connection_and_thread(
    desk, monkeypatch, scheme, start, is_proxy
):
    hung_up = threading.Event()

    def drip():
        with server.accept()[0] as connection:
            try:
                connection.sendall(start)
                while not hung_up.wait(0.05):
                    connection.sendall(b"a")
            except OSError:
                hung_up.set()

    with socket.create_server(("127.0.0.1", 0)) as server:
        address = f"127.0.0.1:{server.getsockname()[1]}"
        if is_proxy:
            monkeypatch.setenv(f"{scheme}_proxy", address)
        desk.configure({"type": "slack", "url": f"{scheme}://{address}/", "timeout": "1s"})
        before = set(threading.enumerate())
        threading.Thread(target=drip, daemon=True).start()
        desk.open(alert("chat"))
        desk.tick()

        assert hung_up.wait(30)
    wait_until(lambda: set(threading.enumerate()) <= before)
    assert desk.notifications[0].last_error == "no answer in time"


@pytest.mark.parametrize(
    ("exempt", "host", "is_direct"),
    [
        ("localhost, 127.0.0.0/8", "127.0.0.1", True),
        ("127.0.0.9/24", "127.0.0.1", True),
        ("::/64", "[::1]", True),
        ("127.1.0.0/16,::/64,/8", "127.0.0.1", False),
        ("127.0.0.0/8", "receiver.invalid", False),
    ],
)
def test_no_proxy_takes_ranges(monkeypatch, exempt, host, is_direct):
    monkeypatch.setenv("HTTP_PROXY", "http://proxy.invalid")
    monkeypatch.setenv("NO_PROXY", exempt)

    assert (proxy_for(parse_url(f"http://{host}:81/")) is None) == is_direct


def test_a_refused_firing_is_not_replayed_after_its_resolve(desk, hook):
    hook.script(400)
    chat = desk.open(alert("chat"))
    desk.tick()
    desk.resolve(chat)
    desk.tick()
    desk.deliver(eager=True)

    assert [states(body) for body in hook.bodies] == [["resolved chat"]]
    assert desk.depths == {}


def test_a_refused_resolve_is_not_replayed_once_the_alert_fires_again(desk, hook):
    hook.script(200, 400)
    chat = desk.open(alert("chat"))
    desk.tick()
    desk.resolve(chat)
    desk.tick()
    desk.open(alert("chat"))
    desk.tick()
    desk.deliver(eager=True)

    assert [states(body) for body in hook.bodies] == [["firing chat"], ["firing chat"]]
    assert desk.depths == {}


@pytest.mark.parametrize("kind", ["webhook", "pagerduty"])
@pytest.mark.parametrize("seed", range(4))
def test_after_any_errors_the_receiver_ends_up_believing_the_truth(desk, hook, advance, kind, seed):
    key = {"routing_key": "k" * 32} if kind == "pagerduty" else {}
    desk.configure({"type": kind, "url": hook.url, **key})
    chance, firing = random.Random(seed), {}
    hook.script(*chance.choices([200, 400, 503], k=200))
    for _ in range(25):
        channel = chance.choice("abcd")
        if channel in firing:
            desk.resolve(firing.pop(channel))
        else:
            firing[channel] = desk.open(alert(channel))
        desk.announce()
        advance(seconds=chance.choice([0, 61]))
        desk.deliver(eager=chance.random() < 0.2)
    while desk.depths:
        desk.deliver(eager=True)

    believed = {}
    for body in hook.bodies:
        if kind == "webhook":
            believed |= {a["labels"]["channel"]: a["status"] == "firing" for a in body["alerts"]}
        elif body["event_action"] == "trigger":
            believed[body["dedup_key"]] = body["payload"]["custom_details"]["labels"]["channel"]
        else:
            believed[body["dedup_key"]] = None
    held = [key if kind == "webhook" else value for key, value in believed.items() if value]
    assert sorted(held) == sorted(firing)


def test_notifications_of_a_removed_receiver_are_shelved_until_it_returns(desk, hook):
    desk.open(alert("chat"))
    desk.announce()
    desk.configure()
    desk.tick()
    assert (desk.depths, desk.statuses) == ({}, ["shelved"])

    desk.configure({"url": hook.url})
    desk.tick()
    assert [states(body) for body in hook.bodies] == [["firing chat"]]


def test_nothing_is_sent_while_another_process_holds_the_lease(desk, hook):
    desk.open(alert("chat"))
    with leases.Leases(desk.store) as other, other.hold("receiver:oncall"):
        desk.tick()

    assert hook.requests == []


def test_a_sender_that_dies_before_marking_repeats_the_same_id(desk, hook, monkeypatch):
    desk.open(alert("chat"))
    with monkeypatch.context() as patch, pytest.raises(LeaseLost):
        patch.setattr(leases, "_renew", lambda *_: False)
        desk.tick()
    desk.deliver()

    first, second = hook.bodies
    assert first == second


def test_the_reference_library_accepts_the_signature(desk, hook):
    secret = "whsec_" + base64.b64encode(bytes(range(32))).decode()
    desk.configure({"url": hook.url, "secret": secret, "headers": {"X-Team": "risk"}})
    desk.open(alert("chät"))
    desk.tick()

    (request,) = hook.requests
    assert Webhook(secret).verify(request.body, dict(request.headers)) == request.json
    assert request.headers["X-Team"] == "risk"
    with pytest.raises(WebhookVerificationError):
        Webhook(secret).verify(request.body + b" ", dict(request.headers))


def test_a_password_in_the_url_becomes_basic_auth(desk, hook):
    desk.configure({"url": hook.url.replace("//", "//ann:p%40ss%C3%BC@")})
    desk.open(alert("chat"))
    desk.tick()

    expected = base64.b64encode("ann:p@ssü".encode()).decode()
    assert hook.requests[0].headers["Authorization"] == f"Basic {expected}"


def test_the_proxy_of_the_environment_is_used_unless_bypassed(desk, hook, monkeypatch):
    with MockReceiver() as proxy:
        monkeypatch.setenv("http_proxy", f"http://ann:pass@127.0.0.1:{proxy.port}")
        desk.open(alert("chat"))
        desk.tick()
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        desk.open(alert("web"))
        desk.tick()

    assert [request.path for request in proxy.requests + hook.requests] == [hook.url, "/hook"]
    assert proxy.requests[0].headers["Proxy-Authorization"] == "Basic YW5uOnBhc3M="


@pytest.mark.parametrize(
    ("trouble", "cause"),
    [("echo", "HTTP 404 Not Found"), ("closed", "Connection refused"), ("tls", "SSL")],
)
@pytest.mark.parametrize("kind", ["webhook", "pagerduty"])
def test_no_secret_reaches_a_log_or_the_store(desk, hook, caplog, tmp_path, kind, trouble, cause):
    caplog.set_level(logging.DEBUG)
    port = free_port() if trouble == "closed" else hook.port
    scheme = "https" if trouble == "tls" else "http"
    key = {"routing_key": "hush-key"} if kind == "pagerduty" else {}
    url = f"{scheme}://ann:hush-password@127.0.0.1:{port}/hush?token=hush-query"
    desk.configure({"type": kind, "url": url, "headers": {"X-Key": "hush-header"}, **key})
    hook.default = Reply(404, f"No /hush?token=hush-query for hush-header {' '.join(key.values())}")
    desk.open(alert("chat"))
    desk.tick()

    assert cause in desk.notifications[0].last_error
    assert cause in caplog.text
    assert "hush" not in caplog.text
    assert "127.0.0.1" not in caplog.text
    assert b"hush" not in b"".join(path.read_bytes() for path in tmp_path.glob("s.db*"))
