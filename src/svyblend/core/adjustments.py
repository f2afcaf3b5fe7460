"""The entries of a weight ledger. Reading a stored ledger takes the standard library alone."""

from typing import NamedTuple

from svyblend.core.tables import NONPROBABILITY, PROBABILITY


class Adjustment(NamedTuple):
    """One step in the making of one sample's weights, and where the weights after it are stored."""

    step: str
    source: str
    title: str
    table_name: str
    column_name: str


BASE = Adjustment("base", PROBABILITY, "Base weight", "respondents", "base_weight")
RAKE = Adjustment("rake", PROBABILITY, "Raking", "raked_weights", "raked_weight")
PSEUDO = Adjustment("pseudo_weights", NONPROBABILITY, "Pseudo-weighting", "pseudo_weights", "pseudo_weight")
RAKE_OPT_IN = Adjustment("rake", NONPROBABILITY, "Raking", "raked_opt_in_weights", "pseudo_weight")
BALANCE = Adjustment("balance", NONPROBABILITY, "Balancing on shared questions", "weights", "pseudo_weight")
OWN_COLUMNS = {PROBABILITY: "raked_weight", NONPROBABILITY: "pseudo_weight"}
"""The columns of `weights` that weight each sample alone."""


def delivered(ledger: tuple[Adjustment, ...], blended: bool) -> list[Adjustment]:
    """The table `ledger`, sample by sample. Each one's last adjustment is read from `weights`, as delivered."""
    rows = []
    for source, column in OWN_COLUMNS.items():
        if own := [step for step in ledger if step.source == source]:
            rows += [*own[:-1], own[-1]._replace(table_name="weights", column_name=column)]
            rows += [Adjustment("composite", source, "Blending", "weights", "weight")] if blended else []
    return rows


FORMAT_1_LEDGER = delivered((BASE, RAKE, PSEUDO), blended=True)
"""Runs in format 1 store no ledger, as they all had this one."""
