"""One setting of a design, made ready to draw samples from."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from svyblend.core.tables import NONPROBABILITY, PROBABILITY, ROW_KEY
from svyblend.errors import InputError, Problem, raise_problems
from svyblend.methods.arrays import Floats, Ints
from svyblend.readers.cells import key_of, name_key
from svyblend.simulation.design import design_problem
from svyblend.simulation.estimands import keys_of, true_values
from svyblend.simulation.opt_in import draw_successive, opt_in_measures, row_chances, successive_chances
from svyblend.simulation.population import Population, collecting, generator_for
from svyblend.simulation.probability import ProbabilitySampler
from svyblend.simulation.settings import Design, Method
from svyblend.study.data import Declaration, Ordinal
from svyblend.study.methods import KINDS, PRESETS, serves
from svyblend.study.schema import Study, load_study

# The samples' own columns.
ID, WEIGHT, STRATUM, PSU, VENDOR = (f"sample_{name}" for name in ("id", "weight", "stratum", "psu", "vendor"))
_ALONE = Method(method="auto")


@dataclass(frozen=True)
class DrawnSamples:
    """One trial's samples. Both hold every outcome, whatever a method may see."""

    probability: pd.DataFrame
    nonprobability: pd.DataFrame
    seed: int


class Scenario:
    def __init__(self, design: Design, name: str, population: Population) -> None:
        self.design, self.name = design, name
        setting, place = design.settings[name], f"settings.{name}"
        population = population.deriving(setting.derive, place)
        problems: dict[Problem, None] = {}
        with collecting(problems):
            self.people = _people(design, name, population)
        with collecting(problems):
            where = f"{place}.probability" if setting.probability else "probability"
            self.sampler = ProbabilitySampler(design.probability_of(name), population, where)
        self.vendors, self._careless = {}, {}
        # Without the people, their own problem has been told.
        scored = () if problems else design.scored
        self._yes_no = [
            name
            for name in scored
            if design.scored[name] != "numeric" and len(self.people[name].cat.categories) == 2
        ]
        for vendor, sample in setting.samples.items():
            with collecting(problems):
                where = f"{place}.vendors.{vendor}" if vendor else place
                self.vendors[vendor] = (
                    opt_in_measures(sample, population, where, self._yes_no),
                    sample.size or 0,
                )
                self._careless[vendor] = row_chances(sample.careless or "0", population, f"{where}.careless")
        raise_problems(problems)
        self.studies: dict[str, Study] = {}
        for label, method in ({PROBABILITY: _ALONE} | design.methods).items():
            with collecting(problems):
                self.studies[label] = self._study(label, method)
        raise_problems(problems)
        chances = np.sum([successive_chances(*vendor) for vendor in self.vendors.values()], axis=0)
        self.frame_share = float(np.mean(chances > 0))
        self.has_frame = any(sample.remove or sample.mulrow for sample in setting.samples.values())
        self.truth = true_values(design, self.people, chances)
        self.keys = keys_of(self.truth)
        self._ids: dict[int, Any] = {}

    def draw(self, trial: int) -> DrawnSamples:
        rows, design = self.sampler.draw(self._stream(trial, "probability"))
        return self._samples(trial, self.people, rows, design, self.vendors)

    def _stream(self, trial: int, *names: str) -> np.random.Generator:
        return generator_for(self.design.simulation.seed, self.name, int(trial), *names)

    def _samples(
        self,
        trial: int,
        people: pd.DataFrame,
        rows: Ints,
        design: dict[str, np.ndarray],
        vendors: dict[str, tuple[Floats, int]],
    ) -> DrawnSamples:
        """The probability sample of these rows, and a draw from each vendor's size measures."""
        probability = self._sample(
            people, rows, {f"sample_{name}": values for name, values in design.items()}
        )
        drawn = [
            draw_successive(*each, self._stream(trial, "opt-in", name)) for name, each in vendors.items()
        ]
        names = pd.Categorical(list(vendors)).repeat([len(rows) for rows in drawn])
        columns = {VENDOR: names} if self.design.settings[self.name].vendors else {}
        opt_in, generator = (
            self._sample(people, np.concatenate(drawn), columns),
            self._stream(trial, "careless"),
        )
        chances = np.concatenate(
            [each[rows] for each, rows in zip(self._careless.values(), drawn, strict=True)]
        )
        careless = generator.random(len(chances)) < chances
        for name in self._yes_no if careless.any() else ():
            codes = np.where(careless, generator.integers(0, 2, len(careless)), opt_in[name].array.codes)
            opt_in[name] = pd.Categorical.from_codes(codes, dtype=opt_in[name].dtype)
        return DrawnSamples(probability, opt_in, int(self._stream(trial, "study").integers(2**31)))

    def unasked(self, method: str, trial: int) -> tuple[tuple[str, ...], tuple[str, ...]]:
        """The outcomes that this method finds missing from the probability sample, and from the opt-in sample."""
        names = tuple(name for name in self.design.scored if name not in self.studies[method].covariates)
        asked = "both" if method == PROBABILITY else self.design.simulation.outcomes_in
        if asked == "in-turn":
            return names[trial % max(len(names), 1) :][:1], ()
        return names if asked == NONPROBABILITY else (), names if asked == PROBABILITY else ()

    def study(self, method: str, seed: int, trial: int) -> Study:
        study = self.studies[method]
        update: dict[str, Any] = {"study": study.study.model_copy(update={"seed": seed})}
        if self.design.simulation.outcomes_in == "in-turn":
            update["outcomes"] = study.outcomes | {
                name: self.design.scored[name] for name in self.unasked(method, trial)[0]
            }
        return study.model_copy(update=update)

    def _sample(self, people: pd.DataFrame, rows: np.ndarray, columns: dict[str, Any]) -> pd.DataFrame:
        if (size := len(rows)) not in self._ids:
            self._ids[size] = pd.array(
                [f"{number:0{len(str(size))}}" for number in range(1, size + 1)], "str"
            )
        variables = {name: column.array.take(rows) for name, column in people.items()}
        return pd.DataFrame({ID: self._ids[size], **columns, **variables}, copy=False)

    def _study(self, label: str, method: Method) -> Study:
        design, sampling, preset = self.design, self.sampler.design, method.method or label
        margins = {name: self.people[name].value_counts(sort=False).to_dict() for name in sampling.rake}
        kind = method.pseudo_weights.get("kind", PRESETS[preset]["pseudo_weights"]["kind"])
        by_vendor = (
            design.settings[self.name].vendors
            and method.by_vendor
            and kind in KINDS
            and serves(kind, "vendors")
        )
        replicates = design.simulation.replicates if method.replicates is None else method.replicates
        # The jackknife has as many replicates as the design gives it.
        counted = replicates == 0 or method.variance.get("method", "bootstrap") == "bootstrap"
        keys = {
            "study": {"name": design.simulation.name, "method": preset},
            "probability": {
                "id": ID,
                "weight": WEIGHT,
                "strata": STRATUM if sampling.strata else None,
                "psu": PSU if sampling.clusters else None,
            },
            "nonprobability": {"id": ID, "vendor": VENDOR if by_vendor else None},
            "covariates": method.covariates or design.covariates,
            "outcomes": design.outcomes,
            # The other methods' covariates are in the samples too, but are no questions.
            "questions": {
                "ignore": [name for name in self.people if name not in (*design.scored, *design.estimates.by)]
            },
            "rake": ({"targets": margins} if margins else {}) | method.rake,
            "estimates": {"by": design.estimates.by, "quantiles": []},
            "variance": method.variance | ({"replicates": replicates} if counted else {}),
        } | method.model_dump(include={"select", "pseudo_weights", "composite"})
        if method.tracker:
            keys["tracker"] = {}
        if method.areas:
            keys |= {"reference": {}, "areas": {"by": design.estimates.by}}
        if PROBABILITY in (label, method.areas):
            del keys["nonprobability"]
        try:
            return load_study(keys)
        except InputError as error:
            found = (
                design_problem(f"methods.{label}: {problem.message}", problem.hint)
                for problem in error.problems
            )
            raise InputError(*found) from None


