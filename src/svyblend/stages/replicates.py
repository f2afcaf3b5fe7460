"""Replicate weights: the weighting stages again, on resampled rows."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from pydantic import SerializeAsAny

from svyblend.core import drawn
from svyblend.core.ledger import Weights
from svyblend.core.samples import Samples
from svyblend.core.settings import Settings
from svyblend.core.stage import ChunkedStage, Outputs, Tables, WeightingStage
from svyblend.core.variables import keyed
from svyblend.errors import Problem, SvyblendError
from svyblend.methods.arrays import Floats
from svyblend.methods.replication import Bootstrap, Jackknife, Replication, Supplied
from svyblend.parallel.thread_limits import serial_algebra
from svyblend.parallel.workers import Workers
from svyblend.stages.reference import resampling
from svyblend.stages.supplied_replicates import supplied_design
from svyblend.study.stages import VarianceSettings

CHUNK_SIZE = 25
MAX_CHUNK_CELLS = 10_500_000
"""Each worker holds a chunk, so long files get smaller ones."""


class ReplicateSettings(Settings):
    variance: VarianceSettings
    repeated: dict[str, SerializeAsAny[Settings]]
    """The settings of the stages that each replicate repeats."""


class Replicates(ChunkedStage[ReplicateSettings]):
    name = "replicates"

    def __init__(
        self,
        variance: VarianceSettings,
        repeated: Sequence[WeightingStage],
        study_seed: int,
        chunk_size: int = CHUNK_SIZE,
    ) -> None:
        settings = {stage.name: stage.settings for stage in repeated}
        super().__init__(ReplicateSettings.model_construct(variance=variance, repeated=settings), study_seed)
        self.repeated, self._chunk_size = repeated, chunk_size
        needed = {name for stage in repeated for name in stage.inputs + stage.held}
        self.inputs = tuple(sorted(needed | {"supplied_replicates", *drawn.INPUTS, *resampling.INPUTS}))

    def preflight(self, tables: Tables) -> None:
        self.replication(tables)

    def compute(self, tables: Tables) -> Outputs:
        return {"replicate_scales": self.plan(tables, self.replication(tables))}

    def plan(self, tables: Tables, replication: Replication) -> pd.DataFrame:
        variance = self.settings.variance
        numbers = range(len(replication.scales))
        size = max(1, min(self._chunk_size, MAX_CHUNK_CELLS // len(tables["respondents"])))
        scales = {
            "replicate": [f"replicate_{number + 1}" for number in numbers],
            "chunk": [f"{number // size + 1:03}" for number in numbers],
            "method": variance.method,
            "scale": replication.scales,
            "degrees_of_freedom": variance.degrees_of_freedom or max(replication.degrees_of_freedom, 1),
        }
        return pd.DataFrame(scales)

    def chunks(self, plan: Tables) -> list[str]:
        return list(dict.fromkeys(plan["replicate_scales"]["chunk"]))

    def run_chunks(
        self, tables: Tables, chunks: Sequence[str], workers: Workers
    ) -> Iterator[tuple[str, Outputs]]:
        inputs = dict(self.declared(tables))
        keys = keyed(inputs, slice(None))
        with serial_algebra():
            for chunk, frames in workers.map(_prepare, (self, inputs), _weigh_chunk, chunks):
                yield chunk, {name: pd.concat([keys, frame], axis=1) for name, frame in frames.items()}

    def replication(self, tables: Tables) -> Replication:
        tables = drawn.as_drawn(tables)
        variance, samples = self.settings.variance, list(Samples.of(tables))
        if variance.method == "supplied":
            return Supplied(*supplied_design(tables, variance), Samples.of(tables).opt_in.labels(), self.seed)
        designs = [sample.clusters(variance.single_psu) for sample in samples]
        if variance.method == "jackknife":
            return Jackknife(designs, self.seed)
        labels = np.concatenate([sample.labels() for sample in samples])
        return Bootstrap(designs, variance.replicates, self.seed, labels)

    def weigher(self, tables: Tables) -> Callable[..., Weights]:
        """All the repeated stages, as one function of a replicate's factors and number."""
        weighers, start = [stage.weigher(tables) for stage in self.repeated], drawn.resampler(tables)
        resample = None
        if "reference_errors" in tables:
            resample = resampling.ReferenceResampler(tables, self.replication(tables).scales.sum(), self.seed)

        def weigh(factors: Floats, replicate: int | None = None) -> Weights:
            weights = start(factors, replicate)
            if resample and replicate is not None:
                weights = resample(weights, replicate)
            for weigher in weighers:
                weights = weigher(weights, None)
            weights.require_sound()
            return weights

        return weigh


@dataclass(frozen=True)
class _Prepared:
    weigh: Callable[[Floats, int], Weights]
    replication: Replication
    chunks: dict[str, dict[int, str]]
    """Each chunk's replicates, by number and name."""
    samples: Samples


def _prepare(shared: tuple[Replicates, Tables]) -> _Prepared:
    stage, tables = shared
    with serial_algebra():
        replication = stage.replication(tables)
        plan, chunks = stage.plan(tables, replication), defaultdict[str, dict[int, str]](dict)
        for number, (chunk, name) in enumerate(
            zip(plan["chunk"].tolist(), plan["replicate"].tolist(), strict=True)
        ):
            chunks[chunk][number] = name
        return _Prepared(stage.weigher(tables), replication, chunks, Samples.of(tables))


def _weigh_chunk(prepared: _Prepared, chunk: str) -> Outputs:
    """The chunk's tables, without the rows' keys. One sample's own weights are the delivered ones."""
    names = prepared.chunks[chunk]
    final = np.empty((len(names), prepared.samples.size))
    own = np.empty_like(final) if prepared.samples.blended else None
    for place, number in enumerate(names):
        try:
            weights = prepared.weigh(prepared.replication.factors(number), number)
        except SvyblendError as error:
            raise type(error)(*(_in_replicate(problem, number) for problem in error.problems)) from None
        final[place] = weights.final
        if own is not None:
            np.concatenate([weights.raked, weights.pseudo], out=own[place])
    return {
        f"{family}_{chunk}": pd.DataFrame(matrix.T, columns=[*names.values()], copy=False)
        for family, matrix in (("replicate_weights", final), ("replicate_sample_weights", own))
        if matrix is not None
    }


def _in_replicate(problem: Problem, number: int) -> Problem:
    hint = f"{problem.hint} Unlike other replicates, the bootstrap's never leave a row out."
    return replace(problem, message=f"Replicate {number + 1} failed. {problem.message}", hint=hint)
