import doctest
import json
import math
import random
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import pytest
from pydantic import ValidationError

from veraguard import InputError, ModelError, Verifier, errors, paraphrases
from veraguard.paraphrases import ParaphraseFilter, Paraphrases
from veraguard.testing import FakeVerifier
from veraguard.verifiers.claims import Assessment, Claim

PAGE = Path(__file__).parents[1] / "docs" / "guide" / "knowledge.md"
VOCABULARY = ["who", "is", "ice", "cold", "very", "cheese", "fire", "hot", "a", "b"]


@pytest.fixture(scope="module")
def embedder(tmp_path_factory):
    """A real model that counts words, so that similarities can be worked out on paper."""
    import torch
    from sentence_transformers import SentenceTransformer
    from sentence_transformers.sentence_transformer.modules import StaticEmbedding
    from tokenizers import Tokenizer, models, normalizers, pre_tokenizers

    words = {word: index for index, word in enumerate(["[UNK]", *VOCABULARY])}
    tokenizer = Tokenizer(models.WordLevel(words, unk_token="[UNK]"))
    tokenizer.normalizer = normalizers.Lowercase()
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    folder = tmp_path_factory.mktemp("embedder")
    counts = StaticEmbedding(tokenizer, embedding_weights=torch.eye(len(words)))
    SentenceTransformer(modules=[counts]).save(str(folder), create_model_card=False)
    return folder


@pytest.fixture
def build(embedder, cheese):
    return partial(ParaphraseFilter, verifier=cheese, embedder=embedder, threshold=0.6, margin=0.2)


def outcomes(result):
    return [rewrite.outcome for rewrite in result.rewrites]


def test_each_rewrite_says_what_happened_and_why(build, received):
    rewrites = ["fire is hot", "ice is cold cheese", " ", "ice is very cold", "ice is cold <A>"]
    result = build().check("ice is cold", rewrites)
    assert [(each.outcome, each.reason, each.score) for each in result.rewrites] == [
        ("dissimilar", "its similarity, 0.333, is under 0.6", None),
        ("illogical", "it scores 0.02 against the original's 0.98, over 0.2 lower", 0.02),
        ("empty", "it has no text", None),
        ("kept", "it scores 0.98 against the original's 0.98", 0.98),
        ("wrong_slots", "it invents <A>", None),
    ]
    assert [each.text for each in result.rewrites] == rewrites
    assert result.rewrites[3].similarity == pytest.approx(math.sqrt(3) / 2, abs=1e-4)
    assert result.kept == ["ice is very cold"]
    assert result.texts == ["ice is cold", "ice is very cold"]
    assert sorted(received) == ["ice is cold", "ice is cold cheese", "ice is very cold"]


@pytest.mark.parametrize(
    ("original", "rewrite", "fault"),
    [
        ("Is <A> near <B> ?", "Is <B> near <A>?", None),
        ("Is <A> what <A> seems?", "Is <A>’s look true?", None),
        ("Is 2 < 3 and 4 > 1?", "Is 2 under 3?", None),
        ("Is <A> near <B>?", "Is <A> near?", "it loses <B>"),
        ("Is <A> near <B>?", "Is <A> <B> near <A>?", "it repeats <A>"),
        ("Who is <A>?", "Who is <a>?", "it loses <A> and invents <a>"),
        ("Fly to {city}", "Fly to {town}", "it loses {city} and invents {town}"),
    ],
)
def test_slots(build, original, rewrite, fault):
    [found] = build(threshold=0).check(original, [rewrite]).rewrites
    assert found.outcome == ("wrong_slots" if fault else "kept")
    assert fault in (None, found.reason)


def test_slots_can_have_another_spelling(build):
    result = build(threshold=0, slots=r"\[(X|Y)\]").check("[X] is <b>[Y]", ["[X] is", "[Y] [X]"])
    assert outcomes(result) == ["wrong_slots", "kept"]
    assert result.rewrites[0].reason == "it loses [Y]"


def test_sense_is_relative_to_the_original_and_the_limits_themselves_pass(build):
    scores = {"ice": 0.375, "Ice": 0.125, "ICE": 0.12, "iCe": 0.9}
    check = build(verifier=FakeVerifier(scores.get), threshold=1, margin=0.25).check
    assert outcomes(check("ice", ["Ice", "ICE", "iCe"])) == ["kept", "illogical", "kept"]


def test_many_originals_share_one_call_with_each_original_as_the_context(build):
    calls = []

    class Recorder:
        def assess(self, claims):
            calls.append(set(claims))
            return [Assessment(0.5)] * len(claims)

    groups = {"ice <A>?": ["<A> hot?", "<A> hot?"], "fire <A>": ["<A> hot?"], "cold": []}
    results = build(verifier=Verifier(Recorder, "recorder"), threshold=0).check_many(groups)
    claims = {Claim(text, first) for first in list(groups)[:2] for text in (first, "<A> hot?")}
    assert calls == [claims]
    assert [len(result.kept) for result in results] == [2, 1, 0]
    assert [result.texts for result in results] == [["<A> hot?"], ["<A> hot?"], []]


def test_batches_and_threads_agree_with_single_checks(build, monkeypatch):
    monkeypatch.setattr("veraguard.model.embedding._PAIRS_AT_ONCE", 7)
    rng = random.Random(0)
    texts = [" ".join(rng.choices([*VOCABULARY[:6], "<A>"], k=4)) for _ in range(30)]
    groups = [(rng.choice(texts), rng.choices(texts, k=rng.randrange(6))) for _ in range(40)]
    shared = build()
    with ThreadPoolExecutor(8) as pool:
        singly = list(pool.map(lambda group: shared.check(*group), groups))
    assert shared.check_many((first, iter(rest)) for first, rest in groups) == singly
    assert len({outcome for result in singly for outcome in outcomes(result)}) == 4


