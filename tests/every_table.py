"""Small studies that between them make every table. Each writes its files to a folder, and gives its Result."""

import numpy as np
import pandas as pd
import pyreadstat
from pairs import mixed_study, oracle, pair, weigh, with_sections

COVARIATES = {"age": "numeric", "sex": "nominal", "region": "nominal"}
BY = {"estimates": {"by": ["sex", "region"]}}


def _weigh(folder, method, frames, history=None, **sections):
    study = mixed_study(method, 4, **BY) | {"covariates": COVARIATES}
    if "probability" not in frames:
        del study["probability"]
    for role, frame in frames.items():
        frame.to_parquet(folder / f"{role}.parquet")
        study = with_sections(study, {role: {"file": folder / f"{role}.parquet"}})
    return weigh(None, None, with_sections(study, sections), history=history)


def _blend():
    probability, opt_in = pair("mixed")
    return {"probability": probability.iloc[::2], "nonprobability": opt_in.iloc[::3]}


def auto_with_vendors_and_labelled_files(folder):
    frames = _blend()
    opt_in = frames.pop("nonprobability")
    frames["probability"] = frames["probability"].assign(
        pets=lambda frame: np.where(frame["sex"] == "female", frame["household_size"] % 2, np.nan)
    )
    opt_in = opt_in.assign(pets=opt_in["household_size"] % 2, extra=opt_in["household_size"] % 3)
    pyreadstat.write_sav(
        opt_in.iloc[::2],
        folder / "alder.sav",
        column_labels={"age": "Age", "income": "Income"},
        variable_value_labels={"extra": {0: "0", 1: "1", 2: "2"}},
        missing_ranges={"age": [998, {"lo": -9, "hi": -1}], "income": [-99, {"lo": -9, "hi": -1}]},
    )
    imports = {name: f'{{"ImportId":"{name}"}}' for name in opt_in}
    headers = pd.DataFrame([{name: f"What is your {name}?" for name in opt_in}, imports])
    pd.concat([headers, opt_in.iloc[1::2]]).to_csv(folder / "birch.csv", index=False)
    files = {"file": [folder / "alder.sav", folder / "birch.csv"]}
    screen = {"young": {"where": "age < 20"}, "old": {"where": "age > 85"}}
    return _weigh(folder, "auto", frames, nonprobability=files, screen=screen)


def matching_with_supplied_replicates_and_trimming(folder):
    frames = _blend()
    factors = np.random.default_rng(0).choice([0.5, 1.5], (len(frames["probability"]), 8))
    frames["probability"] = frames["probability"].assign(**{f"rep{n}": factors[:, n] for n in range(8)})
    return _weigh(
        folder,
        "matching",
        frames,
        probability={"replicate_weights": "rep*", "replicate_factors": True},
        variance={"replicates": 200, "scheme": "fay", "rho": 0.5},
        trim={"design_effect": 1.1},
    )


def a_tuned_learner_with_small_areas(folder):
    composite = {"kind": "small-area", "domains": ["sex", "region"]}
    return _weigh(folder, "kw-mob", _blend(), composite=composite)


def opt_in_alone(folder, method="auto", **sections):
    frames = _blend()
    frames["reference"] = frames.pop("probability")
    reference = {"weight": "base_weight", "strata": "stratum", "psu": "psu"}
    rake = {"targets": None, "margins": ["sex", "region"]}
    return _weigh(folder, method, frames, reference=reference, rake=rake, **sections)


def opt_in_alone_with_a_learner(folder):
    return opt_in_alone(folder, "kw-mob")


def a_tracker_s_second_wave(folder):
    probability, opt_in = pair("mixed")
    waves = [{"probability": probability.iloc[n::2], "nonprobability": opt_in.iloc[n::3]} for n in (0, 1)]
    first = _weigh(folder, "auto", waves[0], history=[], variance={"replicates": 20})
    waves[1]["nonprobability"] = waves[1]["nonprobability"].eval("hours_online = hours_online + 20")
    return _weigh(folder, "auto", waves[1], history=[first], variance={"replicates": 20})


def copies_and_a_wild_weight(folder):
    frames = _blend()
    frames["probability"].iloc[0, frames["probability"].columns.get_loc("base_weight")] *= 30
    opt_in = frames["nonprobability"]
    frames["nonprobability"] = pd.concat([opt_in, opt_in.iloc[[0] * 8].assign(id=list("abcdefgh"))])
    return _weigh(folder, "auto", frames)


def a_biased_cell(folder):
    probability, opt_in = pair("mixed")
    opt_in = opt_in.assign(smoker=opt_in["smoker"].mask(opt_in["region"] == "south", opt_in["smoker"].max()))
    return _weigh(folder, "auto", {"probability": probability, "nonprobability": opt_in})


def areas_with_predictors(folder):
    regions = pd.DataFrame(
        {"region": ["midwest", "northeast", "south", "west"], "vote": [0.5, 0.6, 0.4, 0.55]}
    )
    regions.to_csv(folder / "regions.csv", index=False)
    return opt_in_alone(folder, "kw-main", areas={"by": "region", "predictors": folder / "regions.csv"})


def everyone_drawn(folder):
    drawn = oracle("drawn")
    factors = np.random.default_rng(0).choice([0.5, 1.5], (len(drawn), 8))
    drawn.assign(**{f"rep{n}": factors[:, n] * drawn["weight"] for n in range(8)}).to_parquet(
        folder / "drawn.parquet"
    )
    model = {"region": "nominal", "age": "numeric"}
    return weigh(
        None,
        None,
        {
            "probability": {
                "file": folder / "drawn.parquet",
                "weight": "weight",
                "replicate_weights": "rep*",
            },
            "nonresponse": {"disposition": "status", "model": model, "propensity_classes": 3},
            "outcomes": {"hours": "numeric"},
            "variance": {"scheme": "fay", "rho": 0.5},
        },
    )


DESIGNS = [
    auto_with_vendors_and_labelled_files,
    matching_with_supplied_replicates_and_trimming,
    a_tuned_learner_with_small_areas,
    opt_in_alone,
    opt_in_alone_with_a_learner,
    areas_with_predictors,
    everyone_drawn,
    a_tracker_s_second_wave,
    copies_and_a_wild_weight,
    a_biased_cell,
]
