"""A sample that came in several files, as one."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from svyblend.core.stage import Tables
from svyblend.core.tables import NONPROBABILITY
from svyblend.methods.arrays import Ints
from svyblend.readers.cells import key_of, name_key
from svyblend.readers.codebook import Codebook, MissingCodes
from svyblend.readers.numbers import Notation
from svyblend.stages.validate.findings import Findings
from svyblend.stages.validate.sample import RawSample
from svyblend.stages.validate.stacked_columns import StackedColumn, stack_column
from svyblend.study.data import FileColumns, SampleColumns

VENDOR = "vendor"


class FileFindings(Findings):
    """The sample's findings, each marked with the file that it is about."""

    def __init__(self, shared: Findings, source: str, file: str, label: str) -> None:
        vars(self).update(vars(shared))
        self._source, self._file, self._label = source, file, label

    def problem(self, code: str, message: str, hint: str, file: str, *place: Any, **more: Any) -> None:
        source, own = self._source, f"by_file.{self._label}"
        for key in FileColumns.model_fields:
            hint = hint.replace(f"[{source}] {key}", f"[{source}.{own}] {key}")
        hint = hint.replace(f".{source}]", f".{own}]")
        super().problem(code, message, hint, self._file if file == source else file, *place, **more)

    def change(self, source: str, variable: str, action: str, detail: str, rows: int) -> None:
        super().change(source, variable, action, f"{detail} ({self._label})", rows)


class StackedSample(RawSample):
    """Its frame is the files' rows, one file after another.

    The study's variables are read from each of `files` in that file's own coding, and then `joined`.
    """

    def __init__(
        self,
        source: str,
        tables: Tables,
        settings: SampleColumns,
        findings: Findings,
        labels: Mapping[str, str],
    ) -> None:
        self.source, self.settings, self.findings = source, settings, findings
        self._files = _open_files(source, tables, settings, findings, labels)
        self._starts = np.cumsum([0, *(len(file.frame) for file in self.files)])
        self._columns: dict[int, StackedColumn] = {}
        self._align_names()
        self.file_names = list(self.names)
        self._index_names()
        self.codebook = Codebook(self._variable_labels(), notation=Notation())
        ids = self._unique_ids()
        order = pc.sort_indices(ids).to_numpy()
        rows = [file.rows + start for file, start in zip(self.files, self._starts, strict=False)]
        self.rows, self.ids = np.concatenate(rows)[order], ids.take(order)

    @property
    def files(self) -> Sequence[RawSample]:
        return self._files

    @cached_property
    def frame(self) -> pd.DataFrame:
        columns = {place: self.column(place) for place in range(len(self.names))}
        return pd.DataFrame(columns).set_axis(self.names, axis=1)

    def file_codes(self) -> Ints:
        return np.searchsorted(self._starts, self.rows, side="right") - 1

    def joined(self, parts: Sequence[np.ndarray]) -> np.ndarray:
        stacked = np.concatenate(parts)
        whole = np.empty_like(stacked)
        whole[np.argsort(self.file_codes(), kind="stable")] = stacked
        return whole

    def by_file(self, values: np.ndarray) -> list[np.ndarray]:
        codes = self.file_codes()
        return [values[codes == index] for index in range(len(self.files))]

    def keep(self, kept: np.ndarray) -> None:
        for file, own in zip(self.files, self.by_file(kept), strict=True):
            file.keep(own)
        super().keep(kept)

    def column(self, place: int) -> pd.Series:
        return self._stacked(place).values

    def labels(self, place: int) -> dict[str, str]:
        return self._stacked(place).labels

    def declared_missing(self, place: int) -> MissingCodes:
        return self._stacked(place).missing

    def require(self, name: str, role: str) -> int | None:
        """Every file must have it."""
        places = [file.require(name, role) for file in self.files]
        return None if None in places else self.find(name)

    def _stacked(self, place: int) -> StackedColumn:
        if place not in self._columns:
            self._columns[place] = stack_column(self.names[place], self.files, self._places_in_files[place])
        return self._columns[place]

    def _align_names(self) -> None:
        """Columns of one name become one, and so do the files' id columns."""
        columns: dict[tuple[str, int], tuple[str, list[int | None]]] = {}
        for index, file in enumerate(self.files):
            identifier, seen = file.find(file.settings.id), []
            for place, own_name in enumerate(file.names):
                name = self.settings.id if place == identifier else own_name
                if place != identifier is not None and name_key(name) == name_key(self.settings.id):
                    name = f"{name}_{file.label}"
                seen.append(key := name_key(name))
                columns.setdefault((key, seen.count(key)), (name, [None] * len(self.files)))[1][index] = place
        self.names = [name for name, _ in columns.values()]
        self._places_in_files = [places for _, places in columns.values()]

    def _variable_labels(self) -> dict[str, str]:
        labels: dict[str, str] = {}
        for name, places in zip(self.names, self._places_in_files, strict=True):
            for file, place in zip(self.files, places, strict=True):
                if place is not None and (text := file.codebook.variable_labels.get(file.file_names[place])):
                    labels.setdefault(name, text)
        return labels

    def _unique_ids(self) -> pa.Array:
        """The files' ids, or `alder:17` and `birch:17` where each file numbers its own rows."""
        ids = pa.concat_arrays([file.ids for file in self.files])
        repeats = (
            sum(pc.count_distinct(file.ids).as_py() for file in self.files) - pc.count_distinct(ids).as_py()
        )
        numbering = "by-file" if any(file.is_numbered for file in self.files) else self.settings.numbering
        if numbering != "by-file" and not repeats:
            return ids
        if numbering == "shared" or (numbering is None and not self._vendors_differ()):
            counts = ids.drop_null().value_counts()
            self.findings.problem(
                "id-repeated",
                "The id repeats that of a row in another of the sample's files.",
                f'Remove the duplicates. If each file numbers its own rows, set [{self.source}] numbering = "by-file".',
                self.source,
                self.settings.id,
                repeats,
                counts.field("values").filter(pc.greater(counts.field("counts"), 1))[:8].to_pylist(),
            )
            return ids
        self.findings.change(self.source, self.settings.id, "prefix", "its file's name", len(ids))
        return pa.concat_arrays(
            [pc.utf8_replace_slice(file.ids, 0, 0, f"{file.label}:") for file in self.files]
        )

    def _vendors_differ(self) -> bool:
        """Whether no vendor is in two files, so that equal ids are two people."""
        if self.source != NONPROBABILITY:
            return False
        vendors: list[str] = []
        for file in self.files:
            place = file.find(name) if (name := getattr(self.settings, VENDOR, None)) else None
            vendors += {file.label or ""} if place is None else set(map(key_of, file.column(place).unique()))
        return len(set(vendors)) == len(vendors)


