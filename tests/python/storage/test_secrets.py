"""Plants a secret in every place that takes one, and searches all that stoker says and writes."""

import base64
import gzip
import json
import logging
import os
import pickle
import random
import string
import subprocess
import sys
import traceback

import pytest
from records.shard_files import column, png, tar_bytes
from storage.mock_services import labelled_tar, run_command

import stoker
from stoker import _core, ops

SECRET = "Hush7f3kQ"
FORMS = ["password", "user", "signature", "odd signature", "header", "s3", "hf"]


def everything_in(error):
    """All that a traceback or an error reporter can show, including suppressed causes."""
    texts = []
    while error is not None:
        texts += [repr(vars(error)), repr(error.args), *traceback.format_exception(error)]
        error = error.__cause__ or error.__context__
    return "\n".join(texts)


def planted(web, form):
    """Returns a function that gives a file's address, and the storage options."""
    if form in ("s3", "hf"):
        root, options = web.play(form)
        login = {"anon": False, "key": f"{SECRET}1", "secret": f"{SECRET}2"} if form == "s3" else {}
        return f"{root}/{{}}".format, options | login | {"token": SECRET}
    address = {
        "password": f"http://me:{SECRET}@{web.host}/{{}}",
        "user": f"http://{SECRET}@{web.host}/{{}}",
        "signature": f"{web.url}/{{}}?X-Amz-Credential={SECRET}%2Fs3&X-Amz-Signature={SECRET}",
        "odd signature": f"{web.url}/{{}}?v=2&q={SECRET}",
    }.get(form, f"{web.url}/{{}}")
    headers = {"headers": {"Authorization": f"Bearer {SECRET}"}}
    return address.format, headers if form == "header" else None


def sources_at(web, address, options, has_folders):
    """Each has a damaged second sample."""
    members = [("0.png", png(0)), ("0.cls", b"0"), ("1.png", png(1)[:40]), ("1.cls", b"1")]
    images = [{"id": n, "file_name": f"p/a/{n}.png", "width": 4, "height": 4} for n in (0, 1)]
    boxes = [{"id": n, "image_id": n, "category_id": 1, "bbox": [0, 0, 2, 2]} for n in (0, 1)]
    coco = {"images": images, "annotations": boxes, "categories": [{"id": 1, "name": "a"}]}
    web.files = {
        "s/x.tar": tar_bytes(members),
        "z/x.tgz": gzip.compress(tar_bytes(members * 2))[:-30],
        "t.csv": f"image,label\n{address('p/a/0.png')},0\n{address('p/a/1.png')},1\n".encode(),
        "coco.json": json.dumps(coco).encode(),
        **{f"{top}/a/{n}.png": png(n)[: 40 if n else None] for top in "pm" for n in (0, 1)},
    }
    given = {"storage_options": options, "timeout": 30}
    yield lambda: stoker.tar_shards(address("s/x.tar"), **given)
    yield lambda: stoker.tar_shards(address("z/x.tgz"), **given)
    yield lambda: stoker.table(address("t.csv"), **given)
    if has_folders:
        yield lambda: stoker.image_folder(address("p"), **given)
        yield lambda: stoker.clips(address("p"), 2, **given)
        yield lambda: stoker.coco(address("coco.json"), address(""), **given)


