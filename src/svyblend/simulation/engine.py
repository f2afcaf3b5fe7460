"""A design and its population, ready to run."""

from collections.abc import Collection, Generator, Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import pandas as pd

from svyblend.core.tables import PROBABILITY
from svyblend.errors import Problem, raise_problems
from svyblend.parallel.workers import Workers
from svyblend.simulation.design import DesignLike, load_design
from svyblend.simulation.population import Population, build_population, collecting
from svyblend.simulation.scenario import Scenario
from svyblend.simulation.series import SeriesScenario
from svyblend.simulation.series_trial import SeriesTrial
from svyblend.simulation.settings import Design
from svyblend.simulation.summary import Trials
from svyblend.simulation.trial import Record, Trial
from svyblend.study.schema import Study

TRIALS_A_CHUNK = 5


class Draw(NamedTuple):
    """What `svyblend.weight` needs to repeat one trial, and the true values."""

    probability: pd.DataFrame
    nonprobability: pd.DataFrame | None
    study: Study
    truth: pd.DataFrame


@dataclass(frozen=True)
class Chunk:
    setting: str
    trials: tuple[tuple[int, tuple[str, ...]], ...]
    """Each trial's number, with the methods to run in it."""


class Simulation:
    """Samples depend only on the seed, the setting's name and the trial's number."""

    def __init__(self, design: DesignLike, population: pd.DataFrame | Population | None = None) -> None:
        self.design = design = load_design(design)
        self.population = (
            population if isinstance(population, Population) else build_population(design, population)
        )
        self.scenarios: dict[str, Scenario] = {}
        problems: dict[Problem, None] = {}
        for name in design.settings:
            with collecting(problems):
                kind = SeriesScenario if design.settings[name].series else Scenario
                self.scenarios[name] = kind(design, name, self.population)
        raise_problems(problems)

    @property
    def methods(self) -> list[str]:
        return [PROBABILITY, *self.design.methods]

    def draw(self, setting: str, trial: int, method: str | None = None) -> Draw:
        """One trial's samples, with the study of this method or the design's first."""
        scenario, design = self.scenarios[setting], self.design
        samples, method = scenario.draw(trial), method or next(iter(design.methods))
        study, unasked = scenario.study(method, samples.seed, trial), scenario.unasked(method, trial)
        probability = samples.probability.drop(columns=list(unasked[0]))
        nonprobability = (
            samples.nonprobability.drop(columns=list(unasked[1])) if study.nonprobability else None
        )
        return Draw(probability, nonprobability, study, scenario.truth)

    def trial(self, setting: str, trial: int) -> Trial:
        """One trial, to look at a method's tables or its time in each stage."""
        scenario = self.scenarios[setting]
        return (
            SeriesTrial(scenario, trial) if isinstance(scenario, SeriesScenario) else Trial(scenario, trial)
        )

    def run(self, trials: Iterable[int] | None = None, *, workers: int | Workers | None = None) -> Trials:
        """These trials of every setting and method, or all of the design's, in memory."""
        pool = workers if isinstance(workers, Workers) else Workers(workers)
        return self.collect(
            record for _, records in self.run_chunks(self.chunks(trials), pool) for record in records
        )

    def chunks(
        self, trials: Iterable[int] | None = None, finished: Collection[tuple[str, str, int]] = ()
    ) -> list[Chunk]:
        """The work that is left, given each finished (setting, method, trial). The settings take turns."""
        numbers = range(self.design.simulation.trials) if trials is None else sorted(set(map(int, trials)))
        limits = {name: method.trials for name, method in self.design.methods.items() if method.trials}
        chunks = []
        for start in range(0, len(numbers), TRIALS_A_CHUNK):
            for setting in self.scenarios:
                wanted = []
                for number in numbers[start : start + TRIALS_A_CHUNK]:
                    due = (name for name in self.methods if number < limits.get(name, number + 1))
                    if methods := tuple(name for name in due if (setting, name, number) not in finished):
                        wanted.append((number, methods))
                chunks += [Chunk(setting, tuple(wanted))] if wanted else []
        return chunks

    def run_chunks(
        self, chunks: Sequence[Chunk], workers: Workers
    ) -> Generator[tuple[Chunk, list[Record]], None, None]:
        return workers.preferring("processes").map(_prepare, self, _work, chunks)

    def collect(self, records: Iterable[Record]) -> Trials:
        truths = {name: scenario.truth for name, scenario in self.scenarios.items()}
        return Trials.of(self.design, truths, records)

    def __reduce__(self) -> tuple[type["Simulation"], tuple[Design, Population]]:
        """A worker is sent the population once, and builds the settings from it."""
        return Simulation, (self.design, self.population)


def _prepare(simulation: Simulation) -> Simulation:
    return simulation


def _work(simulation: Simulation, chunk: Chunk) -> list[Record]:
    return [
        record
        for number, methods in chunk.trials
        for record in map(simulation.trial(chunk.setting, number).record, methods)
    ]
