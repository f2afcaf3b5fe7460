"""What a file's own replicate factors show: whether they are replicates, their scales and their rank.

`factors` are rows × replicates: each replicate weight over the full weight.
"""

import numpy as np

from svyblend.methods.arrays import Floats, Ints
from svyblend.methods.replication import Clusters

MAX_RANKED_REPLICATES = 500
RANK_TOLERANCE = 0.01
"""Rounding and recalibration add eigenvalues below this share of the mean."""
MIN_EVENNESS = 0.955
MAX_JUDGED_ROWS = 20_000
UNIT_VARIANCE_LIMITS, LOOSE_UNIT_VARIANCE_LIMITS = (0.6, 1.7), (0.3, 5.0)
"""The second are for random factors of no named scheme, which may carry each stage's own correction."""


def judged_rows(weights: Floats) -> Ints:
    """The rows with a weight, thinned evenly in a long file."""
    rows = np.flatnonzero(weights > 0)
    return rows[:: len(rows) // MAX_JUDGED_ROWS + 1]


def off_centre(factors: Floats, weights: Floats) -> bool:
    """Whether the replicates vary about something other than the full weights.

    In true replicates, the square of a row's mean deviation from 1 is about 1/R of its mean squared deviation.
    The rest would be counted as variance. It is judged for the typical row, all rows, and the total.
    """
    count, deviations = factors.shape[1], factors - 1
    bias, square = deviations.mean(axis=1) ** 2, np.einsum("ij,ij->i", deviations, deviations) / count
    totals = weights @ deviations / weights.sum()
    return bool(
        np.median(bias / (square + 1e-6)) > min(0.05 + 3 / count, 0.9)
        or weights @ bias > min(0.25 + 4 / count, 0.9) * (weights @ square + 1e-6 * weights.sum())
        or abs(totals.mean()) > max(0.01, (0.5 + 4 / np.sqrt(count)) * totals.std(ddof=count > 1))
    )


def centring_error(factors: Floats) -> float:
    """The typical squared distance of a row's mean factor from 1."""
    return float(np.median((factors.mean(axis=1) - 1) ** 2))


def scale_misfit(factors: Floats, scales: Floats, *, named: bool = False) -> str | None:
    """What is wrong, if these scales cannot be those of the replicates. `named` says that a scheme set them."""
    low, high = UNIT_VARIANCE_LIMITS if named or _moves_evenly(factors) else LOOSE_UNIT_VARIANCE_LIMITS
    if low <= (found := _unit_variance(factors, scales)) <= high:
        return None
    rho = 1 - np.quantile(np.abs(factors - 1), [0.25, 0.5, 0.75])
    like_fay = f" They look like Fay's, with rho = {rho[1]:.1f}." if np.ptp(rho) < 0.2 < rho[1] < 0.85 else ""
    return (
        f"The replicate weights fit a scale of about {scales.mean() / found:.3g}, not {scales.mean():.3g}, so "
        f"standard errors would be {np.sqrt(found):.2g} times the right ones.{like_fay}"
    )


def _unit_variance(factors: Floats, scales: Floats) -> float:
    """The median of Σ scale × (factor − 1)² over the rows that the replicates move.

    That is the variance of one row's total over its square. Every scheme makes it 1 under the right scales,
    less any finite population correction.
    """
    variances = (factors - 1) ** 2 @ scales
    return float(np.median(variances[variances >= 0.05 * np.quantile(variances, 0.9)]))


def _moves_evenly(factors: Floats) -> bool:
    """Whether a row's deviations d are 0 or of one size, as in half-samples and the jackknife but not the bootstrap.

    By Cauchy and Schwarz, (Σ|d|³)² / (Σd² Σd⁴) is 1 just then. It is 0.85 for normal deviations.
    """
    sizes = np.abs(factors[:: len(factors) // 2000 + 1] - 1)
    second, third, fourth = ((sizes**power).sum(axis=1) for power in (2, 3, 4))
    return bool(np.median((third**2 + 1e-30) / (second * fourth + 1e-30)) > MIN_EVENNESS)


def stratified_jackknife_scales(factors: Floats, clusters: Clusters | None) -> Floats:
    """(n − 1)/n, for the n PSUs in the stratum of the PSU that each replicate leaves out.

    Without the design, n follows from a left-out row's Σ (factor − 1)² = n/(n − 1).
    """
    left_out = factors.argmin(axis=0)
    if clusters is not None:
        return 1 - 1 / np.maximum(clusters.sizes[clusters.strata[clusters.psus[left_out]]], 2)
    sums = ((factors[left_out] - 1) ** 2).sum(axis=1)
    return 1 - 1 / np.maximum(np.round(sums / np.maximum(sums - 1, 1e-9)), 2)


def without_negatives(factors: Floats, scales: Floats) -> tuple[Floats, Floats]:
    """Fay's device: a replicate's deviations from 1 times ε, and its scale over ε².

    ε is 1, or what brings the least factor to 0. The variance of any total stays exactly as it was.
    """
    shrink = 1 / (1 - factors.min(axis=0, initial=0))
    return np.where(shrink < 1, np.maximum(1 + shrink * (factors - 1), 0), factors), scales / shrink**2


def deviation_rank(factors: Floats) -> int:
    """The number of independent ways in which the replicates move: PSUs less strata, if they are enough."""
    deviations = factors[:, :MAX_RANKED_REPLICATES] - 1
    eigenvalues = np.linalg.eigvalsh(deviations.T @ deviations)
    rank = int(np.count_nonzero(eigenvalues > RANK_TOLERANCE * eigenvalues.mean()))
    return factors.shape[1] if rank == MAX_RANKED_REPLICATES else rank


def implied_psus(factors: Floats) -> Ints:
    """Rows that every replicate weights down or up together. Small moves are taken for later adjustments."""
    reach = 0.6 * (1 - np.quantile(factors.min(axis=0), 0.5))
    moves = np.packbits(np.hstack([factors < 1 - reach, factors > 1 + reach]), axis=1)
    return np.unique(np.ascontiguousarray(moves).view(f"V{moves.shape[1]}"), return_inverse=True)[1].ravel()
