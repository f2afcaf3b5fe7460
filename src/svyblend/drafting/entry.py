"""One variable of a draft."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from svyblend.drafting.profile import Profile
from svyblend.readers.cells import cell_text, match_key
from svyblend.stages.validate.coding import Labels


@dataclass(eq=False)
class Entry:
    name: str
    profiles: list[Profile]
    """One for each file that has it."""
    declaration: Any = "nominal"
    no_answers: dict[Profile, set[str]] = field(default_factory=dict)
    """The values that mean no answer, as each file has them."""
    rule: dict[str, Any] = field(default_factory=dict)
    """The keys of its table under `[prepare]`."""
    rule_notes: dict[str, str] = field(default_factory=dict)
    rule_comments: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    left_out: str = ""
    levels: tuple[str, ...] = ()
    empty_share: float = 0.0
    asked_everywhere: bool = False

    @property
    def wording(self) -> str:
        return next(filter(None, (each.wording for each in self.profiles)), "")

    @cached_property
    def labels(self) -> dict[str, str]:
        return {code: label for each in self.profiles[::-1] for code, label in each.labels.items()}

    @property
    def is_marked(self) -> bool:
        return any("EDIT: " in text for text in (*self.notes, *self.rule_comments))

    def labels_in(self, profile: Profile) -> dict[str, str]:
        """A file without labels borrows the others'."""
        return profile.labels or self.labels

    def label(self, profile: Profile, text: str) -> str:
        return cell_text(self.labels_in(profile).get(text, text))

    def answers(self, profile: Profile) -> list[str]:
        """The file's distinct answers, as codes where there are any."""
        skipped = self.no_answers.get(profile, ())
        texts = [text for text in profile.texts if text not in skipped and not profile.declares_missing(text)]
        if profile.labels or profile.numbers is not None or not self.labels:
            return texts
        code_of = Labels(self.labels).code_of
        return [code_of.get(match_key(text), text) for text in texts]

    def prepare(self, key: str, value: Any, note: str = "") -> None:
        self.rule[key], self.rule_notes[key] = value, note
