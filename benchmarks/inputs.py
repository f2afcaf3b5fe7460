"""The generated inputs. Each kind writes its files into a folder, and has a tiny twin for warming up."""

import json
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Protocol, Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
import tomlkit
from scipy.special import expit

from svyblend.simulation.kern import kern_population

POPULATION = 1e8
MARGIN_LEVELS = (2, 6, 5, 4, 9)


class Inputs(Protocol):
    def __hash__(self) -> int: ...

    def tiny(self) -> Self: ...

    def write(self, folder: Path, generator: np.random.Generator) -> None: ...


@dataclass(frozen=True)
class Survey:
    """A CSV file a sample and `study.toml`. Of every ten covariates six are nominal, two ordinal and two numeric.

    All of them, the outcomes and opting in depend on one hidden trait. The numbers keep the rows distinct.
    """

    probability: int
    opt_in: int
    method: str = "auto"
    replicates: int = 0
    covariates: int = 20
    outcomes: int = 6
    areas: int = 0
    """The levels of one more variable, which is a `covariate`, a `margin`, a `by`, or the `model`'s areas."""
    areas_as: str = ""
    reference: int = 0
    """The rows of a third file, of the population."""
    declared: int | None = None
    """How many of the outcomes the study names, if not all."""
    nonresponse: bool = False
    """Whether the probability file holds everyone drawn, with a `status`."""

    def __str__(self) -> str:
        reference = f", a reference of {self.reference:,}" if self.reference else ""
        return (
            f"{self.method}, {self.probability:,} + {self.opt_in:,}{reference}, {self.replicates} replicates"
        )

    def tiny(self) -> Self:
        most = {
            "probability": 400,
            "opt_in": 600,
            "replicates": 4,
            "covariates": 45,
            "outcomes": 8,
            "areas": 12,
            "reference": 3000,
        }
        return replace(self, **{key: min(getattr(self, key), size) for key, size in most.items()})  # type: ignore[arg-type]

    def write(self, folder: Path, generator: np.random.Generator) -> None:
        probability = self._sample(self.probability, 0, generator)
        probability["weight"] = (
            generator.uniform(0.5, 1.5, self.probability) * POPULATION / (self.probability or 1)
        )
        files = {"probability": probability, "nonprobability": self._sample(self.opt_in, 0.5, generator)}
        files["reference"] = replace(self, outcomes=0)._sample(self.reference, 0, generator)
        sections: dict[str, Any] = {}
        if self.nonresponse:
            chances = 0.5 + 0.2 * (np.asarray(probability["x0"]) == "level 0")
            probability["status"] = np.where(
                generator.random(self.probability) < chances, "complete", "refusal"
            )
            sections["nonresponse"] = {"disposition": "status", "classes": ["x0", "x5", "x6"]}
        for name, columns in files.items():
            if columns["id"]:
                pyarrow.csv.write_csv(pa.table(columns), folder / f"{name}.csv")
        covariates = {f"x{index}": _kind(index) for index in range(self.covariates)}
        margins = {f"x{index}": _levels(index) for index in range(5)}
        if self.areas_as == "covariate":
            covariates["area"] = "nominal"
        if self.areas_as == "margin":
            margins["area"] = _labels(self.areas)
        if self.areas_as == "model":
            sections["areas"] = {"by": "area"}
        if self.probability:
            targets = {name: dict.fromkeys(its, POPULATION / len(its)) for name, its in margins.items()}
            sections["rake"] = {"targets": targets}
        write_study(
            folder,
            self.method,
            self.replicates,
            covariates=covariates,
            outcomes={f"y{index}": "nominal" for index in range(self.outcomes)[: self.declared]},
            estimates={"by": ["area" if self.areas_as == "by" else "x0"]},
            **sections,
        )

    def _sample(self, rows: int, shift: float, generator: np.random.Generator) -> dict[str, Any]:
        trait = generator.normal(shift, 1, rows)
        columns: dict[str, Any] = {"id": _ids(rows)}
        for index in range(self.covariates):
            values, levels = 0.4 * trait + generator.standard_normal(rows), _levels(index)
            codes = (expit(1.6 * values) * len(levels)).astype(np.int64)
            numeric = _kind(index) == "numeric"
            columns[f"x{index}"] = (50 + 10 * values).round(4) if numeric else pa.array(levels).take(codes)
        if self.areas:
            areas = generator.permutation(rows) % self.areas
            columns["area"] = pa.array(_labels(self.areas)).take(areas)
            trait += 0.5 * np.sin(areas) * (self.areas_as == "model")
        for index in range(self.outcomes):
            says_yes = generator.random(rows) < expit(trait - index % 3 / 2)
            columns[f"y{index}"] = pa.array(["no", "yes"]).take(says_yes.astype(np.int8))
        return columns


