"""A synthetic population with known true values, two samples drawn from it, and their study."""

import tomllib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from svyblend.errors import InputError, Problem, raise_problems
from svyblend.methods.arrays import Floats

REGIONS = ("North", "East", "South", "West")
AREAS = ("City", "Suburb", "Rural")
AGE_GROUPS = ("18-29", "30-44", "45-64", "65+")
EDUCATION = ("High school or less", "Some college", "Bachelor's degree", "Postgraduate")
INCOME = ("Under 30k", "30k-60k", "60k-100k", "Over 100k")
HEALTH = ("Fair or poor", "Good", "Excellent")
MARGINS = ("sex", "age_group", "education", "region")
NEIGHBOURHOOD_SIZE = 100
INTERVIEWS_PER_NEIGHBOURHOOD = 8

STUDY = """\
# An example study on synthetic data. Edit it, then run: svyblend run study.toml

[study]
name = "community-health"
seed = {seed}
method = "auto"              # or matching, kw-gbm, ipsw-main, ...; `svyblend compare` tries several

[probability]                # the reference: a stratified, clustered address sample
file = "probability.csv"
id = "case_id"
weight = "base_weight"
strata = "stratum"
psu = "neighbourhood"

[nonprobability]             # an opt-in web panel: younger, better educated and more online
file = "opt_in.csv"
id = "respondent_id"

[covariates]                 # asked in both samples; an empty cell is a missing answer
sex = "nominal"
age_group = {{ ordinal = ["18-29", "30-44", "45-64", "65+"] }}
education = {{ ordinal = ["High school or less", "Some college", "Bachelor's degree", "Postgraduate"] }}
income = {{ ordinal = ["Under 30k", "30k-60k", "60k-100k", "Over 100k"] }}
region = "nominal"
area = "nominal"
household_size = "numeric"
hours_online = "numeric"

[outcomes]
flu_vaccine = "nominal"
smoker = "nominal"
health = {{ ordinal = ["Fair or poor", "Good", "Excellent"] }}
sleep_hours = "numeric"
volunteers = "nominal"       # volunteers also join panels, and no covariate corrects for that
telehealth = "nominal"       # asked only in the opt-in sample

[rake]
targets = "margins.csv"      # population totals: variable, level, total

[estimates]
by = ["sex", "age_group"]

[variance]
replicates = 200             # 0 gives weights and point estimates only

[disclosure]                 # what only you know, for the report's methods statement
sponsor = "none (the data are synthetic)"
population = "the adults of a simulated region"
probability.recruitment = "neighbourhoods drawn within strata of region and area, then adults within them"
nonprobability.recruitment = "simulated self-selection into a web panel"
"""


@dataclass(frozen=True)
class Demo:
    probability: pd.DataFrame
    nonprobability: pd.DataFrame
    margins: pd.DataFrame
    truth: pd.DataFrame
    """The population's shares and means: outcome, level, truth."""
    study_text: str

    @property
    def study(self) -> dict[str, Any]:
        """A fresh copy of the study for `svyblend.weight`, which needs no files."""
        keys = tomllib.loads(self.study_text)
        del keys["probability"]["file"], keys["nonprobability"]["file"]
        keys["rake"]["targets"] = {
            variable: dict(zip(rows["level"], rows["total"], strict=True))
            for variable, rows in self.margins.groupby("variable", sort=False)
        }
        return keys

    def write(self, directory: Path) -> Path:
        """Write the files and return the study's path. A file with other contents is never replaced."""
        frames = {
            "probability.csv": self.probability,
            "opt_in.csv": self.nonprobability,
            "margins.csv": self.margins,
            "truth.csv": self.truth,
        }
        texts = {name: frame.to_csv(index=False, lineterminator="\n") for name, frame in frames.items()}
        files = {directory / name: text.encode() for name, text in texts.items()}
        files[directory / "study.toml"] = self.study_text.encode()
        if directory.exists() and not directory.is_dir():
            raise InputError(Problem("not-a-folder", "It is a file.", "Name a folder.", file=str(directory)))
        raise_problems(
            Problem(
                "demo-file-exists",
                "It exists and is not the demo's own file, so nothing was written.",
                "Give the demo another folder. To run a study that you edited, use `svyblend run`.",
                file=str(path),
            )
            for path, content in files.items()
            if (path.exists() or path.is_symlink()) and not (path.is_file() and path.read_bytes() == content)
        )
        directory.mkdir(parents=True, exist_ok=True)
        for path, content in files.items():
            if not path.exists():
                path.write_bytes(content)
        return directory / "study.toml"


