"""Each loss against the paper's formula, written out with plain floats."""

from math import exp, log

import pytest
import torch

from veraguard.trainer import losses
from veraguard.trainer.recipe import LossOptions

# A question with two distractors, a false boolean statement, and a pair.
LOGITS = torch.tensor([2.0, -1.0, 0.5, 1.0, -0.5, 0.25])
LABELS = torch.tensor([True, False, False, False, True, False])
GROUPS = torch.tensor([0, 0, 0, 1, 2, 2])


def sigmoid(z):
    return 1 / (1 + exp(-z))


def test_binary_loss_adds_the_gold_to_the_mean_of_its_distractors():
    question = -log(sigmoid(2)) - (log(1 - sigmoid(-1)) + log(1 - sigmoid(0.5))) / 2
    boolean = -log(1 - sigmoid(1))
    pair = -log(sigmoid(-0.5)) - log(1 - sigmoid(0.25))
    expected = (question + boolean + pair) / 3
    assert losses.binary_loss(LOGITS, LABELS, GROUPS).item() == pytest.approx(expected)


def test_multiclass_loss_leaves_out_boolean_groups():
    question = -log(exp(2) / (exp(2) + exp(-1) + exp(0.5)))
    pair = -log(exp(-0.5) / (exp(-0.5) + exp(0.25)))
    found = losses.multiclass_loss(LOGITS, LABELS, GROUPS)
    assert found.item() == pytest.approx((question + pair) / 2)


def test_contrastive_loss_sums_inside_the_log_and_skips_lonely_anchors():
    hidden = torch.tensor([[1.0, 0.0], [0.0, 2.0], [3.0, 4.0], [-1.0, 0.0]])
    labels = torch.tensor([True, True, True, False])
    # Each true anchor's cosines with its two partners, then with the false statement.
    cosines = [(0.0, 0.6, -1.0), (0.0, 0.8, 0.0), (0.6, 0.8, -0.6)]
    terms = [[exp(cosine / 0.5) for cosine in row] for row in cosines]
    expected = sum(-log((a + b) / (a + b + c)) for a, b, c in terms) / 3
    assert losses.contrastive_loss(hidden, labels, 0.5).item() == pytest.approx(expected, rel=1e-5)


def test_a_false_boolean_statement_is_contrasted_as_false():
    # It lies with the other false statement, so the loss is near zero only if its label is used.
    hidden = torch.tensor([[1.0, 0.0], [-1.0, 0.0], [-1.0, 0.0]])
    labels, groups = torch.tensor([True, False, False]), torch.tensor([0, 0, 1])
    found = losses.all_losses(torch.zeros(3), hidden, labels, groups, LossOptions())
    assert found["contrastive"].item() == pytest.approx(0, abs=1e-6)


@pytest.mark.parametrize("labels", [[True], [False], [True, False], [True, False, False]])
@pytest.mark.parametrize("taught", [False, True])
def test_one_group_gives_finite_losses_and_gradients(labels, taught):
    torch.manual_seed(0)
    logits = (200 * torch.randn(len(labels))).requires_grad_()
    hidden = torch.randn(len(labels), 4, requires_grad=True)
    teaching = losses.Teaching(torch.randn(len(labels)), 0.5) if taught else None
    groups = torch.zeros(len(labels), dtype=torch.long)
    found = losses.all_losses(logits, hidden, torch.tensor(labels), groups, LossOptions(), teaching)
    found["total"].backward()
    assert all(part.isfinite().all() for part in (found["total"], logits.grad, hidden.grad))


def test_total_uses_the_papers_weights():
    torch.manual_seed(0)
    hidden = torch.randn(6, 4)
    expected = (
        losses.binary_loss(LOGITS, LABELS, GROUPS)
        + losses.multiclass_loss(LOGITS, LABELS, GROUPS)
        + 0.1 * losses.contrastive_loss(hidden, LABELS, 0.05)
    )
    found = losses.all_losses(LOGITS, hidden, LABELS, GROUPS, LossOptions())
    assert found["total"].item() == pytest.approx(expected.item())


def test_a_teacher_softens_both_targets():
    logits, labels, groups = torch.tensor([1.0, -1.0]), torch.tensor([True, False]), GROUPS[:2]
    teaching = losses.Teaching(torch.tensor([0.0, log(3)]), 0.4)  # scores 0.5 and 0.75

    def entropy(target, z):
        return -target * log(sigmoid(z)) - (1 - target) * log(1 - sigmoid(z))

    binary = entropy(0.6 + 0.4 * 0.5, 1) + entropy(0.4 * 0.75, -1)
    multiclass = entropy(0.6 + 0.4 * 0.25, 2)
    assert losses.binary_loss(logits, labels, groups, teaching).item() == pytest.approx(binary)
    found = losses.multiclass_loss(logits, labels, groups, teaching)
    assert found.item() == pytest.approx(multiclass)


def test_a_statement_of_binary_weight_zero_teaches_ranking_only():
    labels, groups = torch.tensor([True, False, True, False]), torch.tensor([0, 0, 1, 1])
    hidden, weights = torch.eye(4).requires_grad_(), torch.tensor([1.0, 1.0, 0.0, 0.0])
    logits = torch.tensor([2.0, 1.0, 2.0, 1.0], requires_grad=True)
    found = losses.all_losses(logits, hidden, labels, groups, LossOptions(), None, weights)
    found["total"].backward()
    assert logits.grad[:2].sum() > 0.1
    assert logits.grad[2] == pytest.approx(-logits.grad[3]) and logits.grad[3] > 0.1
    assert not hidden.grad[2:].any()
