import contextlib
import json
import socket
import threading
import time

import pytest
from standardwebhooks import Webhook

from meshgov.core.errors import Invalid
from meshgov.core.webhooks import addresses, sender
from meshgov.core.work import schedule
from meshgov.demo import receiver as sample
from tests.support.api import SECRET

TYPES = [sample.ACTIVATED, sample.DEACTIVATED]
PRIVATE_V4 = "127.0.0.1 10.0.0.1 169.254.0.1 100.64.0.1 224.0.0.1 0.0.0.0"
PRIVATE_V6 = "::1 fe80::1 fec0::1 ff02::1 ::ffff:10.0.0.1 64:ff9b::a00:1 64:ff9b:1::1 2002:a00:1::"
NEVER_SENT = "com.datamesh-manager.events.AssetCreatedEvent"
ON, OFF = "AccessActivated", "AccessDeactivated"


@pytest.fixture
def hooked(mesh, receiver):
    mesh.ok("admin", "PUT", "webhooks/iam", {"url": receiver.url, "secret": SECRET, "types": [*TYPES, NEVER_SENT]})
    return mesh


def deliveries(mesh):
    return mesh.ok("admin", "GET", "webhooks/iam/deliveries")


def test_a_retry_comes_soon_with_the_same_id_and_a_good_signature(hooked, receiver):
    receiver.answer = lambda event: 503 if len(receiver.calls) == 1 else 200
    hooked.approved()
    hooked.work()
    hooked.work(seconds=5)
    (event,) = hooked.events(name=ON)
    assert [(Webhook(SECRET).verify(body, headers), headers["webhook-id"]) for body, headers in receiver.calls] == [
        (event, event["id"])
    ] * 2
    assert [attempt["outcome"] for attempt in deliveries(hooked)[0]["attempts"]] == [
        "HTTP 503 Service Unavailable",
        "HTTP 200 OK",
    ]


def test_order_holds_within_a_subject_and_other_subjects_pass(hooked, receiver):
    receiver.answer = lambda event: 500 if len(receiver.calls) == 1 else 204
    hooked.approved("a1")
    hooked.do("paula", "revoke")
    hooked.approved("a2")
    hooked.work()
    assert receiver.seen() == [("a1", ON), ("a2", ON)]
    hooked.work(seconds=5)
    assert receiver.seen()[2:] == [("a1", ON), ("a1", OFF)]


def test_a_redirect_is_not_followed_and_retries_last_about_three_days(hooked, receiver):
    receiver.answer = lambda event: (307, {"Location": receiver.url})
    hooked.approved()
    start = hooked.now
    while deliveries(hooked)[0]["status"] == "pending":
        hooked.work(hours=1)
    assert (deliveries(hooked)[0]["status"], len(receiver.calls)) == ("failed", 12)
    assert 2 <= (hooked.now - start).days <= 4


def test_retry_after_quiets_the_whole_receiver(hooked, receiver):
    receiver.answer = lambda event: (429, {"Retry-After": "120"})
    hooked.approved("a1")
    hooked.approved("a2")
    hooked.work()
    hooked.work(seconds=119)
    assert len(receiver.calls) == 1
    receiver.answer = lambda event: 204
    hooked.work(seconds=1)
    assert len(receiver.calls) == 3


def test_gone_disables_and_switching_on_loses_nothing(hooked, receiver):
    receiver.answer = lambda event: 410
    hooked.approved()
    hooked.work()
    hooked.do("paula", "revoke")
    hooked.work(days=5)
    assert (hooked.ok("admin", "GET", "webhooks/iam")["disabled"], len(receiver.calls)) == (True, 1)
    receiver.answer = lambda event: 204
    hooked.browser("admin").post("/webhooks/iam/enable")
    hooked.work()
    assert receiver.seen()[1:] == [("a1", ON), ("a1", OFF)]
    assert hooked.names("iam") == ["WebhookCreated", "WebhookDisabled", "WebhookEnabled"]