def make_demo(probability_size: int = 1000, nonprobability_size: int = 4000, seed: int = 2027) -> Demo:
    """The population grows with the samples. The probability sample needs at least 48 rows."""
    generator = np.random.default_rng(seed)
    size = max(60_000, 20 * (probability_size + nonprobability_size))
    people = population(size // NEIGHBOURHOOD_SIZE, generator)
    probability = probability_sample(people, probability_size, generator)
    nonprobability = _opt_in_sample(people, nonprobability_size, generator)
    return Demo(probability, nonprobability, margins_of(people), _truth(people), STUDY.format(seed=seed))


def margins_of(people: pd.DataFrame) -> pd.DataFrame:
    return pd.DataFrame(
        [(name, *total) for name in MARGINS for total in people[name].value_counts(sort=False).items()],
        columns=["variable", "level", "total"],
    )


def population(neighbourhoods: int, generator: np.random.Generator) -> pd.DataFrame:
    size = neighbourhoods * NEIGHBOURHOOD_SIZE
    home = np.arange(size) // NEIGHBOURHOOD_SIZE

    def noise(spread: float = 1.0) -> Floats:
        return generator.normal(0, spread, size)

    def graded(score: Floats, shares: tuple[float, ...], levels: tuple[str, ...]) -> pd.Categorical:
        return pd.Categorical.from_codes(np.searchsorted(np.quantile(score, shares), score), levels)

    def yes_no(logit: Floats) -> pd.Categorical:
        return pd.Categorical.from_codes((generator.logistic(size=size) < logit).astype(int), ["No", "Yes"])

    region = generator.choice(4, neighbourhoods, p=[0.19, 0.22, 0.36, 0.23])[home]
    area = generator.choice(3, neighbourhoods, p=[0.34, 0.44, 0.22])[home]
    rural = area == 2
    # Neighbours resemble each other, which is what makes clustering cost precision.
    affluence = generator.normal(0, 0.35, neighbourhoods)[home] - 0.3 * rural + 0.15 * (area == 1)
    age = np.floor(18 + 72 * generator.beta(1.25, 1.75, size) + 3 * rural)
    older = (age - 48) / 18
    female = generator.random(size) < 0.51 + 0.015 * older
    schooling = affluence + noise() - 0.1 * older**2
    means = 0.5 * schooling + affluence - 0.25 * older**2 + noise(0.8)
    online = -0.45 * older + 0.25 * schooling - 0.2 * rural + noise(0.7)
    civic = 0.3 * schooling + noise()
    smoker = yes_no(-1.8 - 0.6 * schooling - 0.25 * means + 0.3 * rural - 0.3 * female - 0.2 * older**2)
    vigour = 0.35 * means - 0.45 * older - 0.5 * smoker.codes + noise()
    household = 1 + generator.poisson(np.exp(0.5 - 0.25 * older - 0.2 * older**2))
    return pd.DataFrame(
        {
            "stratum": 1 + 3 * region + area,
            "neighbourhood": 1 + home,
            "response_score": 0.25 * older + 0.15 * female + 0.15 * schooling,
            "opt_in_score": 0.55 * online + 0.25 * schooling + 0.35 * female + 0.35 * civic - 0.2 * means,
            "sex": pd.Categorical.from_codes(1 - female, ["Female", "Male"]),
            "age_group": pd.Categorical.from_codes(np.digitize(age, [30, 45, 65]), AGE_GROUPS),
            "education": graded(schooling, (0.37, 0.65, 0.87), EDUCATION),
            "income": graded(means, (0.22, 0.48, 0.73), INCOME),
            "region": pd.Categorical.from_codes(region, REGIONS),
            "area": pd.Categorical.from_codes(area, AREAS),
            "household_size": household,
            "hours_online": np.round(2 * np.minimum(np.exp(1.05 + 0.6 * online), 16)) / 2,
            "flu_vaccine": yes_no(-0.3 + 0.65 * older + 0.35 * schooling + 0.25 * female + 0.3 * affluence),
            "smoker": smoker,
            "health": graded(vigour, (0.18, 0.74), HEALTH),
            "sleep_hours": np.round(2 * (7 + 0.15 * older - 0.25 * online + 0.1 * means + noise(0.9))) / 2,
            "volunteers": yes_no(-1.2 + 1.3 * civic + 0.2 * female),
            "telehealth": yes_no(-0.9 + 0.7 * online + 0.35 * female + 0.2 * means + 0.3 * older),
        }
    )


def draw(scores: pd.Series, count: int, generator: np.random.Generator) -> pd.Index:
    """One by one without replacement, in proportion to exp(score)."""
    return (scores + generator.gumbel(size=len(scores))).nlargest(count).index


def probability_sample(people: pd.DataFrame, size: int, generator: np.random.Generator) -> pd.DataFrame:
    """Rural strata are oversampled, which the base weights undo. Nonresponse is left to the raking."""
    frame = people.iloc[::NEIGHBOURHOOD_SIZE]
    rates = frame["area"].map({"City": 1.0, "Suburb": 1.0, "Rural": 1.6}).astype(float)
    shares = rates.groupby(frame["stratum"]).sum() / rates.sum()
    drawn = np.maximum(2, np.round(shares * size / INTERVIEWS_PER_NEIGHBOURHOOD)).astype(int)
    homes = np.concatenate(
        [
            generator.choice(rows.index, drawn[stratum], replace=False)
            for stratum, rows in frame.groupby("stratum")
        ]
    )
    interviews = generator.permutation([len(part) for part in np.array_split(np.arange(size), len(homes))])
    scores = people["response_score"]
    rows = [
        draw(scores.iloc[first : first + NEIGHBOURHOOD_SIZE], count, generator)
        for first, count in zip(homes, interviews, strict=True)
    ]
    sample = people.loc[np.concatenate(rows)].drop(columns="telehealth")
    per_home = (people["stratum"].value_counts() / drawn)[sample["stratum"]].to_numpy()
    sample.insert(2, "base_weight", np.round(per_home / np.repeat(interviews, interviews), 4))
    return _interviewed(sample, "case_id", 0.09, generator)


def _opt_in_sample(people: pd.DataFrame, size: int, generator: np.random.Generator) -> pd.DataFrame:
    sample = people.loc[draw(people["opt_in_score"], size, generator)]
    return _interviewed(sample.drop(columns=["stratum", "neighbourhood"]), "respondent_id", 0.06, generator)


def _interviewed(
    sample: pd.DataFrame, id_column: str, income_refusals: float, generator: np.random.Generator
) -> pd.DataFrame:
    """As a survey file looks: ids from 1, plain text, and some answers missing."""
    sample = sample.drop(columns=["response_score", "opt_in_score"]).reset_index(drop=True)
    sample = sample.astype(dict.fromkeys(sample.select_dtypes("category").columns, "str"))
    for name, rate in {"income": income_refusals, "hours_online": 0.02, "sleep_hours": 0.02}.items():
        sample[name] = sample[name].mask(generator.random(len(sample)) < rate)
    sample.insert(0, id_column, np.arange(1, len(sample) + 1))
    return sample


def _truth(people: pd.DataFrame) -> pd.DataFrame:
    rows: list[tuple[str, str | None, float]] = []
    for name, kind in tomllib.loads(STUDY.format(seed=0))["outcomes"].items():
        if kind == "numeric":
            rows.append((name, None, people[name].mean()))
        else:
            rows += [
                (name, *share) for share in people[name].value_counts(normalize=True, sort=False).items()
            ]
    return pd.DataFrame(rows, columns=["outcome", "level", "truth"])
