"""A study's variables, each read once from both samples."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import combinations

import numpy as np

from svyblend.core.tables import ROW_KEY
from svyblend.errors import suggest
from svyblend.methods.arrays import Kind
from svyblend.readers.cells import cell_text, match_key, name_key
from svyblend.stages.validate.answers import FileAnswers, banded_answers, numbers_as_answers, read_answers
from svyblend.stages.validate.coding import NO_LABELS, Labels, Recoder, Source
from svyblend.stages.validate.duplicate_levels import refuse_near_twins, refuse_split_answers
from svyblend.stages.validate.imputation import Imputer
from svyblend.stages.validate.levels import Vocabulary, level_codes, levels_in_order
from svyblend.stages.validate.numeric import read_numbers
from svyblend.stages.validate.sample import RawSample, missing_codes
from svyblend.stages.validate.stacked_columns import labels_agree
from svyblend.stages.validate.stray_codes import refuse_stray_codes
from svyblend.stages.validate.tick_boxes import refuse_tick_boxes
from svyblend.study.data import Coding, Ordinal, Preparation, ValidateSettings

AS_IT_IS = Preparation()


@dataclass(frozen=True)
class Column:
    """One variable over both samples."""

    name: str
    kind: Kind
    parts: list[np.ndarray]
    """For each sample: numbers with NaN, or places among the levels with -1."""
    levels: tuple[str, ...] = ()
    vocabulary: Vocabulary | None = None
    sound: bool = True
    """False once a problem has been reported, so that none is reported that merely follows from it."""

    def missing(self, sample: int) -> np.ndarray:
        return np.isnan(self.parts[sample]) if self.kind == "numeric" else self.parts[sample] < 0

    def asked(self, sample: int) -> bool:
        return not self.missing(sample).all()


class Variables:
    def __init__(self, samples: Sequence[RawSample], settings: ValidateSettings, seed: int) -> None:
        self.samples, self.settings, self.seed = samples, settings, seed
        self.files = [file for sample in samples for file in sample.files]
        self.findings = samples[0].findings
        self._declared = settings.outcomes | settings.covariates
        self._spellings = {name_key(name): name for name in [*settings.prepare, *self._declared]}
        self._read: dict[tuple[str, bool], Column] = {}
        self.margins: set[str] = set()
        """The raking variables, which must be known before any is imputed."""
        self._imputer = Imputer(self)

    def spelling(self, name: str) -> str:
        """The study's spelling of a name that comes from the targets."""
        return name if name in self._declared else self._spellings.get(name_key(name), name_key(name))

    def exists(self, name: str) -> bool:
        return any(self.place(name, file) is not None for file in self.files)

    def required(self, name: str, role: str, samples: int, levelled: bool = False) -> Column:
        """A weighting variable, which the first so many samples must have."""
        column = self._imputed_column(name, levelled)
        answered = self.answered(name, levelled)
        lacking = [
            file
            for index, sample in enumerate(self.samples[:samples])
            for file, gaps in zip(sample.files, sample.by_file(answered.missing(index)), strict=True)
            if len(file) and gaps.all()
        ]
        for sample in lacking:
            if self.place(name, sample) is None:
                sample.require(
                    self._column_name(name, sample), "variable" if name in self._declared else role
                )
            elif column.sound:
                message, hint = "It is empty.", "Check its missing codes; weighting cannot use it otherwise."
                sample.findings.problem("column-empty", message, hint, sample.source, name, len(sample))
        return replace(column, sound=False) if lacking else column

    def require_anywhere(self, name: str, role: str) -> None:
        if not self.exists(name):
            hint = suggest(name, [found for sample in self.samples for found in sample.names])
            self.findings.problem("column-absent", f"No sample has this {role}.", hint, "study", name)

    def answered(self, name: str, levelled: bool = False) -> Column:
        """As the respondents gave it. With `levelled`, a number's values become levels."""
        levelled = levelled and self._declared.get(name) == "numeric"
        if (name, levelled) not in self._read:
            self.findings.read.add(name)
            before = len(self.findings.problems)
            column = self._as_levels(self.answered(name)) if levelled else self._column(name)
            self._read[name, levelled] = (
                column if len(self.findings.problems) == before else replace(column, sound=False)
            )
        return self._read[name, levelled]

    def _imputed_column(self, name: str, levelled: bool) -> Column:
        """With its gaps imputed, if the study asks for that."""
        column, rule = self.answered(name, levelled), self.rule(name)
        if not rule.impute:
            return column
        donors = self._imputer.donors(name)
        return replace(column, parts=[part[rows] for part, rows in zip(column.parts, donors, strict=True)])

    def used(self) -> set[str]:
        """The variables read so far, and the columns that they are made from."""
        read = self.findings.read
        return read | {self._column_name(name, sample) for name in read for sample in self.files}

    def refuse_unused_rules(self) -> None:
        used = self.used()
        known = sorted(used.union(*(file.names for file in self.files)))
        labels = [file.label for file in self.files if file.label is not None]
        for name, rule in self.settings.prepare.items():
            for label in rule.by_file.keys() - labels:
                hint = suggest(label, labels) if labels else "It is for a sample of several files."
                message = f"[prepare.{name}.by_file.{label}] names no file."
                self.findings.problem("study-invalid", message, hint, "study")
            if name not in used:
                message = f"[prepare.{name}] would be ignored, since no file has such a column."
                self.findings.problem("study-invalid", message, suggest(name, known), "study")
            elif rule.impute and name not in self._imputer.drawn:
                message = f"prepare.{name}.impute would be ignored."
                self.findings.problem(
                    "study-invalid", message, "Only covariates and margins are imputed.", "study"
                )

    def rule(self, name: str) -> Preparation:
        return self.settings.prepare.get(name, AS_IT_IS)

    def _column_name(self, name: str, sample: RawSample) -> str:
        rule = self.rule(name)
        return next((coding.column for coding in _codings(rule, sample) if coding.column), name)

    def place(self, name: str, sample: RawSample) -> int | None:
        place = sample.find(self._column_name(name, sample))
        return sample.find(name) if place is None and self.rule(name).bands else place

    def _sources(self, name: str) -> list[Source | None]:
        """One a file. A file without labels borrows the others', if those agree."""
        sources = [self._source(name, file) for file in self.files]
        present = [source for source in sources if source]
        labellings = [source.sample.labels(source.place) for source in present if source.labels]
        for mine in present:
            if not mine.labels and labellings and labels_agree(labellings):
                merged = {code: label for labels in labellings[::-1] for code, label in labels.items()}
                mine.labels, mine.borrowed = Labels(merged), True
            own_word = any(own.missing is not None for own in _codings(self.rule(name), mine.sample)[:-1])
            if not (own_word or mine.sample.labels(mine.place) or mine.sample.declared_missing(mine.place)):
                for theirs in present:
                    mine.missing_elsewhere |= theirs.sample.declared_missing(theirs.place)
        return sources

    def _by_sample(self, by_file: Sequence[np.ndarray]) -> list[np.ndarray]:
        parts = iter(by_file)
        return [sample.joined([next(parts) for _ in sample.files]) for sample in self.samples]

    def _source(self, name: str, sample: RawSample) -> Source | None:
        if (place := self.place(name, sample)) is None:
            return None
        labels = sample.labels(place)
        source = Source(name, sample, place, Labels(labels) if labels else NO_LABELS)
        source.missing = sample.declared_missing(place) | missing_codes(sample.settings.missing)
        rule = self.rule(name)
        if rule is AS_IT_IS:
            return source
        codings = _codings(rule, sample)
        source.keeps_codes = any(own.missing == [] for own in codings[:-1])
        for coding in codings + _codings(self.rule(self._column_name(name, sample)), sample):
            source.missing |= missing_codes(coding.missing)
        for recode in (coding.recode for coding in codings if coding.recode):
            pairs = {(cell_text(old), cell_text(new)) for new, olds in recode.items() for old in olds}
            source.recodes.append(dict(sorted(pairs)))
            if len(source.recodes[-1]) < len(pairs):
                message = f"prepare.{name}.recode sends one answer to two levels."
                self.findings.problem("study-invalid", message, "List each answer once.", "study")
        return source

    def _column(self, name: str) -> Column:
        if name in ROW_KEY:
            hint = f'Give the column another name, as in rename = {{ {name} = "{name}_answer" }}.'
            self.findings.problem(
                "name-reserved", f"A variable cannot be called {name!r}.", hint, "study", name
            )
        sources, bands, declared = self._sources(name), self.rule(name).bands, self._declared.get(name)
        if declared == "numeric":
            if bands:
                message = f"{name!r} has bands, so it is not numeric."
                self.findings.problem("study-invalid", message, "Declare it nominal or ordinal.", "study")
            parts = [
                refuse_stray_codes(source, read_numbers(source)) if source else np.full(len(sample), np.nan)
                for source, sample in zip(sources, self.files, strict=True)
            ]
            self._refuse_tick_boxes(name, sources, parts)
            return Column(name, "numeric", self._by_sample(parts))
        read = partial(banded_answers, bands=bands) if bands else read_answers
        answers = [read(source) if source else None for source in sources]
        if isinstance(declared, Ordinal):
            return self._joined(name, "ordinal", answers, declared.ordinal)
        kind: Kind = "ordinal" if declared == "ordinal" or (bands and not declared) else "nominal"
        return self._joined(name, kind, answers, sorted(bands, key=bands.__getitem__))

    def _as_levels(self, column: Column) -> Column:
        parts = [
            own
            for sample, part in zip(self.samples, column.parts, strict=True)
            for own in sample.by_file(part)
        ]
        answers = [
            numbers_as_answers(source, part) if source else None
            for source, part in zip(self._sources(column.name), parts, strict=True)
        ]
        return replace(self._joined(column.name, "ordinal", answers, []), sound=column.sound)

    def _joined(self, name: str, kind: Kind, answers: list[FileAnswers | None], declared: Sequence) -> Column:
        present = [found for found in answers if found]
        first = present[0].source if present else None
        labels = first.labels if first else NO_LABELS
        recode = Recoder(first.recodes if first else [], labels)
        vouched = recode.made.union(*(Recoder(found.source.recodes, labels).made for found in present[1:]))
        observed, all_coded = levels_in_order(present)
        as_levels = self._declared.get(name) != "numeric"
        if declared:
            levels = [cell_text(level) for level in declared]
            spelt = (
                levels
                if observed.keys() <= set(map(match_key, levels))
                else labels.as_labels(levels, but=vouched)
            )
            places = {match_key(text): place for place, text in enumerate(spelt)}
            if len(places) < len(levels) or "" in places:
                twice = [key for key, count in Counter(map(match_key, spelt)).items() if count > 1 or not key]
                message = f"The level {twice[0]!r} is empty or listed twice."
                self.findings.problem("study-invalid", message, "List each level once.", "study", name)
        else:
            levels, places = list(observed.values()), {key: place for place, key in enumerate(observed)}
            if kind == "ordinal" and not all_coded:
                message = "Some of its answers have no code, so their order is unknown."
                hint = 'List the levels, as in { ordinal = ["Low", "Middle", "High"] }.'
                self.findings.problem("order-unknown", message, hint, "study", name)
            if as_levels and not refuse_near_twins(present, observed, vouched):
                for pair in combinations(present, 2):
                    refuse_split_answers(*pair, vouched, name in self.settings.covariates)
        parts = [
            level_codes(found, levels, places, bool(declared))
            if found
            else np.full(len(sample), -1, np.int32)
            for found, sample in zip(answers, self.files, strict=True)
        ]
        if as_levels:
            self._refuse_tick_boxes(
                name, [found.source if found else None for found in answers], parts, levels
            )
        return Column(name, kind, self._by_sample(parts), tuple(levels), Vocabulary(places, labels, recode))

    def _refuse_tick_boxes(
        self, name: str, sources: Sequence[Source | None], parts: list[np.ndarray], levels: Sequence[str] = ()
    ) -> None:
        """Elsewhere a blank is harmless: the models take it for an answer of its own."""
        if name in self.settings.outcomes or self.rule(name).impute:
            refuse_tick_boxes(sources, parts, levels)


def _codings(rule: Preparation, file: RawSample) -> list[Coding]:
    """The rules that hold in a file: its own, its sample's, and last those for all files."""
    own = [rule.by_file[file.label]] if file.label in rule.by_file else []
    return [*own, getattr(rule, file.source), rule]
