"""A synthetic country of 40 states, with true values, for the area model's tests."""

from functools import cache

import numpy as np
import pandas as pd
from scipy.special import expit

import svyblend

STATES = np.array([f"S{number:02}" for number in range(40)])
APPROVAL = ["poor", "fair", "good", "excellent"]
COVARIATES = ["age", "college", "region"]
OUTCOMES = {"votes": "nominal", "party": "nominal", "approval": {"ordinal": APPROVAL}, "score": "numeric"}


@cache
def people():
    generator, size = np.random.default_rng(5), 80_000
    state = generator.integers(len(STATES), size=size)
    town = state * 50 + generator.integers(50, size=size)
    past_vote, own = generator.normal(size=(2, len(STATES)))
    age, college = generator.integers(3, size=size), generator.random(size) < 0.2 + state / 100
    lean = (0.4 * past_vote + 0.15 * own)[state] + 0.4 * (age - 1) + 0.6 * college - 0.3
    trust = generator.normal(0, 1.2, town.max() + 1)[town] + 0.3 * own[state]
    parties = np.column_stack([lean, -lean / 2, np.full(size, -0.7)]) + generator.gumbel(size=(size, 3))
    return pd.DataFrame(
        {
            "state": STATES[state],
            "town": town,
            "region": np.array(["east", "west", "north", "south"])[state % 4],
            "age": np.array(["young", "middle", "old"])[age],
            "college": np.where(college, "yes", "no"),
            "past_vote": past_vote[state],
            "votes": np.where(generator.random(size) < expit(lean), "yes", "no"),
            "trusts": np.where(generator.random(size) < expit(trust), "yes", "no"),
            "party": np.array(["left", "right", "other"])[parties.argmax(axis=1)],
            "approval": np.array(APPROVAL)[np.digitize(lean + generator.logistic(size=size), [-1, 0, 1.5])],
            "score": 50 + 10 * (lean + generator.normal(0, 2, size)),
        }
    )


@cache
def cells():
    return people().groupby(["state", *COVARIATES]).size().reset_index(name="people")


def draw(size, seed, pull=None):
    rows = people().sample(size, replace=True, weights=pull, random_state=seed).drop(columns="past_vote")
    return rows.assign(id=np.arange(size), base=len(people()) / size).reset_index(drop=True)


def samples(seed=0, sizes=(600, 3000)):
    """Voters are twice as likely to opt in."""
    opt_in = draw(sizes[1], seed + 1000, 1 + (people()["votes"] == "yes"))
    return draw(sizes[0], seed), opt_in.drop(columns="base")


def study(probability=True, reference=True, /, **sections):
    keys = {
        "outcomes": OUTCOMES,
        "covariates": dict.fromkeys(COVARIATES, "nominal"),
        "variance": {"replicates": 30},
    }
    keys |= {"probability": {"weight": "base"}} if probability else {}
    keys |= {"reference": {"weight": "people"}, "rake": {"margins": ["age", "college"]}} if reference else {}
    return keys | sections


def weigh(probability, opt_in, reference=True, /, **sections):
    frame = cells() if reference is True else reference
    keys = study(probability is not None, frame is not None, **sections)
    return svyblend.weight(probability, opt_in, keys, frame)


def with_truth(found, by=("state",), among=None):
    rows, (question,) = people() if among is None else people().query(among), found["outcome"].unique()
    groups = rows[by[0]].str.cat(rows[list(by[1:])], sep=":") if by[1:] else rows[by[0]]
    if found["level"].isna().all():
        return found.assign(truth=found["group"].map(rows[question].groupby(groups).mean()))
    shares = pd.crosstab(groups, rows[question], normalize="index").stack()
    return found.assign(truth=shares[list(zip(found["group"], found["level"], strict=True))].to_numpy())


def squared_error(scored, column="estimate"):
    return ((scored[column] - scored["truth"]) ** 2).mean()


def coverage(scored):
    return scored["truth"].between(scored["lower"], scored["upper"]).mean()
