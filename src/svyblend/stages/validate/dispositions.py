"""What became of each case drawn, by the study's lists, AAPOR's codes or its plain name."""

from bisect import bisect_right

import numpy as np

from svyblend.core.dispositions import DISPOSITIONS
from svyblend.methods.arrays import Ints
from svyblend.readers.cells import cell_text, match_key, name_key, number_in
from svyblend.readers.limits import MAX_LEVELS
from svyblend.stages.validate.sample import RawSample, missing_codes
from svyblend.study.nonresponse import Dispositions

_SPELLINGS = {
    "complete": "completed complete_interview interview respondent",
    "partial": "partial_interview",
    "refusal": "refused break_off breakoff",
    "noncontact": "non_contact no_contact",
    "nonrespondent": "non_respondent nonresponse non_response eligible_nonrespondent",
    "unknown": "unknown_eligibility",
    "ineligible": "not_eligible",
}
_PLAIN_NAMES = {word: kind for kind in DISPOSITIONS for word in (kind, *_SPELLINGS.get(kind, "").split())}
_AAPOR = ("complete", "partial", "nonrespondent", "refusal", "noncontact", "other", "unknown", "ineligible")
_LOWEST_CODES = (1, 1.2, 2, 2.1, 2.2, 2.3, 3, 4)


def read_dispositions(sample: RawSample, settings: Dispositions) -> Ints:
    """Each row's place in DISPOSITIONS; -1 where a problem has been reported."""
    return sample.joined([_of_file(file, settings) for file in sample.files])


def _of_file(file: RawSample, settings: Dispositions) -> Ints:
    name = settings.disposition
    if (place := file.require(name, "disposition column")) is None:
        return np.full(len(file), -1)
    found, labels = file.distinct(place), file.labels(place)
    if len(found.values) > MAX_LEVELS:
        message = f"It has {len(found.values):,} values, too many for dispositions."
        file.findings.problem("too-large", message, "Name the column of final outcomes.", file.source, name)
        return np.full(len(file), -1)
    texts = [*map(cell_text, found.values.to_pylist()), ""]
    kinds = [meanings(text, labels.get(text, text), settings) for text in texts]
    counts = np.append(found.counts(), np.count_nonzero(found.codes < 0))
    faults = {
        "The study does not say what this disposition means.": [not each for each in kinds],
        "The study lists this disposition under two outcomes.": [len(each) > 1 for each in kinds],
    }
    for message, faulty in faults.items():
        if len(places := np.flatnonzero(faulty & (counts > 0))):
            hint = f"List it once under [nonresponse]: {', '.join(DISPOSITIONS)}. Or set aapor_codes = true."
            examples = (f"{texts[at]} {labels.get(texts[at], '')}".strip() for at in places)
            file.findings.problem(
                "disposition-unclear", message, hint, file.source, name, counts[places].sum(), examples
            )
    return np.array([DISPOSITIONS.index(each[0]) if len(each) == 1 else -1 for each in kinds])[found.codes]


def meanings(code: str, label: str, settings: Dispositions) -> list[str]:
    """The dispositions that a value could stand for: one, if all is well."""
    number = number_in(match_key(code))
    if number is not None and not number.is_integer():
        code = f"{number:.6g}"  # Stata's floats hold 1.1 as 1.10000002.
        number = float(code)
    lists = {kind: missing_codes(getattr(settings, kind)) for kind in DISPOSITIONS}
    if listed := [kind for kind, codes in lists.items() if codes.holds(code) or codes.holds(label)]:
        return listed
    if settings.aapor_codes and number is not None and 1 <= number < 5:
        return [_AAPOR[bisect_right(_LOWEST_CODES, number) - 1]]
    return [_PLAIN_NAMES[name_key(label)]] if name_key(label) in _PLAIN_NAMES else []
