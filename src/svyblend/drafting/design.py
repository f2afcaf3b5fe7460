"""Guesses at the columns of a file's design: its id, weight, strata, PSUs and vendors."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from svyblend.core.tables import PROBABILITY
from svyblend.drafting.profile import Profile, words_of
from svyblend.drafting.toml_lines import line, some
from svyblend.methods.cell_tables import collapse
from svyblend.stages.validate.coding import NO_ANSWER

WHOLE_NAME, PART_OF_NAME, WORDING = range(3)
MIN_REPLICATES = 8


@dataclass(frozen=True)
class Role:
    """Patterns for words joined by underscores."""

    whole: str
    part: str
    wording: str

    def rank(self, column: Profile) -> int | None:
        name, wording = ("_".join(words_of(text)) for text in (column.name, column.wording))
        if re.fullmatch(self.whole, name):
            return WHOLE_NAME
        if re.search(self.part, name):
            return PART_OF_NAME
        return WORDING if len(wording) < 70 and re.search(self.wording, wording) else None

    def candidates(self, columns: Sequence[Profile]) -> list[Profile]:
        """The best first. A question has labelled answers, so with those it takes the whole name."""
        ranks = {
            column: rank
            for column in columns
            if (rank := self.rank(column)) is not None
            and (rank == WHOLE_NAME or all(map(NO_ANSWER.match, column.labels.values())))
        }
        return sorted(ranks, key=lambda column: (ranks[column], column.name[-1].isdigit()))


_WHO = "(case|resp|respondent|response|record|person|participant|panelist)"
ID = Role(
    rf"id|idno|seqn|serial|uuid|{_WHO}_?(id|no|number)",
    r"(^|_)(id|uuid|key|serial)($|_)|^[a-z]id$",
    rf"{_WHO}_?(s_)?(id($|_)|identif|(sequence_)?number)|^id$|^identifi",
)
WEIGHT = Role(
    r"(base_?|design_?)?(weight|wt|wgt|wght)|gewicht|poids|peso",
    r"weight|wgt|wght|^wt|wt$|_wt_|gewicht|poids|peso",
    r"(^|_)(weights?|gewicht|poids|peso)($|_)",
)
STRATUM = Role(
    r"strat(um|a|ify|ification)?",
    r"(^|_)strat(um|a|ify|ification)?($|_|id)|stra(t|ta|tum)?$(?<!orchestra)(?<!extra)",
    r"(^|_)strat(um|a|ification)($|_)(?<!post_stratification_)(?<!post_stratification)",
)
PSU = Role(
    r"psu|cluster",
    r"(^|_)(psu|cluster)|(psu|cluster)($|_|id)",
    r"(^|_)(psu|sampling_cluster|primary_sampling_unit|variance_unit)($|_)|^cluster",
)
VENDOR = Role(
    r"vendor|supplier|provider", r"(^|_)(vendor|supplier)|(panel|sample)_provider", r"^(sample_)?vendor$"
)
_BODY_WEIGHT = re.compile(r"\b(kg|kilograms?|lbs?|pounds|body|birth|lose|loss|over ?weight|birthweight)\b")


@dataclass
class Design:
    id: str = "id"
    id_note: str = ""
    lines: list[str] = field(default_factory=list)
    """The other keys."""
    columns: list[Profile] = field(default_factory=list)
    """Those that are no questions."""
    named: list[str] = field(default_factory=list)
    """Those of them that the keys name."""
    variance_lines: list[str] = field(default_factory=list)

    def guess(self, key: str, candidates: Sequence[Profile]) -> None:
        self.columns += candidates
        if candidates:
            self.named.append(candidates[0].name)
            self.lines.append(line(key, candidates[0].name, _note(candidates)))


def guess_design(columns: Sequence[Profile], source: str) -> Design:
    """An opt-in file may have weights and strata too, which are then no questions."""
    replicates = _replicates(columns)
    rest = [column for column in columns if column not in replicates]
    design = Design(columns=list(replicates))
    _guess_id(design, rest)
    design.named.append(design.id)
    rest = [column for column in rest if column.name != design.id]
    weights = likely_weights(rest)
    strata, psus = (
        sorted(
            (each for each in role.candidates(rest) if each not in weights and each.size > 1), key=_has_gaps
        )
        for role in (STRATUM, PSU)
    )
    if source != PROBABILITY:
        design.columns += weights + strata + psus
        design.guess("vendor", [each for each in VENDOR.candidates(rest) if 1 < each.size <= 50])
        return design
    design.guess("weight", weights)
    if not weights:
        note = "EDIT: no column looks like a weight. For an opt-in file, draft again with --opt-in"
        design.lines.append(line("weight", "weight", note))
    elif not _is_usable(weights[0]):
        design.lines.append(line("bad_weights", "drop", "EDIT: some rows have no weight above 0"))
    design.guess("strata", strata)
    design.guess("psu", psus)
    if strata and _has_lonely_psus(strata[0], psus[0] if psus else None):
        design.variance_lines.append(line("single_psu", "merge", "EDIT: some strata have only one PSU"))
    if replicates:
        pattern = replicates[0].name.rstrip("0123456789") + "*"
        note = "needs [variance] scheme, in place of replicates"
        design.lines.append("# " + line("replicate_weights", pattern, note))
    return design


def likely_weights(columns: Sequence[Profile]) -> list[Profile]:
    """Those that every row has come first, then whole names, and then base weights."""
    found = [
        each
        for each in WEIGHT.candidates(columns)
        if len(each.row_numbers) and not _BODY_WEIGHT.search(_said(each)) and not _is_question(each)
    ]
    return sorted(
        found,
        key=lambda each: (
            not _is_usable(each),
            WEIGHT.rank(each) != WHOLE_NAME,
            not re.search("base|design", _said(each)) or bool(re.search("post ?strat|rak", _said(each))),
            each.size == 1,
        ),
    )


def _has_lonely_psus(strata: Profile, psus: Profile | None) -> bool:
    codes = strata.file.distinct(strata.place).codes
    if psus:
        codes = codes[collapse([codes, psus.file.distinct(psus.place).codes], len(codes))[1]]
    return bool((np.bincount(codes + 1) == 1).any())


def _said(column: Profile) -> str:
    return " ".join(words_of(f"{column.name} {column.wording}"))


def _is_question(column: Profile) -> bool:
    return not all(map(NO_ANSWER.match, column.labels.values()))


def _has_gaps(column: Profile) -> bool:
    return not column.is_complete


def _is_usable(weight: Profile) -> bool:
    numbers = weight.row_numbers
    return weight.is_complete and len(numbers) >= (weight.found.codes >= 0).sum() and numbers.min() > 0


def _guess_id(design: Design, columns: Sequence[Profile]) -> None:
    named = ID.candidates(columns)
    if unique := [each for each in named if each.is_unique]:
        design.id, design.id_note = unique[0].name, _note(unique)
    elif plain := [each for each in named if each.name.casefold() == "id"]:
        design.id, design.id_note = plain[0].name, "EDIT: some of its values repeat or are empty"
    elif (first := columns[0]).is_unique and _could_be_ids(first):
        design.id, design.id_note, unique = (
            first.name,
            "EDIT: a guess, as every row has its own value",
            [first],
        )
    else:
        design.id_note = "the file has no ids, so its rows are numbered"
    design.columns += unique + [each for each in named if ID.rank(each) == WHOLE_NAME]


def _could_be_ids(column: Profile) -> bool:
    if column.numbers is not None:
        return not np.nansum(column.numbers % 1)
    return all(re.fullmatch(r"[\w-]*\d[\w-]*", text) for text in column.texts)


def _note(candidates: Sequence[Profile]) -> str:
    rivals = [each.name for each in candidates[1:]]
    return "; ".join(filter(None, [f"EDIT: or {some(rivals)}" if rivals else "", candidates[0].wording]))


def _replicates(columns: Sequence[Profile]) -> list[Profile]:
    """Numbered weights that share a stem."""
    numbered = [
        each
        for each in columns
        if each.name[-1].isdigit()
        and not each.labels
        and re.search(rf"{WEIGHT.part}|(^|_)rep(l|licate|w)?$", "_".join(words_of(each.name)))
    ]
    stems = Counter(each.name.rstrip("0123456789") for each in numbered)
    return [each for each in numbered if stems[each.name.rstrip("0123456789")] >= MIN_REPLICATES]