def test_resending_an_activation_does_not_leave_it_as_the_last_word(hooked, receiver):
    hooked.approved()
    hooked.do("paula", "revoke")
    hooked.work()
    hooked.browser("admin").post(f"/webhooks/iam/resend/{deliveries(hooked)[0]['id']}")
    hooked.work()
    assert receiver.seen() == [("a1", ON), ("a1", OFF)] * 2


def test_the_delivery_log_is_kept_for_thirty_days(hooked):
    schedule.start_standing_work()
    hooked.approved()
    hooked.work(days=29)
    assert len(deliveries(hooked)) == 1
    hooked.work(days=2)
    assert deliveries(hooked) == []


@pytest.mark.parametrize(
    ("change", "field"),
    [
        ({"url": "ftp://127.0.0.1/"}, "url"),
        ({"url": "http://user:pass@127.0.0.1/"}, "url"),
        ({"secret": "hunter2"}, "secret"),
        ({"secret": None}, "secret"),
        ({"types": ["AccessActivated"]}, "types"),
        ({"types": [TYPES[0].replace("ted", "td")]}, "types"),
    ],
)
def test_a_bad_webhook_is_refused(empty, receiver, change, field):
    response = empty.call("admin", "PUT", "webhooks/w", {"url": receiver.url, "secret": SECRET} | change)
    assert (response.status_code, response.json()["field"]) == (422, field)


@pytest.mark.parametrize(
    "address",
    [*PRIVATE_V4.split(), *PRIVATE_V6.split()],
)
def test_a_name_that_leads_to_a_private_address_is_refused(settings, address):
    settings.MESHGOV_WEBHOOK_ALLOW = []
    public = ["93.184.216.34", "2606:2800:220:1::1", "64:ff9b::5db8:d822"]
    assert addresses.admitted("hook.example.com", lambda host: public) == public
    with pytest.raises(Invalid, match="MESHGOV_WEBHOOK_ALLOW"):
        addresses.admitted("hook.example.com", lambda host: [*public, address])


def test_the_address_that_was_checked_is_the_one_connected_to(receiver, settings):
    url, event = receiver.url.replace("127.0.0.1", "hook.invalid"), {"id": "1"}
    assert sender.send(url, SECRET, event, lambda host: ["127.0.0.1"]).accepted
    assert receiver.calls[0][1]["host"].startswith("hook.invalid:")
    settings.MESHGOV_WEBHOOK_ALLOW = []
    assert "not public" in sender.send(url, SECRET, event, lambda host: ["127.0.0.1"]).words
    assert len(receiver.calls) == 1


def test_the_sample_receiver_ends_up_right_whatever_the_order(mesh):
    mesh.approved("a1", "amount order_id")
    mesh.approved("a2", "order_id")
    mesh.do("paula", "revoke", "a1")
    reports = []
    permissions = sample.Permissions(lambda *report: reports.append(report))
    server = sample.listen(permissions, SECRET)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    with contextlib.closing(server.socket):
        url, events = f"http://127.0.0.1:{server.server_port}/", [e for e in mesh.feed() if e["type"] in TYPES]
        assert sender.send(url, SECRET.replace("Y", "Z"), events[0]).status == 401
        assert all(sender.send(url, SECRET, json.loads(json.dumps(events[at]))).accepted for at in (0, 2, 1))
        server.shutdown()
    assert permissions.current() == [("marketing_ro", "orders/main", ["orders.order_id"])]
    assert ("a1", "deprovisioning-succeeded") in reports


def test_a_receiver_that_drips_its_answer_is_cut_off(monkeypatch):
    def drip(server):
        with server.accept()[0] as caller, contextlib.suppress(OSError):
            caller.sendall(b"HTTP/1.1 200 OK\r\nX-Slow: ")
            for _ in range(300):
                caller.sendall(b"x")
                time.sleep(0.05)
            caller.sendall(b"\r\n\r\n")

    monkeypatch.setattr(sender, "TIMEOUT_SECONDS", 0.5)
    with socket.create_server(("127.0.0.1", 0)) as server:
        threading.Thread(target=drip, args=[server], daemon=True).start()
        assert not sender.send(f"http://127.0.0.1:{server.getsockname()[1]}/", SECRET, {"id": "1"}).accepted
