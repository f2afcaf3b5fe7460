"""Shares, means, totals and differences as the rows of the tables that bear those names."""

import numpy as np

from svyblend.analysis.engine import WEIGHTINGS
from svyblend.analysis.means import Means, quietly
from svyblend.methods.arrays import Ints

Columns = dict[str, np.ndarray]
MAX_PAIRED_GROUPS = 60
"""With more groups than this, each is compared with the first alone."""


def estimate_rows(means: Means, least_size: float) -> Columns:
    (lower, upper), (alone, errors_alone) = means.interval(), means.probability_alone()
    columns = {
        "estimate": means.estimates,
        "se": means.errors,
        "lower": lower,
        "upper": upper,
        "probability_estimate": alone,
        "probability_se": errors_alone,
        "sample": np.array(WEIGHTINGS, object)[means.samples],
        "effective_size": means.effective_sizes,
        "unreliable": means.unreliable(least_size),
        "degrees_of_freedom": np.asarray(means.inference.degrees_of_freedom),
        "bias": means.bias[means.measures.owners],
    }
    return _rows(means, columns)


def total_rows(means: Means) -> Columns:
    errors = np.where(means.bases.varies[means.measures.owners], means.inference.errors(means.totals), np.nan)
    columns = means.inference.interval(means.totals[..., 0], errors)
    lower = np.where(means.measures.is_share[:, None], columns["lower"].clip(0), columns["lower"])
    return _rows(means, columns | {"lower": lower})


@quietly
def difference_rows(means: Means, span: slice) -> Columns:
    """Between the columns of one grouping."""
    values, inference, groups = means.values[:, span], means.engine.inference, span.stop - span.start
    if groups <= MAX_PAIRED_GROUPS:
        group, other = np.triu_indices(groups, 1)
        errors = inference.contrast_errors(values)[:, group, other]
    else:
        group, other = np.arange(1, groups), np.zeros(groups - 1, int)
        errors = inference.errors(values[:, 1:] - values[:, :1])
    group, other = group + span.start, other + span.start
    measure, pair = np.nonzero(np.minimum(means.counts[:, group], means.counts[:, other]))
    gaps, errors, freedom = (each[measure, pair] for each in means.contrasts(group, other, errors))
    columns, is_share = inference.on(freedom).interval(gaps, errors), means.measures.is_share[measure]
    for name in ("lower", "upper"):
        columns[name] = np.where(is_share, columns[name].clip(-1, 1), columns[name])
    columns |= {"p_value": inference.on(freedom).p_values(gaps / errors)}
    return _keys(means, measure, group[pair]) | {"other_group": means.banner.labels[other[pair]]} | columns


def _keys(means: Means, measure: Ints, column: Ints) -> Columns:
    return {
        "outcome": means.measures.names[measure],
        "level": means.measures.levels[measure],
        "by": means.banner.by[column],
        "group": means.banner.labels[column],
    }


def _rows(means: Means, columns: Columns) -> Columns:
    """The cells that anybody answered, grouping by grouping."""
    measure, column = np.nonzero(means.counts)
    order = np.argsort(means.banner.owners[column], kind="stable")
    measure, column = measure[order], column[order]
    cells = {name: values[measure, column] for name, values in ({"n": means.counts} | columns).items()}
    return _keys(means, measure, column) | cells
