"""The tables of a release that holds no warehouse, as those of version 0.1.0 do, once its run is gone."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from svyblend.core.stage import Outputs
from svyblend.core.tables import ROW_KEY
from svyblend.errors import InputError, Problem
from svyblend.recipe import build_recipe
from svyblend.study.schema import load_study
from svyblend.warehouse.releases.tables import read_parquet
from svyblend.warehouse.store.csv_files import read_csv

_TEXT = "source id outcome level by group sample chunk method replicate stage table check kind subject status message"


def raw_tables(files: Iterable[Path]) -> Outputs:
    return {path.stem: read_parquet(path) for path in files if path.match("raw_*.parquet")}


def rebuilt_tables(study: dict[str, Any], files: Sequence[Path]) -> Outputs:
    """The released weights, replicates and estimates as they are, with the sealed data validated again.

    The replicates of each sample's own weights were not released, so they are unknown.
    """
    tables = raw_tables(files)
    tables |= build_recipe(load_study(study))[0].run(tables)
    tables |= {path.stem: read_csv(path, _TEXT.split()) for path in files if path.suffix == ".csv"}
    keys = tables["respondents"][list(ROW_KEY)]
    if not np.array_equal(keys["id"], tables["weights"]["id"]):
        message = "This version reads the release's data differently from the one that made it."
        raise InputError(Problem("run-unknown", message, "Restore the release's run, or use --runs."))
    tables["weights"] = tables["weights"].assign(**keys)
    for path in (path for path in files if path.stem == "replicate_weights"):
        replicates = read_parquet(path).drop(columns=list(ROW_KEY))
        for chunk, places in tables["replicate_scales"].groupby("chunk").indices.items():
            own = replicates.iloc[:, places]
            tables[f"replicate_weights_{chunk}"] = pd.concat([keys, own], axis=1)
            tables[f"replicate_sample_weights_{chunk}"] = pd.concat([keys, own * np.nan], axis=1)
    return tables
