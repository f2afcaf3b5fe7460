"""The order of the usual English scales, for files that hold their words without codes."""

import re
from collections.abc import Sequence

from svyblend.readers.cells import key_of

_LADDERS = (
    "never; almost never; very rarely; rarely|seldom|hardly ever; occasionally|once in a while; "
    "sometimes|some of the time; about half the time; often|frequently|usually|most of the time; very often; "
    "almost always; always|all the time",
    "terrible; very poor|very bad; poor|bad; fair|only fair|average|neither good nor bad; good; very good; excellent",
    "none|not at all|none at all|nothing at all; very little; not much|not too much|not very much; a little; "
    "some|somewhat; a moderate amount|a fair amount; quite a bit|quite a lot; a lot; a great deal; completely",
    "very low; low; medium|moderate|middle; high; very high",
    "much worse; worse|somewhat worse|a little worse; the same|about the same; "
    "better|somewhat better|a little better; much better",
    "definitely not; probably not; might or might not|maybe; probably|probably yes; definitely|definitely yes",
)
_RUNGS = [
    {word: place for place, rung in enumerate(ladder.split("; ")) for word in rung.split("|")}
    for ladder in _LADDERS
]
_DEGREES = {
    **{"not at all": -9, "not very": -8, "not too": -8, "not so": -8, "not": -7},
    **{
        "slightly": 1,
        "a little": 1,
        "tend to": 2,
        "somewhat": 2,
        "moderately": 3,
        "fairly": 4,
        "quite": 5,
        "mostly": 5,
    },
    **{"": 6, "very": 7, "strongly": 8, "extremely": 9, "completely": 9, "totally": 9},
}
_DEGREE = "|".join(sorted(filter(None, _DEGREES), key=len, reverse=True))
_OPPOSITES = {"oppose": "support", "opposed": "support", "favor": "support", "favour": "support"}
_OPPOSITES |= {"difficult": "easy", "negative": "positive", "liberal": "conservative", "bad": "good"}


def worded_order(levels: Sequence[str]) -> list[int] | None:
    """The levels' places from the low end, if all of them belong to one scale."""
    keys = [key_of(level) for level in levels]
    ladders = ([rungs[key] for key in keys] for rungs in _RUNGS if rungs.keys() >= set(keys))
    ranks = next(ladders, None) or _by_degree(keys)
    if len(levels) < 2 or ranks is None or len(set(ranks)) < len(ranks):
        return None
    return sorted(range(len(levels)), key=ranks.__getitem__)


def _by_degree(keys: Sequence[str]) -> list[int] | None:
    """Degrees of one word and of its opposite, as from `very dissatisfied` to `very satisfied`."""
    ranks, stems = [], set()
    for key in keys:
        if re.match(r"neither\b|neutral$", key):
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
