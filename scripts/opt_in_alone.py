"""Coverage of an opt-in sample alone, under ignorable selection, against a reference survey of 2,000.

    python scripts/opt_in_alone.py NHIS_FILE [--trials N] [--seed S]

The population is the 2017 National Health Interview Survey's sample adults (US National Center for Health
Statistics; public domain). People opt in by their age group, education, sex and employment.
"""

import argparse
import warnings

import numpy as np
import pandas as pd

import svyblend

COVARIATES = ["sex", "age_group", "education", "employment", "region", "race_ethnicity"]
OUTCOMES = ["hypertension", "arthritis", "current_smoker", "flu_vaccine_12m", "uninsured", "obese"]
REFERENCE_ROWS, OPT_IN_ROWS = 2000, 3000
COVARIATE_KINDS = dict.fromkeys(COVARIATES, "nominal")
DESIGNS = {
    "auto": {"covariates": COVARIATE_KINDS},
    "auto and margins": {"covariates": COVARIATE_KINDS, "rake": {"margins": COVARIATES[:4]}},
    "margins": {"rake": {"margins": COVARIATES}},
    "ipsw-main": {"covariates": COVARIATE_KINDS, "study": {"method": "ipsw-main"}},
}


def chances(people):
    def slope(name, size):
        codes = pd.factorize(people[name], sort=True)[0]
        return size * codes / codes.max()

    return np.exp(
        slope("age_group", -1.6) + slope("education", 0.9) + slope("sex", -0.4) + slope("employment", 0.6)
    )


def trial(people, pull, generator):
    reference = people.sample(REFERENCE_ROWS, replace=True, random_state=generator)[COVARIATES]
    opt_in = people.sample(OPT_IN_ROWS, replace=True, weights=pull, random_state=generator)
    opt_in = opt_in.assign(id=np.arange(OPT_IN_ROWS))
    for name, keys in DESIGNS.items():
        study = keys | {"outcomes": dict.fromkeys(OUTCOMES, "nominal"), "variance": {"replicates": 50}}
        estimates = svyblend.weight(None, opt_in, study, reference=reference, workers=1).estimates
        yield estimates[estimates["level"] == "Yes"].assign(design=name)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("population")
    parser.add_argument("--trials", type=int, default=300)
    parser.add_argument("--seed", type=int, default=1)
    given = parser.parse_args()
    warnings.simplefilter("ignore", svyblend.ThresholdWarning)
    people = pd.read_parquet(given.population, columns=COVARIATES + OUTCOMES).dropna()
    pull, generator = chances(people), np.random.default_rng(given.seed)
    rows = pd.concat(found for _ in range(given.trials) for found in trial(people, pull, generator))
    truth = rows["outcome"].map((people[OUTCOMES] == "Yes").mean())
    rows = rows.assign(error=rows["estimate"] - truth, covered=truth.between(rows["lower"], rows["upper"]))
    by_outcome = rows.groupby(["design", "outcome"])[["error", "covered"]].mean().groupby("design")
    summary = {
        "coverage": by_outcome["covered"].mean(),
        "worst outcome's": by_outcome["covered"].min(),
        "largest bias": by_outcome["error"].agg(lambda errors: errors.abs().max()),
    }
    print(pd.DataFrame(summary).round(4).to_string())


if __name__ == "__main__":
    main()
