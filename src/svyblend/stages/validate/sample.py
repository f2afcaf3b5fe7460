"""One file's columns, found by the study's names and put in order of id."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from svyblend.errors import suggest
from svyblend.methods.arrays import Ints
from svyblend.readers.cells import TOTAL_ROWS, WHOLE_WITH_ZEROS, cell_text, match_key, name_key, natural_order
from svyblend.readers.codebook import MissingCodes, stored_codebook
from svyblend.stages.validate.findings import Findings
from svyblend.study.data import Missing, Range, SampleColumns

DEFAULT_ID = "id"


@dataclass(frozen=True)
class Distinct:
    """A column as its distinct values, and each row's place among them (-1 where it is empty)."""

    codes: Ints
    values: pa.Array

    def counts(self) -> Ints:
        return np.bincount(self.codes + 1, minlength=len(self.values) + 1)[1:]

    def spread(self, by_value: Any, empty: Any) -> Any:
        return np.append(by_value, np.array(empty, dtype=by_value.dtype))[self.codes]


def missing_codes(declared: Missing | None) -> MissingCodes:
    return MissingCodes(
        [cell_text(entry) for entry in declared or () if not isinstance(entry, Range)],
        [entry.ends() for entry in declared or () if isinstance(entry, Range)],
    )


def is_numeric(column: pd.Series) -> bool:
    return column.dtype.kind in "iuf"


def distinct(column: pd.Series) -> Distinct:
    """The values come as text, so that no dtype can change what follows."""
    if isinstance(column.dtype, pd.StringDtype):
        texts = pa.array(column.array)
        encoded = pc.dictionary_encode(
            texts.combine_chunks() if isinstance(texts, pa.ChunkedArray) else texts
        )
        indices = encoded.indices.fill_null(-1) if encoded.null_count else encoded.indices
        return Distinct(indices.to_numpy(), encoded.dictionary)
    if isinstance(column.dtype, pd.CategoricalDtype):
        codes, values = column.array.codes.astype(np.int32), column.array.categories
    else:
        try:
            codes, values = pd.factorize(column.array)
        except TypeError:
            codes, values = pd.factorize(column.map(cell_text, na_action="ignore"))
    if values.dtype.kind in "iuf":
        numbers = np.asarray(values)
        if values.dtype.kind != "f" or (np.abs(numbers) < 2**53).all():
            whole = numbers.astype(np.int64) if values.dtype.kind == "f" else numbers
            if (whole == numbers).all():
                return Distinct(codes, pa.array(whole).cast(pa.large_string()))
    return Distinct(codes, pa.array([cell_text(value) for value in values.tolist()], pa.large_string()))


