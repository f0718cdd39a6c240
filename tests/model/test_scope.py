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
from veraguard.model.scope import PACKAGED, Features, Head, Scope, ScopeSpec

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
    spec = ScopeSpec(
        backbone="bert", kinds=("claim", "advice", "myth"), roles=("belief", "request"), hidden=8
    )
    head = Head(spec, Features(folder / "bert", 16, CPU).width)
    save_file(head.state_dict(), folder / "weights.safetensors")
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
    found = Bert.load(saved / "bert")(ids, mask)[-1]
    torch.testing.assert_close(found[mask.bool()], expected[mask.bool()], atol=1e-4, rtol=1e-4)


def test_a_reading_has_probabilities_and_the_encoders_own_sentence_vector(saved):
    ((kinds, roles, topic),) = Scope.load(CPU, saved).read(["ice is cold"])
    assert (list(kinds), list(roles)) == (["claim", "advice", "myth"], ["belief", "request"])
    assert sum(kinds.values()) == pytest.approx(1) == sum(roles.values())
    states = BertModel.from_pretrained(saved / "bert")(*pad([[2, 5, 6, 7, 3]])).last_hidden_state
    mean = states[0].mean(dim=0)
    assert topic == pytest.approx((mean / mean.norm()).tolist(), abs=1e-4)


def test_capitals_spacing_and_the_final_stop_change_nothing(saved):
    features = Features(saved / "bert", 16, CPU)
    for variant in ["Ice is cold.", "ICE IS COLD!", " ice\tis\u00a0cold … ", "ice is cold\ud83d"]:
        assert features([variant]).equal(features(["ice is cold"]))
    assert features(["the ’"]).equal(features(["the '"]))
    assert not features(["ice is cold"]).allclose(features(["ice is soup"]))


def test_special_tokens_in_a_sentence_stay_text(saved):
    features = Features(saved / "bert", 16, CPU)
    assert features(["ice [SEP] cold"]).equal(features(["ice [ sep ] cold"]))


def test_a_long_sentence_is_read_by_its_opening_and_an_empty_one_is_read_too(saved):
    features = Features(saved / "bert", 16, CPU)
    assert features(["ice " * 100_000]).equal(features(["ice " * 14]))
    assert features([""]).isfinite().all()


def test_batches_and_threads_give_the_results_of_single_sentences(saved):
    scope = Scope.load(CPU, saved)
    alone = [scope.read([sentence])[0].kinds["claim"] for sentence in SENTENCES]
    assert max(alone) - min(alone) > 0.01
    with ThreadPoolExecutor(6) as pool:
        for start, found in enumerate(pool.map(lambda i: scope.read(SENTENCES[i:]), range(25))):
            assert [each.kinds["claim"] for each in found] == pytest.approx(alone[start:], abs=1e-4)


@pytest.mark.parametrize(
    ("file", "fields", "message"),
    [
        ("scope.json", {"format_version": 3}, "upgrade veraguard"),
        ("scope.json", {"hidden": 0}, "hidden"),
        ("scope.json", {"kinds": ["claim", "advice"]}, "do not fit"),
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
