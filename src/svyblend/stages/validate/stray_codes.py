"""Numbers such as -99 and 999 that nobody declared missing, and that would ruin a mean."""

import numpy as np

from svyblend.methods.arrays import Floats
from svyblend.readers.cells import cell_text, match_key
from svyblend.stages.validate.coding import Source

_HIGH = [77, 88, 97, 98, 99, 777, 888, 997, 998, 999, 7777, 8888, 9997, 9998, 9999, 77777, 99999, 999999]
_USUAL = np.array([-7, -8, -9, *_HIGH, *(-code for code in _HIGH)], np.float64)


def stray_codes(values: Floats) -> Floats:
    """The usual missing codes that are over twice every other value, or the only negative values."""
    ends = np.fmin.reduce(values, initial=np.nan), np.fmax.reduce(values, initial=np.nan)
    if not np.isin(ends, _USUAL).any():
        return np.empty(0)
    numbers = np.unique(values[~np.isnan(values)])
    codes, rest = numbers[usual := np.isin(numbers, _USUAL)], numbers[~usual]
    if len(rest) < 2:
        return np.empty(0)
    return codes[np.where(codes < 0, rest[0] >= 0, codes > 2 * np.abs(rest).max())]


def refuse_stray_codes(source: Source, values: Floats) -> Floats:
    """A label or a recode says what a code is; the other file's missing codes are reported elsewhere."""
    known = {match_key(new) for recode in source.recodes for new in recode.values()} | set(
        source.labels.by_code
    )
    codes = [
        code
        for code in ([] if source.keeps_codes else stray_codes(values))
        if match_key(text := cell_text(code)) not in known and not source.missing_elsewhere.holds(text)
    ]
    if codes:
        source.problem(
            "missing-unclear",
            "A value far from all the others looks like a code for no answer.",
            f"List it under [prepare.{source.name}] missing. If it is a real value, recode it to itself.",
            np.isin(values, codes).sum(),
            map(cell_text, codes),
        )
    return values
