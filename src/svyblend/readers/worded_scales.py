"""The order of the usual English scales, for files that hold their words without codes."""

import re
from collections.abc import Sequence

from svyblend.readers.cells import key_of

_LADDERS = (
    "never; almost never; very rarely; rarely|seldom|hardly ever; occasionally|once in a while; "
    "sometimes|some of the time; about half the time|about half of the time; often|frequently; "
    "usually|most of the time; very often; almost always; always|all the time|all of the time",
    "terrible; very poor|very bad; poor|bad; fair|only fair|average|neither good nor bad; good; very good; excellent",
    "none|not at all|none at all|nothing|nothing at all; very little; not much|not too much|not very much; "
    "a little|only a little|just a little; some|somewhat; a moderate amount|moderately; a fair amount; "
    "quite a bit|quite a lot; a lot|very much; a great deal; completely",
    "very low; low; medium|moderate|middle; high; very high",
    "much worse; worse|somewhat worse|a little worse; the same|about the same; "
    "better|somewhat better|a little better; much better",
    "definitely not; probably not; might or might not|maybe; probably|probably yes; definitely|definitely yes",
)
_RUNGS = [
    {word: place for place, rung in enumerate(ladder.split("; ")) for word in rung.split("|")}
    for ladder in _LADDERS
]
_RANKED_DEGREES = {
    -9: "not at all",
    -8: "not very|not too|not so|not that",
    -7: "not",
    1: "slightly|a little|lean|leans",
    2: "tend to|somewhat|probably",
    3: "moderately",
    4: "fairly|rather",
    5: "quite|mostly",
    6: "",
    7: "very|much",
    8: "strongly",
    9: "extremely|completely|totally|definitely",
}
_DEGREES = {word: rank for rank, words in _RANKED_DEGREES.items() for word in words.split("|")}
_DEGREE = "|".join(sorted(filter(None, _DEGREES), key=len, reverse=True))
_OPPOSITES = {"oppose": "support", "opposed": "support", "favor": "support", "favour": "support"}
_OPPOSITES |= {"difficult": "easy", "negative": "positive", "liberal": "conservative", "bad": "good"}
_OPPOSITES |= {"hard": "easy", "worse": "better", "false": "true"}


def worded_order(levels: Sequence[str]) -> list[int] | None:
    """The levels' places from the low end, if all of them belong to one scale."""
    keys = [key_of(level).strip(" .") for level in levels]
    ladders = ([rungs[key] for key in keys] for rungs in _RUNGS if rungs.keys() >= set(keys))
    ranks = next(ladders, None) or _by_degree(keys)
    if len(levels) < 2 or ranks is None or len(set(ranks)) < len(ranks):
        return None
    return sorted(range(len(levels)), key=ranks.__getitem__)


def _by_degree(keys: Sequence[str]) -> list[int] | None:
    """Degrees of one word and of its opposite, as from `very dissatisfied` to `very satisfied`."""
    ranks, stems = [], set()
    for key in keys:
        if re.match(r"neither\b|(neutral|moderate|(about )?the same|undecided)$", key):
            ranks.append(0)
        elif found := re.fullmatch(rf"(?:({_DEGREE}) )?(\w+)(?: ({_DEGREE}))?", key):
            word, degree = found[2], _DEGREES[found[1] or found[3] or ""]
            stems.add(stem := _OPPOSITES.get(word) or re.sub(r"^(dis|un)", "", word))
            ranks.append(
                degree if stem == word or (word.startswith("favo") and stem == "support") else -degree
            )
        else:
            return None
    return ranks if len(stems) == 1 else None
