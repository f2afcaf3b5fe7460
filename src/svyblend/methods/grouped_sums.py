"""Sums of answers by group, under many columns of weights at once. They run in a fixed order.

`groups` has a line for each grouping, which holds each row's column of the result, or -1 for none.
"""

import numpy as np

from svyblend.methods.arrays import Flags, Floats, Ints, compiled

_TILE = 128
"""So many rows of weights stay in the processor's cache while every question passes over them."""
MAX_PATTERNS = 32
MIN_ROWS_A_PATTERN = 4


# The loops below index whole arrays by unsigned integers, which spares a view and a test for each row.
@compiled
def add_levels(codes: Ints, lines: Ints, firsts: Ints, groups: Ints, weights: Floats, sums: Floats) -> None:
    """For each of these lines of `codes`, add each row's weights to `sums[first + code, column]`.

    Questions with few answers share a pass: the rows are summed by their pattern of answers to several, and each
    pattern's sum then goes to each question's level.
    """
    rows, (_, width, depth) = len(weights), sums.shape
    most = min(MAX_PATTERNS, rows * len(groups) // (MIN_ROWS_A_PATTERN * width))
    lows, sizes = np.zeros(len(lines), np.int64), np.ones(len(lines), np.int64)
    for index, line in enumerate(lines):
        if rows:
            lows[index] = codes[line].min()
            sizes[index] = codes[line].max() - lows[index] + 1
    start = 0
    while start < len(lines):
        stop, count = start + 1, sizes[start]
        while stop < len(lines) and count * sizes[stop] <= most:
            stop, count = stop + 1, count * sizes[stop]
        patterns = np.zeros(rows, np.int64)
        for index in range(stop - 1, start - 1, -1):
            answers = codes[lines[index]]
            for row in range(rows):
                patterns[row] = patterns[row] * sizes[index] + answers[row] - lows[index]
        by_pattern = np.zeros((count, width, depth))
        _add_rows(patterns, groups, weights, by_pattern)
        for pattern in range(count):
            rest, part = pattern, by_pattern[pattern].reshape(-1)
            for index in range(start, stop):
                code, rest = rest % sizes[index] + lows[index], rest // sizes[index]
                if code >= 0:
                    level = sums[firsts[index] + code].reshape(-1)
                    for cell in range(np.uint64(len(part))):
                        level[cell] += part[cell]
        start = stop


@compiled
def _add_rows(patterns: Ints, groups: Ints, weights: Floats, sums: Floats) -> None:
    for row in range(np.uint64(len(weights))):
        pattern = np.uint64(patterns[row])
        for grouping in range(np.uint64(len(groups))):
            if groups[grouping, row] >= 0:
                column = np.uint64(groups[grouping, row])
                for replicate in range(np.uint64(weights.shape[1])):
                    sums[pattern, column, replicate] += weights[row, replicate]


@compiled
def add_numbers(
    numbers: Floats, lines: Ints, groups: Ints, weights: Floats, sums: Floats, bases: Floats
) -> None:
    """For each of these lines of `numbers`, add weight × number to `sums` and the weight to `bases`."""
    for start in range(0, len(weights), _TILE):
        for line in lines:
            answers, own_sums, own_bases = numbers[line], sums[line], bases[line]
            for columns in groups:
                for row in range(np.uint64(start), np.uint64(min(start + _TILE, len(weights)))):
                    number, column = answers[row], np.uint64(columns[row])
                    if number == number and columns[row] >= 0:
                        for replicate in range(np.uint64(weights.shape[1])):
                            own_sums[column, replicate] += number * weights[row, replicate]
                            own_bases[column, replicate] += weights[row, replicate]


@compiled
def cluster_counts(
    answered: Flags, groups: Ints, width: int, order: Ints, psus: Ints, strata: Ints, weights: Floats
) -> Floats:
    """By question and column: the rows that answered, their PSUs, their strata, and the sum of the squares of
    their PSUs' weights. `order` lists the rows by stratum and PSU; `psus` and `strata` are in that order."""
    counts = np.zeros((len(answered), width, 4))
    for question in range(len(answered)):
        last_psu, last_stratum, mass = np.full(width, -1), np.full(width, -1), np.zeros(width)
        found = counts[question]
        for columns in groups:
            for place, row in enumerate(order):
                column = columns[row]
                if answered[question, row] and column >= 0:
                    if psus[place] != last_psu[column]:
                        found[column, 1] += 1
                        found[column, 2] += strata[place] != last_stratum[column]
                        found[column, 3] += mass[column] ** 2
                        last_psu[column], last_stratum[column], mass[column] = psus[place], strata[place], 0.0
                    found[column, 0] += 1
                    mass[column] += weights[row]
        for column in range(width):
            found[column, 3] += mass[column] ** 2
    return counts
