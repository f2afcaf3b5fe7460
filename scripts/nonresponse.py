"""Bias and coverage under unknown eligibility and nonresponse that depend on the frame's variables.

    python scripts/nonresponse.py NHIS_FILE [--trials N] [--seed S]

The frame is the 2017 National Health Interview Survey's sample adults (US National Center for Health
Statistics; public domain), of whom the citizens are eligible. Each trial draws 3,000, stratified by region.
Eligibility becomes known, and people respond, by their age group and home ownership.
"""

import argparse
import warnings

import numpy as np
import pandas as pd
from scipy.special import expit

import svyblend

FRAME = ["age_group", "owner", "region"]
OUTCOMES = ["hypertension", "arthritis", "current_smoker", "flu_vaccine_12m", "uninsured", "food_stamps"]
PER_REGION = 750
WAYS = {
    "one class": {},
    "classes": {"classes": FRAME[:2]},
    "model": {"model": FRAME},
    "5 propensity classes": {"model": FRAME, "propensity_classes": 5},
    "10 propensity classes": {"model": FRAME, "propensity_classes": 10},
}


def draw(people, generator):
    drawn = people.groupby("region").sample(PER_REGION, replace=True, random_state=generator)
    age = pd.factorize(drawn["age_group"], sort=True)[0] / (people["age_group"].nunique() - 1)
    owner = drawn["owner"].to_numpy()
    known = generator.random(len(drawn)) < expit(0.6 + 1.0 * age + 0.6 * owner)
    responds = generator.random(len(drawn)) < expit(-1.1 + 1.8 * age + 0.7 * owner)
    status = np.select(
        [~known, ~drawn["eligible"], responds], ["unknown", "ineligible", "complete"], "refusal"
    )
    drawn.loc[:, OUTCOMES] = drawn[OUTCOMES].where(np.tile(status == "complete", (len(OUTCOMES), 1)).T)
    weights = drawn["region"].map(people["region"].value_counts()) / PER_REGION
    return drawn.assign(id=np.arange(len(drawn)), status=status, weight=weights)


def trial(people, generator):
    drawn, seed = draw(people, generator), int(generator.integers(2**31))
    for name, keys in WAYS.items():
        study = {
            "study": {"seed": seed},
            "probability": {"weight": "weight", "strata": "region"},
            "nonresponse": {"disposition": "status", **keys},
            "outcomes": dict.fromkeys(OUTCOMES, "nominal"),
            "variance": {"replicates": 50},
        }
        estimates = svyblend.weight(drawn, None, study, workers=1).estimates
        yield estimates[estimates["level"] == "Yes"].assign(way=name)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("population")
    parser.add_argument("--trials", type=int, default=400)
    parser.add_argument("--seed", type=int, default=1)
    given = parser.parse_args()
    warnings.simplefilter("ignore", svyblend.ThresholdWarning)
    people = pd.read_parquet(given.population).dropna(subset=[*OUTCOMES, "home_ownership", "us_citizen"])
    people = people.assign(owner=people["home_ownership"] == "Owned", eligible=people["us_citizen"] == "Yes")
    people, generator = people[[*FRAME, *OUTCOMES, "eligible"]], np.random.default_rng(given.seed)
    rows = pd.concat(found for _ in range(given.trials) for found in trial(people, generator))
    truth = rows["outcome"].map((people.loc[people["eligible"], OUTCOMES] == "Yes").mean())
    rows = rows.assign(error=rows["estimate"] - truth, covered=truth.between(rows["lower"], rows["upper"]))
    by_outcome = (
        rows.groupby(["way", "outcome"], sort=False)[["error", "covered"]].mean().groupby("way", sort=False)
    )
    summary = {
        "largest bias": by_outcome["error"].agg(lambda errors: errors.abs().max()),
        "coverage": by_outcome["covered"].mean(),
        "lowest": by_outcome["covered"].min(),
        "highest": by_outcome["covered"].max(),
    }
    print(pd.DataFrame(summary).round(4).to_string())


if __name__ == "__main__":
    main()
