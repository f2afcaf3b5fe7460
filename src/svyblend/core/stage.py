"""What a stage is."""

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from fnmatch import fnmatchcase
from typing import ClassVar, Generic, TypeVar

import pandas as pd

from svyblend.core.adjustments import Adjustment
from svyblend.core.ledger import Weights
from svyblend.core.settings import Settings
from svyblend.core.tables import definitions
from svyblend.core.variables import keyed
from svyblend.parallel.thread_limits import serial_algebra
from svyblend.parallel.workers import Workers

Tables = Mapping[str, pd.DataFrame]
Outputs = dict[str, pd.DataFrame]
S = TypeVar("S", bound=Settings)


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
    quick: ClassVar[bool] = False
    """Whether it finds bad input quickly, under any method, so that `check` computes it."""

    def __init__(self, settings: S, study_seed: int) -> None:
        self.settings = settings
        self.seed = int.from_bytes(hashlib.sha256(f"{study_seed}/{self.name}".encode()).digest()[:4])

    @property
    def outputs(self) -> list[str]:
        """The defined tables that it may make."""
        return [table.name for table in definitions().values() if table.stage == self.name]

    def preflight(self, tables: Tables) -> None:
        """Raise what would stop this stage, as far as the quick stages' tables show it."""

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


Weigher = Callable[[Weights, Outputs | None], Weights]
"""Adds one stage's weights. For the full sample it also puts its diagnostic tables in the second argument."""


class WeightingStage(Stage[S]):
    """A stage that each replicate repeats, through the very function that weighs the full sample."""

    held: tuple[str, ...] = ()
    """The tables from `choose`."""
    adjustments: tuple[Adjustment, ...] = ()
    """What it adds to the ledger."""
    ledger: tuple[Adjustment, ...] = ()
    """The adjustments before it."""

    def follow(self, ledger: tuple[Adjustment, ...]) -> tuple[Adjustment, ...]:
        """Start from the weights that this ledger ends with. Gives the ledger with its own adjustments."""
        self.ledger = ledger
        self.inputs = tuple(dict.fromkeys([*self.inputs, *(step.table_name for step in ledger)]))
        return ledger + self.adjustments

    def weights_so_far(self, tables: Tables) -> Weights:
        return Weights.after(self.ledger, tables)

    def choose(self, tables: Tables) -> Outputs:
        """Choices made once on the full sample and held in the replicates: matches, tuning."""
        return {}

    @abstractmethod
    def weigher(self, tables: Tables) -> Weigher:
        """Do once whatever the replicates share. `tables` holds the inputs and the held choices."""

    def tabulate(self, tables: Tables, weights: Weights) -> Outputs:
        """The full sample's weights as tables, where the ledger says that they are."""
        return {
            step.table_name: keyed(
                tables, weights.samples[step.source].rows, **{step.column_name: weights.own(step.source)}
            )
            for step in self.adjustments
        }

    def compute(self, tables: Tables) -> Outputs:
        outputs = self.choose(tables)
        tables = {**tables, **outputs}
        weights = self.weigher(tables)(self.weights_so_far(tables), outputs)
        return outputs | self.tabulate(tables, weights)
