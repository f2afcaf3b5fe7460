"""A small demo with values that belong to single people, and a search for them in any output."""

import re

import numpy as np

from svyblend.demo.survey import make_demo

GROUP, WRITE_IN, EMAIL, ADDRESS = "Zugspitze", "Quokka whisperer", "marker.person@example.org", "203.0.113.77"
WAGE, PAIR_WAGE = 73_519.0, 61_873.0
_WORDS = "|".join(map(re.escape, (GROUP, WRITE_IN, EMAIL, ADDRESS)))
_MARKER = re.compile(rf"{_WORDS}|(?<![\w.])(?:73,?519\b|73518\.999|61,?873\b|61872\.999)")


def marked_demo(method="auto"):
    """One person is a `club` of their own, two probability respondents share one with opt-ins, one person has a
    write-in for `job`, and the study names neither `contact` nor `ip`."""
    demo, generator = make_demo(300, 600), np.random.default_rng(3)
    probability, nonprobability, study = demo.probability.copy(), demo.nonprobability.copy(), demo.study
    for frame in (probability, nonprobability):
        rows = len(frame)
        frame["wage"] = generator.normal(40_000, 9_000, rows).round(-2)
        frame["job"] = generator.choice(["Clerk", "Driver"], rows)
        frame["club"] = np.where(np.arange(rows) >= rows - 10, "Small", "Big")
        frame["contact"] = [f"person{row}@example.org" for row in range(rows)]
        frame["ip"] = [f"198.51.100.{row % 250}" for row in range(rows)]
    probability.loc[0, ["club", "wage", "contact", "ip"]] = GROUP, WAGE, EMAIL, ADDRESS
    probability.loc[1:2, ["club", "wage"]] = "Mixed", PAIR_WAGE
    nonprobability.loc[:39, "club"] = "Mixed"
    probability.loc[3, "job"] = WRITE_IN
    study["study"]["method"] = method
    study["outcomes"] = {"smoker": "nominal", "wage": "numeric", "job": "nominal"}
    study["estimates"] = {"by": ["club", "sex"], "quantiles": [0.5, 0.999]}
    study["variance"] = {"replicates": 10}
    if method == "small-area":
        study["composite"] = {"domains": ["sex", "age_group"], "outcomes": ["wage"]}
    return probability, nonprobability, study


def markers_in(text):
    return sorted(set(_MARKER.findall(text)))
