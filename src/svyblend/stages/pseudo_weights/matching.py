"""Mulrow et al.'s hot deck: each opt-in row takes a share of its nearest probability row's weight."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from svyblend.core.ledger import Weights
from svyblend.core.samples import Samples
from svyblend.core.stage import Outputs, Tables, Weigher
from svyblend.core.variables import (
    covariate_matrix,
    keyed,
    selected_covariates,
    uniform_by_id,
    variables,
)
from svyblend.errors import InputError, Problem
from svyblend.methods.arrays import Ints
from svyblend.methods.gower import TIE, nearest, scale_to_ranges
from svyblend.stages.pseudo_weights.base import PseudoWeightStage, coverage_notes
from svyblend.study.pseudo_weights import MatchingSettings

FAR_QUANTILE = 0.95
"""A distance is far if it reaches this quantile of the matches' distances and is above their median."""
MAX_PAIRS = 20_000_000


class Matching(PseudoWeightStage[MatchingSettings]):
    held = ("matches", "unmatched")

    def choose(self, tables: Tables) -> Outputs:
        covariates, samples = selected_covariates(tables), Samples.of(tables)
        matrix, kinds = covariate_matrix(covariates)
        scaled = scale_to_ranges(matrix, kinds)
        importance = np.array([self.settings.variable_weights.get(v.name, 1.0) for v in covariates])
        uniform = uniform_by_id(tables, slice(None), self.seed)
        parts, lonely = [], np.full(len(samples.probability), np.nan)
        for donors, recipients in self._classes(tables, samples):
            if not len(recipients):
                lonely[donors] = np.inf
                continue
            opt_in = scaled[recipients]
            found = nearest(opt_in, scaled[donors], kinds, importance)
            if self.settings.ties == "draw":
                takers, givers = np.arange(len(recipients)), found.pick(uniform[recipients])
            elif found.ties.sum() > MAX_PAIRS:
                message = f"Sharing among tied donors would make over {MAX_PAIRS:,} pairs."
                raise InputError(Problem("too-many-ties", message, 'Use ties = "draw", or add covariates.'))
            else:
                takers, givers = found.pairs()
            parts.append((recipients[takers], donors[givers], found.distances[takers], found.ties[takers]))
            if len(left := np.setdiff1d(donors, donors[givers])):
                lonely[left] = nearest(scaled[left], opt_in, kinds, importance).distances
        recipients, donors, distances, ties = (np.concatenate(column) for column in zip(*parts, strict=True))
        order, ids = np.argsort(recipients, kind="stable"), tables["respondents"]["id"].array
        matches = {
            "id": ids.take(recipients[order]),
            "donor_id": ids.take(donors[order]),
            "distance": distances[order],
            "ties": ties[order],
            "share": 1 / ties[order] if self.settings.ties == "share" else 1.0,
        }
        usual, worst = np.quantile(distances, [0.5, FAR_QUANTILE])
        far = (lonely > usual + TIE) & (lonely >= worst - TIE)
        unmatched = keyed(tables, samples.probability.rows, distance=np.minimum(lonely, 1), uncovered=far)
        return {
            "matches": pd.DataFrame(matches),
            "unmatched": unmatched[~np.isnan(lonely)].reset_index(drop=True),
        }

    def weigher(self, tables: Tables) -> Weigher:
        probability, opt_in = Samples.of(tables)
        count, matches, ids = len(probability), tables["matches"], tables["respondents"]["id"]
        donor_ids = pd.Index(ids[probability.rows])
        donors, takers = (
            donor_ids.get_indexer(matches["donor_id"]),
            pd.Index(ids[opt_in.rows]).get_indexer(matches["id"]),
        )
        shares = matches["share"].to_numpy()

        def weigh(weights: Weights, notes: Outputs | None) -> Weights:
            claims = shares * weights.opt_in_factors[takers]
            claimed = np.bincount(donors, claims, count)
            each = np.divide(weights.raked, claimed, out=np.zeros(count), where=claimed > 0)
            pseudo = np.bincount(takers, each[donors] * claims, len(opt_in)).astype(np.float64)
            weights = replace(weights, pseudo=pseudo, represented=(claimed > 0).astype(np.float64))
            if notes is not None:
                uncovered = donor_ids.isin(tables["unmatched"].query("uncovered")["id"])
                notes |= coverage_notes(
                    tables,
                    weights,
                    uncovered,
                    tie_rate=np.average(matches["ties"] > 1, weights=shares),
                    mean_distance=np.average(matches["distance"], weights=shares),
                    unmatched_rows=(claimed == 0).sum(),
                    unmatched_share=weights.raked[claimed == 0].sum() / weights.raked.sum(),
                )
            return weights

        return weigh

    def _classes(self, tables: Tables, samples: Samples) -> Iterator[tuple[Ints, Ints]]:
        """The donors and recipients of each donor class."""
        probability, opt_in = samples
        if not self.settings.classes:
            yield probability.places, opt_in.places
            return
        columns = {
            v.name: v.numbers() for v in variables(tables, "covariate") if v.name in self.settings.classes
        }
        classes = pd.DataFrame(columns).groupby(list(columns), dropna=False).ngroup().to_numpy()
        if stranded := int(np.isin(classes[opt_in.rows], classes[probability.rows], invert=True).sum()):
            raise InputError(
                Problem(
                    "class-without-donor",
                    f"Some classes of {', '.join(columns)} have no probability row to match.",
                    "Merge levels, or name fewer covariates under classes.",
                    file="nonprobability",
                    count=stranded,
                )
            )
        for members in pd.Series(classes).groupby(classes).indices.values():
            donors = members < probability.rows.stop
            yield members[donors], members[~donors]
