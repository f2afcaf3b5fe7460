"""A run's tables as others may see them. Every report, workbook and published file reads through this."""

import re
from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np
import pandas as pd

from svyblend.core.stage import Tables
from svyblend.core.tables import PROBABILITY, definition
from svyblend.core.variables import Variable
from svyblend.disclosure.answers import AnswerCounts, replace_words
from svyblend.disclosure.groups import Groups
from svyblend.disclosure.suppression import Suppression, withheld_counts
from svyblend.methods.arrays import Flags, Floats, Ints
from svyblend.study.schema import Study

RARE = "(rare answer)"
_QUESTION_COLUMNS = ("outcome", "question", "variable")
_GROUP_COLUMNS = ("group", "other_group")
_FREE_TEXT = ("subject", "message", "detail", "reason")
_SIZE = re.compile(r"(.*_)?n")
_ONE_SAMPLE = re.compile(r"(non)?probability(_.*)?|unweighted|pseudo_weighted|gap(_se)?|z|gain")
"""Columns that give one sample's figure, or with the blend's give it by subtraction."""


def withheld_note(study: Study) -> str:
    """For the foot of a table that has gaps."""
    return (
        f"Figures that rest on fewer than {study.disclosure.min_respondents} respondents are withheld, as are "
        "those that would give them away by subtraction, and rare answers that have no label."
    )


def holds_records(name: str, frame: pd.DataFrame) -> bool:
    """Whether a table's rows are single respondents."""
    known = definition(name)
    return known.holds_records if known else any(re.fullmatch(r"(.*_)?id", str(key)) for key in frame)


