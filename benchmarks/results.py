"""What a row of the benchmark finds."""

from dataclasses import dataclass, field
from typing import Literal

Status = Literal["met", "MISSED", "timed", "DISAGREES", "FAILED", "no peer"]


@dataclass(frozen=True)
class Cost:
    """Memory is the peak resident size in bytes, imports and inputs included."""

    seconds: float
    cpu_seconds: float
    main_memory: int
    tree_memory: int
    """The sum over the process and its descendants, so pages that they share count more than once."""
    runs: int = 1
    """The times are those of the fastest."""


@dataclass(frozen=True)
class Result:
    job: str = ""
    ours: Cost | None = None
    peer_name: str = ""
    peer: Cost | None = None
    ratio: float | None = None
    target: str = ""
    status: Status = "timed"
    note: str = ""
    details: dict[str, float] = field(default_factory=dict)
