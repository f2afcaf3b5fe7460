"""Numbers such as -99 and 999 that nobody declared missing, and that would ruin a mean."""

import re
from collections.abc import Mapping

import numpy as np

from svyblend.methods.arrays import Floats
from svyblend.methods.off_scale import off_scale
from svyblend.readers.cells import cell_text, match_key, number_in
from svyblend.stages.validate.coding import Source


def stray_codes(values: Floats, labels: Mapping[str, str] | None = None) -> Floats:
    """The values that lie off the variable's scale. `labels` are its value labels, by code."""
    worded, top_codes = [], []
    for code, label in (labels or {}).items():
        if (number := number_in(code)) is None:
            continue
        own = rf"(?<![\d.]){re.escape(code)}(?!\d)"
        if number > 0 and re.search(
            rf"{own}(\s*\+|\s+(or|and|years|plus|oder|und|ou|et|o|y)\b)|[>≥]=?\s*{own}", label
        ):
            top_codes.append(number)
        elif re.fullmatch(r"\D*[^\W\d]\D*", re.sub(own, "", label)):
            worded.append(number)
    codes = off_scale(values, worded)
    return np.setdiff1d(codes, top_codes) if top_codes else codes


def refuse_stray_codes(source: Source, values: Floats) -> Floats:
    """A recode says that a value is real; the other file's missing codes are reported elsewhere."""
    if source.keeps_codes:
        return values
    real = {match_key(new) for recode in source.recodes for new in recode.values()}
    labels = source.labels.written
    codes = [
        code
        for code in map(cell_text, stray_codes(values, labels))
        if match_key(code) not in real and not source.missing_elsewhere.holds(code)
    ]
    if codes:
        source.problem(
            "missing-unclear",
            "A value off the scale of the others looks like a code for no answer.",
            f"List it under [prepare.{source.name}] missing. If it is a real value, recode it to itself.",
            np.isin(values, list(map(float, codes))).sum(),
            (f"{code} = {labels[code]}" if code in labels else code for code in codes),
        )
    return values
