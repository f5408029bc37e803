"""Ranges that go from a web server straight into the engine's memory, and those that cannot."""

import ssl
import subprocess
import sys
import time

import pytest
from storage.mock_services import Handler, labelled_tar

import stoker
from stoker._io.remote import Client

CONTENT = bytes(range(256)) * 400


def read_range(client, address, begin=1000, end=90_000):
    room = bytearray(end - begin)
    return client.read_into(address, begin, len(CONTENT), room) or bytes(room)


def agents(web):
    return [headers["User-Agent"].partition("/")[0] for *_, headers in web.requests]


@pytest.fixture
def address(web):
    web.files["a b.bin"] = CONTENT
    return f"{web.url}/a%20b.bin?s=a%2Fb"


def test_a_range_is_one_request_with_the_users_headers(web, address):
    client = Client(address, {"headers": {"authorization": "Bearer abcdef"}})
    assert read_range(client, address) == CONTENT[1000:90_000]
    ((_, target, headers),) = web.requests
    assert (target, headers["Authorization"]) == ("/a%20b.bin?s=a%2Fb", "Bearer abcdef")
    assert (headers["Range"], headers["Accept-Encoding"]) == ("bytes=1000-89999", "identity")
    assert agents(web) == ["stoker"]


@pytest.mark.parametrize("protocol", ["s3", "gs", "hf"])
def test_buckets_give_the_same_bytes(web, protocol):
    root, options = web.play(protocol)
    web.files["x.bin"] = CONTENT
    assert read_range(Client(root, options), f"{root}/x.bin") == CONTENT[1000:90_000]


def test_other_options_and_logins_go_through_aiohttp(web, address):
    assert read_range(Client(address, {"cookies": {"a": "b"}}), address) == CONTENT[1000:90_000]
    with_login = address.replace("//", "//me:word@")
    assert read_range(Client(with_login), with_login) == CONTENT[1000:90_000]
    assert [(headers["Cookie"], headers["Authorization"]) for *_, headers in web.requests] == [
        ("a=b", None),
        (None, "Basic bWU6d29yZA=="),
    ]


@pytest.mark.parametrize("name", ["Zoe", "Zoë", "佐藤"])
def test_headers_are_sent_as_aiohttp_sends_them(web, address, name):
    client = Client(address, {"headers": {"X-User": name}})
    assert read_range(client, address) == client.read(address)[1000:90_000]
    ranged, whole = [(headers["X-User"], headers["Accept"]) for *_, headers in web.requests]
    assert ranged == whole


def test_a_server_that_redirects_is_tried_directly_only_once(web, address):
    moved = (302, {"Location": address}, b"")
    web.override = lambda request: moved if "old" in request.path else None
    client = Client(address)
    for _ in range(2):
        assert read_range(client, f"{web.url}/old") == CONTENT[1000:90_000]
    assert agents(web) == ["stoker"] + ["Python"] * 4


def test_a_busy_server_is_not_asked_twice_in_one_try(web, address):
    answers = iter([(503, {}, b""), (429, {}, b"")])
    web.override = lambda request: next(answers, None)
    assert read_range(Client(address), address) == CONTENT[1000:90_000]
    assert agents(web) == ["stoker"] * 3


def test_the_timeout_is_for_stalls(web, address):
    web.pieces, web.pause = 15, 0.1
    assert read_range(Client(address, timeout=1), address) == CONTENT[1000:90_000]
    web.pieces, web.pause = 2, 30
    with pytest.raises(stoker.StorageTimeoutError, match="without progress") as caught:
        read_range(Client(address, timeout=0.2), address)
    assert "a%2Fb" not in str(caught.value)


def test_a_connection_is_reused_and_replaced_once_the_server_has_closed_it(
    web, address, monkeypatch
):
    def send_header(request, name, value):
        if name != "Connection":
            super(Handler, request).send_header(name, value)

    def note(request):
        ports.append(request.client_address[1])
        request.close_connection = len(ports) == 2

    monkeypatch.setattr(Handler, "send_header", send_header, raising=False)
    monkeypatch.setattr(time, "sleep", lambda seconds: seconds and pytest.fail("It paused."))
    ports, client, web.override = [], Client(address), note
    for _ in range(3):
        assert read_range(client, address) == CONTENT[1000:90_000]
    assert ports[0] == ports[1] != ports[2]


def test_https_checks_the_certificate(web, tmp_path, monkeypatch):
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    subprocess.run(
        "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test "
        f"-addext subjectAltName=IP:127.0.0.1 -keyout {key} -out {certificate}".split(),
        check=True,
        capture_output=True,
    )
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    web.socket = context.wrap_socket(web.socket, server_side=True)
    web.files["x.tar"] = labelled_tar([3, 4])
    address = f"https://{web.host}/x.tar"
    with pytest.raises(stoker.Error, match="CERTIFICATE_VERIFY_FAILED"):
        Client(address, timeout=1).read_into(address, 0, 10240, bytearray(512))
    assert not web.requests
    monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
    program = f"import stoker; print([int(s.label) for s in stoker.tar_shards({address!r})])"
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "[3, 4]\n"
    assert "stoker" in agents(web)
