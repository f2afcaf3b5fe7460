"""What the trees that split by significance tests share: nodes, p-values and the orders to cut along."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import chdtrc, gammaln, xlogy

from svyblend.methods.arrays import Flags, Floats, Ints
from svyblend.methods.learners.bins import Bins

# Sums of fractional weights may fall short of a least size by rounding alone.
SLACK = 1 - 1e-9


@dataclass(frozen=True, slots=True)
class Split:
    """`goes_left` has an entry for each bin and then one for missing, so that code -1 finds it."""

    variable: int
    goes_left: Flags
    p_value: float

    def divide(self, codes: Ints, rows: Ints) -> tuple[Ints, Ints]:
        left = self.goes_left.take(codes[self.variable].take(rows))
        return rows.compress(left), rows.compress(~left)

    def describe(self, bins: Bins, names: Sequence[str]) -> str:
        left = bins.tops[self.variable][self.goes_left[:-1]]
        if bins.kinds[self.variable] == "nominal":
            rule = f"in {{{', '.join(f'{code:.0f}' for code in left)}}}"
        else:
            rule = f"<= {left.max(initial=-np.inf):.6g}"
        return f"{names[self.variable]} {rule}{' or missing' if self.goes_left[-1] else ''}"


@dataclass(frozen=True, slots=True)
class Node:
    """Inner nodes keep their fit too, so that a tree can be cut back."""

    fit: Floats | float
    split: Split | None = None
    children: tuple["Node", ...] = ()

    def walk(self, label: str = "root") -> Iterator[tuple[str, "Node"]]:
        """Every node, with a label such as `root.L.R`."""
        yield label, self
        for side, child in zip("LR", self.children, strict=False):
            yield from child.walk(f"{label}.{side}")

    def leaves(
        self, codes: Ints, rows: Ints, depth: float = np.inf, alpha: float = np.inf
    ) -> Iterator[tuple["Node", Ints]]:
        """The leaves with their rows, down to `depth` and along splits that are significant at `alpha`."""
        if self.split is None or depth <= 1 or self.split.p_value >= alpha:
            yield self, rows
            return
        for child, its_rows in zip(self.children, self.split.divide(codes, rows), strict=True):
            yield from child.leaves(codes, its_rows, depth - 1, alpha)


def log_chi_square_density(statistic: Floats, freedom: Floats) -> Floats:
    return xlogy(freedom / 2 - 1, statistic / 2) - statistic / 2 - gammaln(freedom / 2) - np.log(2)


def log_chi_square_tail(statistic: Floats, freedom: Floats) -> Floats:
    """Stays finite where the tail underflows, so that large samples still rank their covariates."""
    tail = chdtrc(freedom, statistic)
    logs = np.log(np.maximum(tail, 1e-300))
    if (far := tail < 1e-300).any():
        statistic, freedom = statistic[far], freedom[far]
        logs[far] = log_chi_square_density(statistic, freedom) + np.log(2 / (1 - (freedom - 2) / statistic))
    return logs


def adjusted_p_value(log_p: float, tests: int) -> float:
    """The chance that the best of so many independent tests does as well."""
    return float(-np.expm1(tests * np.log1p(-np.exp(log_p)))) if log_p < -1e-12 else 1.0


def natural_orders(sizes: Floats) -> list[Ints]:
    """The occupied bins of an ordered covariate, with its missing values last and then first."""
    order = np.flatnonzero(sizes)
    return [order, np.roll(order, 1)] if sizes[-1] else [order]


def sides(left_bins: Ints, sizes: Floats, *, ordered: bool) -> Flags:
    """Where every bin goes. Levels and missing values that the node lacks join its heavier side."""
    missing = len(sizes) - 1
    left_is_heavier = 2 * SLACK * sizes[left_bins].sum() > sizes.sum()
    goes_left = (sizes == 0) & left_is_heavier
    if ordered:
        goes_left[:missing] = False
        goes_left[: left_bins[left_bins != missing].max(initial=-1) + 1] = True
    goes_left[left_bins] = True
    return goes_left
