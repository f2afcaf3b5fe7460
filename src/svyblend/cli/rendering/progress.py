"""A line for each stage as it ends, and on a terminal a spinner for the one under way."""

import gc
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from svyblend.cli.output import messages, plain

if TYPE_CHECKING:
    from svyblend.warehouse.runs.manifest import StageRecord

MAX_REASONS = 2


def because(details: list[str]) -> str:
    more = f"; and {len(details) - MAX_REASONS} more" if len(details) > MAX_REASONS else ""
    return "; ".join(details[:MAX_REASONS]) + more


@contextmanager
def showing_progress() -> Iterator[Callable[["StageRecord"], None]]:
    """Until the first stage the command only imports, which makes no garbage, so the collector rests."""

    def show(stage: "StageRecord") -> None:
        if not gc.isenabled():
            gc.freeze()
            gc.enable()
        if not stage.finished:
            chunks = f": {len(stage.chunks)} of {stage.planned_chunks} chunks" if stage.planned_chunks else ""
            status.update(plain(f"{stage.name}{chunks}"))
            return
        line = plain(f"  {stage.name:<15}{stage.status:<9}{stage.seconds:6.1f} s")
        if why := because([reason["detail"] for reason in stage.reasons if reason["name"] != "new"]):
            line.append(plain(f"  {why}", "dim"))
        messages.print(line, soft_wrap=True)

    with messages.status("Starting", refresh_per_second=5) as status:
        gc.disable()
        try:
            yield show
        finally:
            gc.enable()
