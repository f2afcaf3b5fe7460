"""The public calls on a weighted result. Each is timed on a fresh `Result`, which has read nothing yet."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

import svyblend
from benchmarks.sides.our_calls import earlier_waves, weighing
from benchmarks.sides.reading import BANNER, FACTORS, NUMBERS, WEIGHTED, samples
from benchmarks.sides.timer import Job
from svyblend.result import Result

FORMULA = f"y0 ~ {' + '.join([*FACTORS, *NUMBERS])}"
CALLS: dict[str, Callable[[Result], Any]] = {
    "data": lambda result: result.data,
    "estimate": lambda result: result.estimate(list(result.study.outcomes), BANNER, "x8 > 45"),
    "crosstab": lambda result: result.crosstab("y0", BANNER),
    "book": lambda result: result.book({"banner": BANNER}).write("book.xlsx", overwrite=True),
    "ratio": lambda result: result.ratio("x8", "x9", BANNER),
    "correlation": lambda result: result.correlation("x8", "x9", BANNER),
    "regress": lambda result: result.regress(FORMULA, "binomial"),
    "replicate": lambda result: result.replicate(lambda data, weights: weights @ data["x8"] / weights.sum()),
    "areas": lambda result: result.areas("y0", ["x3", "x4"]),
    "report": lambda result: result.report("report.html", overwrite=True),
}


def tables(folder: Path) -> Job:
    result = _shared_with_peers(folder)
    questions = list(result.study.outcomes)

    def figures(found: pd.DataFrame) -> pd.DataFrame:
        cells = found.query("level == 'yes' and by.notna()")
        cells = cells.assign(place=cells["outcome"].map(questions.index))
        return cells.sort_values(["by", "place", "group"]).pipe(_figures, result)

    return _fresh(result, lambda new: new.estimate(questions, by=BANNER)), figures


def regression(folder: Path) -> Job:
    result = _shared_with_peers(folder)
    return _fresh(result, lambda new: new.regress(FORMULA, "binomial")), lambda terms: _figures(terms, result)


def areas(folder: Path) -> Job:
    call = _fresh(weighing(folder)(), lambda new: new.areas("y0", by="area"))
    return call, lambda found: found.query("level == 'yes'").sort_values("group")["estimate"]


def call(folder: Path, name: str) -> Job:
    return _fresh(weighing(folder)(), CALLS[name]), lambda _: 0


def trend(folder: Path) -> Job:
    waves = earlier_waves(folder, 4)
    return lambda: svyblend.trend([*map(replace, waves)]), len


def _figures(found: pd.DataFrame, result: Result) -> pd.DataFrame:
    """The peers take each squared deviation 1 / R times, where our replicates have a scale of their own."""
    return found[["estimate"]].assign(
        se=found["se"] / result.tables["replicate_scales"]["scale"].sum() ** 0.5
    )


def _fresh(result: Result, analyse: Callable[[Result], Any]) -> Callable[[], Any]:
    return lambda: analyse(replace(result))


def _shared_with_peers(folder: Path) -> Result:
    result = weighing(folder)()
    if not (folder / WEIGHTED).exists():
        rows = pd.concat(samples(folder)[:2], ignore_index=True).drop(columns=["id", "weight"])
        answers = (rows.filter(regex="^y") == "yes").astype(int)
        weights = pd.concat([result.weights["weight"], result.replicate_weights.iloc[:, 2:]], axis=1)
        weights.columns = [f"w{number or ''}" for number in range(weights.shape[1])]
        pd.concat([rows.filter(regex="^x"), answers, weights], axis=1).to_csv(folder / WEIGHTED, index=False)
    return result
