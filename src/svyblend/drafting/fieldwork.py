"""Guesses at `[nonresponse]` and `[screen]`: a column of dispositions, and columns that rules could use."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from svyblend.core.dispositions import RESPONDENTS
from svyblend.drafting.profile import Profile
from svyblend.methods.arrays import Flags
from svyblend.readers.cells import cell_text, number_in
from svyblend.stages.validate.dispositions import meanings
from svyblend.stages.validate.sample import RawSample
from svyblend.study.nonresponse import Dispositions

DISPOSITION = r"dispo|status|outcome|result|aapor|(^|_)respon(se|ded|dent)$|(^|_)complete"
MAX_DISPOSITIONS, MAX_CLASS_LEVELS, MIN_PER_CLASS, MIN_GRID = 60, 12, 50, 6
MIN_EMPTIED_SHARE = 0.4
_PLAIN_NAME = r"dispo|aapor|^((final|case|interview|response)_)?(status|outcome|result)(_code)?$"
_OUTCOME_WORDS = {
    "unknown": r"unknown|undeliver|not attempted|nothing .*returned",
    "ineligible": r"ineligib|not eligib|screen(ed)? ?out|out of scope|vacant|business|non-?working",
    "refusal": r"refus|break|declin",
    "noncontact": r"contact|no answer|not (at )?home",
}
_RULES = {
    "speeders": (r"duration|(^|_)loi($|_)|seconds|time_?taken|elapsed", "speed", {"below_median": 0.33}),
    "repeats": (r"e_?mail|fingerprint", "repeated", {}),
}


@dataclass(frozen=True)
class Fieldwork:
    """A probability file that holds everyone drawn."""

    keys: dict[str, Any]
    """Those of `[nonresponse]`."""
    notes: dict[str, str]
    responded: Flags
    """For the sample's rows."""


def find_fieldwork(profiles: Sequence[Profile], design: set[str]) -> Fieldwork | None:
    """A column of dispositions shows in that the answers are empty for some of its values.

    `design` names the columns that are taken: the id, the weight, strata and PSUs.
    """
    candidates = [each for each in profiles if each.says(DISPOSITION) and 1 < each.size <= MAX_DISPOSITIONS]
    filled = [_is_filled(each.file, each.place) for each in profiles] if candidates else []
    for column in sorted(candidates, key=lambda each: not _is_plainly_named(each)):
        found = column.file.distinct(column.place)
        slots = found.codes + 1
        counts = np.bincount(slots, minlength=len(found.values) + 1)
        used = np.flatnonzero(counts)
        shares = np.array(
            [
                np.bincount(slots, rows)[used] / counts[used]
                for each, rows in zip(profiles, filled, strict=True)
                if each is not column
            ]
        )
        common = counts[used] >= 0.02 * len(slots)
        questions = (shares[:, common].min(axis=1) < 0.05) & (shares[:, common].max(axis=1) > 0.5)
        # A filter question, such as employment status, empties few of the columns.
        if questions.mean() < MIN_EMPTIED_SHARE and not (questions.any() and _is_plainly_named(column)):
            continue
        answers = shares[questions].mean(axis=0)
        texts = ["", *map(cell_text, found.values.to_pylist())]
        answered = answers > answers.max() / 2
        # A question, such as marital status, is empty for just those who gave no interview.
        if answered[used > 0].all() and not _is_plainly_named(column):
            continue
        keys, notes = _listed(column, dict(zip([texts[slot] for slot in used], answered, strict=True)))
        responded = np.isin(slots, used[answered])
        known = [
            each
            for each, rows in zip(profiles, filled, strict=True)
            if rows.all() and each.name not in {*design, column.name}
        ]
        keys["classes"], notes["classes"] = _classes(known, responded)
        return Fieldwork(keys | ({"pool_below": 20} if keys["classes"] else {}), notes, responded)
    return None


