"""Which variables are the respondent's demographics: the surest one on each of the usual topics."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from svyblend.drafting.entry import Entry
from svyblend.drafting.profile import words_of
from svyblend.readers.cells import name_key


@dataclass(frozen=True)
class Topic:
    """Each field is a pattern for one word. `names` are whole column names, as the large surveys have them."""

    keys: str
    companions: str = ""
    names: str = ""
    is_coded: bool = False
    """Whether its numbers are codes, however many there are."""

    def rank(self, name: str, wording: str = "") -> int | None:
        """Lower is surer. A name that the wording belies does not count."""
        said = words_of(re.sub(r"\[.*?\]|\(.*?\)", " ", wording))
        if any(_OTHERS.fullmatch(word) for word in said + words_of(name)):
            return None
        if re.fullmatch(f"{self.keys}|{self.names}", name_key(name)):
            return 0
        if (spare := self._spare_words(said)) == 0:
            return 1
        if self._spare_words(words_of(name)) == 0 and (spare is not None or len(said) < 3):
            return 2
        return 3 if spare == 1 else None

    def _spare_words(self, words: Sequence[str]) -> int | None:
        if not any(re.fullmatch(self.keys, word) for word in words):
            return None
        return sum(not re.fullmatch(f"{self.keys}|{self.companions}|{_FILLER}", word) for word in words)


_FILLER = (
    r"\w|what|which|is|are|was|your|you|do|did|have|has|the|of|in|or|and|at|to|how|best|describes?|following|"
    r"respondent|resp|pre|post|summary|dem|demo|profile|current|currently|self|identified|calculated|"
    r"recoded?|derived|total|status|level|type|cat|categor(y|ies)|grp|groups?|bands?|brackets?|code"
)
_OTHERS = re.compile(
    r"partner|spouse|husband|wife|father|mother|parents?|child|children|youngest|oldest|ref|interviewer|second|"
    r"third|fourth|fifth|sixth|seventh|eighth|ninth|tenth|should|feeling|satisf\w+|trust|important|"
    r"discrimination|opinion|agree|ideal|first|when|started?|retire\w*"
)
_CODED = "(cat|grp|group|band)?"
TOPICS = (
    Topic("sex|gender|gndr|geschlecht|sexe|sexo", "birth|assigned|identity", "ppgender|female|male", True),
    Topic(f"age{_CODED}|old|alter|edad", "years?|last|birthday", "agea|ppage|agep"),
    Topic(
        f"(education|educational|educ|edu){_CODED}|degree|schooling|qualification|bildung",
        "highest|attainment|attained|completed|school|es|isced|received",
        "eisced|ppeduc(at|5)?|schl",
        True,
    ),
    Topic(
        "region|division|state|province|bundesland",
        "census|live|residence|nuts",
        "ppreg4|cregion|statefip",
        True,
    ),
    Topic("race|ethnicity|ethnic|raceth|racethn|raceeth", "eth|origin|hispanic|background", "ppethm", True),
    Topic("hispanic|latino", "spanish|origin|latina", "hisp|hispan", True),
    Topic(
        f"income{_CODED}",
        "household|family|hh|annual|net|all|sources|before|taxes",
        "hinctnta|ppinc7|faminc|hhinc",
    ),
    Topic("marital|married", "legal", "maritalb|marstat|ppmarit5?", True),
    Topic("employment|employed|employ", "work", "mnactic|empstat|wrkstat|ppwork", True),
    Topic("urban|urbanicity|metro|domicile", "rural|area|description", "domicil|ppmsacat", True),
    Topic("tenure|ownership|homeowner", "home|housing|own|rent", "pprent|home_own", True),
    Topic("hhsize", "", "(household|hh)_size|hhmmb|pphhsize"),
    Topic("citizen|citizenship", "us|country", "ctzcntr", True),
    Topic("internet", "uses?|user|access|home", "ppnet", True),
    Topic("cntry", "", "country|phone_service", True),
)


def topic_of(name: str, wording: str = "") -> Topic | None:
    ranks = {topic: rank for topic in TOPICS if (rank := topic.rank(name, wording)) is not None}
    return min(ranks, key=ranks.__getitem__, default=None)


def demographics(entries: Sequence[Entry]) -> dict[Entry, Topic]:
    """For each topic the surest of these, and among equals the first. Age may be both a number and bands."""
    topics = {entry: topic for entry in entries if (topic := topic_of(entry.name, entry.wording))}
    ranks = {entry: topic.rank(entry.name, entry.wording) or 0 for entry, topic in topics.items()}
    best: dict[tuple[Topic, bool], Entry] = {}
    for entry in sorted(topics, key=lambda entry: (TOPICS.index(topics[entry]), ranks[entry])):
        best.setdefault((topics[entry], entry.declaration == "numeric"), entry)
    return {entry: topics[entry] for entry in best.values()}
