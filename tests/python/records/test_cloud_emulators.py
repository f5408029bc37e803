"""S3 and Google Cloud Storage, emulated on loopback, with anonymous clients."""

import json
import socket
import urllib.request
from urllib.parse import quote

import pytest
from records.shard_files import assert_numbered_images, checked_numbers, png, write_numbered

import stoker
from stoker._io.shards import write_manifest


def send(method, url, content, headers=()):
    assert url.startswith("http://127.0.0.1:")
    headers = {"Content-Type": "application/octet-stream", **dict(headers)}
    request = urllib.request.Request(url, content, headers, method=method)
    urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request, timeout=30).close()


def s3_bucket():
    pytest.importorskip("s3fs")
    emulator = pytest.importorskip("moto.server").ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    emulator.start()
    endpoint = f"http://127.0.0.1:{emulator.get_host_and_port()[1]}"
    public = {"x-amz-acl": "public-read"}
    send("PUT", f"{endpoint}/data", b"", public)

    def upload(name, content):
        send("PUT", f"{endpoint}/data/{quote(name)}", content, public)

    yield "s3://data", {"anon": True, "endpoint_url": endpoint}, upload
    emulator.stop()


def gcs_bucket():
    pytest.importorskip("gcsfs")
    servers = pytest.importorskip("gcp_storage_emulator.server")
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    emulator = servers.create_server("127.0.0.1", port, in_memory=True, default_bucket="data")
    emulator.start()
    endpoint = f"http://127.0.0.1:{port}"

    def upload(name, content):
        query = f"uploadType=media&name={quote(name, safe='')}"
        send("POST", f"{endpoint}/upload/storage/v1/b/data/o?{query}", content)

    yield "gs://data", {"token": "anon", "endpoint_url": endpoint}, upload
    emulator.stop()


@pytest.fixture(params=[s3_bucket, gcs_bucket])
def bucket(request, offline):
    for root, options, upload in request.param():
        # Without these a client would look for credentials, and turn to the real service.
        assert options["endpoint_url"].startswith("http://127.0.0.1:")
        assert options.get("anon") or options["token"] == "anon"
        yield root, options, upload


def test_every_source_reads_a_bucket(bucket, tmp_path):
    root, options, upload = bucket
    for format in ("tfrecord", "tar"):
        names = write_numbered(tmp_path / format, [12, 8], format=format)
        if format == "tar":
            write_manifest(tmp_path / format, names, format)
        for path in (tmp_path / format).iterdir():
            upload(f"{format}/{path.name}", path.read_bytes())
    split = {"name": "train", "shardLengths": ["12"]}
    upload("tfds/1.0.0/dataset_info.json", json.dumps({"name": "n", "splits": [split]}).encode())
    shard = (tmp_path / "tfrecord/part-000.tfrecord").read_bytes()
    upload("tfds/1.0.0/n-train.tfrecord-00000-of-00001", shard)
    for number, name in enumerate(["a cat/0.png", "dog/deep/1.png", "dog/.hidden.png"]):
        upload(f"photos/{name}", png(number))

    for source, count in (
        (stoker.tfrecords(f"{root}/tfrecord/*", counts=[12, 8], storage_options=options), 20),
        (stoker.tfrecords(f"{root}/tfrecord", storage_options=options), 20),
        (stoker.tar_shards(f"{root}/tar", storage_options=options), 20),
        (stoker.tfrecords(f"{root}/tfds", storage_options=options), 12),
    ):
        pipeline = stoker.Pipeline.from_json(source.shuffle().batch(8).to_json())
        assert sorted(checked_numbers(pipeline, threads=0)) == list(range(count))
    photos = stoker.image_folder(f"{root}/photos/", storage_options=options)
    assert options["endpoint_url"] not in repr(photos)
    assert photos.classes == ["a cat", "dog"]
    assert_numbered_images(photos, 2)
    assert [batch.label.tolist() for batch in photos.batch(2)] == [[0, 1]]

    upload("photos/dog/new.png", png(2))
    assert len(stoker.image_folder(f"{root}/photos", storage_options=options)) == 3
    with pytest.raises(stoker.NotFoundError, match=f"{root}/tar/part-002.tar"):
        stoker.tar_shards(f"{root}/tar/part-00{{0..2}}.tar", storage_options=options)
