import pytest

from benchmarks.resampling import grouped_share, ratio_interval
from benchmarks.stats import Share


def test_independent_items_give_the_binomial_interval():
    low, high = ratio_interval([(1, 1), (0, 1)] * 200)
    assert (low, high) == pytest.approx((0.451, 0.549), abs=0.006)


def test_repeating_an_item_within_its_group_adds_no_certainty():
    share = grouped_share([[True] * 20, [False] * 20] * 10)
    assert (share.value, share.n) == (0.5, 400)
    assert share.low <= 0.3 and share.high >= 0.7


def test_a_perfect_score_keeps_an_open_interval():
    assert grouped_share([[True]] * 10) == Share.of([True] * 10)


def test_empty_groups_count_for_nothing():
    assert grouped_share([[], []]).value is None
    assert grouped_share([[], [True], []]).n == 1
