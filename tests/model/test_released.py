import json
import shutil

import numpy as np
import pytest
import sentencepiece
import torch
from transformers import T5Config, T5EncoderModel

from veraguard import ModelError, Verifier
from veraguard.model.kinds import kind_of

STATEMENTS = ["Rocks are very much like cheese and not like water.", "Ice is cold.", "fish fly"]


def score_as_published(folder, statement):
    """One statement at a time, padded to 128, sharing no code with the package."""
    weights = torch.load(folder / "pytorch_model.bin")
    model = T5EncoderModel(T5Config.from_pretrained(folder))
    model.load_state_dict(weights)
    ids = [*sentencepiece.SentencePieceProcessor(str(folder / "spiece.model")).encode(statement), 1]
    padded = torch.tensor([ids + [0] * (128 - len(ids))])
    hidden = model.double().eval()(padded, padded != 0)[0][0, len(ids) - 1].detach().numpy()
    rows = weights["shared.weight"].double().numpy()
    return 1 / (1 + np.exp(-(rows[32099] @ hidden + rows[32098, 0]) / rows[32097, 0]))


@pytest.fixture
def copy(tiny_vera, tmp_path):
    return shutil.copytree(tiny_vera, tmp_path / "copy")


def change_row(folder, row, value):
    weights = torch.load(folder / "pytorch_model.bin")
    weights["shared.weight"][row] = value
    torch.save(weights, folder / "pytorch_model.bin")


@pytest.mark.parametrize(("precision", "tolerance"), [("fp32", 1e-5), ("bf16", 0.015)])
def test_scores_match_an_independent_computation(tiny_vera, precision, tolerance):
    expected = [score_as_published(tiny_vera, statement) for statement in STATEMENTS]
    scores = Verifier.load(tiny_vera, precision=precision).score(STATEMENTS)
    assert scores == pytest.approx(expected, abs=tolerance)
    assert np.ptp(expected) > 4 * tolerance


def test_a_plain_t5_is_not_taken_for_vera(tiny_t5, tiny_vera):
    assert [kind_of(each, "it") for each in (tiny_t5, tiny_vera)] == ["instruct", "released"]


def test_an_encoder_without_a_trained_head_is_refused_unless_overridden(copy):
    change_row(copy, 32099, 6.7)
    with pytest.raises(ModelError, match="check_head=False"):
        Verifier.load(copy).score(STATEMENTS)
    assert len(Verifier.load(copy, check_head=False).score(STATEMENTS)) == 3


def test_a_negative_temperature_is_refused(copy):
    change_row(copy, 32097, -13.0)
    with pytest.raises(ModelError, match="temperature is -13"):
        Verifier.load(copy).score(STATEMENTS)


def test_shards_load_as_the_whole_does(tiny_vera, copy):
    weights = torch.load(copy / "pytorch_model.bin")
    (copy / "pytorch_model.bin").unlink()
    shards = {name: f"pytorch_model-0000{1 + n % 2}-of-00002.bin" for n, name in enumerate(weights)}
    for shard in set(shards.values()):
        torch.save({name: weights[name] for name in weights if shards[name] == shard}, copy / shard)
    index = {"metadata": {}, "weight_map": shards}
    (copy / "pytorch_model.bin.index.json").write_text(json.dumps(index))
    assert Verifier.load(copy).score(STATEMENTS) == Verifier.load(tiny_vera).score(STATEMENTS)


def test_code_in_a_weights_file_does_not_run(copy, tmp_path):
    class Payload:
        def __reduce__(self):
            return open, (str(tmp_path / "ran"), "w")

    torch.save({"shared.weight": Payload()}, copy / "pytorch_model.bin")
    with pytest.raises(ModelError, match="cannot load"):
        Verifier.load(copy).score(STATEMENTS)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("name", ["pytorch_model.bin", "spiece.model", "config.json"])
@pytest.mark.parametrize("damage", ["missing", "cut"])
def test_a_broken_folder_is_a_model_error(copy, name, damage):
    if damage == "missing":
        (copy / name).unlink()
    else:
        (copy / name).write_bytes((copy / name).read_bytes()[:100])
    with pytest.raises(ModelError, match="copy"):
        Verifier.load(copy).score(STATEMENTS)
