"""A run's diagnosis as text, JSON, an HTML page or a Perfetto trace."""

from __future__ import annotations

from stoker._values import AnyPath
from stoker.doctor import storage
from stoker.doctor.record import Run
from stoker.doctor.report import page, text
from stoker.doctor.report.nodes import node_lines
from stoker.doctor.report.proofs import proof_lines
from stoker.doctor.report.trace import render as render_trace
from stoker.doctor.verdict import Remedy, diagnose


class Report:
    """Why a run was slow. `str(report)` is the text; a notebook shows the page."""

    def __init__(self, run: Run) -> None:
        self._run = run
        self._diagnosis = diagnose(run)

    @property
    def verdict(self) -> str:
        """`input-bound`, `model-bound`, `elsewhere`, `healthy` or `not-enough-evidence`."""
        return self._diagnosis.verdict

    @property
    def cause(self) -> str:
        return self._diagnosis.cause

    @property
    def step_seconds(self) -> float:
        return self._diagnosis.step_seconds

    @property
    def wait_share(self) -> float:
        return self._diagnosis.wait_share

    @property
    def remedies(self) -> tuple[Remedy, ...]:
        """What to try for the main cause, each with its `advice` and `speedup`."""
        return self._diagnosis.findings[0].remedies if self._diagnosis.findings else ()

    def save(
        self,
        *,
        json: AnyPath | None = None,
        html: AnyPath | None = None,
        trace: AnyPath | None = None,
    ) -> None:
        """Writes the record, the HTML page and the Perfetto trace to the paths that are given."""
        for path, render in ((json, storage.to_json), (html, page.render), (trace, render_trace)):
            if path is not None:
                storage.write_text(path, render(self._run, self._diagnosis))

    def __str__(self) -> str:
        parts = (
            text.wrap(node_lines(self._run, self._diagnosis)),
            text.render(self._diagnosis),
            text.wrap(proof_lines(self._run.proofs)),
        )
        return "\n\n".join(filter(None, parts))

    __repr__ = __str__

    def _repr_html_(self) -> str:
        return page.render_embedded(self._run, self._diagnosis)