def _open_files(
    source: str, tables: Tables, settings: SampleColumns, findings: Findings, labels: Mapping[str, str]
) -> list[RawSample]:
    has = {file: {name_key(str(name)) for name in tables[f"raw_{file}"].columns} for file in labels}
    anywhere = set().union(*has.values())
    files = []
    for file, label in labels.items():
        own = settings.by_file.get(label, FileColumns())
        # The sample's renames hold for the files that have the column; one that none has is still an error.
        rename = {
            old: new for old, new in settings.rename.items() if name_key(old) not in anywhere - has[file]
        }
        update = {
            "id": own.id or settings.id,
            "rename": rename | own.rename,
            "missing": [*settings.missing, *own.missing],
            "decimal": own.decimal or settings.decimal,
        }
        own_findings = FileFindings(findings, source, file, label)
        files.append(RawSample(source, tables, settings.model_copy(update=update), own_findings, file, label))
    for first, second in combinations(files, 2):
        if len(first) and first.frame.equals(second.frame):
            message = f"It holds the very same rows as the file {first.label!r}."
            second.findings.problem("file-repeated", message, "List each file once.", source)
    if source == NONPROBABILITY:
        _name_vendors(files, getattr(settings, VENDOR, None))
    return files


def _name_vendors(files: Sequence[RawSample], column: str | None) -> None:
    """A file without the column of vendors gets one that holds the file's name."""
    lacking = [file for file in files if file.find(column or VENDOR) is None]
    if column is None or len(lacking) < len(files):
        for file in lacking:
            file.add_column(column or VENDOR, file.label)