def test_a_text_too_long_for_a_real_verifier_gives_way_to_the_original(build, tiny_checkpoint):
    check = build(verifier=Verifier.load(tiny_checkpoint), threshold=0, margin=1).check
    long = "ice is " + "very " * 600 + "cold"
    result = check("ice is cold", [long, "cold ice"])
    assert outcomes(result) == ["too_long", "kept"]
    assert result.texts == ["ice is cold", "cold ice"]
    assert check(long, ["cold ice"]).rewrites[0].reason.startswith("the original is over")


def test_an_unreadable_reply_is_not_called_too_long(build):
    class Mumbler:
        def assess(self, claims):
            return [Assessment(reason="unreadable")] * len(claims)

    result = build(verifier=Verifier(Mumbler, "mumbler")).check("ice is cold", ["cold ice"])
    assert (outcomes(result), result.texts) == (["unreadable"], ["ice is cold"])


def test_a_result_survives_json_and_a_newer_one_is_refused(build):
    result = build().check("ice is cold", ["cold is ice", "fire"])
    assert Paraphrases.model_validate_json(result.model_dump_json()) == result
    with pytest.raises(ValidationError, match="upgrade veraguard"):
        Paraphrases.model_validate(result.model_dump() | {"format_version": 2})


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"threshold": 90}, "threshold must be a number from 0 to 1"),
        ({"margin": math.nan}, "margin must be"),
        ({"margin": "0.1"}, "margin must be"),
        ({"verifier": "builtin"}, "Verifier.load"),
        ({"embedder": None}, "hub name or a folder"),
        ({"slots": "[X"}, "not a regular expression"),
        ({"slots": ""}, "empty text"),
    ],
)
def test_bad_settings(build, settings, message):
    with pytest.raises(InputError, match=message):
        build(**settings)


@pytest.mark.parametrize(
    ("groups", "message"),
    [
        ("ice", "pairs; it is a str"),
        (["ab"], r"groups\[0\] must be a pair"),
        ([("ice", []), (" ", ["ice"])], r"groups\[1\]: original is empty"),
        ([("ice", "cold ice")], "rewrites must be a list of strings"),
        ({"ice": ["cold", None]}, r"rewrites\[1\] must be a string"),
    ],
)
def test_bad_groups(build, groups, message):
    with pytest.raises(InputError, match=message):
        build().check_many(groups)


def test_an_embedder_loads_only_when_needed_and_a_broken_one_is_named(build, tmp_path):
    broken = build(embedder=tmp_path)
    assert broken.check("ice", []).texts == []
    with pytest.raises(ModelError, match="cannot load the embedding model"):
        broken.check("ice", ["cold"])


def test_an_embedder_that_returns_nan_is_an_error(build, embedder, tmp_path):
    from safetensors.torch import load_file, save_file

    shutil.copytree(embedder, tmp_path, dirs_exist_ok=True)
    weights = load_file(embedder / "model.safetensors")
    save_file({k: v * math.nan for k, v in weights.items()}, tmp_path / "model.safetensors")
    with pytest.raises(ModelError, match="NaN"):
        build(embedder=tmp_path).check("ice", ["cold"])


def test_code_in_an_embedder_folder_is_not_run(build, tmp_path):
    (tmp_path / "custom.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')\nclass Net: ...")
    module = {"idx": 0, "name": "0", "path": "", "type": "custom.Net"}
    (tmp_path / "modules.json").write_text(json.dumps([module]))
    with pytest.raises(ModelError, match=r"custom\.Net"):
        build(embedder=tmp_path).check("ice", ["cold"])
    assert not (tmp_path / "ran").exists()


def test_a_missing_extra_names_its_install_command(monkeypatch):
    monkeypatch.setattr(errors, "find_spec", lambda module: None)
    with pytest.raises(ImportError, match=r"pip install '\.\[paraphrase\]'"):
        ParaphraseFilter()


def test_making_a_filter_imports_no_torch():
    code = "import sys, veraguard.paraphrases as p; p.ParaphraseFilter()\n"
    code += "print('torch' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"


def test_the_documented_example_and_defaults(build, monkeypatch):
    monkeypatch.setattr(paraphrases, "ParaphraseFilter", build)
    failed, attempted = doctest.testfile(str(PAGE), module_relative=False, encoding="utf-8")
    assert attempted and not failed
    assert f"| `threshold` | `{paraphrases.THRESHOLD}` |" in PAGE.read_text("utf-8")
    assert f"| `margin` | `{paraphrases.MARGIN}` |" in PAGE.read_text("utf-8")


def test_a_cached_embedder_makes_no_connection(build, embedder, tmp_path, monkeypatch):
    def refuse(*arguments, **_):
        pytest.fail(f"connected: {arguments}")

    cached = tmp_path / "models--someone--embedder"
    shutil.copytree(embedder, cached / "snapshots" / "abc")
    (cached / "snapshots" / "abc" / "config.json").write_text("{}")
    (cached / "refs").mkdir()
    (cached / "refs" / "main").write_text("abc")
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr("socket.getaddrinfo", refuse)
    assert build(embedder="someone/embedder").check("ice", ["Ice", "fire"]).kept == ["Ice"]
