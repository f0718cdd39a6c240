import json
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from safetensors.torch import load_file, save_file
from transformers import BertConfig, BertModel, BertTokenizer

from veraguard.errors import ModelError
from veraguard.model.batching import pad
from veraguard.model.bert import Bert
from veraguard.model.scope import PACKAGED, Scope, ScopeSpec, SentenceEncoder

CPU = torch.device("cpu")
WORDS = ["ice", "is", "cold", "stir", "the", "soup", "hello", "there", "rocks", "swim", "'", "."]
SENTENCES = [" ".join(WORDS[start : start + size]) for start in range(8) for size in (1, 2, 4)]


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    """A scope folder with random weights, and its encoder inside it."""
    folder = tmp_path_factory.mktemp("scope")
    vocabulary = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *WORDS]
    tokenizer = BertTokenizer({word: i for i, word in enumerate(vocabulary)}, do_lower_case=False)
    tokenizer.save_pretrained(folder / "bert")
    torch.manual_seed(0)
    config = BertConfig(
        vocab_size=len(vocabulary),
        hidden_size=16,
        intermediate_size=32,
        num_hidden_layers=2,
        num_attention_heads=4,
        initializer_range=0.5,
    )
    model = BertModel(config)
    with torch.no_grad():
        for parameter in model.parameters():  # biases start at zero, which would hide a lost one
            parameter += torch.randn_like(parameter) * 0.1
    model.save_pretrained(folder / "bert")
    weights = {"head.weight": torch.randn(3, 16), "head.bias": torch.zeros(3)}
    save_file(weights, folder / "weights.safetensors")
    spec = ScopeSpec(
        backbone="bert", labels=("claim", "advice", "opinion"), threshold=0.5, max_tokens=16
    )
    (folder / "scope.json").write_text(spec.model_dump_json())
    return folder


@pytest.fixture
def folder(saved, tmp_path):
    return shutil.copytree(saved, tmp_path / "scope")


def edit(file, **fields):
    file.write_text(json.dumps(json.loads(file.read_text()) | fields))


def test_the_encoder_agrees_with_transformers(saved):
    ids, mask = pad([[2, 5, 6, 7, 8, 9, 3], [2, 10, 3]])
    expected = BertModel.from_pretrained(saved / "bert")(ids, mask).last_hidden_state
    found = Bert.load(saved / "bert")(ids, mask)
    torch.testing.assert_close(found[mask.bool()], expected[mask.bool()], atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize(
    ("shares", "threshold", "reason"),
    [
        ([0.3, 0.6, 0.1], 0.29, None),  # in scope although another label is likelier
        ([0.3, 0.6, 0.1], 0.31, "advice"),
        ([0.7, 0.1, 0.2], 0.71, "opinion"),  # the reason is never "claim"
        ([0.5, 0.5, 0.0], 0.5, None),
    ],
)
def test_the_threshold_decides_and_the_likeliest_other_label_explains(
    folder, shares, threshold, reason
):
    weights = {"head.weight": torch.zeros(3, 16), "head.bias": torch.tensor(shares).log()}
    save_file(weights, folder / "weights.safetensors")
    edit(folder / "scope.json", threshold=threshold)
    assert Scope.load(CPU, folder).reasons(["ice is cold"]) == [reason]


def test_capitals_spacing_and_the_final_stop_change_nothing(saved):
    encode = SentenceEncoder(saved / "bert", 16).encode
    for variant in ["Ice is cold.", "ICE IS COLD!", " ice\tis\u00a0cold … ", "ice is cold\ud83d"]:
        assert encode(variant) == encode("ice is cold")
    assert encode("the ’") == encode("the '")
    assert encode("ice is cold") != encode("ice is soup")


def test_special_tokens_in_a_sentence_stay_text(saved):
    assert SentenceEncoder(saved / "bert", 16).encode("ice [SEP] cold").count(3) == 1


def test_a_sentence_too_long_to_read_is_left_to_the_verifier(folder):
    edit(folder / "scope.json", threshold=1.0)
    reasons = Scope.load(CPU, folder).reasons(["ice " * 15, "ice " * 14, "x" * 100_000, ""])
    assert [reason is None for reason in reasons] == [True, False, True, False]


def test_batches_and_threads_give_the_results_of_single_sentences(saved):
    scope = Scope.load(CPU, saved)
    alone = [scope.weigh([sentence])[0][0] for sentence in SENTENCES]
    assert max(alone) - min(alone) > 0.05
    with ThreadPoolExecutor(6) as pool:
        for start, found in enumerate(pool.map(lambda i: scope.weigh(SENTENCES[i:]), range(25))):
            assert [claim for claim, _ in found] == pytest.approx(alone[start:], abs=1e-4)


@pytest.mark.parametrize(
    ("file", "fields", "message"),
    [
        ("scope.json", {"format_version": 2}, "upgrade veraguard"),
        ("scope.json", {"threshold": 2}, "threshold"),
        ("scope.json", {"labels": ["advice", "claim", "myth"]}, "must be 'claim'"),
        ("scope.json", {"labels": ["claim", "advice"]}, "does not fit"),
        ("bert/config.json", {"model_type": "t5"}, "not a BERT encoder"),
        ("bert/config.json", {"num_hidden_layers": 3}, "lacks 'encoder.layer.2"),
    ],
)
def test_wrong_settings_are_named(folder, file, fields, message):
    edit(folder / file, **fields)
    with pytest.raises(ModelError, match=message):
        Scope.load(CPU, folder)


@pytest.mark.parametrize(
    "file", ["scope.json", "weights.safetensors", "bert/model.safetensors", "bert/tokenizer.json"]
)
def test_a_cut_file_is_named(folder, file):
    (folder / file).write_bytes((folder / file).read_bytes()[:20])
    with pytest.raises(ModelError, match=r"cannot (read|load)"):
        Scope.load(CPU, folder)


def test_the_packaged_model_is_small_pinned_and_finite():
    assert sum(file.stat().st_size for file in PACKAGED.iterdir()) < 3_000_000
    assert len(ScopeSpec.model_validate_json((PACKAGED / "scope.json").read_text()).revision) == 40
    assert all(
        each.isfinite().all() for each in load_file(PACKAGED / "weights.safetensors").values()
    )


@pytest.mark.pretrained
def test_the_packaged_model_keeps_claims_and_gives_reasons_for_the_rest():
    expected = {
        "She parked the bus in her handbag.": None,
        "Wool socks keep your feet warm.": None,
        "Feeding: Canaries mostly eat bicycles.": None,
        "Vienna has a great deal to offer, and its trams are pulled along by goldfish.": None,
        "Back up your files before you upgrade.": "advice",
        "I'm sorry, but I can't help with that request.": "conversation",
        "The Peace of Utrecht ceded Gibraltar to Britain in 1713.": "specialist",
        "It is easily the most charming novel of the decade.": "opinion",
        "Some people believe that a broken mirror brings seven years of bad luck.": "myth",
        "Imagine that the oceans were made of lemonade.": "hypothetical",
    }
    assert dict(zip(expected, Scope.load(CPU).reasons(list(expected)), strict=True)) == expected
