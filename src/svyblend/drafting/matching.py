"""Columns and answers that two files seem to have under different names."""

from collections.abc import Sequence
from difflib import get_close_matches
from typing import Any

from svyblend.drafting.entry import Entry
from svyblend.drafting.profile import Profile
from svyblend.drafting.toml_lines import comment, header, line, some
from svyblend.readers.cells import key_of, match_key, name_key
from svyblend.stages.validate.sample import RawSample

MAX_LEVELS = 60


def synonyms(first: RawSample, second: RawSample) -> dict[str, str]:
    """Sex and gender, where each file has just one of them."""
    theirs, own = (
        [name for name in each.names if name_key(name) in ("sex", "gender")] for each in (first, second)
    )
    return {own[0]: theirs[0]} if len(own) == len(theirs) == 1 and second.find(theirs[0]) is None else {}


def rename_lines(own: Sequence[Profile], other: Sequence[Profile], made: dict[str, str]) -> list[str]:
    """Also columns under different names that have one wording, or the same answers."""
    theirs = _marks(other, own)
    pairs = {name: theirs[mark] for mark, name in _marks(own, other).items() if name and theirs.get(mark)}
    lines = [line("rename", made, "EDIT: if they are the same question")] if made else []
    return lines + (
        ["# " + line("rename", made | pairs, "these look like the same questions")] if pairs else []
    )


def _marks(mine: Sequence[Profile], theirs: Sequence[Profile]) -> dict[Any, str | None]:
    taken = {name_key(each.name) for each in theirs}
    found: dict[Any, str | None] = {}
    for each in mine:
        if name_key(each.name) not in taken:
            answers = frozenset(
                map(key_of, each.labels.values() or (each.texts if each.numbers is None else []))
            )
            for mark in filter(None, [match_key(each.wording), 1 < len(answers) <= MAX_LEVELS and answers]):
                found[mark] = None if mark in found else each.name
    return found


def suggest_recode(entry: Entry, seen: dict[str, set[int]], needed: bool) -> None:
    """`seen` are the levels that each file has. A recode is left commented out, for the user to finish."""
    first, *others = seen.values()
    own = {
        file: [
            entry.levels[code]
            for code in sorted(codes - (first if codes is not first else set.intersection(*others)))
        ]
        for file, codes in seen.items()
    }
    # Where the files share their labels, an answer that one of them lacks is merely rare.
    if not needed and entry.labels and all(each.labels == entry.labels for each in entry.profiles):
        return
    entry.rule_comments += [
        comment(f"{entry.name}, only in the {file} file: {some(levels, 20)}")
        for file, levels in own.items()
        if levels
    ]
    names, *rest = own.values()
    if not (names and any(rest)):
        return
    recode: dict[str, list[str]] = {name: [] for name in names}
    for level in dict.fromkeys(level for levels in rest for level in levels):
        start = {"0": "no", "1": "yes"}.get(level, level.casefold())
        starting = [name for name in names if name.casefold().startswith(start)]
        for name in starting if len(starting) == 1 else get_close_matches(level, names, n=1):
            recode[name].append(level)
    note = "EDIT: say which are the same answer" if needed else "if some are the same answer"
    entry.rule_comments += [] if entry.rule else [f"# {header('prepare', entry.name)}"]
    entry.rule_comments.append("# " + line("recode", recode, note))
