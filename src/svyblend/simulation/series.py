"""A setting whose every trial is a series of waves, as a tracker fields them."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from svyblend.errors import raise_problems, suggest
from svyblend.methods.arrays import Floats, Ints
from svyblend.simulation.design import design_problem
from svyblend.simulation.estimands import keys_of, true_values
from svyblend.simulation.opt_in import opt_in_measures
from svyblend.simulation.population import Population, generator_for
from svyblend.simulation.scenario import ID, DrawnSamples, Scenario
from svyblend.simulation.settings import MAX_WAVES, Design, Event, Series

CHANGES, SINGLED_OUT = "changes", "singled out"


class SeriesScenario(Scenario):
    """The true values move in the same way in every trial. Each trial draws its own drift.

    `truth` has the scored waves in turn: each one's levels, and then its changes if the wave before is scored too.
    """

    def __init__(self, design: Design, name: str, population: Population) -> None:
        super().__init__(design, name, population)
        series = design.settings[name].series
        assert series is not None
        self.series, self.scored = series, series.scored or list(range(1, series.waves + 1))
        raise_problems(
            design_problem(f"settings.{name}.series: {text}", hint) for text, hint in self._faults(series)
        )
        population = population.deriving(design.settings[name].derive, f"settings.{name}")
        self._swapped = {
            vendor: (
                opt_in_measures(sample, population, f"settings.{name}.{vendor}.swap", self._yes_no),
                sample.size or 0,
            )
            for vendor, sample in design.settings[name].samples.items()
        }
        self._people = list(self._moving_people())
        self.everyone = self.truth["by"].isna().to_numpy()
        self.truth = pd.concat(self._truths(), ignore_index=True)

    def waves(self, trial: int) -> Iterator[DrawnSamples]:
        series, generator = self.series, self._stream(trial, "series")
        biases, rows = np.zeros(len(self.design.scored)), np.empty(0, int)
        for number, people in enumerate(self._people, 1):
            fresh, columns = self.sampler.draw(generator)
            rows = _rotated(rows, fresh, series.returning, generator)
            vendors = self._swapped if number >= (series.swap or np.inf) else self.vendors
            samples = self._samples(trial * MAX_WAVES + number, people, rows, columns, vendors)
            probability, opt_in = samples.probability, samples.nonprobability
            biases += generator.normal(0, series.drift, len(biases))
            for name, bias in zip(self.design.scored, biases, strict=True):
                if moved := bias + _size(series.jump, name, number):
                    shift = moved * np.nanstd(_numbers(people[name]))
                    opt_in[name] = _shifted(opt_in[name], shift, generator.random(len(opt_in)))
            # The population is small, so those who come again by chance get new ids, as if they were others.
            probability[ID] = (
                pd.array(rows.astype(str), "str") if series.returning else f"{number}-" + probability[ID]
            )
            yield replace(samples, nonprobability=opt_in.assign(**{ID: f"{number}-" + opt_in[ID]}))

    def _faults(self, series: Series) -> Iterator[tuple[str, str]]:
        sampling = self.sampler.design
        if series.returning and (
            sampling.strata or sampling.clusters or sampling.selection or sampling.coefficients
        ):
            yield "returning needs a simple random probability sample.", "Remove one of the two."
        for event in filter(None, (series.jump, series.rise)):
            if event.outcome not in self.design.scored:
                yield f"There is no outcome {event.outcome!r}.", suggest(event.outcome, self.design.scored)
        if self.design.simulation.outcomes_in != "both":
            yield "A series needs the outcomes in both samples.", "Remove simulation.outcomes_in."

    def _moving_people(self) -> Iterator[pd.DataFrame]:
        series, generator = self.series, generator_for(self.design.simulation.seed, self.name, "true values")
        uniform = generator.random((len(self.design.scored), len(self.people)))
        walks = generator.normal(0, series.moves, (series.waves, len(uniform))).cumsum(axis=0)
        for number, walk in enumerate(walks, 1):
            moved = {}
            for (name, kind), step, own in zip(self.design.scored.items(), walk, uniform, strict=True):
                spread = 2 * np.nanstd(_numbers(self.people[name]))
                shift = step * spread ** (1 if kind == "numeric" else 2) + _size(series.rise, name, number)
                moved[name] = _shifted(self.people[name], shift, own)
            yield self.people.assign(**moved)

    def _truths(self) -> Iterator[pd.DataFrame]:
        singled_out, before = [event.outcome for event in (self.series.jump, self.series.rise) if event], None
        for number in self.scored:
            truth = true_values(self.design, self._people[number - 1], np.ones(len(self.people)))
            assert keys_of(truth) == self.keys
            overall = (
                truth["truth"]
                .where(self.everyone)
                .groupby([truth["outcome"], truth["level"].fillna("")])
                .transform("max")
            )
            truth = truth.assign(
                wave=number,
                scope=np.where(
                    self.everyone,
                    np.where(truth["outcome"].isin(singled_out), SINGLED_OUT, "population"),
                    "groups",
                ),
                known_bias=np.nan,
                # Every answer counts alike in a sum of errors, however rare it is.
                unit=truth["unit"].where(
                    truth["level"].isna(),
                    2 * np.sqrt(overall.clip(0.001, 0.999) * (1 - overall.clip(0.001, 0.999))),
                ),
            )
            yield truth
            if before is not None and number - 1 in self.scored:
                scopes = np.where(truth["scope"] == SINGLED_OUT, f"{SINGLED_OUT} {CHANGES}", CHANGES)
                yield truth.assign(scope=scopes, truth=truth["truth"] - before["truth"])[self.everyone]
            before = truth


def _size(event: Event | None, outcome: str, wave: int) -> float:
    return event.size if event and event.outcome == outcome and wave >= event.wave else 0.0


def _numbers(column: pd.Series) -> Floats:
    """A number's values, or whether a variable has its last level."""
    if not isinstance(column.dtype, pd.CategoricalDtype):
        return column.to_numpy()
    codes = column.array.codes
    return np.where(codes < 0, np.nan, codes == len(column.cat.categories) - 1)


def _shifted(column: pd.Series, shift: float, uniform: Floats) -> pd.Series | pd.Categorical:
    """A number with its mean moved by `shift`, or a variable with the share of its last level moved."""
    if not isinstance(column.dtype, pd.CategoricalDtype):
        return column + shift
    values, last = _numbers(column), len(column.cat.categories) - 1
    movers = values == (shift < 0)
    moved = movers & (uniform * movers.sum() < abs(shift) * np.count_nonzero(~np.isnan(values)))
    return pd.Categorical.from_codes(
        np.where(moved, 0 if shift < 0 else last, column.array.codes), dtype=column.dtype
    )


def _rotated(before: Ints, fresh: Ints, returning: float, generator: np.random.Generator) -> Ints:
    kept = generator.permutation(before)[: round(returning * len(before))]
    return (
        np.r_[kept, generator.permutation(np.setdiff1d(fresh, kept))[: len(fresh) - len(kept)]]
        if len(kept)
        else fresh
    )
