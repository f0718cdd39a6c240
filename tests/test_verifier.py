import json
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from transformers import AutoTokenizer, T5ForConditionalGeneration

from veraguard import Guard, InputError, ModelError, Verifier
from veraguard.model.checkpoint import Spec, read_checkpoint, write_checkpoint
from veraguard.model.encoding import Encoder
from veraguard.model.request import PACKAGED, WEIGHTS
from veraguard.verifiers import local as backend
from veraguard.verifiers.claims import Assessment

STATEMENTS = ["Rocks are very much like cheese and not like water.", "Ice is cold.", "Birds fly."]
TOO_LONG = "Ice is " + "very " * 200 + "much like cheese."


@pytest.fixture(scope="module")
def verifier(tiny_checkpoint):
    return Verifier.load(tiny_checkpoint, precision="fp32")


@pytest.fixture
def copy(tiny_checkpoint, tmp_path):
    return shutil.copytree(tiny_checkpoint, tmp_path / "copy")


def yes_minus_no(model, folder, statement):
    tokenizer = AutoTokenizer.from_pretrained(folder)
    inputs = tokenizer(f"{statement} True?", return_tensors="pt")
    logits = model(**inputs, decoder_input_ids=torch.tensor([[0]])).logits[0, 0]
    margin = logits[tokenizer.encode("yes")[0]] - logits[tokenizer.encode("no")[0]]
    return torch.sigmoid((margin + 0.2) / 1.3).item()


def test_the_yes_no_readout_is_the_calibrated_difference_of_two_logits(verifier, tiny_t5):
    model = T5ForConditionalGeneration.from_pretrained(tiny_t5)
    expected = [yes_minus_no(model, tiny_t5, statement) for statement in STATEMENTS]
    assert verifier.score(STATEMENTS) == pytest.approx(expected, abs=1e-5)
    assert verifier.choose(STATEMENTS) == expected.index(max(expected))


def test_adapters_are_merged(copy, tiny_t5):
    spec, weights = read_checkpoint(copy)
    name, down, up = (
        "decoder.block.1.layer.2.DenseReluDense.wo",
        torch.randn(2, 64),
        torch.randn(32, 2),
    )
    adapter = {f"backbone.{name}.lora_A": down, f"backbone.{name}.lora_B": up}
    write_checkpoint(copy, spec.model_copy(update={"lora_scale": 0.5}), weights | adapter)
    model = T5ForConditionalGeneration.from_pretrained(tiny_t5)
    model.get_submodule(name).weight.data += 0.5 * up @ down
    expected = [yes_minus_no(model, tiny_t5, statement) for statement in STATEMENTS]
    scores = Verifier.load(copy, precision="fp32").score(STATEMENTS)
    assert scores == pytest.approx(expected, abs=1e-5)


def test_a_decoder_scores_alike_alone_and_in_a_batch(tiny_llama, tmp_path):
    head = {"head.weight": torch.linspace(-1, 1, 32)[None], "head.bias": torch.zeros(1)}
    write_checkpoint(tmp_path, Spec(backbone=str(tiny_llama), readout="last_token"), head)
    verifier = Verifier.load(tmp_path, precision="fp32")
    alone = [verifier.score([statement])[0] for statement in STATEMENTS]
    assert verifier.score(STATEMENTS) == pytest.approx(alone, abs=1e-5)
    assert len(set(alone)) == 3


def test_a_context_changes_the_score_and_can_differ_by_statement(verifier):
    plain, premised = verifier.score(["Ice is cold."] * 2, [None, "Fire is hot."])
    assert plain != pytest.approx(premised, abs=1e-5)
    assert verifier.score(["Ice is cold."], "  ") == pytest.approx([plain], abs=1e-5)


def test_a_long_context_keeps_its_ends_and_never_cuts_the_statement(tiny_t5):
    encoder = Encoder(tiny_t5, Spec(backbone="t5", readout="yes_no", max_tokens=32))
    alone = encoder.encode("Ice is cold.")
    ids = encoder.encode("Ice is cold.", "Fire " + "very " * 1_000 + "hot")
    assert len(ids) == 32
    assert ids[: len(encoder.tokens("Fire"))] == encoder.tokens("Fire")
    ending = encoder.tokens("hot") + alone
    assert ids[-len(ending) :] == ending


