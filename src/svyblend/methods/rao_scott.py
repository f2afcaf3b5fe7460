"""Rao and Scott's (1984) test of independence in a two-way table, with the second-order correction."""

import numpy as np
from scipy.special import fdtrc

from svyblend.methods.arrays import Floats
from svyblend.methods.inference import Inference


def rao_scott(totals: Floats, inference: Inference) -> tuple[float, float, float, float]:
    """F, its two degrees of freedom and the p-value, from weighted totals: rows × columns × replicates.

    With cell shares p of covariance V, D = diag(p) and interaction contrasts C, the design effects are the
    eigenvalues of Δ = (CᵀD⁻¹C)⁻¹ CᵀD⁻¹VD⁻¹C. Pearson's statistic over tr Δ is F on d = (tr Δ)² / tr Δ² and
    d times the design's degrees of freedom. An empty cell has 0 in D⁻¹.
    """
    totals = totals[totals[..., 0].sum(axis=1) > 0][:, totals[..., 0].sum(axis=0) > 0]
    height, width = totals.shape[:2]
    if min(height, width) < 2 or not len(inference.scales):
        return np.nan, np.nan, np.nan, np.nan
    shares = totals / totals.sum(axis=(0, 1))
    expected = np.outer(shares[..., 0].sum(axis=1), shares[..., 0].sum(axis=0))
    pearson = ((shares[..., 0] - expected) ** 2 / expected).sum()
    shares = shares.reshape(height * width, -1)
    contrasts = np.kron(*(np.eye(size)[:, 1:] - 1 / size for size in (height, width)))
    scaled = contrasts.T * np.divide(1, shares[:, 0], out=np.zeros(len(shares)), where=shares[:, 0] > 0)
    simple, covariance = scaled @ contrasts, inference.covariance(scaled @ shares)
    if not np.isfinite(covariance).all():
        return np.nan, np.nan, np.nan, np.nan
    solve = (
        np.linalg.solve if shares[:, 0].all() else lambda a, b: np.linalg.pinv(a, 1e-12, hermitian=True) @ b
    )
    effects = solve(simple, covariance)
    if (trace := np.trace(effects)) < 1e-15:  # The weights fix the table.
        return np.nan, np.nan, np.nan, np.nan
    freedom, ratio = trace**2 / (effects * effects.T).sum(), pearson / trace
    denominator = freedom * float(inference.degrees_of_freedom)
    return float(ratio), float(freedom), denominator, float(fdtrc(freedom, denominator, ratio))