def _is_plainly_named(column: Profile) -> bool:
    plain, labels = Dispositions(disposition=column.name), column.file.labels(column.place)
    kinds = {kind for text in column.texts for kind in meanings(text, labels.get(text, text), plain)}
    return column.says(_PLAIN_NAME) or (len(kinds) > 1 and "complete" in kinds)


def _is_filled(sample: RawSample, place: int) -> Flags:
    column = sample.column(place)
    return (column.notna() & ~column.isin([""])).to_numpy()[sample.rows]


def _listed(column: Profile, answered: dict[str, bool]) -> tuple[dict[str, Any], dict[str, str]]:
    """`answered` says for each code whether its rows have answers."""
    labels, numbers = column.file.labels(column.place), {code: number_in(code) for code in answered}
    aapor = all(
        number is not None and 1 <= number < 5 and (number < 2) == answered[code]
        for code, number in numbers.items()
    ) and any(number and number % 1 for number in numbers.values())
    keys: dict[str, Any] = {"disposition": column.name, **({"aapor_codes": True} if aapor else {})}
    plain, notes = Dispositions(**keys), {}
    for code, has_answers in answered.items():
        label = labels.get(code, code)
        if not any((kind in RESPONDENTS) == has_answers for kind in meanings(code, label, plain)):
            guesses = (
                kind for kind, words in _OUTCOME_WORDS.items() if re.search(words, label, re.IGNORECASE)
            )
            kind = "complete" if has_answers else next(guesses, "nonrespondent")
            keys.setdefault(kind, []).append(label)
            notes[kind] = "EDIT: guessed from the label" if kind in _OUTCOME_WORDS else "these have answers"
    if "nonrespondent" in keys:
        notes["nonrespondent"] = "EDIT: move any to ineligible or unknown"
    return keys, notes


def _classes(known: Sequence[Profile], responded: Flags) -> tuple[list[str], str]:
    """The variables that tell most about response, while the classes stay large."""

    def chi_square_per_level(each: Profile) -> float:
        codes = each.file.distinct(each.place).codes
        counts = np.bincount(codes)
        gaps = np.bincount(codes, responded) - counts * responded.mean()
        return float((gaps**2 / np.maximum(counts, 1)).sum()) / (each.size - 1)

    # A column that gives the response away, such as a flag for completes, is no frame variable.
    limit = 0.5 * len(responded) * responded.var()
    scores = {each: chi_square_per_level(each) for each in known if 1 < each.size <= MAX_CLASS_LEVELS}
    usable = sorted(
        (each for each in scores if scores[each] * (each.size - 1) < limit),
        key=scores.__getitem__,
        reverse=True,
    )
    count = int((np.cumprod([float(each.size) for each in usable]) * MIN_PER_CLASS <= responded.sum()).sum())
    names = [each.name for each in usable]
    others = f"; also known: {', '.join(names[count : count + 6])}" if names[count:] else ""
    return names[:count], f"EDIT: variables known for everyone drawn{others}"


def suggested_rules(profiles: Sequence[Profile]) -> Iterator[tuple[str, dict[str, Any]]]:
    """Rules that the files' columns would allow, by name. A draft only shows them, as comments."""
    many_valued = [each for each in profiles if each.size > MAX_DISPOSITIONS]
    for name, (pattern, key, more) in _RULES.items():
        for column in [each for each in many_valued if each.says(pattern, by_label=False)][:1]:
            yield name, {key: column.name, **more}
    for column in [each for each in profiles if each.says(r"attention|attn|(^|_)trap") and each.texts][:1]:
        found = column.file.distinct(column.place)
        usual = cell_text(found.values[int(found.counts().argmax())].as_py())
        name = column.name if column.name.isidentifier() else f"`{column.name}`"
        yield "attention", {"where": f"{name} != {column.file.labels(column.place).get(usual, usual)!r}"}
    items = {each.name for each in profiles if 2 < each.size <= 11 and re.search(r"_\d+$", each.name)}
    for stem, count in Counter(name.rpartition("_")[0] for name in sorted(items)).most_common(1):
        if count >= MIN_GRID:
            yield "straight_liners", {"straight_lining": f"{stem}_*"}