class PublicTables(Tables):
    """The tables under disclosure control, whose rules follow from their columns' names.

    A question stands in the column `outcome`, `question` or `variable`. Its rows then go, or lose their figures:

    - `level`: a rare answer's rows go;
    - `by` with `group` or `other_group`, `vendor`, `domain` and `n`: small groups and their complements lose
      their figures, and those with rare names go;
    - `probability_*`, `nonprobability_*`, `gap` and `z` are lost if that holds within either sample;
    - `quantile`: a figure with too few people on either side of it is lost.

    In any table, a `term` of a small level goes, and rare answers are replaced in `subject`, `message`, `detail`
    and `reason`. Tables of respondents' records pass unchanged, for counting; they are never to be shown.
    """

    def __init__(self, study: Study, tables: Tables) -> None:
        self.private: Tables = tables.private if isinstance(tables, PublicTables) else tables
        self.fewest: int = study.disclosure.min_respondents
        self._answers = AnswerCounts(study, self.private)
        self._screened: dict[str, pd.DataFrame] = {}

    def __getitem__(self, name: str) -> pd.DataFrame:
        if name not in self._screened:
            frame = self.private[name]
            if holds_records(name, frame):
                return frame
            self._screened[name] = self.screen(frame)
        return self._screened[name].copy(deep=False)

    def __contains__(self, name: object) -> bool:
        return name in self.private

    def __iter__(self) -> Iterator[str]:
        return iter(self.private)

    def __len__(self) -> int:
        return len(self.private)

    def rare_answers(self, levels: Sequence[str], codes: Ints) -> set[str]:
        """Those of any column's levels that must not be printed. `codes` are its rows' places, or -1."""
        return self._answers.rare(levels, codes) if self.fewest > 1 else set()

    def suppression(self, groupings: Sequence[tuple[Ints, int]]) -> Suppression:
        """For figures under the run's weights, by any groupings of its respondents."""
        return Suppression(groupings, self.fewest, self._weights)

    def screen(self, frame: pd.DataFrame) -> pd.DataFrame:
        """Any table of aggregates about the run's variables, by the rules above."""
        if frame.empty or self.fewest == 1:
            return frame
        frame = self._without_rare_words(frame.reset_index(drop=True))
        dropped = self._names_rare_group(frame) | self._has_small_term(frame)
        if key := next((name for name in _QUESTION_COLUMNS if name in frame), None):
            dropped |= self._withhold_figures(frame, key)
        return frame[~dropped].reset_index(drop=True)

    @cached_property
    def _weights(self) -> Floats:
        return self.private["weights"]["weight"].to_numpy(np.float64)

    @cached_property
    def _groups(self) -> Groups:
        in_probability = (self.private["respondents"]["source"] == PROBABILITY).to_numpy()
        return Groups(list(self._answers.groupings.values()), self._weights, in_probability, self.fewest)

    def _withhold_figures(self, frame: pd.DataFrame, key: str) -> Flags:
        """Empties the frame's withheld cells, and returns the rows that must go altogether."""
        dropped, empty, one_sample = np.zeros((3, len(frame)), bool)
        keys = ("level", "by", *_GROUP_COLUMNS, "vendor")
        text = {name: frame[name].to_numpy(object) for name in keys if name in frame}
        for name, rows in frame.groupby(key, sort=False, observed=True).indices.items():
            if question := self._answers.find(name):
                own = {column: values[rows] for column, values in text.items()}
                if "level" in own and (rare := self._answers.rare_levels(question)):
                    dropped[rows] = [level in rare for level in own["level"]]
                empty[rows], one_sample[rows] = self._small(question, own, len(rows))
        sizes = [name for name in frame if _SIZE.fullmatch(name)]
        if "domain" in frame:
            counts = frame[sizes].sum(axis=1).to_numpy()
            for rows in frame.groupby([key, "level"], dropna=False, observed=True).indices.values():
                empty[rows] |= withheld_counts(counts[rows], self.fewest)
            dropped |= counts < self.fewest  # Its name may hold a rare answer.
            one_sample |= frame[sizes].isin(range(1, self.fewest)).any(axis=1).to_numpy()
        elif "n" in frame:
            empty |= frame["n"].isin(range(1, self.fewest)).to_numpy()
        if "quantile" in frame:
            self._withhold_extremes(frame, key)
        for name, dtype in frame.dtypes.items():
            hidden = empty | one_sample if _ONE_SAMPLE.fullmatch(name) else empty
            if hidden.any() and (name in sizes or (dtype.kind == "f" and name != "quantile")):
                frame[name] = frame[name].mask(hidden)
        return dropped

    def _small(self, question: Variable, keys: dict[str, np.ndarray], rows: int) -> tuple[Flags, Flags]:
        """Which of a question's rows are withheld, and which lose only the figures of one sample."""
        everyone = np.full(rows, None)
        groups = [keys[name] for name in _GROUP_COLUMNS if name in keys] or [everyone]
        flags = [self._groups.withheld(question, keys.get("by", everyone), group) for group in groups]
        empty, one_sample = np.any(flags, axis=0)
        if "vendor" in keys and (vendor := self._answers.vendor).levels:
            # A vendor's gap is net of a model, so it is no part of a published sum and needs no complement.
            hidden = self._answers.small(vendor.levels, vendor.codes()[question.column.notna().to_numpy()])
            empty |= [name in hidden for name in keys["vendor"]]
        return empty, one_sample

    def _withhold_extremes(self, frame: pd.DataFrame, key: str) -> None:
        """A quantile is somebody's own value, and near either end it is clear whose."""
        bounds = ["estimate", "lower", "upper"]
        figures = frame[bounds].to_numpy(np.float64, copy=True)
        cells = frame.groupby([key, "by", "group"], dropna=False, observed=True).indices
        for (name, by, level), rows in cells.items():
            if question := self._answers.find(name):
                values, group = question.numbers(), self._answers.of_role("group").get(by)
                values = values[group.codes() == group.levels.index(level)] if group else values
                values = np.sort(values[~np.isnan(values)])
                low, high = values[[self.fewest - 1, -self.fewest]] if len(values) >= self.fewest else (1, 0)
                inner = (figures[rows] >= low) & (figures[rows] <= high)
                figures[rows] = np.where(inner, figures[rows], np.nan)
        frame[bounds] = figures
        # The standard error comes from the interval's width, so with one bound it gives the other.
        frame["se"] = frame["se"].mask(np.isnan(figures).any(axis=1))

    def _names_rare_group(self, frame: pd.DataFrame) -> Flags:
        rare = np.zeros(len(frame), bool)
        if "vendor" in frame:
            rare |= frame["vendor"].isin(self._answers.rare_levels(self._answers.vendor)).to_numpy()
        for group in self._answers.groupings.values() if "by" in frame else ():
            if levels := self._answers.rare_levels(group):
                named = frame[frame.columns.intersection(_GROUP_COLUMNS)].isin(levels).any(axis=1)
                rare |= (named & (frame["by"] == group.name)).to_numpy()
        return rare

    def _has_small_term(self, frame: pd.DataFrame) -> Flags:
        """A model's coefficient for a level is a figure about the people in it."""
        small = np.zeros(len(frame), bool)
        if "term" in frame:
            terms = frame["term"].astype("str").fillna("")
            marks = [f"{name}: " for name in self._answers.rare_levels(self._answers.vendor)]
            for each in self._answers.mentioned(" ".join(terms)):
                for level in self._answers.small(each.levels, each.codes()) if each.levels else ():
                    marks.append(f"{each.name}[{level}]")
                    small |= (terms == f"{each.name} = {level}").to_numpy()
            small |= [any(mark in term for mark in marks) for term in terms]
        return small

    def _without_rare_words(self, frame: pd.DataFrame) -> pd.DataFrame:
        if {"source", "detail", "rows"} <= set(
            frame
        ):  # A change to the data quotes the cells that it changed.
            frame["detail"] = frame["detail"].mask(
                (frame["rows"] < self.fewest) & (frame["source"] != "targets")
            )
        if not (texts := [name for name in _FREE_TEXT if name in frame and frame[name].notna().any()]):
            return frame
        words = frame[[*texts, *frame.columns.intersection(_QUESTION_COLUMNS)]].astype("str").fillna("")
        about = [" ".join(row) for row in words.to_numpy()]
        vendor = self._answers.vendor
        for each in (vendor, *self._answers.mentioned(" ".join(about))):
            if rare := self._answers.rare_levels(each):
                rows = np.array([each is vendor or each.name in row for row in about])
                for name in texts:
                    frame[name] = frame[name].astype("str").mask(rows, replace_words(frame[name], rare, RARE))
        return frame
