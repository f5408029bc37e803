import gzip
import io
import itertools
import threading
import time
import zipfile
from urllib.parse import quote

import fsspec
import pytest
from fsspec.implementations.memory import MemoryFileSystem
from fsspec.registry import _registry
from records.shard_files import assert_numbered_images, column, png
from storage.mock_services import labelled_tar

import stoker
from stoker._io.remote import Client

SERVICES = ["http", "s3", "gs", "hf"]
OLD_DATE = "Wed, 01 Jan 2020 00:00:00 GMT"


def labels_of(source):
    return column(source, "label")


def photos(folder):
    return {f"{folder}a cat/0.png": png(0), f"{folder}dog/deep/1.png": png(1)}


@pytest.mark.parametrize("protocol", SERVICES)
def test_folders_patterns_and_files_open(web, protocol):
    root, options = web.play(protocol)
    web.files = {"a/0.tar": labelled_tar([0]), "a/1.tar": labelled_tar([1, 2]), **photos("p/")}
    for name in ("a", "a/", "a/*", "*/*.tar", "**/*.tar", "a/{0,1}.tar"):
        assert labels_of(stoker.tar_shards(f"{root}/{name}", storage_options=options)) == [0, 1, 2]
    folder = stoker.image_folder(f"{root}/p", storage_options=options)
    assert folder.classes == ["a cat", "dog"]
    assert_numbered_images(folder, 2)


@pytest.mark.parametrize("protocol", SERVICES)
def test_a_read_is_one_request_for_the_bytes_needed(web, protocol):
    root, options = web.play(protocol)
    content = web.files["a/x.bin"] = bytes(range(256)) * 40
    client = Client(root, options)
    client.list(f"{root}/a")
    web.requests.clear()
    assert client.read(f"{root}/a/x.bin") == content
    assert client.read(f"{root}/a/x.bin", 1000, 3000, len(content)) == content[1000:3000]
    asked = [(method, headers["Range"]) for method, _, headers in web.requests]
    assert asked == [("GET", None), ("GET", "bytes=1000-2999")]


@pytest.mark.parametrize("protocol", SERVICES)
def test_a_slow_download_that_makes_progress_outlasts_the_timeout(web, protocol):
    root, options = web.play(protocol)
    content = web.files["x.bin"] = bytes(range(256)) * 40
    Client(root, options).look_up([f"{root}/x.bin"])  # The libraries start slowly.
    web.pieces, web.pause = 50, 0.05
    assert Client(root, options, timeout=2).read(f"{root}/x.bin") == content


def test_a_long_listing_that_makes_progress_outlasts_the_timeout(web):
    root, options = web.play("s3")
    web.files = {f"a/{number:02}": b"" for number in range(50)}
    Client(root, options).look_up([f"{root}/a/00"])
    web.override = lambda request: time.sleep(0.1)
    assert len(Client(root, options, timeout=2).list(f"{root}/a")) == 50


def test_a_download_that_stops_halfway_times_out(web):
    web.files["x.bin"] = bytes(1000)
    web.pieces, web.pause = 2, 30
    with pytest.raises(stoker.StorageTimeoutError, match=r"x\.bin: gave up .* without progress"):
        Client(web.url, timeout=0.2).read(f"{web.url}/x.bin")


@pytest.mark.parametrize("code", ["InvalidToken", "AuthorizationHeaderMalformed", "NeverSeen"])
def test_s3s_permanent_errors_raise_at_once(web, code):
    root, options = web.play("s3")
    web.override = lambda request: (400, {}, f"<Error><Code>{code}</Code></Error>".encode())
    with pytest.raises(stoker.ReadError, match=f"HTTP 400 {code}"):
        stoker.image_folder(f"{root}/p", storage_options=options)
    assert len(web.requests) <= 4


def test_s3s_passing_errors_are_tried_again(web):
    root, options = web.play("s3")
    options["config_kwargs"] = {"retries": {"total_max_attempts": 1}}
    web.files["x"] = b"content"
    errors = [(400, "Throttling"), (500, "InternalError"), (400, "RequestTimeout")]
    answers = ((s, {}, f"<Error><Code>{code}</Code></Error>".encode()) for s, code in errors)
    web.override = lambda request: next(answers, None)
    assert Client(root, options).read(f"{root}/x") == b"content"


@pytest.mark.parametrize(
    "link_to",
    [
        quote,
        lambda name: f"./{quote(name)}",
        lambda name: quote(name) + "?C=M&amp;O=A" * name.endswith("/"),
        lambda name: f"{quote(name)}?signature=a%2Fb",
    ],
)
def test_index_pages_with_odd_links_and_names(web, link_to):
    names = ["100%.png", "a%20b.png", "img #1.png", "what?.png", "x&y+z.png", "é.png"]
    web.files = {f"p/c%41 {n}/{name}": png(n) for n, name in enumerate(names)}
    web.link_to = link_to
    folder = stoker.image_folder(f"{web.url}/p")
    assert folder.classes == [f"c%41 {n}" for n in range(6)]
    assert_numbered_images(folder, 6)
    assert column(folder, "path") == [f"{web.url}/{name}" for name in web.files]
    assert len(Client(web.url).match(f"{web.url}/p/*/*.png")) == 6


