"""Reading the replicate weights, which are stored in chunks."""

from collections.abc import Iterator

import pandas as pd

from svyblend.core.exclusions import Everyone
from svyblend.core.stage import Tables
from svyblend.core.tables import ROW_KEY


def replicate_chunks(tables: Tables, family: str) -> Iterator[pd.DataFrame]:
    """The replicate columns of `replicate_weights` or `replicate_sample_weights`, a chunk at a time."""
    if "replicate_scales" in tables:
        for chunk in dict.fromkeys(tables["replicate_scales"]["chunk"]):
            yield tables[f"{family}_{chunk}"].iloc[:, len(ROW_KEY) :]


def joined_replicates(tables: Tables, family: str) -> pd.DataFrame:
    """One table of all the chunks as they are delivered: with source and id, and the excluded at 0."""
    everyone = Everyone(tables)
    return pd.concat([everyone.keys, *map(everyone.with_zeros, replicate_chunks(tables, family))], axis=1)
