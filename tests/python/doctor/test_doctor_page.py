import dataclasses
import json
import re
import shutil
import subprocess
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pytest
from doctor.doctor_runs import augmenting, made_run, recorded
from PIL import Image

from stoker.doctor.record import Memory, Node, Proof, Site
from stoker.doctor.report import Report
from stoker.doctor.report.page import _PHASES
from stoker.doctor.verdict import diagnose

MARKUP = '<img src="x"><script>document.title="run"</script>&amp;'


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.attributes, self.text = [], set(), ""
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.attributes |= {name for name, _ in attributes}

    def handle_data(self, data):
        self.text += data


def hostile_run():
    sites = (Site(f"layer{MARKUP}", "layer", 0.1, members=(f"module{MARKUP}",), least=0.1),)
    rank = augmenting(name=f"function{MARKUP}\x1b[2J", sites=sites, device="cuda")
    frames = [
        dataclasses.replace(f, file=f"file{MARKUP}") if f.is_users else f for f in rank.frames
    ]
    run = made_run(
        dataclasses.replace(rank, frames=tuple(frames)), settings={f"key{MARKUP}": MARKUP}
    )
    reading = dataclasses.replace(run.readings[0], seconds=1.0, gpus={MARKUP: 0.4})
    readings = tuple(dataclasses.replace(reading, end=float(end)) for end in range(1, 18))
    return dataclasses.replace(
        run,
        command=(f"command{MARKUP}",),
        readings=readings,
        proofs=(Proof(f"remedy{MARKUP}", failure=f"error{MARKUP}\x1b[2J"),),
        nodes=(Node(f"host{MARKUP}\x1b[2J", (0,), run.machine, differences=(f"odd{MARKUP}",)),) * 2,
    )


def test_in_a_browser_the_page_is_drawn_and_markup_stays_text(tmp_path):
    browser = shutil.which("chromium") or shutil.which("google-chrome")
    if not browser:
        pytest.skip("install chromium to test the page in a browser")
    Report(hostile_run()).save(html=tmp_path / "report.html")
    options = ["--headless", "--no-sandbox", "--disable-gpu", "--disable-background-networking"]
    options += ["--host-resolver-rules=MAP * ~NOTFOUND", f"--user-data-dir={tmp_path / 'profile'}"]
    options += ["--window-size=1000,1400", f"--screenshot={tmp_path / 'page.png'}", "--dump-dom"]
    command = [browser, *options, (tmp_path / "report.html").as_uri()]
    page = Page(subprocess.run(command, capture_output=True, text=True, timeout=500).stdout)

    assert page.tags.count("svg") == 4
    assert not {"img", "script", "link"} & {*page.tags}
    assert not {"src", "href"} & page.attributes
    for kind in [
        "layer",
        "module",
        "function",
        "file",
        "key",
        "command",
        "remedy",
        "error",
        "host",
        "odd",
    ]:
        assert kind + MARKUP in page.text
    # The bar of a step's parts is as wide in each colour as the parts are long.
    pixels = np.asarray(Image.open(tmp_path / "page.png").convert("RGB")).astype(int)
    orange, blue = (
        (np.abs(pixels - colour).max(axis=2) < 12).sum(axis=1)
        for colour in ((0xE0, 0x75, 0x2D), (0x3B, 0x78, 0xC4))
    )
    row = (orange + blue).argmax()
    waiting, model = orange[row], blue[row]
    assert waiting / (waiting + model) == pytest.approx(0.61, abs=0.02)


def test_names_cannot_steer_the_terminal_or_leave_a_notebooks_frame():
    report = Report(hostile_run())
    assert "\x1b" not in str(report)
    assert Page(report._repr_html_()).tags == ["iframe"]


def test_a_run_without_steps_has_a_page_and_a_trace(tmp_path):
    Report(made_run()).save(html=tmp_path / "a.html", trace=tmp_path / "a.json")
    assert "Not enough evidence" in (tmp_path / "a.html").read_text()
    assert json.loads((tmp_path / "a.json").read_text())["traceEvents"]


def test_the_traces_slices_nest(tmp_path):
    run = recorded("torch_healthy_workers")
    Report(run).save(trace=tmp_path / "trace.json")
    events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    slices = [(e["name"], e["ts"], e["ts"] + e["dur"]) for e in events if e["ph"] == "X"]
    assert sum(name == "fetch" for name, *_ in slices) == len(run.ranks[0].steps)
    assert any(name == "between epochs" for name, *_ in slices)
    reached = 0
    for name, start, end in slices:
        assert end <= reached if name == "fetch" else start >= reached
        reached = max(reached, end)


def page_of(run, tmp_path):
    Report(run).save(html=tmp_path / "page.html")
    return (tmp_path / "page.html").read_text()


def test_the_memory_chart_draws_what_was_measured(tmp_path):
    memory = tuple(Memory(1.0 + i, 1_000_000_000 * (1 + i), 500_000_000) for i in range(4))
    figures = page_of(made_run(augmenting(memory=memory)), tmp_path).split("<figure>")
    (chart,) = (figure for figure in figures if "<b>Memory</b>" in figure)
    assert all(label in chart for label in ("GB in use", "main memory", "GPU memory", "seconds"))
    zero, *_, top = map(float, re.findall(r'<line [^>]* y1="([\d.]+)"', chart))
    host, device = (
        [4 * (zero - float(point.split(",")[1])) / (zero - top) for point in points.split()]
        for points in re.findall(r'points="(.*?)"', chart)
    )
    assert (*host, *device) == pytest.approx((1, 2, 3, 4, *[0.5] * 4), abs=0.01)


def test_a_record_from_before_memory_was_measured_has_the_other_charts(tmp_path):
    page = page_of(recorded("torch_decoding"), tmp_path)
    assert re.findall("<b>(.*?)</b>", page) == ["Training speed", "Waiting for data", "CPU use"]


def test_every_part_of_a_step_is_explained_as_in_the_docs():
    docs = (Path(__file__).parents[3] / "docs" / "doctor-page.md").read_text().lower()
    names = {phase.name for phase in diagnose(recorded("torch_decoding")).phases}
    assert names <= _PHASES.keys()
    assert [name for name in _PHASES if f"| {name.lower()} |" not in docs] == []
