"""Reading a data file in the format that its ending names."""

from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

import pandas as pd

from svyblend.errors import InputError, Problem
from svyblend.readers.cells import cell_text
from svyblend.readers.codebook import Codebook
from svyblend.readers.layout import EMPTY, without_header_rows
from svyblend.readers.limits import refuse_size

FORMATS = {
    **dict.fromkeys([".csv", ".tsv", ".tab", ".txt"], "text"),
    **dict.fromkeys([".parquet", ".pq"], "Parquet"),
    **dict.fromkeys([".xlsx", ".xlsm", ".xls", ".ods"], "Excel"),
    **dict.fromkeys([".sav", ".zsav"], "SPSS"),
    ".dta": "Stata",
    **dict.fromkeys([".sas7bdat", ".xpt"], "SAS"),
}


def read_file(
    path: Path, expected: Collection[str] = (), sheet: str | None = None, encoding: str | None = None
) -> tuple[pd.DataFrame, Codebook]:
    """The file's cells and what it says about them. `expected` names help to find the header."""
    kind = FORMATS.get(path.suffix.lower())
    try:
        refuse_size(size=(size := path.stat().st_size))
        if not size and path.is_file():
            raise InputError(EMPTY)
        if kind is None:
            message, hint = "Its ending names no known format.", f"Use one of {', '.join(FORMATS)}."
            raise InputError(Problem("file-format", message, hint))
        if (sheet and kind != "Excel") or (encoding and kind in ("Excel", "Parquet")):
            message = f"The key {'sheet' if sheet and kind != 'Excel' else 'encoding'} means nothing for this format."
            raise InputError(Problem("study-invalid", message, "Remove the key."))
        return _read(path, kind, expected, sheet, encoding)
    except InputError as error:
        problems = error.problems
    except (FileNotFoundError, PermissionError, IsADirectoryError, NotADirectoryError) as error:
        message = f"It cannot be read: {error.strerror}."
        problems = (Problem("file-unreadable", message, "Check the path; it is relative to the study file."),)
    except MemoryError:
        raise
    except BaseException as error:
        # Each library has its own errors for a damaged file, and Rust's panics are not Exceptions.
        if (not isinstance(error, Exception) and type(error).__name__ != "PanicException") or (
            isinstance(error, OSError) and error.errno
        ):
            raise
        hint = "Check that it is complete, has no password and has the right ending; or save it again."
        problems = (
            Problem("file-damaged", f"It is not a readable {kind} file.", hint, examples=(str(error),)),
        )
    raise InputError(*(replace(problem, file=path.name) for problem in problems))


def _read(
    path: Path, kind: str, expected: Collection[str], sheet: str | None, encoding: str | None
) -> tuple[pd.DataFrame, Codebook]:
    # Each reader is imported on use, since a call with frames needs none of them.
    if kind == "text":
        from svyblend.readers.delimited import read_delimited

        return read_delimited(path, expected, encoding)
    if kind == "Excel":
        from svyblend.readers.excel import read_excel

        return read_excel(path, expected, sheet)
    if kind == "Parquet":
        return without_header_rows(_read_parquet(path), Codebook())
    from svyblend.readers.labelled import read_labelled

    return without_header_rows(*read_labelled(path, kind, encoding))


def _read_parquet(path: Path) -> pd.DataFrame:
    import pyarrow.parquet as pq

    with pq.ParquetFile(path) as file:
        refuse_size(file.metadata.num_rows, file.metadata.num_columns)
        frame = file.read().to_pandas()
    frame = frame.reset_index(drop=not any(frame.index.names) or frame.index.name in frame.columns)
    frame.columns = [str(name) for name in frame.columns]
    # Lists, decimals, durations and the like would not come back from storage as they went in.
    for name, dtype in frame.dtypes.items():
        if dtype == "float16":
            frame[name] = frame[name].astype(float)
        elif dtype.kind in "mO" and not isinstance(dtype, pd.StringDtype | pd.CategoricalDtype):
            frame[name] = frame[name].astype(object).map(cell_text, na_action="ignore").astype("str")
    return frame
