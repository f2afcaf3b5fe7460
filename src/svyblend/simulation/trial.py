"""One trial: the real recipe on one pair of samples, for each method."""

import time
import traceback
from collections.abc import Collection
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from svyblend.core.stage import ChunkedStage, Outputs, Stage, Tables
from svyblend.core.tables import NONPROBABILITY, PROBABILITY
from svyblend.errors import SvyblendError
from svyblend.parallel.workers import Workers
from svyblend.recipe import build_recipe, run_stages
from svyblend.simulation.estimands import aligned
from svyblend.simulation.scenario import DrawnSamples, Scenario
from svyblend.study.schema import Study

Record = dict[str, Any]
"""One method's result in one trial. `values` holds the `VALUES` of each estimand, flattened."""

_SERIAL = Workers(1)


class Trial:
    def __init__(self, scenario: Scenario, number: int, samples: DrawnSamples | None = None) -> None:
        self.scenario, self.number = scenario, number
        self.samples = samples or scenario.draw(number)
        self.seconds: dict[str, float] = {}
        """The last method's CPU time in each stage. A shared stage counts for every method that uses it."""
        self._done: list[tuple[tuple, Outputs, float]] = []
        self._views: dict[tuple, Outputs] = {}

    def tables(self, method: str) -> Outputs:
        """Every table of one method."""
        study = self.scenario.study(method, self.samples.seed, self.number)
        unasked = self.scenario.unasked(method, self.number)
        return self.run(study, {}, unasked, skip=["diagnose"] if method == PROBABILITY else [])

    def run(
        self,
        study: Study,
        history: Tables,
        unasked: tuple[tuple[str, ...], tuple[str, ...]] = ((), ()),
        *,
        skip: Collection[str] = (),
        until: str | None = None,
    ) -> Outputs:
        """The undeclared outcomes are estimated, but get no outcome model. `skip` and `until` name stages."""
        validate, *stages = build_recipe(study.model_copy(update={"outcomes": self.scenario.design.scored}))
        estimating = [stage for stage in stages if stage.name in ("estimate", "areas")]
        self.seconds = {}
        tables = {**self._files(unasked), **history}
        tables |= {"raw_reference": self.scenario.people} if study.reference else {}
        validated = self._run(validate, tables)
        tables |= validated | self._declared(validated, tuple(study.outcomes))
        for stage in stages:
            if stage not in estimating and stage.name not in skip:
                tables |= self._run(stage, tables)
            if stage.name == until:
                return tables
        tables |= validated
        for stage in estimating:
            tables |= self._run(stage, tables)
        return tables

    def record(self, method: str) -> Record:
        record: Record = {"setting": self.scenario.name, "method": method, "trial": self.number}
        try:
            record |= self.measure(method)
        except MemoryError:
            raise
        except Exception as error:
            record |= _cause(error)
        return record | {"seconds": sum(self.seconds.values())}

    def measure(self, method: str) -> Record:
        tables = self.tables(method)
        record = _diagnostics(tables) if "balance" in tables and "pseudo_weights" in tables else {}
        # An area model's rows come last, and so stand in place of the weights' own.
        estimates = pd.concat([tables[name] for name in ("estimates", "area_estimates") if name in tables])
        if self.scenario.design.simulation.outcomes_in == "in-turn" and method != PROBABILITY:
            estimates = estimates[estimates["outcome"].isin(self.scenario.unasked(method, self.number)[0])]
        return record | {"values": aligned(estimates, self.scenario.keys).ravel()}

    def _run(self, stage: Stage, tables: Tables) -> Outputs:
        """A stage is pure, so equal settings on the very same tables need no second run."""
        inputs = [(name, id(tables[name])) for name in stage.input_names(tables)]
        key = (stage if isinstance(stage, ChunkedStage) else type(stage), inputs, stage.settings)
        found = next((done for done in self._done if done[0] == key), None)
        if found is None:
            start = time.process_time()
            after = run_stages([stage], tables, _SERIAL)
            outputs = {name: table for name, table in after.items() if tables.get(name) is not table}
            self._done.append(found := (key, outputs, time.process_time() - start))
        self.seconds[stage.name] = found[2]
        return found[1]

    def _declared(self, validated: Tables, names: tuple[str, ...]) -> Outputs:
        """The outcome tables as if only these outcomes had been declared."""
        outcomes, levels = validated["outcomes"], validated["outcome_levels"]
        if (key := (id(outcomes), names)) not in self._views:
            self._views[key] = {
                "outcomes": outcomes[["source", "id", *names]],
                "outcome_levels": levels[levels["variable"].isin(names)].reset_index(drop=True),
            }
        return self._views[key]

    def _files(self, unasked: tuple[tuple[str, ...], tuple[str, ...]]) -> Outputs:
        if unasked not in self._views:
            self._views[unasked] = {
                "raw_probability": self.samples.probability.drop(columns=list(unasked[0])),
                "raw_nonprobability": self.samples.nonprobability.drop(columns=list(unasked[1])),
            }
        return dict(self._views[unasked])


def _diagnostics(tables: Tables) -> Record:
    weights = tables["weights"]
    opt_in, blend = (weights["source"] == NONPROBABILITY).to_numpy(), weights["weight"].to_numpy()
    pseudo = weights["pseudo_weight"].to_numpy()[opt_in]
    return {
        "cv": pseudo.std(ddof=1) / pseudo.mean(),
        "balance": np.nanmean(np.abs(tables["balance"]["smd_after"].to_numpy(np.float64))),
        "opt_in_share": blend[opt_in].sum() / blend.sum(),
    }


def _cause(error: Exception) -> Record:
    if isinstance(error, SvyblendError):
        return {"failure": error.problems[0].code, "message": str(error.problems[0])}
    # Another library's message might hold a respondent's value, so only the place is kept.
    frame = traceback.extract_tb(error.__traceback__)[-1]
    place = f"{Path(frame.filename).name}, line {frame.lineno}"
    return {"failure": "unexpected", "message": f"{type(error).__name__} in {place}."}
