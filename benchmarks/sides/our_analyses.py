"""The public calls on a weighted result. Each is timed on a fresh `Result`, which has read nothing yet."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from benchmarks.sides.our_calls import weighing
from benchmarks.sides.reading import BANNER, FACTORS, NUMBERS, WEIGHTED, samples
from benchmarks.sides.timer import Job
from svyblend.result import Result


def tables(folder: Path) -> Job:
    result = _shared_with_peers(folder)
    questions = list(result.study.outcomes)

    def figures(found: pd.DataFrame) -> pd.DataFrame:
        cells = found.query("level == 'yes' and by.notna()")
        cells = cells.assign(place=cells["outcome"].map(questions.index))
        return cells.sort_values(["by", "place", "group"])[["estimate", "se"]]

    return _fresh(result, lambda new: new.estimate(questions, by=BANNER)), figures


def regression(folder: Path) -> Job:
    formula = f"y0 ~ {' + '.join([*FACTORS, *NUMBERS])}"
    call = _fresh(_shared_with_peers(folder), lambda new: new.regress(formula, family="binomial"))
    return call, lambda terms: terms[["estimate", "se"]]


def areas(folder: Path) -> Job:
    call = _fresh(weighing(folder)(), lambda new: new.areas("y0", by="area"))
    return call, lambda found: found.query("level == 'yes'").sort_values("group")["estimate"]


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
