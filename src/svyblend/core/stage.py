"""What a stage is."""

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from typing import ClassVar, Generic, TypeVar

import numpy as np
import pandas as pd
from threadpoolctl import ThreadpoolController

from svyblend.core.settings import Settings
from svyblend.methods.arrays import Floats
from svyblend.parallel.workers import Workers

Tables = Mapping[str, pd.DataFrame]
Outputs = dict[str, pd.DataFrame]
S = TypeVar("S", bound=Settings)

_libraries: list[ThreadpoolController] = []


def serial_algebra() -> ThreadpoolController:
    """BLAS rounds differently on different numbers of threads, so stages hold it to one."""
    if not _libraries:
        import scipy.linalg  # noqa: F401  (its own BLAS must be loaded to be found)

        _libraries.append(ThreadpoolController())
    return _libraries[0].limit(limits=1, user_api="blas")


class DeclaredTables(Tables):
    """Only the tables that a stage declares, each fetched when it is asked for."""

    def __init__(self, tables: Tables, names: Sequence[str]) -> None:
        self._tables, self._names = tables, names

    def __getitem__(self, name: str) -> pd.DataFrame:
        if name not in self._names:
            raise KeyError(name)
        return self._tables[name]

    def __contains__(self, name: object) -> bool:
        return name in self._names

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)


class Stage(ABC, Generic[S]):
    """A pure function of the tables it declares, its own settings and its seed."""

    name: ClassVar[str]
    inputs: tuple[str, ...]
    """Names of tables; `*` stands for any text. A table that no earlier stage made is left out."""

    def __init__(self, settings: S, study_seed: int) -> None:
        self.settings = settings
        self.seed = int.from_bytes(hashlib.sha256(f"{study_seed}/{self.name}".encode()).digest()[:4])

    def input_names(self, available: Iterable[str]) -> list[str]:
        return sorted(name for name in available if any(fnmatchcase(name, want) for want in self.inputs))

    def declared(self, tables: Tables) -> Tables:
        return DeclaredTables(tables, self.input_names(tables))

    def run(self, tables: Tables) -> Outputs:
        """This stage's tables, given all that came before."""
        with serial_algebra():
            return self.compute(self.declared(tables))

    @abstractmethod
    def compute(self, tables: Tables) -> Outputs: ...


class ChunkedStage(Stage[S]):
    """A long stage. `run` gives only its plan; the rest comes in chunks that can be kept one by one."""

    @abstractmethod
    def chunks(self, plan: Tables) -> list[str]:
        """The names of the chunks, given the tables that `run` returned."""

    @abstractmethod
    def run_chunks(
        self, tables: Tables, chunks: Sequence[str], workers: Workers
    ) -> Iterator[tuple[str, Outputs]]:
        """Each of these chunks with its tables, in any order."""


def _none_yet() -> Floats:
    return np.empty(0)


@dataclass(frozen=True)
class Weights:
    """The weights so far, for the full sample or one replicate. Each includes its row's factor.

    A row with factor 2 stands for two copies of itself, so effective sizes and caps need the factors apart.
    """

    factors: Floats
    """For all rows, the probability sample first."""
    raked: Floats = field(default_factory=_none_yet)
    """For the probability rows."""
    pseudo: Floats = field(default_factory=_none_yet)
    """For the nonprobability rows."""
    represented: Floats = field(default_factory=_none_yet)
    """For the probability rows: 1 where the pseudo-weights stand for the row, else 0."""
    final: Floats = field(default_factory=_none_yet)
    """For all rows."""

    @classmethod
    def of_full_sample(cls, tables: Tables) -> "Weights":
        def column(table: str, name: str) -> Floats:
            return tables[table][name].to_numpy(np.float64, copy=True) if table in tables else _none_yet()

        return cls(
            np.ones(len(tables["respondents"])),
            raked=column("raked_weights", "raked_weight"),
            pseudo=column("pseudo_weights", "pseudo_weight"),
            represented=column("coverage", "represented"),
        )


Weigher = Callable[[Weights, Outputs | None], Weights]
"""Adds one stage's weights. For the full sample it also puts its diagnostic tables in the second argument."""


class WeightingStage(Stage[S]):
    """A stage that each replicate repeats, through the very function that weighs the full sample."""

    held: tuple[str, ...] = ()
    """The tables from `choose`."""

    def choose(self, tables: Tables) -> Outputs:
        """Choices made once on the full sample and held in the replicates: matches, tuning."""
        return {}

    @abstractmethod
    def weigher(self, tables: Tables) -> Weigher:
        """Do once whatever the replicates share. `tables` holds the inputs and the held choices."""

    @abstractmethod
    def tabulate(self, tables: Tables, weights: Weights) -> Outputs:
        """The full sample's weights as tables."""

    def compute(self, tables: Tables) -> Outputs:
        outputs = self.choose(tables)
        tables = {**tables, **outputs}
        weights = self.weigher(tables)(Weights.of_full_sample(tables), outputs)
        return outputs | self.tabulate(tables, weights)