@dataclass(frozen=True)
class Kern:
    """Scenario D of Kern, Li and Wang, as a study. `grid` holds the parameters that are not tuned."""

    method: str
    grid: tuple[tuple[str, float], ...] = ()
    rows: int = 5000

    def tiny(self) -> Self:
        return replace(self, rows=200)

    def write(self, folder: Path, generator: np.random.Generator) -> None:
        population = pd.DataFrame(kern_population(100_000, generator))
        covariates = [f"X{number}" for number in range(1, 8)]
        for name, slope in (("probability", -0.13), ("nonprobability", 0.17)):
            sizes = np.exp(slope * population["score_D"].to_numpy())
            drawn = np.argsort(generator.exponential(1 / sizes))[: self.rows]
            sample = population.loc[drawn, covariates].assign(id=_ids(self.rows))
            if name == "probability":
                sample["weight"] = sizes.sum() / (self.rows * sizes[drawn])
            sample.to_csv(folder / f"{name}.csv", index=False)
        kinds = dict.fromkeys(covariates, "numeric")
        write_study(folder, self.method, 0, covariates=kinds, pseudo_weights={"grid": dict(self.grid)})


@dataclass(frozen=True)
class Scores:
    """Both samples' propensities, and the probability sample's weights."""

    rows: int = 5000

    def tiny(self) -> Self:
        return replace(self, rows=300)

    def write(self, folder: Path, generator: np.random.Generator) -> None:
        donors, scores = (expit(generator.normal(mean, 1, self.rows)) for mean in (-0.5, 0.5))
        np.save(folder / "scores.npy", [donors, scores, generator.uniform(10, 30, self.rows)])


@dataclass(frozen=True)
class Raking:
    """Five correlated margins coded from 1, their targets, and a base weight `w` with replicates `w1`..."""

    rows: int
    replicates: int = 0

    def tiny(self) -> Self:
        return replace(self, rows=1000, replicates=min(self.replicates, 4))

    def write(self, folder: Path, generator: np.random.Generator) -> None:
        trait, columns, targets = generator.normal(0.5, 1, self.rows), {}, {}
        for index, levels in enumerate(MARGIN_LEVELS):
            position = expit(0.8 * trait + generator.normal(0, 1.5, self.rows))
            columns[f"m{index}"] = 1 + (position * levels).astype(np.int64)
            targets[f"m{index}"] = [POPULATION / levels] * levels
        # rimpy takes no base weights, and is the peer of the job without replicates.
        base = columns["w"] = (
            generator.uniform(0.5, 1.5, self.rows) if self.replicates else np.ones(self.rows)
        )
        for number in range(1, self.replicates + 1):
            columns[f"w{number}"] = base * generator.exponential(1, self.rows)
        pd.DataFrame(columns).to_parquet(folder / "rows.parquet")
        (folder / "targets.json").write_text(json.dumps(targets))


@dataclass(frozen=True)
class Trials:
    """A simulation design: Kern's scenario D under `auto` and `kw-main`."""

    trials: int

    def tiny(self) -> Self:
        return replace(self, trials=10)

    def write(self, folder: Path, generator: np.random.Generator) -> None:
        keys = {"trials": self.trials, "seed": int(generator.integers(2**31))}
        keys |= {"settings": ["D"], "methods": ["auto", "kw-main"]}  # type: ignore[dict-item]
        (folder / "design.json").write_text(json.dumps(keys))


def write_study(folder: Path, method: str, replicates: int, **sections: Any) -> None:
    """With a section for each of the files that the folder has."""
    study = {"study": {"name": "benchmark", "method": method}, "variance": {"replicates": replicates}}
    files = {"probability": {"id": "id", "weight": "weight"}, "nonprobability": {"id": "id"}, "reference": {}}
    for name, keys in files.items():
        if (folder / f"{name}.csv").exists():
            study[name] = {"file": f"{name}.csv", **keys}
    (folder / "study.toml").write_text(tomlkit.dumps(study | sections))


def _kind(index: int) -> str | dict[str, list[str]]:
    return "nominal" if index % 10 < 6 else {"ordinal": _levels(index)} if index % 10 < 8 else "numeric"


def _levels(index: int) -> list[str]:
    return _labels(2 + index % 5)


def _labels(count: int) -> list[str]:
    return [f"level {number}" for number in range(count)]


def _ids(rows: int) -> list[str]:
    """They sort in the order of the rows, so every side's answer has that order."""
    return [f"r{row:07}" for row in range(rows)]
