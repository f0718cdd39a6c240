import pytest
import torch

from benchmarks import gpu


def test_the_table_compares_equal_logits_for_both_models(capsys):
    gpu.main(["--tiny", "--device", "cpu", "--statements", "6"])
    rows = [line.strip("| ").split(" | ") for line in capsys.readouterr().out.splitlines()[5:]]
    assert [row[1].split()[0] for row in rows] == ["transformers", "veraguard"] * 2
    assert {len(row) for row in rows} == {len(gpu.COLUMNS)}
    assert all(0 < float(row[-1]) < 0.1 for row in rows[1::2])


def test_the_real_shapes_have_the_real_sizes():
    networks = [gpu.random_network(*each, torch.device("meta")) for each in gpu.MODELS.values()]
    billions = [sum(each.numel() for each in net.parameters()) / 1e9 for net in networks]
    assert billions == pytest.approx([0.75, 4.76], abs=0.01)  # the first without its output layer


@pytest.mark.skipif(torch.cuda.is_available(), reason="there is a GPU")
def test_without_a_gpu_it_says_so(capsys):
    with pytest.raises(SystemExit):
        gpu.main([])
    assert "no such GPU" in capsys.readouterr().err