def _people(design: Design, setting: str, population: Population) -> pd.DataFrame:
    """The columns that a trial's samples carry, as numbers or categoricals."""
    raking = design.probability_of(setting).rake
    sections: dict[str, Any] = {
        "covariates": design.covariates,
        **{f"methods.{name}.covariates": method.covariates for name, method in design.methods.items()},
        "outcomes": design.outcomes,
        "undeclared": design.undeclared,
        "estimates.by": dict.fromkeys(design.estimates.by),
        "probability.rake": dict.fromkeys(raking),
    }
    columns: dict[str, Any] = {}
    kinds: dict[str, Declaration] = {}
    problems: dict[Problem, None] = {}
    for place, declared in sections.items():
        for name, kind in declared.items():
            if name not in kinds:
                kinds[name] = kind or "nominal"
                with collecting(problems):
                    gaps = None if name in design.scored else design.population.gaps
                    columns[name] = _variable(population, name, kinds[name], gaps, place)
            elif kind != kinds[name] and (kind is not None or kinds[name] == "numeric"):
                hint = "Give it one kind. Groups and raking variables need levels, which cut() can make."
                problems[design_problem(f"{place} has {name!r} as another kind than before.", hint)] = None
    for name in raking:
        if name in columns and (count := int(pd.isna(columns[name]).sum())):
            hint = "List it under population.complete, or set population.gaps."
            problems[design_problem("A raking variable has gaps.", hint, column=name, count=count)] = None
    raise_problems(problems)
    return pd.DataFrame(columns, copy=False)


def _variable(population: Population, name: str, kind: Declaration, gaps: str | None, place: str) -> Any:
    values = population.column(name, place)
    if name in ROW_KEY or name_key(name) in (ID, WEIGHT, STRATUM, PSU, VENDOR):
        hint = f'Give it another name under [population.derive], as in my_{name_key(name)} = "{name}".'
        raise InputError(
            design_problem(f"{place}: The name is taken by the samples' own columns.", hint, column=name)
        )
    if pd.isna(values).all():
        raise InputError(design_problem(f"{place}: The column is empty.", "Leave it out.", column=name))
    if kind == "numeric":
        if values.dtype == object or np.isinf(values).any():
            hint = 'Mend the file, or declare it "nominal".'
            raise InputError(design_problem(f"{place}: The column is not all numbers.", hint, column=name))
        return values.astype(np.float64)
    levels = population.levels(name, place)
    if isinstance(kind, Ordinal):
        order = {key_of(level): place for place, level in enumerate(kind.ordinal)}
        if others := tuple(level for level in levels.categories if key_of(level) not in order):
            message = f"{place}: The column has levels that its list lacks."
            raise InputError(design_problem(message, "Add or recode them.", column=name, examples=others[:5]))
        return levels.reorder_categories(sorted(levels.categories, key=lambda level: order[key_of(level)]))
    if gaps and levels.isna().any():
        levels = levels.set_categories(list(dict.fromkeys([*levels.categories, gaps]))).fillna(gaps)
    return levels
