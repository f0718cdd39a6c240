import json
from functools import partial

import pytest

from benchmarks import paraphrases as benchmark
from benchmarks.paraphrases import Judged, Pair
from veraguard import InputError, Verifier
from veraguard.paraphrases import ParaphraseFilter, Rewrite
from veraguard.testing import FakeVerifier

ROWS = [f"| Is <A> {n} ? | Is <A> {'cheese' * (n < 4)} ? | 0.{85 + n} |" for n in range(10)]
POST = "\n".join(["Some prose, with 0.90 in it.", "| a | b | score |", "|---|---|---|", *ROWS])


@pytest.fixture(scope="module")
def embedder(tmp_path_factory, tiny_t5):
    """A tiny BERT with random weights, which sentence-transformers mean-pools."""
    import torch
    from transformers import AutoTokenizer, BertConfig, BertModel

    folder = tmp_path_factory.mktemp("embedder")
    AutoTokenizer.from_pretrained(tiny_t5).save_pretrained(folder)
    torch.manual_seed(0)
    shape = {"hidden_size": 16, "intermediate_size": 16, "num_attention_heads": 2}
    BertModel(BertConfig(vocab_size=300, num_hidden_layers=1, **shape)).save_pretrained(folder)
    return folder


@pytest.fixture
def run(monkeypatch, capsys, cheese, embedder, tmp_path):
    monkeypatch.setattr(Verifier, "load", lambda model: cheese)
    monkeypatch.setattr(benchmark, "SOURCE", tmp_path / "absent.txt")

    def run(*arguments):
        benchmark.main(["--embedder", str(embedder), *map(str, arguments)])
        return capsys.readouterr()

    return run


def texts(path):
    return {text for pair in benchmark.read_pairs(path) for text in (pair.original, pair.rewrite)}


def test_the_two_sets_share_no_text():
    tuning, reporting = texts(benchmark.TUNING), texts(benchmark.REPORTING)
    assert (len(tuning), len(reporting), len(tuning | reporting)) == (180, 300, 480)


def test_the_post_is_read_with_bars_or_tabs_and_must_be_whole(tmp_path):
    path = tmp_path / "post.txt"
    path.write_text(POST)
    pairs = benchmark.read_source(path)
    assert [pair.good for pair in pairs] == [False] * 5 + [True] * 5
    assert (pairs[0].original, pairs[0].rewrite) == ("Is <A> 0 ?", "Is <A> cheese ?")
    path.write_text(POST.replace("|", "\t"), encoding="utf-8-sig", newline="\r\n")
    assert benchmark.read_source(path) == pairs
    path.write_text(POST.replace("0.85", "high"))
    with pytest.raises(InputError, match=r"ten rows .* not 9"):
        benchmark.read_source(path)


def test_tuning_finds_the_settings_that_separate_the_pairs():
    def judged(good, similarity, score):
        rewrite = Rewrite(text="b", outcome="kept", reason="", similarity=similarity, score=score)
        return Judged(Pair("question", "a", "b", good), rewrite, 0.9)

    found = benchmark.tune(
        [
            judged(True, 0.81, 0.9),
            judged(True, 0.99, 0.61),
            judged(False, 0.79, 0.9),
            judged(False, 0.99, 0.59),
        ]
    )
    assert (found["threshold"], found["margin"]) == (0.8, 0.3)


def test_tuning_predicts_what_the_filter_does(embedder):
    verifier = FakeVerifier(lambda text: len(text) % 10 / 10)
    build = partial(ParaphraseFilter, verifier, embedder=embedder)
    pairs = benchmark.read_pairs(benchmark.TUNING)
    everything = benchmark.judge(build(threshold=0), pairs)
    threshold = sorted(each.rewrite.similarity for each in everything)[30]
    real = benchmark.judge(build(threshold=threshold, margin=0.25), pairs)
    assert len({each.rewrite.outcome for each in real}) == 4
    predicted = [benchmark.would_remove(threshold, 0.25, each) for each in everything]
    assert predicted == list(map(benchmark.not_kept, real))


def test_tuning_reads_only_the_tuning_pairs(run, received):
    assert "MARGIN = " in run("--tune").out
    assert received and set(received) <= texts(benchmark.TUNING)


def test_the_report(run, tmp_path):
    (tmp_path / "post.txt").write_text(POST)
    result = json.loads(run("--json", "--threshold", 0, "--source", tmp_path / "post.txt").out)
    ten = result["sets"]["the source's ten"]
    assert list(ten) == ["whole filter", "similarity alone at 0.00", "similarity alone at 0.90"]
    assert ten["whole filter"]["illogical_removed"]["value"] == 0.8
    assert ten["whole filter"]["good_lost"]["value"] == 0
    assert ten["similarity alone at 0.00"]["illogical_removed"]["value"] == 0
    assert result["outcomes"]["the source's ten, illogical"] == {"illogical": 4, "kept": 1}
    assert result["sets"]["model-labelled pairs"]["whole filter"]["good_lost"]["n"] == 100


def test_a_missing_post_is_left_out_unless_it_was_asked_for(run, tmp_path, capsys):
    printed = run()
    assert "give --source" in printed.err and "n=100" in printed.out
    with pytest.raises(SystemExit, match="2"):
        run("--source", tmp_path / "typo.txt")
    assert "typo.txt" in capsys.readouterr().err