def test_addresses_are_sent_as_given_even_after_a_redirect(web):
    web.files["a b=.tar"] = labelled_tar([3])
    signed = "/a%20b%3D.tar?k=a%2Fb%3Ac%7E&s=x+y%2B=="
    web.override = lambda request: (
        (302, {"Location": signed}, b"") if "go" in request.path else None
    )
    for target in (signed, "/go.tar?x=1"):
        assert labels_of(stoker.tar_shards(web.url + target)) == [3]
    assert {target for _, target, _ in web.requests} == {signed, "/go.tar?x=1"}


def test_a_folders_signature_is_sent_for_all_that_is_in_it(web):
    web.files = {"s/0.tar": labelled_tar([3]), **photos("p/")}
    web.override = lambda request: None if request.path.endswith("?s=a%2Fb") else (403, {}, b"")
    assert labels_of(stoker.tar_shards(f"{web.url}/s/*.tar?s=a%2Fb")) == [3]
    assert_numbered_images(stoker.image_folder(f"{web.url}/p?s=a%2Fb"), 2)


def test_a_server_that_refuses_head(web):
    web.files["x.tar"] = labelled_tar([3])
    web.override = lambda request: (403, {}, b"") if request.command == "HEAD" else None
    assert labels_of(stoker.tar_shards(f"{web.url}/x.tar")) == [3]


@pytest.mark.parametrize("protocol", ["http", "s3"])
def test_content_encoding(web, protocol):
    root, options = web.play(protocol)
    web.headers_of = lambda content: {"Content-Encoding": "gzip", "ETag": '"1"'}
    shard = gzip.compress(labelled_tar([1, 2]))
    web.files = {"x.tar.gz": shard, "x.tar": shard, "t.csv": gzip.compress(b"a,b\n"), "bad": b"a"}
    for name in ("x.tar.gz", "x.tar"):
        assert labels_of(stoker.tar_shards(f"{root}/{name}", storage_options=options)) == [1, 2]
    client = Client(root, options)
    assert client.read(f"{root}/t.csv") == b"a,b\n"
    assert client.read(f"{root}/x.tar.gz") == shard
    with pytest.raises(stoker.DecodeError, match="bad: the server sent damaged gzip"):
        client.read(f"{root}/bad")
    assert {headers["Accept-Encoding"] for *_, headers in web.requests} == {"identity"}


@pytest.fixture
def ftp(tmp_path, offline):
    servers = pytest.importorskip("pyftpdlib.servers")
    from pyftpdlib.authorizers import DummyAuthorizer
    from pyftpdlib.handlers import FTPHandler

    class Handler(FTPHandler):
        authorizer = DummyAuthorizer()
        auth_failed_timeout = 0

    Handler.authorizer.add_user("me", "open-sesame", str(tmp_path))
    server = servers.FTPServer(("127.0.0.1", 0), Handler)
    stopping = threading.Event()

    def serve():
        while not stopping.is_set():
            server.serve_forever(timeout=0.01, blocking=False)
        server.close_all()

    thread = threading.Thread(target=serve, daemon=True)
    thread.start()
    yield f"ftp://me:open-sesame@127.0.0.1:{server.address[1]}"
    stopping.set()
    thread.join()


def test_an_address_with_its_host_and_login(ftp, tmp_path):
    files = {f"s/{n}.tar": labelled_tar([n]) for n in range(6)} | photos("p/")
    for name, content in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(content)
    for name in ("s", "s/*.tar", "s/{0..5}.tar"):
        assert labels_of(stoker.tar_shards(f"{ftp}/{name}")) == list(range(6))
    assert_numbered_images(stoker.image_folder(f"{ftp}/p"), 2)
    with pytest.raises(stoker.NotFoundError):
        stoker.tar_shards(f"{ftp}/s/9.tar")
    with pytest.raises(stoker.ReadError, match=r"me:\.\.\.@.* 530"):
        stoker.tar_shards(f"{ftp.replace('sesame', 'wrong')}/s")


