"""The tables of a release that holds no warehouse, as those of version 0.1.0 do, once its run is gone."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from svyblend.core.replicate_tables import joined_replicates
from svyblend.core.stage import Outputs
from svyblend.core.tables import ROW_KEY
from svyblend.errors import InputError, Problem
from svyblend.parallel.workers import Workers
from svyblend.recipe import build_recipe, run_stages
from svyblend.study.schema import load_study
from svyblend.warehouse.releases.tables import read_parquet
from svyblend.warehouse.store.csv_files import read_csv

_TEXT = "source id outcome level by group sample chunk method replicate stage table check kind subject status message"


def raw_tables(files: Iterable[Path]) -> Outputs:
    return {path.stem: read_parquet(path) for path in files if path.match("raw_*.parquet")}


def rebuilt_tables(keys: dict[str, Any], files: Sequence[Path]) -> Outputs:
    """The released weights, replicates and estimates as they are, and what the sealed data give around them.

    A published method's other tables are computed again, and count if they lead to the released replicates.
    Otherwise the data are only validated, and the replicates of each sample's own weights are unknown.
    """
    study, raw = load_study(keys), raw_tables(files)
    released = {path.stem: read_csv(path, _TEXT.split()) for path in files if path.suffix == ".csv"}
    replicates = next((read_parquet(path) for path in files if path.stem == "replicate_weights"), None)
    stages = build_recipe(study)
    if study.study.method != "auto":
        tables = run_stages(stages, raw, Workers())
        if _agree(released["weights"], tables["weights"]) and (
            replicates is None or _agree(replicates, joined_replicates(tables, "replicate_weights"))
        ):
            return tables | _as_released(tables, released, replicates)
    tables = raw | stages[0].run(raw)
    return tables | _as_released(tables, released, replicates)


def _agree(released: pd.DataFrame, rebuilt: pd.DataFrame) -> bool:
    names = released.columns.drop(list(ROW_KEY))
    comparable = len(released) == len(rebuilt) and names.isin(rebuilt.columns).all()
    return comparable and np.allclose(released[names], rebuilt[names], rtol=1e-6, equal_nan=True)


def _as_released(tables: Outputs, released: Outputs, replicates: pd.DataFrame | None) -> Outputs:
    keys = tables["respondents"][list(ROW_KEY)]
    if not np.array_equal(keys["id"], released["weights"]["id"]):
        message = "This version reads the release's data differently from the one that made it."
        raise InputError(Problem("run-unknown", message, "Restore the release's run, or use --runs."))
    made = released | {"weights": released["weights"].assign(**keys)}
    if replicates is not None:
        for chunk, places in released["replicate_scales"].groupby("chunk").indices.items():
            own = replicates.iloc[:, len(ROW_KEY) + places]
            made[f"replicate_weights_{chunk}"] = pd.concat([keys, own], axis=1)
            if (name := f"replicate_sample_weights_{chunk}") not in tables:
                made[name] = pd.concat([keys, own * np.nan], axis=1)
    return made
