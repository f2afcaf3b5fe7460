"""Our readers and exporters."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import pandas as pd
import pyreadstat

from benchmarks.sides.our_calls import weighing
from benchmarks.sides.reading import samples
from benchmarks.sides.timer import Job
from svyblend.export.write import export_respondents
from svyblend.readers.read import read_file
from svyblend.tabulation.estimates_workbook import export_estimates

WRITERS: dict[str, Callable[[pd.DataFrame, Path], object]] = {
    "csv": partial(pd.DataFrame.to_csv, index=False),
    "tsv": partial(pd.DataFrame.to_csv, index=False, sep="\t"),
    "parquet": pd.DataFrame.to_parquet,
    "xlsx": lambda frame, path: frame.to_excel(path, index=False),
    "sav": pyreadstat.write_sav,
    "zsav": partial(pyreadstat.write_sav, compress=True),
    "dta": pyreadstat.write_dta,
    "xpt": pyreadstat.write_xport,
}


def read(folder: Path, ending: str) -> Job:
    WRITERS[ending](samples(folder)[1], path := Path(f"sample.{ending}"))
    return lambda: read_file(path)[0], lambda frame: frame.shape


def export(folder: Path, ending: str) -> Job:
    result = weighing(folder)()
    write = export_estimates if ending == "crosstabs" else export_respondents
    path = Path("export.xlsx" if ending == "crosstabs" else f"export.{ending}")
    return partial(write, result.study, result.tables, path, overwrite=True), lambda _: 0
