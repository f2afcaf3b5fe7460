"""A run's samples. Each knows its role, its rows in the respondents' tables, and its clusters."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from svyblend.core.tables import NONPROBABILITY, PROBABILITY
from svyblend.errors import InputError, Problem
from svyblend.methods.arrays import Ints
from svyblend.methods.replication import Clusters


@dataclass(frozen=True, eq=False)
class Sample:
    """Empty, and so false, when the design has no such sample."""

    role: str
    rows: slice
    respondents: pd.DataFrame
    """All the samples' rows."""

    def __len__(self) -> int:
        return self.rows.stop - self.rows.start

    @property
    def places(self) -> Ints:
        return np.arange(self.rows.start, self.rows.stop)

    def vendors(self) -> dict[str | None, Ints]:
        """Each vendor's places within the sample. Without vendors, all are under None."""
        codes, names = self._codes("vendor")
        return {[*names, None][code]: np.flatnonzero(codes == code) for code in np.unique(codes)}

    def clusters(self, single_psu: str = "certainty") -> Clusters:
        """A probability sample's strata and PSUs. In an opt-in sample, each vendor is a stratum of single rows."""
        if self.role == NONPROBABILITY:
            return Clusters.of(self._codes("vendor")[0])
        (strata, names), psus = self._codes("stratum"), self._codes("psu")[0]
        clusters = Clusters.of(strata, psus if (psus >= 0).any() else None)
        alone = clusters.sizes[clusters.strata[clusters.psus]] == 1
        if alone.any() and (single_psu == "error" or len(clusters.strata) == 1):
            raise InputError(
                Problem(
                    "single-psu",
                    "A stratum with a single PSU gives no variance. "
                    f"Such strata: {np.count_nonzero(clusters.sizes == 1)}.",
                    'Merge them with similar strata, or set single_psu = "merge" or "certainty" under [variance].',
                    file=self.role,
                    count=int(alone.sum()),
                    examples=tuple(names[code] for code in np.unique(strata[alone])[:10] if code >= 0),
                )
            )
        if single_psu == "merge" and alone.any():
            return Clusters.of(_merged(strata, clusters.psus), clusters.psus)
        return clusters

    def labels(self) -> Ints:
        """For each row, a hash of what it is resampled by: its stratum and PSU, or else its id."""
        psus = self._codes("psu")[0]
        if self.role == NONPROBABILITY or not (psus >= 0).any():
            return self._hashed(self.respondents["id"].array[self.rows].to_numpy(object))
        (strata, stratum_names), psu_names = self._codes("stratum"), self._codes("psu")[1]
        stratum_hashes = self._hashed(np.array([*stratum_names, ""], object))[strata]
        return 3 * stratum_hashes + self._hashed(np.array(psu_names, object))[psus]

    def _hashed(self, texts: np.ndarray) -> Ints:
        return pd.util.hash_array(texts, hash_key=f"{self.role:16}", categorize=False)

    def _codes(self, column: str) -> tuple[Ints, list[str]]:
        values = pd.Categorical(self.respondents[column].array)
        return values.codes[self.rows].astype(np.int64), [*map(str, values.categories.tolist())]


@dataclass(frozen=True)
class Samples:
    probability: Sample
    opt_in: Sample

    @classmethod
    def of(cls, tables: Mapping[str, pd.DataFrame]) -> "Samples":
        """From `respondents`. Without it, `weights` gives the rows but not the clusters."""
        table = tables["respondents" if "respondents" in tables else "weights"]
        count = int(np.count_nonzero(table["source"].array == PROBABILITY))
        return cls(
            Sample(PROBABILITY, slice(0, count), table),
            Sample(NONPROBABILITY, slice(count, len(table)), table),
        )

    def __iter__(self) -> Iterator[Sample]:
        """The samples that the design has."""
        return filter(None, (self.probability, self.opt_in))

    def __getitem__(self, role: str) -> Sample:
        return self.probability if role == PROBABILITY else self.opt_in

    @property
    def blended(self) -> bool:
        return bool(self.probability and self.opt_in)

    @property
    def size(self) -> int:
        return len(self.probability) + len(self.opt_in)


def _merged(strata: Ints, psus: Ints) -> Ints:
    """Strata joined in their order, until each has two PSUs."""
    counts = np.bincount(strata[np.unique(psus, return_index=True)[1]])
    merged, number, held = np.empty(len(counts), np.int64), 0, 0
    for stratum, count in enumerate(counts):
        merged[stratum], held = number, held + count
        if held >= 2:
            number, held = number + 1, 0
    return np.minimum(merged, number - 1)[strata]