def test_chained_addresses(web, tmp_path):
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as writer:
        for name, content in {"s/0.tar": labelled_tar([4]), **photos("p/")}.items():
            writer.writestr(name, content)
    web.files = {"x.tar": labelled_tar([4]), "x.zip": archive.getvalue()}
    (tmp_path / "x.zip").write_bytes(archive.getvalue())
    for kind in ("simplecache", "filecache", "blockcache"):
        assert labels_of(stoker.tar_shards(f"{kind}::{web.url}/x.tar?s=1")) == [4]
    for place in (f"{web.url}/x.zip", f"simplecache::{web.url}/x.zip", tmp_path / "x.zip"):
        for member in ("s/0.tar", "s/*.tar", "s"):
            assert labels_of(stoker.tar_shards(f"zip://{member}::{place}")) == [4]
        assert_numbered_images(stoker.image_folder(f"zip://p::{place}"), 2)


class AccountFileSystem(MemoryFileSystem):
    """Its addresses have Azure's form, in which the account is no part of the path."""

    protocol = "abfss"
    store, pseudo_dirs = {}, [""]

    def __init__(self, account, **options):
        super().__init__(**options)

    @staticmethod
    def _get_kwargs_from_urls(url):
        return {"account": url.split("@")[1].split("/")[0]}

    @classmethod
    def _strip_protocol(cls, path):
        container, _, rest = path.removeprefix("abfss://").partition("@")
        return "/" + f"{container}/{rest.partition('/')[2]}".strip("/")


def test_an_address_with_its_account(offline, monkeypatch):
    monkeypatch.setitem(_registry, "abfss", AccountFileSystem)
    for name, content in {"s/0.tar": labelled_tar([4]), **photos("p/")}.items():
        AccountFileSystem("mine").pipe_file(f"/box/{name}", content)
    root = "abfss://box@mine.example"
    assert column(stoker.tar_shards(f"{root}/s"), "path") == [f"{root}/s/0.tar#0"]
    assert_numbered_images(stoker.image_folder(f"{root}/p"), 2)


@pytest.fixture(params=[*SERVICES, "no version", "a date", "a new date", "memory", "local"])
def shard(request, web, tmp_path):
    """Returns functions that write one shard and open it, in each kind of storage."""
    kind = request.param
    root, options = web.play(kind if kind in SERVICES else "http")
    years = itertools.count(2001)

    def write(content):
        web.files["a/x.tar"] = content
        date = OLD_DATE.replace("2020", str(next(years))) if kind == "a date" else None
        if kind in ("no version", "a date"):
            web.headers_of = lambda content: {"Last-Modified": date} if date else {}
        if kind == "a new date":
            web.headers_of = lambda content: {"Last-Modified": OLD_DATE, "Date": OLD_DATE}
        if kind in ("memory", "local"):
            time.sleep(0.02)  # A file's time counts the kernel's ticks.
            with fsspec.open(f"{root}/a/x.tar", "wb") as file:
                file.write(content)

    root = {"memory": f"memory:/{tmp_path}", "local": str(tmp_path)}.get(kind, root)
    return write, lambda: stoker.tar_shards(f"{root}/a/x.tar", storage_options=options)


@pytest.mark.parametrize("encode", [bytes, lambda content: gzip.compress(content, 0)])
def test_a_shard_that_is_relabelled_between_runs_is_read_anew(shard, encode):
    write, open_shard = shard
    for labels in ([0, 0, 1], [1, 0, 0]):
        write(encode(labelled_tar(labels)))
        assert labels_of(open_shard()) == labels
        assert column(open_shard().filter(label=1), "index") == [labels.index(1)]


@pytest.mark.parametrize("replacement", [[1, 1, 1], [1] * 30])
def test_a_shard_that_is_replaced_during_a_run_is_an_error_and_no_bad_sample(shard, replacement):
    write, open_shard = shard
    write(labelled_tar([0, 0, 0]))
    source = open_shard()
    write(labelled_tar(replacement))
    with pytest.raises(stoker.StateError, match=r"x\.tar: the file was \w+ after it was opened"):
        column(source, "label", on_error="replace")


@pytest.mark.parametrize("protocol", SERVICES)
def test_a_version_keeps_the_index_and_shows_a_change_before_the_first_read(web, protocol):
    root, options = web.play(protocol)
    web.files["a/x.tar"] = labelled_tar([0] * 390 + [1] * 10)
    address = f"{root}/a/x.tar"
    stoker.tar_shards(address, storage_options=options).filter(label=1)
    web.requests.clear()
    last = stoker.tar_shards(address, storage_options=options).filter(label=1)
    assert len(last) == 10
    assert sum("Range" in headers for *_, headers in web.requests) == 1  # It finds the fields.
    for labels in ([0] * 400, [1]):
        web.files["a/x.tar"] = labelled_tar(labels)
        with pytest.raises(stoker.StateError, match="replaced"):
            labels_of(last)


def test_nothing_is_kept_of_a_file_with_no_version(web, cache):
    web.headers_of = lambda content: {}
    web.files["x.tgz"] = gzip.compress(labelled_tar([0, 1]))
    assert labels_of(stoker.tar_shards(f"{web.url}/x.tgz").filter(label=1)) == [1]
    assert not list(cache.rglob("*"))
