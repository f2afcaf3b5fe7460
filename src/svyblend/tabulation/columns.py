"""The banner's columns, with their headings and letters."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby, product
from string import ascii_uppercase

import numpy as np

from svyblend.analysis.questions import Banner, Question
from svyblend.core.tables import ROW_KEY
from svyblend.errors import InputError, Problem
from svyblend.readers.cells import key_of, name_key
from svyblend.report.formats import heading
from svyblend.stages.questionnaire import Questionnaire, each_or_all_problems
from svyblend.study.tables import BannerGroups, TableSettings
from svyblend.tabulation.scales import Scale
from svyblend.tabulation.topics import RareAnswers

MAX_COLUMNS = 700
MAX_DEFAULT_LEVELS, MAX_DEFAULT_COLUMNS = 8, 36


@dataclass(frozen=True)
class Head:
    label: str
    title: str = ""
    """Stands above the columns of a family."""
    family: int = 0
    """The columns of one family are tested against each other. The total's is 0."""
    letter: str = ""
    variables: tuple[str, ...] = ()
    """Those that define the group, if it is a level of theirs."""
    exclusive: bool = True
    """Whether the family's groups share nobody."""


def families(heads: Sequence[Head]) -> list[slice]:
    runs = (list(places) for _, places in groupby(range(len(heads)), lambda place: heads[place].family))
    return [slice(places[0], places[-1] + 1) for places in runs]


def panels(heads: Sequence[Head], widths: Sequence[float], room: float) -> list[slice]:
    """The columns after the total, cut into runs that fit. A family is split only if it cannot fit alone."""
    found = [slice(1, 1)]
    for family in families(heads)[1:]:
        if sum(widths[found[-1].start : family.stop]) <= room:
            found[-1] = slice(found[-1].start, family.stop)
            continue
        # Parts of equal size, so that no column is left on a page alone.
        for count in range(1, family.stop - family.start + 1):
            parts = np.array_split(np.arange(family.start, family.stop), count)
            if all(sum(widths[part[0] : part[-1] + 1]) <= room for part in parts):
                break
        found += [slice(int(part[0]), int(part[-1]) + 1) for part in parts]
    return [panel for panel in found if panel.stop > panel.start] or found


class Columns:
    """The total first. Groups without anybody, or with names that must not be printed, have no column."""

    def __init__(
        self, questionnaire: Questionnaire, entries: Sequence[str | BannerGroups] | None, rare: RareAnswers
    ) -> None:
        self._questionnaire, self._rare = questionnaire, rare
        self._levels: dict[tuple[str, str], str] = {}
        entries = list(self._default()) if entries is None else entries
        groupings: list[Question | None] = [None]
        self.heads = [Head("Total")]
        for own, heads in each_or_all_problems(self._entry, entries):
            last = self.heads[-1].family
            groupings += own
            self.heads += [replace(head, family=last + 1 + head.family) for head in heads]
        if len(self.heads) > MAX_COLUMNS:
            message = f"The banner has {len(self.heads):,} columns; the limit is {MAX_COLUMNS}."
            raise InputError(Problem("too-large", message, "Use variables with fewer groups."))
        letters = ["", *ascii_uppercase, *map("".join, product(ascii_uppercase, repeat=2))]
        self.heads = [replace(head, letter=letter) for head, letter in zip(self.heads, letters, strict=False)]
        self.banner = Banner(groupings, len(questionnaire.where(None)))

    @property
    def groups(self) -> list[tuple[str, str]]:
        """Each column's variable, and the `match_key` of its level as the run's estimates spell it."""
        return [
            (by, key_of(self._levels.get((by, label), label)))
            for by, label in zip(self.banner.by, self.banner.labels, strict=True)
        ]

    def _default(self) -> Iterator[str]:
        settings, tables = self._questionnaire.settings, self._questionnaire.tables
        if settings.groups:
            yield from dict.fromkeys(settings.groups)
            return
        names = [name for name, kind in settings.covariates.items() if kind != "numeric"]
        names += [part for margin in tables["margins"].columns[len(ROW_KEY) :] for part in margin.split(":")]
        room = MAX_DEFAULT_COLUMNS
        for name in {name_key(name): name for name in names}.values():
            if 2 <= (size := len(self._variable(name).levels)) <= min(MAX_DEFAULT_LEVELS, room):
                room -= size
                yield name

    def _entry(self, entry: str | BannerGroups) -> tuple[list[Question], list[Head]]:
        if isinstance(entry, BannerGroups):
            members = each_or_all_problems(self._questionnaire.where, entry.columns.values())
            exclusive = np.sum(members, axis=0).max() <= 1
            heads = [Head(label, entry.title, exclusive=exclusive) for label in entry.columns]
            if exclusive:
                places = np.where(np.any(members, axis=0), np.argmax(members, axis=0), -1)
                return [Question(entry.title, places, tuple(entry.columns))], heads
            pairs = zip(entry.columns, members, strict=True)
            return [Question(entry.title, own - np.int8(1), (label,)) for label, own in pairs], heads
        names = [entry] if name_key(entry) in self._questionnaire.names else entry.split(":")
        *outer, inner = parts = each_or_all_problems(self._variable, names)
        if np.prod([float(len(part.levels)) for part in parts]) > 10 * MAX_COLUMNS:
            raise InputError(
                Problem("too-large", "It has too many groups for a banner.", "Use fewer.", column=entry)
            )
        title = self._questionnaire.coding(inner.name).wording or heading(inner.name)
        heads = [
            Head(label, " · ".join([*within, title]), family, variables=tuple(part.name for part in parts))
            for family, within in enumerate(product(*(part.levels for part in outer)))
            for label in inner.levels
        ]
        crossed = inner
        for part in outer[::-1]:
            crossed = part.crossed(crossed)
        used = np.bincount(crossed.values[crossed.answered], minlength=len(heads)) > 0
        if not used.any():
            return [], []
        heads = [head for head, is_used in zip(heads, used, strict=True) if is_used]
        return [_only(crossed, used.tolist())], heads

    def _variable(self, name: str) -> Question:
        grouping = self._questionnaire.grouping(name)
        scale = Scale.of(name, [grouping], self._questionnaire, TableSettings())
        self._levels |= {
            (grouping.name, label): level for label, level in zip(scale.labels, scale.levels, strict=True)
        }
        rare = self._rare(grouping.levels, grouping.values)
        return _only(scale.arranged(grouping), [level not in rare for level in scale.levels])


def _only(question: Question, kept: list[bool]) -> Question:
    levels = [level for level, is_kept in zip(question.levels, kept, strict=True) if is_kept]
    return question.with_levels(levels, np.where(kept, np.cumsum(kept) - 1, -1).tolist())
