"""The model's timed layers and functions, as shares of its time in the measured steps."""

from __future__ import annotations

from stoker.doctor.formatting import counted, duration, percent, placed
from stoker.doctor.record import Site
from stoker.doctor.verdict.findings import Cost
from stoker.doctor.verdict.measures import Measures

LOOP_OF_OPERATIONS = 16  # in one call
_ANOMALOUS_SLOWDOWN = 60  # pooling and normalising take tens of times their memory traffic
_MODEL_KINDS = ("layer", "code", "optimizer")


class Layers:
    """The model's sites, with their timings scaled to the model time of the measured steps."""

    def __init__(self, measures: Measures) -> None:
        sites = [site for site in measures.rank.sites if site.kind in _MODEL_KINDS]
        sites = [site for site in sites if site.where not in measures.rank.unused_lines]
        self.sites = sorted(sites, key=lambda site: -site.seconds)
        timed = sum(site.seconds for site in sites)
        if measures.rank.framework != "torch":
            # Layers timed alone leave out the loss, the optimizer and the launch.
            alone = measures.model / measures.contention
            timed = max(timed, alone / (2.5 if measures.rank.sites_are_complete else 1))
        self._scale = measures.model / timed if timed else 0.0
        self._step = measures.step
        self.remainder = 0.0  # the launch and the optimizer, which do not grow with the batch
        if measures.rank.framework != "torch" and measures.rank.sites_are_complete and sites:
            own = sum(site.seconds for site in sites) * measures.contention
            self.remainder = max(0.0, measures.model - own)

    def seconds(self, site: Site) -> float:
        return site.seconds * self._scale

    def fixed(self, sites: list[Site]) -> float:
        return sum(min(site.fixed, site.seconds) for site in sites) * self._scale

    def cost(self, site: Site) -> Cost:
        seconds, detail = self.seconds(site), []
        if len(site.members) > 1:
            more = ", ..." if len(site.members) > 2 else ""
            detail.append(f"{len(site.members)} modules ({', '.join(site.members[:2])}{more})")
        elif site.members:
            detail.append(site.members[0])
        if site.calls >= 1:
            each = duration(seconds / site.calls)
            detail.append(f"{counted(site.calls, 'call')} a step, {each} a call")
        if site.operations > 2 * site.calls:
            detail.append(counted(site.operations, "operation"))
        return Cost(site.name, seconds, seconds / self._step, site.where, "; ".join(detail))

    def describe(self, site: Site) -> str:
        cost = self.cost(site)
        return f"{placed(cost.name, cost.where)}: {percent(cost.share)} of the step; {cost.detail}."

    def is_anomalous(self, site: Site) -> bool:
        if site.kind == "optimizer":
            return False
        products = sum(s.operations for s in self.sites if s.name == site.name and s.flops)
        if products > max(site.operations / 20, site.calls * 8):
            return False  # a loop of small products, such as a recurrent layer
        is_loop = site.operations >= LOOP_OF_OPERATIONS * max(1.0, site.calls)
        if is_loop and site.kind == "code" and not site.flops:
            return site.seconds > 8 * site.least
        is_small = site.fixed > site.seconds / 2
        return not is_small and site.seconds > _ANOMALOUS_SLOWDOWN * site.least
