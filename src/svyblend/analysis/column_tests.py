"""Which columns of a table differ, pair by pair, by the covariance of their replicates."""

import numpy as np

from svyblend.analysis.means import Means, quietly
from svyblend.methods.arrays import Flags, Floats
from svyblend.methods.multiple_tests import rejected


@quietly
def higher_columns(means: Means, span: slice, testable: Flags, correction: str) -> Flags:
    """Measures × columns × columns of the span: whether the first is significantly above the second.

    A share near 0 or 1 understates its own error. So a pair's error is at least that of the score test, in which
    both columns have their pooled share at their own effective sizes.
    """
    width, inference = span.stop - span.start, means.engine.inference
    first, second = np.triu_indices(width, 1)
    covariance, errors = inference.covariance(means.values[:, span]), means.errors[:, span]
    correlations = np.nan_to_num(
        covariance[:, first, second] / (errors[:, first] * errors[:, second]), posinf=0, neginf=0
    )

    def of_difference(one: Floats, other: Floats) -> Floats:
        return np.sqrt(np.maximum(one**2 + other**2 - 2 * correlations * one * other, 0))

    shares, sizes = means.estimates[:, span], means.effective_sizes[:, span]
    kish = means.kish_sizes[means.measures.owners, span]
    pooled = ((shares * kish)[:, first] + (shares * kish)[:, second]) / (kish[:, first] + kish[:, second])
    spread = np.where(means.measures.is_share[:, None], np.sqrt(pooled * (1 - pooled)), 0)
    pair_errors = np.fmax(
        of_difference(errors[:, first], errors[:, second]),
        of_difference(spread / np.sqrt(sizes[:, first]), spread / np.sqrt(sizes[:, second])),
    )
    gaps, pair_errors, freedom = means.contrasts(first + span.start, second + span.start, pair_errors)
    # A gap within rounding is none, even where the weights leave it no error at all.
    real = np.abs(gaps) > 1e-7 * np.maximum(np.abs(shares[:, first]), np.abs(shares[:, second]))
    chances = inference.on(freedom).p_values(np.where(real, gaps / pair_errors, 0))
    chances[~(testable[:, span][:, first] & testable[:, span][:, second])] = np.nan
    differ = rejected(chances, 1 - inference.confidence, correction)
    higher = np.zeros((len(gaps), width, width), bool)
    higher[:, first, second], higher[:, second, first] = differ & (gaps > 0), differ & (gaps < 0)
    return higher