@pytest.mark.parametrize("form", FORMS)
def test_no_message_or_file_holds_a_secret(web, form, tmp_path, caplog, capsys, monkeypatch):
    address, options = planted(web, form)
    caplog.set_level(logging.DEBUG, "stoker")
    monkeypatch.chdir(tmp_path)
    said = []

    def attempt(action, *arguments):
        try:
            said.append(repr(action(*arguments)))
        except stoker.Error as error:
            said.append(everything_in(error))
            return error

    def use(pipe):
        with pipe.select("path", "valid").batch(1).loader(threads=0, on_error="mask") as loader:
            said.extend([repr(loader), repr(loader.state_dict()), repr(loader.stats())])
            attempt(list, loader)
        said.extend([repr(pipe), pipe.to_json()])
        attempt(column, pipe, "image")
        attempt(lambda: column(pipe, "image", on_error="replace"))
        attempt(lambda: list(pipe.map(ops.RandomCrop(99)).loader(threads=0)))
        attempt(stoker.Pipeline.from_json, pipe.to_json())
        attempt(stoker.Pipeline.from_json, {**pipe._core.description(), "steps": [{"x": 1}]})
        assert pickle.loads(pickle.dumps(pipe)) == pipe

    openers = list(sources_at(web, address, options, "signature" not in form))
    for open_source in openers:
        use(open_source())
    use(stoker.concat(openers[0](), openers[0]()))
    sent = "".join(target + str(headers) for _, target, headers in web.requests)
    logins = (base64.b64encode(text.encode()).decode() for text in (f"me:{SECRET}", f"{SECRET}:"))
    assert any(text in sent for text in (SECRET, *logins))

    (tmp_path / "saved.json").write_text(openers[0]().to_json())
    secrets = {"storage_options": options, "addresses": [address("s/x.tar")]}
    monkeypatch.setenv("STOKER_SECRETS", json.dumps(secrets))
    for name in ["saved.json"] + [address("s/x.tar")] * (options is None):
        printed = run_command(capsys, "check", name, "--json")  # Progress may follow the report.
        assert json.JSONDecoder().raw_decode(printed)[0]["faults"] == 1
        for words in (["check"], ["index", "--json"], ["preview"], ["bench"]):
            said.append(run_command(capsys, words[0], name, *words[1:]))
        said.append(run_command(capsys, "check", name, name, "--json"))
        said.append(run_command(capsys, "pack", name, "packed", "--overwrite", "--json"))
    web.files["s/x.tar"] = labelled_tar([0, 1])
    (tmp_path / "saved.json").write_text(openers[0]().to_json())
    run_command(capsys, "pack", "saved.json", "whole")
    assert len(stoker.tfrecords("whole")) == 2

    # Servers often quote the request that they refuse.
    def refusal(status):
        def answer(request):
            quoted = f"{request.path} {request.headers['Authorization']}".replace("&", "&amp;")
            body = f"<Error><Code>No</Code><Message>{quoted} {SECRET}</Message></Error>"
            return status, {}, body.encode()

        return answer

    for status in (400, 403, 404):
        web.override = refusal(status)
        assert all(attempt(open_source) for open_source in openers)
    if form != "s3":  # Its own library first retries for seconds.
        web.override = refusal(503)
        name = address("s/x.tar")
        assert attempt(lambda: stoker.tar_shards(name, storage_options=options, timeout=0.05))

    said += [record.getMessage() for record in caplog.records if record.name == "stoker"]
    said += capsys.readouterr()
    for path in tmp_path.rglob("*"):
        said += [str(path), path.read_bytes().decode("latin-1") if path.is_file() else ""]
    assert [line for text in said for line in text.splitlines() if SECRET in line] == []
    assert any("x.tar" in text and "record 1" in text for text in said)


@pytest.mark.parametrize(
    "mistake",
    [
        lambda url: stoker.tar_shards(f"nonsense://me:{SECRET}@host/x"),
        lambda url: stoker.tar_shards([url, "local.tar"]),
        lambda url: stoker.tar_shards(url, storage_options=SECRET),
        lambda url: stoker.tar_shards(url, storage_options={"client_kwargs": {"x": SECRET}}),
        lambda url: stoker.tar_shards(url, storage_options={"headers": {"a": f"{SECRET}\n"}}),
        lambda url: stoker.tar_shards(url, counts=url),
        lambda url: stoker.image_folder(url.replace("//", "/")),
        lambda url: stoker.arrays(x=url),
        lambda url: stoker.Pipeline.from_json(url),
        lambda url: stoker.Pipeline.from_json([{"storage_options": {"key": SECRET}}]),
    ],
)
def test_mistakes_do_not_quote_a_secret(web, mistake):
    with pytest.raises(stoker.Error) as caught:
        mistake(f"http://me:{SECRET}@{web.host}/x.npy?signature={SECRET}")
    assert SECRET not in everything_in(caught.value)


