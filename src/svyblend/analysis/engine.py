"""The one engine: any statistic goes in, and comes out under the full sample's weights and each replicate's."""

from collections.abc import Callable, Iterator
from functools import cached_property

import numpy as np

from svyblend.core.replicate_tables import replicate_chunks
from svyblend.core.samples import Sample, Samples
from svyblend.core.stage import Tables
from svyblend.core.tables import NONPROBABILITY, PROBABILITY, ROW_KEY
from svyblend.core.variables import SampleWeights
from svyblend.methods.arrays import Flags, Floats, Ints
from svyblend.methods.inference import Inference
from svyblend.methods.replication import Clusters
from svyblend.methods.supplied_replicates import implied_psus

BOTH = "both"
WEIGHTINGS = (BOTH, PROBABILITY, NONPROBABILITY)
"""The blend's weights, and each sample's own."""
ENGINE_INPUTS = (
    "respondents",
    "weights",
    "replicate_*",
    "supplied_replicates",
    "questions",
    "skipped_groups",
)
MAX_HELD_CELLS = 40_000_000
"""Replicate weights up to this size are kept as one matrix. Larger ones are read again for each use."""


class Engine:
    """A run's frozen weights. `sample` is one of `WEIGHTINGS` throughout."""

    def __init__(self, tables: Tables, confidence: float) -> None:
        self.tables, self.samples = tables, Samples.of(tables)
        self._weights = SampleWeights.of(tables)
        self._held: dict[str, Floats] = {}
        if "replicate_scales" in tables:
            plan = tables["replicate_scales"]
            scales, freedom = plan["scale"].to_numpy(), float(plan["degrees_of_freedom"].iloc[0])
        else:
            scales, freedom = np.empty(0), float(max(len(next(iter(self.samples))) - 1, 1))
        self.inference = Inference(scales, freedom, confidence)

    @property
    def has_replicates(self) -> bool:
        return len(self.inference.scales) > 0

    @property
    def delivered(self) -> Floats:
        return self._weights.final

    def rows(self, sample: str) -> slice:
        return slice(0, self.samples.size) if sample == BOTH else self.samples[sample].rows

    def asked_of_one(self, name: str) -> Flags | None:
        """For a question that one sample skipped in some groups: rows whose answers, if any, lie in those groups."""
        if name not in self._partly_asked:
            return None
        return self.tables["questions"][name].isna().to_numpy()

    def weights(self, sample: str) -> Floats:
        """For `rows(sample)`. Each sample's own stand for the whole population."""
        if self._is_delivered(sample):
            return self._weights.final
        return self._own(sample, np.concatenate([self._weights.raked, self._weights.pseudo]))

    def replicate(self, statistic: Callable[[Floats], Floats], sample: str) -> Floats:
        """The statistic with the full sample first on its last axis, and then the replicates.

        `statistic` takes a matrix of weights for `rows(sample)`, and gives a value for each of its columns.
        """
        # An empty group divides zero by zero, and its NaN is the right answer.
        with np.errstate(divide="ignore", invalid="ignore"):
            parts = [statistic(block) for block in self._blocks(sample)]
        return parts[0] if len(parts) == 1 else np.concatenate(parts, axis=-1)

    @cached_property
    def clusters(self) -> dict[str, tuple[Ints, Ints, Ints]]:
        """For each sample: its rows by stratum and PSU, and those rows' PSUs and strata."""
        found = {}
        for sample in self.samples:
            clusters = self._implied_clusters(sample) or sample.clusters()
            order = np.argsort(clusters.psus, kind="stable")
            psus = clusters.psus[order]
            found[sample.role] = order + sample.rows.start, psus, clusters.strata[psus]
        return found

    @cached_property
    def _partly_asked(self) -> set[str]:
        return set(self.tables["skipped_groups"]["variable"]) if "skipped_groups" in self.tables else set()

    def _implied_clusters(self, sample: Sample) -> Clusters | None:
        """A file that supplies replicates often leaves its PSUs out, but the replicates show them."""
        respondents = sample.respondents
        if (
            sample.role != PROBABILITY
            or "supplied_replicates" not in self.tables
            or respondents["psu"].notna().any()
        ):
            return None
        weights = self.tables["supplied_replicates"].drop(columns=list(ROW_KEY)).to_numpy(np.float64)
        psus = implied_psus(weights / respondents["base_weight"].to_numpy()[sample.rows, None])
        return (
            Clusters.of(np.zeros_like(psus), psus)
            if psus.max() >= self.inference.degrees_of_freedom
            else None
        )

    def _is_delivered(self, sample: str) -> bool:
        return sample == BOTH or not self.samples.blended

    def _own(self, sample: str, own: Floats) -> Floats:
        probability, opt_in = own[self.samples.probability.rows], own[self.samples.opt_in.rows]
        return (
            probability if sample == PROBABILITY else opt_in * (probability.sum(axis=0) / opt_in.sum(axis=0))
        )

    def _blocks(self, sample: str) -> Iterator[Floats]:
        if sample in self._held:
            yield self._held[sample]
            return
        rows, columns = self.rows(sample), 1 + len(self.inference.scales)
        if (rows.stop - rows.start) * columns > MAX_HELD_CELLS:
            yield from (np.array(chunk, order="C") for chunk in self._chunks(sample))
            return
        matrix, filled = np.empty((rows.stop - rows.start, columns)), 0
        for chunk in self._chunks(sample):
            matrix[:, filled : filled + chunk.shape[1]] = chunk
            filled += chunk.shape[1]
        self._held[sample] = matrix
        yield matrix

    def _chunks(self, sample: str) -> Iterator[Floats]:
        yield self.weights(sample)[:, None]
        if self._is_delivered(sample):
            yield from (chunk.to_numpy() for chunk in replicate_chunks(self.tables, "replicate_weights"))
        else:
            for chunk in replicate_chunks(self.tables, "replicate_sample_weights"):
                yield self._own(sample, chunk.to_numpy())