class RawSample:
    is_numbered = False
    """Whether the file has no ids, so that its rows were numbered."""

    label: str | None = None

    def __init__(
        self,
        source: str,
        tables: Mapping[str, pd.DataFrame],
        settings: SampleColumns,
        findings: Findings,
        file: str | None = None,
        label: str | None = None,
    ) -> None:
        """`file` and `label` are the input's name and the user's, for one of a sample's several files."""
        self.source, self.settings, self.findings, self.label = source, settings, findings, label
        self.input_name = file or source
        frame = tables[f"raw_{self.input_name}"]
        if frame.index.name is not None and frame.index.name not in frame.columns:
            frame = frame.reset_index()
        self.frame = frame
        self.codebook = stored_codebook(tables, self.input_name, settings.decimal)
        self.file_names = [str(name) for name in frame.columns.tolist()]
        self.names = list(self.file_names)
        """The study's names for the columns."""
        self._index_names()
        self._rename()
        self.rows: Ints = np.arange(len(frame))
        """The frame's rows that are respondents, in order of id."""
        self.ids = pa.nulls(len(frame), pa.large_string())
        findings.change(source, "header", "drop", "rows of wordings or import ids", self.codebook.header_rows)
        self._order_by_id()
        if not len(self):
            findings.problem(
                "no-rows", "It has no respondents.", "Check that this is the right file.", source
            )

    def __len__(self) -> int:
        return len(self.rows)

    def find(self, name: str) -> int | None:
        """The place of the column with this name, in any letter case."""
        places = self._places.get(name_key(name), [])
        exact = [place for place in places if self.names[place] == name]
        places = exact or places or self._twins.get(name_key(name), [])
        if len(places) > 1:
            found = " and ".join(repr(self.file_names[place]) for place in places)
            hint = f"Rename or remove all but one, in the file or with [{self.source}] rename."
            self.findings.problem("column-repeated", f"It could be {found}.", hint, self.source, name)
        return places[0] if places else None

    def require(self, name: str, role: str) -> int | None:
        place = self.find(name)
        if place is None:
            hint = f"{suggest(name, self.names)} A column of another name needs [{self.source}] rename."
            self.findings.problem("column-absent", f"The file lacks this {role}.", hint, self.source, name)
        return place

    def matching(self, pattern: str) -> list[int]:
        places = [
            place
            for key, found in self._places.items()
            if fnmatchcase(key, name_key(pattern))
            for place in found
        ]
        return sorted(places, key=lambda place: natural_order(name_key(self.names[place])))

    def column(self, place: int) -> pd.Series:
        """In the file's order."""
        label = self.frame.columns[place]
        return self.frame[label] if self.frame.columns.is_unique else self.frame.iloc[:, place]

    def distinct(self, place: int) -> Distinct:
        found = distinct(self.column(place))
        return Distinct(found.codes[self.rows], found.values)

    def labels(self, place: int) -> dict[str, str]:
        return self.codebook.value_labels.get(self.file_names[place], {})

    def declared_missing(self, place: int) -> MissingCodes:
        return self.codebook.missing.get(self.file_names[place]) or MissingCodes()

    def keep(self, kept: np.ndarray) -> None:
        self.rows, self.ids = self.rows[kept], self.ids.filter(kept)

    @property
    def files(self) -> Sequence["RawSample"]:
        return [self]

    def joined(self, parts: Sequence[np.ndarray]) -> np.ndarray:
        """A value for each row, from an array for each of `files`."""
        return parts[0]

    def by_file(self, values: np.ndarray) -> list[np.ndarray]:
        return [values]

    def add_column(self, name: str, value: Any) -> None:
        self.frame = self.frame.assign(**{name: value})
        self.file_names.append(name)
        self.names.append(name)
        self._index_names()

    def _index_names(self) -> None:
        self._places: dict[str, list[int]] = {}
        self._twins: dict[str, list[int]] = {}
        for place, name in enumerate(self.names):
            self._places.setdefault(name_key(name), []).append(place)
            if name.endswith("]") and " [" in name:
                self._twins.setdefault(name_key(name.rpartition(" [")[0]), []).append(place)

    def _rename(self) -> None:
        places = {self.require(old, "column to rename"): new for old, new in self.settings.rename.items()}
        for place, new in places.items():
            if place is not None:
                self.names[place] = new
                self.findings.change(
                    self.source, new, "rename", f"from {self.file_names[place]}", len(self.frame)
                )
        if places:
            self._index_names()

    def _order_by_id(self) -> None:
        if self.settings.id == DEFAULT_ID and self.find(DEFAULT_ID) is None:
            self._number_rows()
        place = self.require(self.settings.id, "id column")
        if place is None:
            return
        ids = _id_texts(self.column(place))
        if ids.null_count:
            self._drop_empty_rows(ids)
        if len(self) and match_key(ids[int(self.rows[-1])].as_py() or "").rstrip(":") in TOTAL_ROWS:
            self.rows = self.rows[:-1]
            self.findings.change(self.source, self.settings.id, "drop", "the last row, of totals", 1)
        self.rows = self.rows[pc.sort_indices(ids.take(self.rows)).to_numpy()]
        self.ids = ids.take(self.rows)
        if self.ids.null_count:
            hint = "Give every respondent an id, and remove any notes or totals below the table."
            self.findings.problem(
                "id-missing", "The id is empty.", hint, self.source, self.settings.id, self.ids.null_count
            )
        repeated = self.ids[1:].filter(pc.equal(self.ids[1:], self.ids[:-1])) if len(self) else self.ids
        if len(repeated):
            self.findings.problem(
                "id-repeated",
                "The id repeats that of another row.",
                "Remove the duplicates, screen them out by a rule with repeated, or name a column that is unique.",
                self.source,
                self.settings.id,
                len(repeated),
                repeated.unique()[:8].to_pylist(),
            )
            self._number_repeats()

    def _number_rows(self) -> None:
        """An empty row gets no number, and nor does a last row of totals or a note below the table."""
        filled = (self.frame.notna() & ~self.frame.isin([""])).to_numpy().sum(axis=1)
        rows = np.flatnonzero(filled)
        last = (
            [text for text in map(cell_text, self.frame.iloc[rows[-1]].dropna()) if text] if len(rows) else []
        )
        if last and match_key(last[0]).rstrip(":") in TOTAL_ROWS:
            self.findings.change(self.source, DEFAULT_ID, "drop", "the last row, of totals", 1)
            self.rows, rows = self.rows[: rows[-1]], rows[:-1]
        elif len(last) == 1 and np.median(filled) > 3:
            rows = rows[:-1]
        numbers = np.full(len(self.frame), np.nan)
        numbers[rows] = np.arange(1, len(rows) + 1)
        self.add_column(DEFAULT_ID, numbers if len(rows) < len(numbers) else numbers.astype(np.int64))
        self.findings.change(self.source, DEFAULT_ID, "number", "rows, in the file's order", len(rows))
        self.is_numbered = True

    def _number_repeats(self) -> None:
        """A repeat of 17 becomes `17 (2)`, so that a screening rule can exclude it."""
        ids = self.ids.to_pandas()
        copy = ids.groupby(ids, dropna=False).cumcount() + 1
        numbered = pa.array(
            ids.mask(copy > 1, ids + " (" + copy.astype("str") + ")").tolist(),
            self.ids.type,
            from_pandas=True,
        )
        order = pc.sort_indices(numbered).to_numpy()
        self.rows, self.ids = self.rows[order], numbered.take(order)

    def _drop_empty_rows(self, ids: pa.Array) -> None:
        empty = ids.is_null().to_numpy(zero_copy_only=False)
        suspects = self.frame[empty]
        empty[empty] = (suspects.isna() | suspects.isin([""])).all(axis=1).to_numpy()
        self.rows = self.rows[~empty[self.rows]]
        self.findings.change(self.source, self.settings.id, "drop", "empty rows", empty.sum())


def _id_texts(column: pd.Series) -> pa.Array:
    if isinstance(column.dtype, pd.StringDtype) or column.dtype.kind in "iu":
        texts = pa.array(column)
        texts = (texts.combine_chunks() if isinstance(texts, pa.ChunkedArray) else texts).cast(
            pa.large_string()
        )
    else:
        found = distinct(column)
        texts = found.values.take(pa.array(found.codes, mask=found.codes < 0))
    if is_numeric(column):
        return texts
    texts = pc.utf8_trim_whitespace(texts)
    if pc.any(pc.match_substring(texts, ".0")).as_py():
        texts = pc.replace_substring_regex(texts, WHOLE_WITH_ZEROS, r"\1")
    return pc.if_else(pc.equal(texts, ""), None, texts)
