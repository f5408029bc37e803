"""What `--prove` measured, in words."""

from __future__ import annotations

import statistics

from stoker.doctor.formatting import counted, duration, times
from stoker.doctor.record import Proof

_NOISE = 1.05


def _gain(proof: Proof) -> str:
    before, after = statistics.median(proof.before), statistics.median(proof.after)
    ratios = [a / b for a, b in zip(proof.before, proof.after, strict=True)]
    if min(proof.before) > _NOISE * max(proof.after):
        result = f"{times(before / after)} faster"
    elif min(proof.after) > _NOISE * max(proof.before):
        result = f"{times(after / before)} slower"
    else:
        result = "no clear gain"
    spread = f"{min(ratios):.2f}x to {max(ratios):.2f}x in " if len(ratios) > 1 else ""
    predicted = f"; predicted {times(proof.predicted)}" if proof.predicted else ""
    return (
        f"{result}. A step went from {duration(before)} to {duration(after)}"
        f" ({spread}{counted(len(ratios), 'round')}{predicted})."
    )


def _losses(proof: Proof) -> str:
    before, after = (
        "not finite" if loss is None else f"{loss:.4g}"
        for loss in (proof.loss_before, proof.loss_after)
    )
    means = f"the mean went from {before} to {after}"
    return {
        "identical": "The losses are identical.",
        "rounding": "The losses agree to within 0.1%.",
        "close": f"The losses differ step by step, as with other random draws; {means}.",
        "different": f"The losses CHANGED: {means}. Find out why before you use this.",
    }.get(proof.losses, "The losses could not be checked: no finite loss was seen.")


def proof_lines(proofs: tuple[Proof, ...]) -> list[str]:
    """Lines of evidence start with two spaces."""
    lines = []
    for proof in proofs:
        is_measured = len(proof.before) == len(proof.after) and min(
            (*proof.before, *proof.after), default=0
        )
        if proof.failure or not is_measured:
            lines.append(f"Not measured: {proof.remedy}: {proof.failure.rstrip('.')}.")
        else:
            lines += [f"Measured: {proof.remedy}: {_gain(proof)}", f"  {_losses(proof)}"]
            lines += [f"  {proof.caveat}"] if proof.caveat else []
    if any(proof.was_contended for proof in proofs):
        lines.append("Note: Other processes competed for the CPU, so these gains are less sure.")
    if any(len(proof.before) == 1 for proof in proofs):
        lines.append("Note: A single round cannot tell a gain from noise.")
    return lines
