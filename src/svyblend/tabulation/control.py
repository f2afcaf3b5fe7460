"""Disclosure control of a book's columns."""

from collections import Counter
from collections.abc import Sequence
from copy import copy
from typing import NamedTuple

import numpy as np

from svyblend.analysis.questions import Banner, Question
from svyblend.disclosure.public import PublicTables
from svyblend.methods.arrays import Flags, Ints
from svyblend.readers.cells import key_of
from svyblend.study.schema import Study
from svyblend.tabulation.columns import Columns
from svyblend.tabulation.topics import Topic

MIN_TO_TAKE_IN = 30


class Merge(NamedTuple):
    """A column that also counts everyone who is in none of its grouping's published columns."""

    grouping: int
    column: int
    hidden: tuple[int, ...]


class Control:
    """Without a `screen` it withholds nothing.

    If two respondents refuse to give their sex, the total less the women and the men would give their answers, so
    the men are withheld. But the total less the women is then known anyway: it is the men with those two. So that
    is shown in the men's place, with a note, and the client loses no column.
    """

    def __init__(
        self, screen: PublicTables | None, columns: Columns, topics: Sequence[Topic], study: Study
    ) -> None:
        self._banner, self._groups, self._screen, self._outcomes = (
            columns.banner,
            columns.groups,
            screen,
            study.outcomes,
        )
        self.fewest = 1 if screen is None else screen.fewest
        spans = zip(self._banner.columns, self._banner.spans, strict=True)
        groupings = [(np.where(own < 0, -1, own - span.start), span.stop - span.start) for own, span in spans]
        self._suppression = None if screen is None else screen.suppression(groupings)
        asked = {(row.question.name, topic.base) for topic in topics for row in topic.rows}
        self._bases = Counter(name for name, _ in asked)
        self.withheld: dict[Question, Flags] = {}
        self.by_merges: dict[tuple[Merge, ...], list[Topic]] = {}
        for topic in topics:
            self.by_merges.setdefault(self._judge(topic), []).append(topic)

    def banner(self, merges: Sequence[Merge]) -> Banner:
        banner = copy(self._banner)
        banner.columns = banner.columns.copy() if merges else banner.columns
        for merge in merges:
            line = banner.columns[merge.grouping]
            line[np.isin(line, [-1, *merge.hidden])] = merge.column
        return banner

    def _judge(self, topic: Topic) -> tuple[Merge, ...]:
        questions = dict.fromkeys(row.question for row in topic.rows)
        withheld = {question: self._suppressed(topic, question) for question in questions}
        first, merges = topic.bases[0], []
        for grouping in np.unique(self._banner.owners[withheld[first]]).tolist():
            if merge := self._merge(first, grouping, withheld[first]):
                merges.append(merge)
                for question, own in withheld.items():
                    own[merge.column] = self._merge(question, grouping, own) != merge
                    own[list(set(merge.hidden) - {merge.column})] = True
        self.withheld |= withheld
        return tuple(merges)

    def _merge(self, question: Question, grouping: int, withheld: Flags) -> Merge | None:
        """If the unpublished are one large column and a handful more."""
        hidden = np.flatnonzero(withheld & (self._banner.owners == grouping))
        if withheld[0] or not len(hidden):
            return None
        columns: Ints = self._banner.columns[grouping][question.answered]
        counts = np.bincount(columns + 1, minlength=len(self._banner) + 1)
        sizes = counts[hidden + 1]
        if sizes.max() >= MIN_TO_TAKE_IN and 0 < counts[0] + sizes.sum() - sizes.max() < self.fewest:
            return Merge(grouping, int(hidden[sizes.argmax()]), tuple(hidden.tolist()))
        return None

    def _suppressed(self, topic: Topic, question: Question) -> Flags:
        if self._suppression is None:
            return np.zeros(len(self._banner), bool)
        found = np.concatenate(self._suppression.withheld(question.answered))
        # The same question on a wider base would give those whom the condition leaves out by subtraction.
        if topic.filtered_out is not None and (
            self._bases[question.name] > 1 or question.name in self._outcomes
        ):
            found |= np.concatenate(self._suppression.withheld(topic.filtered_out))
        return found | self._withheld_by_the_run(question.name)

    def _withheld_by_the_run(self, name: str) -> Flags:
        """What the run's own estimates withhold as a complement must not show here."""
        if self._screen is None or name not in self._outcomes:
            return np.zeros(len(self._banner), bool)
        gaps = self._screen["estimates"]
        gaps = gaps[gaps["n"].isna() & (gaps["outcome"] == name)]
        hidden = {(by, key_of(group)) for by, group in zip(gaps["by"], gaps["group"], strict=True)}
        return np.array([key in hidden for key in self._groups])
