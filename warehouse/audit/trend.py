"""The series over a study's releases, as tables."""

from pathlib import Path

import pandas as pd

from svyblend.analysis.trend import trend_table
from svyblend.core.stage import Outputs
from svyblend.core.tables.frames import table_of_rows
from svyblend.errors import InputError, Problem, suggest
from svyblend.history import wave_date
from svyblend.study.schema import Study, load_study
from svyblend.warehouse.releases.aggregates import shown_aggregates, wave_estimates
from svyblend.warehouse.releases.record import open_release, release_directories, releases_folder
from svyblend.warehouse.releases.series import folder_of_releases, released_study, released_waves


def find_series(study: str | None, releases: Path | None) -> tuple[Path, str]:
    """The folder of releases and the study's name, given its file, its name, or nothing if there is only one."""
    if study and ((file := Path(study)).is_file() or file.suffix == ".toml"):
        loaded = load_study(file)
        folder = releases_folder(releases) if releases else folder_of_releases(loaded, file)
        study = loaded.study.name
    else:
        folder = releases_folder(releases)
    names = sorted({open_release(path).record.study_name for path in release_directories(folder)})
    if study in names or (study is None and len(names) == 1):
        return folder, study or names[0]
    if study is None and names:
        message, hint = f"It holds releases of {len(names)} studies.", f"Name one of: {', '.join(names)}."
    else:
        message = "It holds no release" + (f" of the study {study!r}." if study else ".")
        hint = (
            suggest(study, names)
            if study and names
            else "Release each wave with `svyblend release`, or use --releases."
        )
    raise InputError(Problem("release-unknown", message, hint, file=str(folder)))


def series_tables(folder: Path, study_name: str) -> tuple[Study, Outputs]:
    """The last wave's study, and the tables `waves`, `trend`, `bias` and `breaks` as others may see them."""
    releases = released_waves(folder, study_name)
    studies, aggregates = [*map(released_study, releases)], [*map(shown_aggregates, releases)]
    rows = [
        (
            each.record.name,
            (day := wave_date(study)) and day.isoformat(),
            " and ".join(study.samples),
            each.seal,
        )
        for each, study in zip(releases, studies, strict=True)
    ]
    waves = pd.DataFrame(rows, columns=["release", "date", "samples", "seal"], dtype="str")
    waves.insert(0, "wave", range(1, len(waves) + 1))
    trend = trend_table([*map(wave_estimates, aggregates)], studies[-1].estimates.confidence)
    tracked = {number: tables for number, tables in enumerate(aggregates, 1) if "vendor_bias" in tables}
    bias = {number: _without_ranges(tables["vendor_bias"]) for number, tables in tracked.items()} or {
        0: table_of_rows("vendor_bias", [])
    }
    return studies[-1], {
        "waves": waves,
        "trend": waves[["wave", "release", "date"]].merge(trend),
        "bias": pd.concat(bias, names=["wave"]).reset_index(level=0).reset_index(drop=True),
        "breaks": _breaks(list(tracked.values())),
    }


def _without_ranges(bias: pd.DataFrame) -> pd.DataFrame:
    """A number's ranges are named by respondents' values, and its mean stands for them."""
    is_mean = bias["level"].isna()
    return bias[is_mean | ~bias["question"].isin(bias["question"][is_mean])]


def _breaks(waves: list[Outputs]) -> pd.DataFrame:
    """Each vendor's, as known in the last wave that had the vendor."""
    kept, seen = [], set[str]()
    for tables in waves[::-1]:
        kept.append(tables["bias_breaks"][~tables["bias_breaks"]["vendor"].fillna("").isin(seen)])
        seen |= {"", *tables["tracked_vendors"]["vendor"].dropna()}
    return pd.concat(kept or [table_of_rows("bias_breaks", [])]).sort_values(
        "wave", kind="stable", ignore_index=True
    )