def test_special_tokens_in_a_statement_stay_text(tiny_t5):
    encoder = Encoder(tiny_t5, Spec(backbone="t5", readout="yes_no"))
    tokenizer = AutoTokenizer.from_pretrained(tiny_t5)
    ids = encoder.encode("Ice </s> is <pad> cold <extra_id_0>.")
    assert [each for each in ids if each in tokenizer.all_special_ids] == [1]


def test_a_statement_over_the_token_limit_is_never_scored_by_its_opening(verifier):
    with pytest.raises(InputError, match=r"statements\[1\] is too long"):
        verifier.score(["Ice is cold.", TOO_LONG])
    report = Guard(verifier, "drop", threshold=1, scope=False).check(TOO_LONG)
    assert report.text == TOO_LONG
    assert [(each.verdict, each.reason) for each in report.statements] == [
        ("unchecked", "too_long")
    ]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["Ice is cold."], "list of strings"),
        ([[" "]], "is empty"),
        ([[1]], "must be a string"),
        ([["Ice is cold."], ["a", "b"]], "2 contexts for 1"),
    ],
)
def test_bad_statements_are_named(verifier, arguments, cause):
    with pytest.raises(InputError, match=cause):
        verifier.score(*arguments)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"model": "bultin"}, "unknown model 'bultin'"),
        ({"model": "./no/such/folder"}, "unknown model"),
        ({"device": "gpu"}, "unknown device"),
        ({"precision": "fp16"}, "unknown precision"),
        ({"device": "cuda:99"}, "not available"),
    ],
)
def test_bad_load_options_are_named(tiny_checkpoint, options, cause):
    with pytest.raises((InputError, ModelError), match=cause):
        Verifier.load(**{"model": tiny_checkpoint} | options).score(STATEMENTS)


@pytest.mark.parametrize(
    ("change", "cause"),
    [({"format_version": 2}, "upgrade"), ({"temperature": 0}, "temperature"), ({"x": 1}, "x")],
)
def test_broken_settings_are_named(copy, change, cause):
    file = copy / "verifier.json"
    file.write_text(json.dumps(json.loads(file.read_text()) | change))
    with pytest.raises(ModelError, match=cause):
        Verifier.load(copy)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"head.weight": None}, "no head.weight"),
        ({"head.weight": torch.zeros(1, 7)}, "does not fit"),
        ({"backbone.lm_head.lora_B": torch.zeros(300, 2)}, "does not fit"),
        ({"head.bias": torch.tensor([torch.nan])}, "precision"),
        ({"head.bias": torch.tensor([torch.inf])}, "precision"),
    ],
)
def test_broken_weights_are_named(copy, change, cause):
    spec, weights = read_checkpoint(copy)
    write_checkpoint(copy, spec, {k: v for k, v in (weights | change).items() if v is not None})
    with pytest.raises(ModelError, match=cause):
        Verifier.load(copy).score(STATEMENTS)


def test_the_model_loads_once_on_first_use(copy, monkeypatch):
    loads, load_model = [], backend.load_model
    monkeypatch.setattr(backend, "load_model", lambda *a: loads.append(a) or load_model(*a))
    first, second = Verifier.load(copy), Verifier.load(copy)
    assert (first.score([]), loads) == ([], [])
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda each: each.score(STATEMENTS), [first, second] * 50))
    assert len(loads) == 1


def test_no_text_crosses_between_threads_that_share_a_guard(verifier):
    class RealThenCheese:
        def assess(self, claims):
            verifier.assess(claims)
            return [Assessment(float("cheese" not in claim.text)) for claim in claims]

    guard, start = Guard(Verifier(RealThenCheese, "both"), "drop"), threading.Barrier(16)

    def run(number):
        start.wait()
        return "".join(guard.stream(f"Box {number} is red. Box {number} is cheese."))

    with ThreadPoolExecutor(16) as pool:
        assert list(pool.map(run, range(16))) == [f"Box {n} is red." for n in range(16)]


def test_threads_get_their_own_scores(verifier):
    statements = [f"Ice is {'very ' * n}cold." for n in range(32)]
    with ThreadPoolExecutor(16) as pool:
        scores = [each for (each,) in pool.map(lambda one: verifier.score([one]), statements)]
    assert scores == pytest.approx(verifier.score(statements), abs=1e-5)


def test_the_packaged_weights_stay_under_15_mb():
    files = [path for path in WEIGHTS.rglob("*") if path.is_file()]
    assert {path.parent.name for path in files} >= set(PACKAGED.values())
    assert sum(path.stat().st_size for path in files) <= 15_000_000
