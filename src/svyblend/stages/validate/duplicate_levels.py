"""Catching one answer that would become two levels."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache

from svyblend.readers.cells import match_key, natural_order
from svyblend.stages.validate.answers import FileAnswers
from svyblend.stages.validate.coding import Labels
from svyblend.stages.validate.levels import natural_levels

COMMON_SHARE = 0.1
EXPECTED_ROWS = 15
_IF_THEY_DIFFER = "If they really differ, recode each to itself."


@lru_cache(maxsize=1 << 16)
def _letters(key: str) -> str:
    """Without accents, markup and such punctuation as carries no meaning."""
    plain = re.sub(r"[\u0300-\u036f]|</?[a-z]+>|&nbsp;", "", unicodedata.normalize("NFD", key))
    return re.sub(r"""['"*]|[.,]$|(?<=[^\W\d])[ ._,/-]+(?=[^\W\d])""", "", plain).strip() or key


def refuse_near_twins(samples: Sequence[FileAnswers], names: dict[str, str], vouched: set[str]) -> bool:
    """Levels such as `Don't know` and `Dont know`. Returns whether there are any."""
    groups: dict[str, list[str]] = {}
    for key in names:
        groups.setdefault(_letters(key), []).append(key)
    twins = [keys for keys in groups.values() if len(keys) > 1 and not vouched.issuperset(keys)]
    if not twins:
        return False
    rows = [_rows_by_key(answers) for answers in samples]
    everywhere = sum(rows, Counter())
    rarer = [key for keys in twins for key in sorted(keys, key=everywhere.__getitem__)[:-1]]
    for answers, by_key in zip(samples, rows, strict=True):
        if count := sum(by_key[key] for key in rarer):
            message = "Levels differ only in accents or punctuation, so one answer may have two names."
            hint = f"Merge them with [prepare.{answers.source.name}] recode. {_IF_THEY_DIFFER}"
            answers.source.problem(
                "levels-differ", message, hint, count, (names[key] for keys in twins for key in keys)
            )
    return True


def _rows_by_key(answers: FileAnswers) -> Counter[str]:
    rows: Counter[str] = Counter()
    for text, count in answers.rows_by_text().items():
        rows[match_key(text)] += count
    return rows


def refuse_split_answers(
    first: FileAnswers, second: FileAnswers, vouched: set[str], is_covariate: bool
) -> None:
    """A level of one sample only is fine, unless the other sample seems to have it under another name."""
    rows = [_rows_by_key(first), _rows_by_key(second)]
    own = [[key for key in mine if key not in theirs] for mine, theirs in (rows, rows[::-1])]
    if not all(own):
        return
    # A few answers to a question that few were asked may well have nothing in common.
    disjoint = len(own[0]) == len(rows[0]) and min(by_key.total() for by_key in rows) >= EXPECTED_ROWS
    if disjoint and is_covariate and min(map(len, rows)) == 1:
        return  # It marks the source, which the check for separation explains better.
    if disjoint and _marks_the_files(first, second, rows):
        return
    suspects = own if disjoint and max(map(len, own)) < 50 else _common(own, rows)
    if not all(suspects):
        suspects = _relabelled(own, first.source.labels, second.source.labels)
    if all(suspects) and not vouched.issuperset(suspects[0] + suspects[1]):
        names = natural_levels([first, second])
        shown = [
            f"{answers.source.sample.label or answers.source.sample.source}: {names[key]}"
            for answers, keys in zip((first, second), suspects, strict=True)
            for key in sorted(keys, key=natural_order)[:4]
        ]
        message = "Each file has levels that the other lacks, so one answer may have two names."
        hint = (
            f'Match them with [prepare.{second.source.name}] recode, as in {{ Female = ["F", 2] }}. '
            + _IF_THEY_DIFFER
        )
        second.source.problem("levels-differ", message, hint, sum(rows[1][key] for key in suspects[1]), shown)


def _marks_the_files(first: FileAnswers, second: FileAnswers, rows: list[Counter[str]]) -> bool:
    """Such as the vendor, country or mode of two files of one sample."""
    file = first.source.sample
    is_vendor = first.source.name == getattr(file.settings, "vendor", None)
    return file.source == second.source.sample.source and (is_vendor or min(map(len, rows)) == 1)


def _common(own: list[list[str]], rows: list[Counter[str]]) -> list[list[str]]:
    """The levels too common in one sample to be absent from the other by chance."""
    sizes = [by_key.total() for by_key in rows]
    return [
        [key for key in keys if by_key[key] / size >= max(COMMON_SHARE, EXPECTED_ROWS / other_size)]
        for keys, by_key, size, other_size in zip(own, rows, sizes, sizes[::-1], strict=True)
    ]


def _relabelled(own: list[list[str]], first: Labels, second: Labels) -> list[list[str]]:
    """The levels that are two files' different labels for one code."""
    by_code = [
        {mine.code_of[key]: key for key in keys if key in mine.code_of and key not in theirs.code_of}
        for keys, (mine, theirs) in zip(own, ((first, second), (second, first)), strict=True)
    ]
    return [[mine[code] for code in mine if code in theirs] for mine, theirs in (by_code, by_code[::-1])]
