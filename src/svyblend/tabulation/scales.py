"""A question's answers as a table shows them: in their order, under their labels, with the scale marked out."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from svyblend.analysis.questions import Question
from svyblend.errors import InputError, Problem
from svyblend.readers.cells import cell_text, key_of, number_in
from svyblend.readers.worded_scales import worded_order
from svyblend.stages.questionnaire import Questionnaire, each_or_all_problems
from svyblend.stages.validate.coding import NO_ANSWER
from svyblend.stages.validate.stray_codes import stray_codes
from svyblend.study.data import Value
from svyblend.study.tables import TableSettings

_NO_OPINION = re.compile(
    r"[-\d\W]*(not sure|unsure|no opinion|undecided|can.?t (say|choose)|n/a$|other\b)", re.I
)


@dataclass(frozen=True)
class Scale:
    """The levels that one or more questions share."""

    name: str
    levels: tuple[str, ...]
    codes: tuple[str, ...]
    points: tuple[int, ...]
    """The levels on the scale, from its low end; none if their order is unknown."""

    @classmethod
    def of(
        cls, name: str, questions: Sequence[Question], questionnaire: Questionnaire, settings: TableSettings
    ) -> "Scale":
        codings = [questionnaire.coding(question.name) for question in questions]
        codes = {
            level: code
            for question, coding in sorted(
                zip(questions, codings, strict=True), key=lambda pair: -len(pair[0].levels)
            )
            for level, code in zip(question.levels, coding.codes(question.levels), strict=True)
        }
        codes = dict({key_of(level): (level, code) for level, code in codes.items()}.values())
        declared = all(question.ordered for question in questions)
        if not declared and (settings.top or settings.bottom):
            codes |= _unchosen(codings[0].labels, codes)
        scale = cls(name, tuple(codes), tuple(codes.values()), ())
        scale = scale._in_order(
            [*range(len(codes))], declared, np.concatenate([scale.places(each) for each in questions])
        )
        by_score = sorted(settings.scores, key=settings.scores.__getitem__)
        given: Sequence[Value] = settings.order or [*by_score]
        if given and not (settings.scores and not settings.order and scale.points):
            scale = scale._with_unchosen(given)
            scale = scale._arranged(list(dict.fromkeys(scale.find(given))))
        dropped = set(scale.find(settings.missing))
        kept = [place for place in range(len(scale.levels)) if place not in dropped]
        return scale._taken(kept, [place for place in scale.points if place in kept])

    @property
    def labels(self) -> list[str]:
        """Without the codes that some files repeat in their labels, as in `1. Yes`."""
        pairs = zip(self.levels, self.codes, strict=True)
        short = [re.sub(rf"^{re.escape(code)}[.):]\s+(?=\S)", "", level) for level, code in pairs]
        return short if len(set(short)) == len(short) else list(self.levels)

    def places(self, question: Question) -> np.ndarray:
        """Each row's place among these levels, or -1."""
        places = {key_of(level): place for place, level in enumerate(self.levels)}
        return question.with_levels(
            self.levels, [places.get(key_of(level), -1) for level in question.levels]
        ).values

    def arranged(self, question: Question) -> Question:
        return Question(question.name, self.places(question), tuple(self.labels))

    def find(self, answers: Iterable[Value]) -> list[int]:
        """The places of answers that are named by label or by code."""
        known = self._known()

        def place(answer: Value) -> int:
            if (key := key_of(answer)) not in known:
                message = f"The table names {cell_text(answer)!r}, which is none of its answers."
                raise self.refusal(message, "Check its spelling.", tuple(self.levels[:12]))
            return known[key]

        return each_or_all_problems(place, answers)

    def scores(self, settings: TableSettings) -> list[float | None]:
        """Each level's number; None for one off the scale."""
        if settings.scores:
            given = dict(zip(self.find(settings.scores), settings.scores.values(), strict=True))
        else:
            numbers = [number_in(self.codes[place]) for place in self.require_points()]
            usable = None not in numbers and bool((np.diff(np.array(numbers, float)) > 0).all())
            given = dict(
                zip(
                    self.points,
                    np.array(numbers, float) if usable else range(1, len(numbers) + 1),
                    strict=True,
                )
            )
        return [given.get(place) for place in range(len(self.levels))]

    def require_points(self) -> tuple[int, ...]:
        if not self.points:
            hint = f"List them from the low end, under [tables.questions.{self.name}] order."
            raise self.refusal("A box, a mean or a median needs the order of the answers.", hint)
        return self.points

    def refusal(self, message: str, hint: str, examples: tuple[str, ...] = ()) -> InputError:
        return InputError(Problem("table-invalid", message, hint, column=self.name, examples=examples))

    def _known(self) -> dict[str, int]:
        return {
            key_of(text): place
            for texts in (self.codes, self.labels, self.levels)
            for place, text in enumerate(texts)
        }

    def _with_unchosen(self, order: Sequence[Value]) -> "Scale":
        """An order may list answers that nobody gave, as long as it leaves out none that lie on the scale."""
        known = self._known()
        listed = {known.get(key_of(answer)) for answer in order}
        if any(place not in listed and not _says_nothing(level) for place, level in enumerate(self.levels)):
            return self
        new = tuple(cell_text(answer) for answer in order if key_of(answer) not in known)
        return replace(self, levels=self.levels + new, codes=self.codes + new)

    def _in_order(self, places: list[int], declared: bool, answers: np.ndarray) -> "Scale":
        points = [place for place in places if not _says_nothing(self.levels[place])]
        numbers = np.array([*map(number_in, self.codes), None], float)
        if declared:
            return self._taken(places, points)
        if points and not np.isnan(numbers[points]).any():
            strays = stray_codes(np.where(np.isin(answers, points), numbers[answers], np.nan))
            order = sorted(
                places,
                key=lambda place: (
                    not numbers[place] >= 0 and place not in points,
                    np.nan_to_num(numbers[place]),
                ),
            )
            return self._taken(
                order, [place for place in order if place in points and numbers[place] not in strays]
            )
        if worded := worded_order([self.levels[place] for place in points]):
            return self._arranged([points[place] for place in worded])
        return replace(self._arranged(points), points=())

    def _arranged(self, points: list[int]) -> "Scale":
        """These levels as the scale, and then the rest."""
        return self._taken(list(dict.fromkeys([*points, *range(len(self.levels))])), points)

    def _taken(self, places: list[int], points: list[int]) -> "Scale":
        new = {old: place for place, old in enumerate(places)}
        levels, codes = (tuple(texts[place] for place in places) for texts in (self.levels, self.codes))
        return Scale(self.name, levels, codes, tuple(new[place] for place in points))


def _says_nothing(level: str) -> bool:
    return bool(NO_ANSWER.match(level) or _NO_OPINION.match(level))


def _unchosen(labels: dict[str, str], codes: dict[str, str]) -> dict[str, str]:
    """The labelled points that nobody chose, without which a box at that end would take the wrong ones."""
    seen = [number_in(code) for level, code in codes.items() if not _says_nothing(level)]
    if not seen or None in seen:
        return {}
    run = set(np.array(seen, float).tolist())
    found: dict[str, str] = {}
    numbered = {
        number: code
        for code in labels
        if (number := number_in(code)) is not None and not _says_nothing(labels[code])
    }
    while near := [number for number in numbered if number not in run and run & {number - 1, number + 1}]:
        run.update(near)
        found |= {cell_text(labels[numbered[number]]): numbered[number] for number in near}
    return found
