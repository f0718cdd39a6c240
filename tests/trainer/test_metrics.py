from math import isnan, log

import numpy as np
import pytest
import torch
from sklearn.metrics import average_precision_score, roc_auc_score

from veraguard.errors import VeraguardError
from veraguard.trainer import calibration, losses, metrics
from veraguard.trainer.metrics import Scored


def scored(logits, labels, sizes=None):
    sizes = [1] * len(logits) if sizes is None else sizes
    return Scored(np.array(logits, float), np.array(labels, bool), np.array(sizes))


def calibrated(count, seed=0):
    random = np.random.default_rng(seed)
    logits = random.normal(0, 2, count)
    return logits, random.random(count) < 1 / (1 + np.exp(-logits))


MIXED = scored([3, 2, 1, -2, -1, 0, 1, 1], [1, 0, 0, 1, 0, 1, 1, 0], [3, 2, 1, 2])


def test_the_four_accuracies():
    assert metrics.choice_accuracy(MIXED) == pytest.approx((1 + 0 + 0.5) / 3)
    assert metrics.accuracy(MIXED) == pytest.approx((1 + 0 + 1 + 0.5) / 4)
    assert metrics.statement_accuracy(MIXED) == pytest.approx(4 / 8)
    assert metrics.balanced_accuracy(MIXED) == pytest.approx((3 / 4 + 1 / 4) / 2)


def test_binary_loss_is_the_training_loss():
    groups = torch.arange(4).repeat_interleave(torch.tensor(MIXED.sizes))
    expected = losses.binary_loss(torch.tensor(MIXED.logits), torch.tensor(MIXED.labels), groups)
    assert metrics.binary_loss(MIXED) == pytest.approx(expected.item())


@pytest.mark.parametrize("seed", range(5))
def test_ranking_measures_match_scikit_learn_with_ties(seed):
    logits, labels = calibrated(200, seed)
    rows = scored(logits.round(), labels)
    assert metrics.auroc(rows) == pytest.approx(roc_auc_score(labels, rows.logits))
    expected = average_precision_score(labels, rows.logits)
    assert metrics.average_precision(rows) == pytest.approx(expected)


def test_ece_uses_ten_equal_mass_bins_over_the_score():
    logits, labels = calibrated(200)
    order = np.argsort(logits)
    gaps = (labels - 1 / (1 + np.exp(-logits)))[order].reshape(10, 20).mean(axis=1)
    assert metrics.ece(scored(logits, labels)) == pytest.approx(np.abs(gaps).mean())


def test_ece_keeps_tied_scores_in_one_bin():
    assert metrics.ece(scored([log(3)] * 40, [1] * 20 + [0] * 20)) == pytest.approx(0.25)


def test_undefined_measures_are_left_out():
    only_true = scored([1, 2, -1], [1, 1, 1])
    assert isnan(metrics.auroc(only_true))
    assert set(metrics.bootstrap([only_true], 20)) == {"accuracy", "statement_accuracy", "ece"}


def test_intervals_resample_groups_not_statements():
    right = np.arange(400) % 2 * 2 - 1
    tenfold = scored(np.repeat(right, 10), [1] * 4000, [10] * 400)
    value, low, high = metrics.bootstrap([tenfold], 300)["statement_accuracy"]
    assert value == 0.5
    assert (high - low) / 2 == pytest.approx(1.96 * (0.25 / 400) ** 0.5, rel=0.15)


def test_sets_count_equally_whatever_their_size():
    sets = [scored([1] * 90, [1] * 90), scored([-1] * 10, [1] * 10)]
    assert metrics.measure_all(sets)["accuracy"] == 0.5


@pytest.mark.parametrize("temperature", [0.3, 1, 4])
def test_calibration_recovers_a_known_temperature(temperature):
    logits, labels = calibrated(20000)
    fit = calibration.fit(scored(logits * temperature, labels))
    assert (fit.temperature, fit.offset) == (pytest.approx(temperature, rel=0.08), 0)
    assert fit.ece_after <= min(fit.ece_before + 1e-9, 0.01)


def test_calibration_recovers_a_known_bias():
    logits, labels = calibrated(10000)
    fit = calibration.fit(scored(logits * 2 + 3, labels), bias=True)
    assert (fit.temperature, fit.offset) == pytest.approx((2, -3), rel=0.1)


def test_balancing_ignores_how_many_distractors_a_group_has():
    # Logits of N(+1, 2) and N(-1, 2) are calibrated when both labels are equally likely.
    labels = np.tile([1, 0, 0, 0], 3000)
    rows = scored(np.random.default_rng(0).normal(2 * labels - 1, 2**0.5), labels, [4] * 3000)
    assert calibration.fit(rows, bias=True).offset == pytest.approx(-log(3), abs=0.15)
    assert calibration.fit(rows, bias=True, balance=True).offset == pytest.approx(0, abs=0.15)


@pytest.mark.parametrize(
    ("labels", "message"), [([1, 0], "at least 50"), ([0] * 60, "every statement is false")]
)
def test_calibration_refuses_data_that_cannot_support_it(labels, message):
    with pytest.raises(VeraguardError, match=message):
        calibration.fit(scored([0.5] * len(labels), labels))
