"""A book of tables, from a run's frozen weights and the settings of `[tables]`."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from svyblend.analysis.engine import Engine
from svyblend.core.stage import Tables
from svyblend.disclosure.public import PublicTables, withheld_note
from svyblend.errors import InputError, Problem, with_examples
from svyblend.export.write import write_file
from svyblend.parallel.thread_limits import serial_algebra
from svyblend.recipe import validate_settings
from svyblend.stages.questionnaire import Questionnaire, each_or_all_problems
from svyblend.study.messages import explain
from svyblend.study.schema import Study, read_toml
from svyblend.study.tables import BookSettings
from svyblend.tabulation.columns import Columns
from svyblend.tabulation.contents import Contents
from svyblend.tabulation.control import Control
from svyblend.tabulation.crosstab import Table, TableSet
from svyblend.tabulation.figures import Figures
from svyblend.tabulation.notes import book_notes
from svyblend.tabulation.page import notebook_table, write_page
from svyblend.tabulation.topics import RareAnswers, Topic, Topics
from svyblend.tabulation.workbook import write_workbook

SettingsLike = BookSettings | Mapping[str, Any] | str | PathLike[str] | None
MAX_BATCH_CELLS = 10_000_000
"""Figures times replicates that are held at once."""


class Crosstab(Table):
    """A question by a banner, from `Result.crosstab` or a `Book`. It shows as a table in a notebook.

    Example:
        >>> table = result.crosstab("smoker", "sex")
        >>> table.estimates.columns.get_level_values("group").tolist()
        ['Total', 'female', 'male']
    """

    def _repr_html_(self) -> str:
        return notebook_table(self)


@dataclass(frozen=True, eq=False, repr=False)
class Book(TableSet):
    """Client tables under disclosure control, from `Result.book`.

    Attributes:
        tables: Each `Crosstab` in order. `book["q5"]` is the first of that name.
        left_out: The columns that got no table, each with the reason.

    Example:
        >>> result.book({"include": ["smoker", "income"]})["income"].labels
        ['Mean', 'Median']
    """

    study: Study
    tables: Sequence[Crosstab]
    left_out: Mapping[str, str]

    def __getitem__(self, name: str) -> Crosstab:
        return {table.name: table for table in reversed(self.tables)}[name]

    @with_examples
    def write(self, path: str | PathLike[str], *, overwrite: bool = False) -> Path:
        """Write the topline and the banner tables.

        Args:
            path: Ending in `.xlsx` or `.html`.
            overwrite: Replace a file that exists.

        Example:
            >>> result.book({"include": "smoker"}).write(folder / "tables.xlsx").name
            'tables.xlsx'
        """
        writers = {
            ".xlsx": lambda draft: write_workbook(self, draft),
            ".html": lambda draft: write_page(self, draft),
        }
        return write_file(self.study, Path(path), writers, overwrite)

    def __repr__(self) -> str:
        return f"<Book {self.title!r}: {len(self.tables):,} tables, {len(self.tables[0].heads)} columns>"


def load_settings(source: SettingsLike, study: Study) -> BookSettings:
    """From a dict or a file, with its keys under `[tables]` or bare. The default is the study's own."""
    if source is None or isinstance(source, BookSettings):
        return source or study.tables or BookSettings()
    keys, file = (
        (source, "tables") if isinstance(source, Mapping) else (read_toml(Path(source)), Path(source).name)
    )
    try:
        return BookSettings.model_validate(keys.get("tables", keys))
    except ValidationError as error:
        raise InputError(*explain(error, BookSettings, file)) from None


def plan_book(
    questionnaire: Questionnaire, settings: BookSettings, rare: RareAnswers
) -> tuple[Columns, Contents]:
    """Needs no weights, and raises every problem of the settings at once."""
    columns, contents = each_or_all_problems(
        lambda plan: plan(),
        (
            lambda: Columns(questionnaire, settings.banner, rare),
            lambda: Contents(questionnaire, settings, Topics(questionnaire, settings, rare)),
        ),
    )
    if not contents.topics:
        raise InputError(
            Problem("no-tables", "No column is a question.", "Name some under [tables] include.")
        )
    return columns, contents


def table_problems(study: Study, validated: Tables) -> Sequence[Problem]:
    """What would stop the study's own tables, known before any weighting."""
    try:
        plan_book(
            Questionnaire(validated, validate_settings(study)), load_settings(None, study), lambda *_: set()
        )
    except InputError as error:
        return error.problems
    return ()


def make_book(
    study: Study,
    tables: Tables,
    settings: BookSettings,
    *,
    public: bool = True,
    opened: tuple[Engine, Questionnaire] | None = None,
) -> Book:
    """Without `public` nothing is withheld, and the book is for the data's owner alone."""
    engine, questionnaire = opened or (
        Engine(tables, study.estimates.confidence),
        Questionnaire(tables, validate_settings(study)),
    )
    screen = PublicTables(study, tables) if public else None
    columns, contents = plan_book(
        questionnaire, settings, screen.rare_answers if screen is not None else lambda *_: set()
    )
    control, least_size = (
        Control(screen, columns, contents.topics, study),
        study.estimates.least_effective_size,
    )
    made: dict[Topic, Crosstab] = {}
    with serial_algebra():
        for merges, topics in control.by_merges.items():
            for batch in _batches(topics, len(columns.heads) * (1 + len(engine.inference.scales))):
                figures = Figures(engine, columns.heads, batch, settings, least_size, control, merges)
                made |= {topic: Crosstab(**vars(figures.crosstab(topic))) for topic in batch}
    found = [made[topic] for topic in contents.topics]
    subtitle, notes = book_notes(study, engine, settings, found)
    if any(table.cells.withheld.any() for table in found):
        notes["Withheld (×)"] = withheld_note(study)
    return Book(settings.title or study.study.name, subtitle, found, notes, study, contents.left_out)


def one_table(
    study: Study,
    engine: Engine,
    questionnaire: Questionnaire,
    question: str,
    by: Sequence[str],
    where: str | None,
    layout: Mapping[str, Any],
) -> Crosstab:
    """For the data's owner, laid out as the study has it unless `layout` says otherwise. A grid gives its first."""
    own = load_settings(None, study)
    given = own.questions[question].model_dump(exclude_unset=True) if question in own.questions else {}
    keys = {
        "banner": by,
        "include": [question],
        "where": where,
        "questions": {question: given | dict(layout)},
    }
    settings = load_settings({"tables": keys | own.model_dump(include={"correction", "decimals"})}, study)
    return make_book(study, engine.tables, settings, public=False, opened=(engine, questionnaire)).tables[0]


def _batches(topics: Sequence[Topic], cells_a_row: int) -> Iterator[list[Topic]]:
    batch: list[Topic] = []
    rows = 0
    for topic in topics:
        if batch and (rows + len(topic.rows)) * cells_a_row > MAX_BATCH_CELLS:
            yield batch
            batch, rows = [], 0
        batch.append(topic)
        rows += len(topic.rows)
    yield batch
