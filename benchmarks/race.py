"""A row that times us beside a peer, and the ways in which two answers can agree."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from benchmarks.bench import Bench, Side
from benchmarks.environments import Unavailable
from benchmarks.inputs import Inputs
from benchmarks.results import Result, Status

Agreement = Callable[[np.ndarray, np.ndarray], tuple[bool, str]]


def within(tolerance: float, *, relative: bool = False) -> Agreement:
    def agree(ours: np.ndarray, theirs: np.ndarray) -> tuple[bool, str]:
        gap = (np.abs(ours - theirs) / (np.maximum(np.abs(theirs), 1e-12) if relative else 1)).max()
        return gap <= tolerance, f"largest {'relative ' * relative}gap {gap:.2g}, allowed {tolerance:g}"

    return agree


def correlated(least: float, fits: int = 1) -> Agreement:
    """For fits that cannot be identical. Our numbers are NaN for a setting that tuning did not keep."""

    def agree(ours: np.ndarray, theirs: np.ndarray) -> tuple[bool, str]:
        pairs = zip(ours.reshape(fits, -1), theirs.reshape(fits, -1), strict=True)
        found = np.min([np.corrcoef(*pair)[0, 1] for pair in pairs if not np.isnan(pair[0]).all()] or np.nan)
        return found >= least, f"least correlation {found:.4f}, needed {least:g}"

    return agree


@dataclass(frozen=True)
class Race:
    job: str
    inputs: Inputs
    ours: Side
    peer_name: str
    peer: Side
    agree: Agreement
    target: float | None = None
    """How many times as fast as the peer we should be."""
    longest: float | None = None
    """In place of a target: how many times as long as the peer we may take."""

    def __call__(self, bench: Bench) -> Result:
        ours = bench.time(self.ours, self.inputs)
        try:
            peer = bench.time(self.peer, self.inputs)
        except Unavailable as error:
            return Result(self.job, ours.cost, self.peer_name, status="no peer", note=str(error))
        answer = ours.answer if peer.cost.runs else bench.time(self.ours, self.inputs.tiny()).answer
        if answer.shape == peer.answer.shape:
            agrees, note = self.agree(answer, peer.answer)
        else:
            agrees, note = False, f"{answer.size:,} numbers against {peer.answer.size:,}"
        if not peer.cost.runs:
            note = f"the peer was stopped, so the true ratio is greater; on the tiny inputs, {note}"
        ratio = peer.cost.seconds / ours.cost.seconds
        status: Status = bench.judge(ratio >= self.target) if self.target else "timed"
        target = f"≥ {self.target:g}×" if self.target else ""
        if self.longest:
            ratio = 1 / ratio
            status, target = bench.judge(ratio <= self.longest), f"≤ {self.longest:g}× as long"
        return Result(
            self.job,
            ours.cost,
            f"{self.peer_name} {peer.version}".strip(),
            peer.cost,
            ratio,
            target,
            status if agrees else "DISAGREES",
            note,
        )
