"""How one sample codes one variable: its labels, its missing codes and the study's recodes."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from svyblend.readers.cells import cell_text, match_key, number_in
from svyblend.readers.codebook import MissingCodes
from svyblend.stages.validate.sample import RawSample

_UNDECIDED = "not sure|unsure|can.?t (say|choose)|cannot (say|choose)|no opinion"
UNDECIDED = re.compile(rf"[-\d\W]*({_UNDECIDED})", re.IGNORECASE)
"""Value labels that mean no answer at the end of a scale, but may also be its midpoint."""
NO_ANSWER = re.compile(
    r"[-\d\W]*(refus|don.?t know|do not know|dk\b|missing|inapplicable|restricted|skipped|technical error|"
    rf"{_UNDECIDED}|declined|"
    r"wei(ß|ss) nicht|keine angabe|verweigert|ne sai[st] pas|no sabe|no contesta|não sabe|non s[ao]\b|weet niet|"
    r"not (applicable|answered|asked|ascertained|reported)|no (answer|response|post-election)|prefer not|"
    r"(interview )?break-?off)",
    re.IGNORECASE,
)
"""Value labels that mean no answer."""


def no_answer_codes(labels: Mapping[str, str]) -> list[str]:
    """The codes whose labels say that there is no answer."""
    answers = [number_in(code) for code, label in labels.items() if not NO_ANSWER.match(label)]
    scale = [number for number in answers if number is not None] or [0]
    return [
        code
        for code, label in labels.items()
        if NO_ANSWER.match(label)
        and not (UNDECIDED.match(label) and min(scale) < (number_in(code) or 0) < max(scale))
    ]


class Labels:
    """A variable's value labels. Codes that share a label stay apart, as `Middle (2)` and `Middle (3)`."""

    def __init__(self, labels: Mapping[str, str]) -> None:
        texts = {code: cell_text(label) for code, label in labels.items() if label.strip()}
        uses = Counter(map(match_key, texts.values()))
        self.shared = {key for key, count in uses.items() if count > 1}
        self.by_code = {
            match_key(code): f"{text} ({code})" if match_key(text) in self.shared else text
            for code, text in texts.items()
        }
        self.code_of = {match_key(text): code for code, text in self.by_code.items()}
        self.written = {match_key(code): text for code, text in texts.items()}

    def __bool__(self) -> bool:
        return bool(self.by_code)

    def label(self, code: str) -> str:
        return self.by_code.get(match_key(code), code)

    def are_codes(self, texts: Iterable[str]) -> bool:
        """Judged on a whole list, since one code's label may look like another code."""
        return any(key in self.by_code and key not in self.code_of for key in map(match_key, texts))

    def as_labels(self, texts: Sequence[str], but: Collection[str] = ()) -> list[str]:
        """A list of codes or of labels, as labels. Keys in `but` are left alone."""
        if not self or not self.are_codes(text for text in texts if match_key(text) not in but):
            return list(texts)
        return [text if match_key(text) in but else self.label(text) for text in texts]


NO_LABELS = Labels({})


@dataclass
class Source:
    """Where a variable lies in one sample, and the rules for reading it."""

    name: str
    sample: RawSample
    place: int
    labels: Labels = NO_LABELS
    borrowed: bool = False
    """Whether the labels are the other file's."""
    missing: MissingCodes = field(default_factory=MissingCodes)
    missing_elsewhere: MissingCodes = field(default_factory=MissingCodes)
    """What only the other file declares missing."""
    keeps_codes: bool = False
    """Whether the study says, by `missing = []`, that every value in this file is an answer."""
    recodes: list[dict[str, str]] = field(default_factory=list)
    """Applied in turn; each maps an old spelling to its new level."""

    @property
    def blank(self) -> str:
        """The level to which the study recodes empty cells, if it does."""
        return Recoder(self.recodes, NO_LABELS)("") if any("" in recode for recode in self.recodes) else ""

    def is_missing(self, text: str, label: str, missing: MissingCodes) -> bool:
        if not missing:
            return False
        if self.borrowed and text == label:
            text = self.labels.code_of.get(match_key(text), text)
        return missing.holds(text) or missing.holds(self.labels.written.get(match_key(text), label))

    def problem(self, code: str, message: str, hint: str, count: int, examples: Iterable[str] = ()) -> None:
        self.sample.findings.problem(code, message, hint, self.sample.source, self.name, count, examples)

    def change(self, action: str, detail: str, rows: int) -> None:
        self.sample.findings.change(self.sample.source, self.name, action, detail, rows)


class Recoder:
    def __init__(self, recodes: Sequence[Mapping[str, str]], labels: Labels) -> None:
        self._steps = []
        self.made: set[str] = set()
        """The keys of the new levels."""
        for recode in recodes:
            olds = labels.as_labels(list(recode), but=self.made)
            by_key = {match_key(old): new for old, new in zip(olds, recode.values(), strict=True)}
            self._steps.append((dict(zip(olds, recode.values(), strict=True)), by_key))
            self.made |= set(map(match_key, recode.values()))

    def __call__(self, label: str) -> str:
        for exact, by_key in self._steps:
            label = exact.get(label) or by_key.get(match_key(label), label)
        return label
