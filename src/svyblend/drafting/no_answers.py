"""The codes and labels that mean no answer, judged over the whole questionnaire so that all are treated alike."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from svyblend.drafting.entry import Entry
from svyblend.drafting.kinds import is_numbered
from svyblend.drafting.profile import Profile
from svyblend.drafting.toml_lines import as_value
from svyblend.readers.cells import cell_text, key_of, match_key, natural_order, number_in
from svyblend.stages.validate.coding import NO_ANSWER, no_answer_codes
from svyblend.stages.validate.sample import RawSample
from svyblend.stages.validate.stray_codes import stray_codes

MIN_RECURRENCES = 3
_ENDING = re.compile(r"\w*( (to )?(answer|say|respond|ans|data|value))?\W*", re.IGNORECASE)
_ANSWERS = re.compile(r"[-\d\W]*(other|none|never|some(thing|one) else)", re.IGNORECASE)


class NoAnswers:
    """Fills in each entry's `no_answers`."""

    def __init__(self, entries: Sequence[Entry]) -> None:
        self._entries = entries
        self._apart = {entry: _labelled_apart(entry) for entry in entries if entry.labels}
        self._recurring = self._recurring_labels()
        strays = {each: _strays(each, entry.labels_in(each)) for entry in entries for each in entry.profiles}
        uses = Counter(
            code
            for entry in entries
            if not entry.labels
            for code in {code for each in entry.profiles for code in strays[each]}
        )
        self.guessed = sorted((code for code, count in uses.items() if count >= MIN_RECURRENCES), key=float)
        """The unlabelled codes that lie off the scale of several questions."""
        self._unsure: set[Entry] = set()
        for entry in entries:
            for each in entry.profiles:
                found = self._by_wording(entry, each)
                found |= self._by_place(entry, each, strays[each] - found)
                entry.no_answers[each] = {text for text in found if not each.declares_missing(text)}

    def declare(self, files: Sequence[RawSample]) -> None:
        """Set `missing` for each file as far as it holds in all its columns, and for each entry the rest."""
        file_wide = {file: self._file_wide(file) for file in files}
        for file, texts in file_wide.items():
            file.settings = file.settings.model_copy(update={"missing": _values(texts)})
        for entry in self._entries:
            answers = {text for each in entry.profiles for text in entry.answers(each)}
            # A code that is an answer in another file goes by its label.
            rest = {
                entry.label(each, text) if text in answers else text
                for each, texts in entry.no_answers.items()
                for text in texts
                if not file_wide[each.file] & {text, entry.label(each, text)}
            }
            if rest:
                note = "EDIT: these only look like missing codes" if entry in self._unsure else "no answer"
                entry.prepare("missing", _values(rest), note)

    def _recurring_labels(self) -> set[str]:
        """In any language: those that lie off many scales, or off a numbered one, or are declared missing."""
        uses, sure = Counter[str](), set[str]()
        for entry, codes in self._apart.items():
            labels = {
                code: _key(entry.labels[code]) for code in codes if not _ANSWERS.match(entry.labels[code])
            }
            uses.update(set(labels.values()))
            declared = {
                key
                for code, key in labels.items()
                if any(each.declares_missing(code) for each in entry.profiles)
            }
            sure |= set(labels.values()) if self._is_numbered(entry) else declared
        common = max(MIN_RECURRENCES, len(self._apart) / 4)
        return {key for key, count in uses.items() if count >= common or (key in sure and count > 1)}

    def _is_numbered(self, entry: Entry) -> bool:
        apart = self._apart.get(entry, ())
        return is_numbered({code: label for code, label in entry.labels.items() if code not in apart})

    def _by_wording(self, entry: Entry, profile: Profile) -> set[str]:
        labels, apart = entry.labels_in(profile), self._apart.get(entry, ())
        worded = no_answer_codes(labels)
        codes = {
            code
            for code, label in labels.items()
            if _key(label) in self._recurring
            or (code in worded and (code in apart or _says_just_that(label)))
        }
        words = {key_of(labels[code]) for code in codes}
        found = {code for code in codes if profile.holds(code)}
        found |= {text for text in profile.words if match_key(text) in words}
        if not profile.labels:
            others = [each for each in entry.profiles if each.declared_missing]
            found |= {text for each in others for text in profile.texts if each.declares_missing(text)}
        if not labels and any(len(text) != 2 for text in profile.texts):  # DK is also Denmark.
            found |= set(filter(_says_just_that, profile.words))
        return found

    def _by_place(self, entry: Entry, profile: Profile, strays: set[str]) -> set[str]:
        """Among labelled answers, a code that lies apart may well be one more answer."""
        if not self._is_numbered(entry):
            return set()
        if not entry.labels and any(map(profile.holds, self.guessed)):
            strays = strays | _strays(profile, dict.fromkeys(self.guessed, "code"))
        known = set(map(_shortest, self.guessed))
        if any(code not in entry.labels and _shortest(code) not in known for code in strays):
            self._unsure.add(entry)
        return strays

    def _file_wide(self, file: RawSample) -> set[str]:
        """The labelled negative codes, and the recurring labels, that never stand for an answer in this file."""
        own = [(entry, each) for entry in self._entries for each in entry.profiles if each.file is file]
        codes = {
            text
            for entry, each in own
            for text in entry.no_answers[each]
            if text in entry.labels_in(each) and (number_in(text) or 0) < 0
        }
        for entry, each in own:
            codes -= {code for code in codes - entry.no_answers[each] if each.holds(code)}
        uses = Counter(
            label
            for entry, each in own
            for label in {entry.label(each, text) for text in entry.no_answers[each] - codes}
        )
        labels = {label for label, count in uses.items() if count > 1 and number_in(label) is None}
        answers = {match_key(entry.label(each, text)) for entry, each in own for text in entry.answers(each)}
        return codes | {label for label in labels if match_key(label) not in answers}


def _labelled_apart(entry: Entry) -> set[str]:
    """The labelled codes that lie off the scale, whether or not anyone gave them."""
    codes = [number for code in entry.labels if (number := number_in(code)) is not None]
    values = np.unique(np.concatenate([codes, *(each.row_numbers for each in entry.profiles)]))
    apart = set(map(cell_text, stray_codes(values, entry.labels)))
    # Lettered codes lie apart by their nature. So do negative ones, unless the scale is signed.
    refusals = set(no_answer_codes(entry.labels))
    negative = {code for code in entry.labels if code.startswith("-")}
    apart |= negative if "-1" in refusals else negative & refusals
    return {code for code in entry.labels if code in apart or code.startswith(".")}


def _strays(profile: Profile, labels: dict[str, str]) -> set[str]:
    return set(map(cell_text, stray_codes(profile.row_numbers, labels)))


def _says_just_that(label: str) -> bool:
    """True of `Refused` and `Don't know / No answer`, but not of `Refused treatment`."""
    parts = filter(None, map(str.strip, re.split(r"[/,;]| or |[({]vol.*", label, flags=re.IGNORECASE)))
    matches = [(found := NO_ANSWER.match(part)) and _ENDING.fullmatch(part[found.end() :]) for part in parts]
    return bool(matches) and all(matches)


def _key(label: str) -> str:
    """Without the code that some files put before a label."""
    return key_of(re.sub(r"^\W*\d+[.:)]?\s", "", label))


def _shortest(code: str) -> str:
    """7777 and 77 are the code 7 in wider columns."""
    return re.sub(r"(\d)\1+", r"\1", code)


def _values(texts: set[str]) -> list[Any]:
    return [as_value(text) for text in sorted(texts, key=natural_order)]
