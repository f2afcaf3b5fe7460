"""Where replicates and simulation trials run. The choice changes no result."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import TypeVar

import joblib

Shared = TypeVar("Shared")
Prepared = TypeVar("Prepared")
Job = TypeVar("Job")
Done = TypeVar("Done")


@dataclass(frozen=True)
class Workers:
    """`count` workers, or one a core."""

    count: int | None = None

    def map(
        self,
        prepare: Callable[[Shared], Prepared],
        shared: Shared,
        work: Callable[[Prepared, Job], Done],
        jobs: Sequence[Job],
    ) -> Iterator[tuple[Job, Done]]:
        """Each job with `work(prepare(shared), job)`, in any order. A process calls `prepare` once."""
        prepared = prepare(shared)
        pool = joblib.Parallel(self.count or -1, backend="threading", return_as="generator", batch_size=1)
        yield from zip(jobs, pool(joblib.delayed(work)(prepared, job) for job in jobs), strict=True)
