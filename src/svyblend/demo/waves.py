"""Six waves of a synthetic tracking survey, in files as they come from the field."""

from pathlib import Path

import numpy as np
import pandas as pd
import pyreadstat

from svyblend.demo.survey import draw, margins_of, population, probability_sample
from svyblend.errors import InputError, Problem

WAVES = tuple(f"2027-{month:02}" for month in range(1, 7))
RESENT, NEW_SOURCES = WAVES[1], WAVES[4]
PANEL_SIZE, VENDOR_SIZE, NEIGHBOURHOODS = 600, 500, 600
LABELLED = ["sex", "age_group", "education", "region", "flu_vaccine", "smoker"]
REFUSED = 9


def write_waves(directory: Path, seed: int = 2027) -> list[Path]:
    """Only vaccination changes: it rises in the second wave and in the last. The second wave's opt-in file is
    first sent with a fault, and one vendor changes its sources in the fifth.
    """
    if directory.exists() and (not directory.is_dir() or any(directory.iterdir())):
        message, hint = "It is not an empty folder, so nothing was written.", "Name a new folder."
        raise InputError(Problem("demo-file-exists", message, hint, file=str(directory)))
    generator = np.random.default_rng(seed)
    people = population(NEIGHBOURHOODS, generator)
    for wave in WAVES:
        (folder := directory / wave).mkdir(parents=True)
        _write_panel(people, folder / "panel.sav", generator)
        opt_in = _opt_in(people, wave, generator)
        if wave == RESENT:
            opt_in.to_csv(folder / "opt_in_resent.csv", sep=";", decimal=",", index=False)
            opt_in = pd.concat([opt_in, opt_in.tail(25)])
        opt_in.to_csv(folder / "opt_in.csv", sep=";", decimal=",", index=False)
        if wave in (WAVES[0], WAVES[-2]):
            people["flu_vaccine"] = people["flu_vaccine"].mask(generator.random(len(people)) < 0.2, "Yes")
    margins_of(people).to_excel(directory / "targets.xlsx", index=False, engine="xlsxwriter")
    return sorted(path for path in directory.rglob("*") if path.is_file())


def _write_panel(people: pd.DataFrame, path: Path, generator: np.random.Generator) -> None:
    sample = probability_sample(people, PANEL_SIZE, generator).rename(columns={"neighbourhood": "psu"})
    sample = sample[["case_id", "stratum", "psu", "base_weight", *LABELLED, "sleep_hours"]]
    sample["case_id"] = f"P{path.parent.name}-" + sample["case_id"].astype(str)
    sample["smoker"] = sample["smoker"].mask(generator.random(len(sample)) < 0.02)
    labels = {name: dict(enumerate(people[name].cat.categories, 1)) for name in LABELLED}
    for name, texts in labels.items():
        sample[name] = sample[name].map({text: code for code, text in texts.items()}).fillna(REFUSED)
    pyreadstat.write_sav(
        sample,
        path,
        variable_value_labels={name: texts | {REFUSED: "Refused"} for name, texts in labels.items()},
        missing_ranges={name: [REFUSED] for name in LABELLED},
    )


def _opt_in(people: pd.DataFrame, wave: str, generator: np.random.Generator) -> pd.DataFrame:
    """Birch draws smokers and the unvaccinated, which no covariate shows. Its new sources lean the other way."""
    skew = 1.2 * (people["smoker"] == "Yes") + 0.8 * (people["flu_vaccine"] == "No")
    skew *= -1 if wave >= NEW_SOURCES else 1
    by_vendor = {"Alder": people["opt_in_score"] / 2, "Birch": people["opt_in_score"] / 2 + skew}
    parts = [
        people.loc[draw(scores, VENDOR_SIZE, generator), [*LABELLED, "sleep_hours"]].assign(Vendor=vendor)
        for vendor, scores in by_vendor.items()
    ]
    sample = pd.concat(parts, ignore_index=True).astype(dict.fromkeys(LABELLED, "str"))
    sample.insert(0, "ResponseId", [f"R{wave}-{number + 1}" for number in sample.index])
    return sample.assign(
        sex=sample["sex"].str[0],
        region=sample["region"].mask(sample["Vendor"] == "Birch", sample["region"].str.upper()),
        sleep_hours=sample["sleep_hours"].mask(generator.random(len(sample)) < 0.03, -99),
    ).rename(columns={"sex": "Gender"})
