"""Variables as the items that the composite of `auto` compares and steers."""

from collections.abc import Iterable, Sequence
from itertools import pairwise

import numpy as np
import pandas as pd

from svyblend.core.samples import Samples
from svyblend.core.stage import Tables
from svyblend.core.variables import Variable
from svyblend.methods.answers import Answers, Item
from svyblend.methods.arrays import Floats, Ints
from svyblend.methods.model_matrix import Block
from svyblend.methods.raking import Rules
from svyblend.methods.steering import PartLimits
from svyblend.stages.rake import margins_of

CUT_SHARES = (0.1, 0.25, 0.5, 0.75, 0.9)
MAX_SCALE_POINTS = 12
"""A number with more values than this is cut at its quantiles."""
MAX_LEVELS, MIN_LEVELS, LEVEL_BUDGET = 60, 6, 2400
"""Each variable's levels are limited to an equal part of the budget."""
MIN_LEVEL_ROWS = 10
RARER = "(rarer answers)"
MAX_SAMPLED_ROWS = 20_000


def question_cuts(found: Iterable[Variable]) -> pd.DataFrame:
    """Where each number's distribution is compared: at every point of a scale, or else at quantiles."""
    rows = []
    for variable in found:
        if variable.kind == "numeric":
            values = _sampled(_numbers(variable))
            cuts = np.unique(values)
            if len(cuts) > MAX_SCALE_POINTS:
                cuts = np.unique(np.quantile(values, CUT_SHARES, method="lower"))
            rows += [(variable.name, cut) for cut in cuts[cuts < values.max(initial=-np.inf)]]
    return pd.DataFrame(rows, columns=["question", "cut"]).astype({"question": "str", "cut": float})


def items_of(tables: Tables, found: Sequence[Variable], cuts: pd.DataFrame) -> list[Item]:
    by_name: dict[str, list[float]] = {}
    for name, cut in zip(cuts["question"].tolist(), cuts["cut"].tolist(), strict=True):
        by_name.setdefault(name, []).append(cut)
    most = int(np.clip(LEVEL_BUDGET // max(len(found), 1), MIN_LEVELS, MAX_LEVELS))
    first = next(iter(Samples.of(tables))).rows
    return [
        number_item(variable.name, _numbers(variable), first, by_name.get(variable.name, []))
        if variable.kind == "numeric"
        else _level_item(variable, most)
        for variable in found
    ]


def number_item(name: str, numbers: Floats, first_sample: slice, cuts: Sequence[float] = ()) -> Item:
    """The first sample sets the units, so that wild opt-in values cannot."""
    codes = np.zeros(len(numbers), np.int8)
    for cut in cuts:
        codes += numbers > cut
    codes[np.isnan(numbers)] = -1
    values, own = _sampled(numbers), _sampled(numbers[first_sample])
    own = own if len(own) and np.ptp(own) else values
    centre, scale = (own.mean(), own.std()) if len(own) else (0, 1)
    levels = tuple(f"({low:.12g}, {high:.12g}]" for low, high in pairwise([-np.inf, *cuts, np.inf]))
    return Item(name, levels, codes, numbers, centre, scale or 1, len(np.unique(values)) > len(levels))


def answers_of(tables: Tables, items: Sequence[Item], groupings: Sequence[Block] = ()) -> Answers:
    """With the totals that steering keeps: those of each sample and vendor, and the margins."""
    parts, opt_in = _parts(tables), Samples.of(tables).opt_in
    kept = [Block(parts, int(parts.max()) + 1)]
    if len(vendors := opt_in.vendors()) > 1:
        kept.append(Block(np.full(len(parts), -1, np.int32), len(vendors)))
        for number, rows in enumerate(vendors.values()):
            kept[-1].codes[opt_in.rows.start + rows] = number
    for margin in margins_of(tables):
        # The total implies the largest level, whose column goes to the rows that lack the variable.
        largest = margin.totals.argmax()
        codes = np.where(margin.codes < 0, largest, np.where(margin.codes == largest, -1, margin.codes))
        kept.append(Block(codes, len(margin.totals)))
    return Answers(items, groupings, kept)


def limits_of(tables: Tables, rules: Rules) -> PartLimits:
    return PartLimits(rules, _parts(tables))


def _parts(tables: Tables) -> Ints:
    """Each sample, within any domains that limits hold in."""
    samples = Samples.of(tables)
    parts: Ints = np.repeat(np.arange(len(list(samples)), dtype=np.int32), list(map(len, samples)))
    for margin in margins_of(tables):
        if margin.domains:
            parts = np.unique(parts * (len(margin.totals) + 1) + margin.codes, return_inverse=True)[1]
    return parts


def _level_item(variable: Variable, most: int) -> Item:
    """Levels too rare to compare are pooled."""
    codes = variable.codes()
    counts = np.bincount(codes + 1, minlength=len(variable.levels) + 1)[1:]
    own = np.flatnonzero(counts >= MIN_LEVEL_ROWS)
    if len(own) > most:
        own = np.sort(variable.common_first()[:most])
    if np.count_nonzero(counts) <= len(own) + 1 and len(own):
        own = np.flatnonzero(counts)
    levels = [variable.levels[code] for code in own] + [RARER] * int(np.count_nonzero(counts) > len(own))
    recoded = np.r_[np.full(len(counts), len(own)), -1].astype(np.int8)
    recoded[own] = np.arange(len(own))
    return Item(variable.name, tuple(levels) or (RARER,), recoded[codes])


def _numbers(variable: Variable) -> Floats:
    return variable.column.to_numpy(np.float64)


def _sampled(numbers: Floats) -> Floats:
    """The answers of evenly spaced rows."""
    answered = numbers[~np.isnan(numbers)]
    return answered[:: len(answered) // MAX_SAMPLED_ROWS + 1]