def test_the_doctors_files_hold_no_secret(web, tmp_path):
    web.files["x.tar"] = labelled_tar([0, 1] * 20)
    address = f"http://me:{SECRET}@{web.host}/x.tar?signature={SECRET}"
    script = (
        "import stoker, sys, time\n"
        f"storage_options = {{'headers': {{'X-Mine': '{SECRET}'}}}}\n"
        "for _ in stoker.tar_shards(sys.argv[1], storage_options=storage_options).batch(2):\n"
        "    time.sleep(0.005)"
    )
    arguments = [address, f"--data={address}", "--hf-token", SECRET, f"--password={SECRET}"]
    arguments += ["--storage-options", json.dumps({"x": SECRET}), f"data.sas={SECRET}"]
    arguments += [json.dumps({"lr": 1, "secret": SECRET}), f"Authorization: Bearer {SECRET}"]
    arguments += [f"export API_KEY={SECRET}; train --token {SECRET} --epochs 7"]
    outputs = [f"--{kind}={tmp_path / kind}" for kind in ("json", "html", "trace")]
    ran = subprocess.run(
        [
            sys.executable,
            "-m",
            "stoker",
            "doctor",
            *outputs,
            "--",
            sys.executable,
            "-c",
            script,
            *arguments,
        ],
        env=os.environ | {"OMP_AUTH_TOKEN": SECRET, "XLA_FLAGS": f"--dump_to={address}"},
        capture_output=True,
        text=True,
        check=True,
    )
    written = [(tmp_path / kind).read_text() for kind in ("json", "html", "trace")]
    assert not any(SECRET in text for text in (ran.stdout, ran.stderr, *written))
    run = json.loads(written[0])["run"]
    assert "x.tar" in run["settings"]["pipeline"]
    assert run["command"][-1].endswith("--epochs 7")


def test_a_saved_pipeline_opens_again_with_its_secrets(web, monkeypatch):
    web.files = {"a.tar": labelled_tar([0]), "b.tar": labelled_tar([1])}
    options = [{"headers": {"X-Key": f"{SECRET}{n}"}} for n in (0, 1)]
    a, b = (f"{web.url}/{name}?signature={SECRET}" for name in web.files)
    pipe = stoker.concat(
        stoker.tar_shards(a, storage_options=options[0]),
        stoker.tar_shards(b, storage_options=options[1]),
    )
    saved, load = pipe.to_json(), stoker.Pipeline.from_json
    assert load(saved, storage_options=options, addresses=[b, a]) == pipe
    with pytest.raises(stoker.StateError, match=r"a\.tar\?\.\.\..*addresses=\["):
        load(saved, storage_options=options)
    with pytest.raises(stoker.StateError, match=r"storage_options=\{"):
        load(saved, addresses=[a, b])
    with pytest.raises(stoker.StateError, match="Pass a list"):
        load(saved, storage_options=options[0], addresses=[a, b])
    renewed = [address.replace(SECRET, "new") for address in (a, b)]
    monkeypatch.setenv(
        "STOKER_SECRETS", json.dumps({"storage_options": options, "addresses": renewed})
    )
    web.requests.clear()
    assert column(load(saved), "label") == [0, 1]
    assert {target for _, target, _ in web.requests} == {f"/{n}.tar?signature=new" for n in "ab"}


def test_json_that_holds_its_secrets_still_opens(web):
    web.files["a.tar"] = labelled_tar([0])
    pipe = stoker.tar_shards(f"{web.url}/a.tar?s={SECRET}", storage_options={"headers": {"A": "b"}})
    assert stoker.Pipeline.from_json(json.dumps(pipe._core.description())) == pipe


@pytest.mark.parametrize(
    "address",
    [
        "hf://datasets/me/set@v2/train",
        "abfs://box@account.dfs.core.windows.net/a",
        "s3://bucket/me@work/part-?.tar",
        "https://[::1]:8080/photo?id=a17&w=100",
        "zip://*.tar::s3://bucket/a.zip",
        "/data/me:you@home/what?.png",
    ],
)
def test_an_address_with_no_secret_is_printed_whole(address):
    assert _core.printable_address(address) == address
    assert _core.hide_secrets(f"{address}: it is missing.") == f"{address}: it is missing."


def test_random_secrets_are_hidden_and_hiding_twice_changes_nothing():
    rng = random.Random(0)
    forms = ["https://me:{}@host/a.tar", "ftp://Some.One:{}@host:21/a.tar", "http://h/a.tar?s={}"]
    forms += ["simplecache::https://h/a.tar?w=1&x={}&h=2", "zip://a.tar::sftp://me:{}@h/b.zip"]
    for _ in range(2000):
        noise = ["".join(rng.choices(string.ascii_letters + "%+=-_~!$*:", k=4)) for _ in range(2)]
        address = rng.choice(forms).format(SECRET.join(noise))
        message = rng.choice(["{}", "'{}'", "{}: it is missing.", "url=({}), ok"]).format(address)
        for hide, text in ((_core.printable_address, address), (_core.hide_secrets, message)):
            shown = hide(text)
            assert SECRET not in shown
            assert "a.tar" in shown
            assert hide(shown) == shown
