from itertools import combinations

import numpy as np
import pytest

from svyblend.disclosure.suppression import Suppression, withheld_counts


def published_sums(groupings, withheld, answered):
    """A row for the whole and for each published group, marking the people in it."""
    rows = [
        codes == group
        for (codes, _), flags in zip(groupings, withheld, strict=True)
        for group in np.flatnonzero(~flags)
    ]
    return np.array([answered, *rows], float)[:, answered]


def smallest_recoverable(sums, most):
    """By brute force: the fewest people, up to `most`, that some combination of the sums rests on."""
    cells, sizes = np.unique(sums, axis=1, return_counts=True)
    rank, small = np.linalg.matrix_rank(cells), np.flatnonzero(sizes <= most)
    for count in range(1, most + 1):
        for chosen in map(list, combinations(small, count)):
            if sizes[chosen].sum() <= most and np.linalg.matrix_rank(np.delete(cells, chosen, 1)) < rank:
                return sizes[chosen].sum()
    return None


@pytest.mark.parametrize(
    ("counts", "others", "expected"),
    [
        ([1, 30, 12], 0, [True, False, True]),
        ([3, 3, 12], 0, [True, True, False]),
        ([30, 12], 2, [False, True]),
        ([1, 30, 12], 4, [True, False, False]),
        ([0, 5, 12], 0, [False, False, False]),
    ],
)
def test_a_small_group_takes_the_smallest_other_with_it(counts, others, expected):
    assert withheld_counts(np.array(counts), 5, others).tolist() == expected


def test_no_combination_of_two_groupings_rests_on_too_few():
    generator, needed = np.random.default_rng(5), 0
    for _ in range(150):
        rows = generator.integers(8, 60)
        first = generator.integers(-1, 4, rows)
        second = np.where(
            generator.random(rows) < generator.choice([0.05, 0.3]), generator.integers(-1, 4, rows), first
        )
        groupings, answered = [(first, 4), (second, 4)], generator.random(rows) < 0.95
        withheld = Suppression(groupings, 4).withheld(answered)
        assert smallest_recoverable(published_sums(groupings, withheld, answered), 3) is None
        apart = [Suppression([each], 4).withheld(answered)[0] for each in groupings]
        if leaks := smallest_recoverable(published_sums(groupings, apart, answered), 3):
            needed += leaks > 0
        else:
            assert np.array_equal(withheld, apart)
    assert needed > 30


def test_a_crossed_cell_cannot_be_had_from_its_margins():
    # Every row and column has two withheld cells or more, yet the cell of one links two blocks and is fixed.
    counts = np.array([[4, 4, 1, 20], [4, 4, 21, 22], [23, 24, 4, 4], [25, 26, 4, 4]])
    cells = np.repeat(np.arange(16), counts.ravel())
    groupings, everyone = [(cells, 16), (cells // 4, 4), (cells % 4, 4)], np.ones(len(cells), bool)
    withheld = Suppression(groupings, 5).withheld(everyone)
    assert smallest_recoverable(published_sums(groupings, withheld, everyone), 4) is None
    assert withheld[0].sum() <= 12 and not withheld[1].any() and not withheld[2].any()


def test_people_of_no_weight_do_not_hide_anyone():
    codes, everyone = np.repeat([0, 1, 2], [8, 20, 30]), np.ones(58, bool)
    weights = np.r_[1, 1, np.full(6, 1e-3), np.ones(50)]
    assert not Suppression([(codes, 3)], 5).withheld(everyone)[0].any()
    assert Suppression([(codes, 3)], 5, weights).withheld(everyone)[0].tolist() == [True, True, False]
