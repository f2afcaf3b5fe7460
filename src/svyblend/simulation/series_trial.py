"""One trial of a series: the real recipe on each wave in turn, with the earlier waves as its history."""

import numpy as np
import pandas as pd

from svyblend.analysis.trend import WaveEstimates, trend_table
from svyblend.core.stage import Tables
from svyblend.history import LEARNED_TABLES, history_of
from svyblend.methods.arrays import Floats
from svyblend.simulation.estimands import KEY, VALUES, aligned
from svyblend.simulation.series import SeriesScenario
from svyblend.simulation.trial import Record, Trial
from svyblend.study.schema import Study

_CHANGE_VALUES = ["change", "change_se", "change_lower", "change_upper"]


class SeriesTrial(Trial):
    """A wave that is not scored is taken only as far as its gaps, which are all that later waves need."""

    scenario: SeriesScenario

    def __init__(self, scenario: SeriesScenario, number: int) -> None:
        self.scenario, self.number, self.seconds = scenario, number, {}
        self._waves = [Trial(scenario, number, samples) for samples in scenario.waves(number)]

    def measure(self, method: str) -> Record:
        scenario, scored = self.scenario, self.scenario.scored
        history: list[tuple[Study, Tables]] = []
        found: list[WaveEstimates] = []
        self.seconds = {}
        for number, wave in enumerate(self._waves[: scored[-1]], 1):
            study = scenario.study(method, wave.samples.seed, self.number)
            if study.tracker and number in scenario.series.opt_in_only:
                study = study.model_copy(update={"probability": None})
            if not (study.tracker or number in scored):
                continue
            earlier = history_of(study, history) if study.tracker else {}
            tables = wave.run(study, earlier, until=None if number in scored else "track", skip=("diagnose",))
            history.append((study, {name: tables[name] for name in LEARNED_TABLES if name in tables}))
            self.seconds[f"wave {number}"] = sum(wave.seconds.values())
            if number in scored:
                found.append(WaveEstimates.stored(tables, tables["estimates"]))
        trend = trend_table(found, study.estimates.confidence)
        return {
            "values": np.concatenate([self._values(trend, place) for place in range(len(scored))]).ravel()
        }

    def _values(self, trend: pd.DataFrame, place: int) -> Floats:
        scenario, rows = self.scenario, trend[trend["wave"] == place + 1]
        levels = aligned(rows, scenario.keys)
        if scenario.scored[place] - 1 not in scenario.scored:
            return levels
        changes = rows[[*KEY, *_CHANGE_VALUES]].set_axis([*KEY, *VALUES], axis=1)
        return np.vstack([levels, aligned(changes, scenario.keys)[scenario.everyone]])
