import pytest
import torch

from veraguard.errors import ModelError
from veraguard.trainer.data import Group, read_groups, read_manifest
from veraguard.trainer.data.build import Build
from veraguard.trainer.data.falsehoods import add_falsehoods
from veraguard.trainer.data.generation import AnswerSampler, Seq2SeqConverter
from veraguard.trainer.data.items import Item


@pytest.fixture
def qasc(write_questions):
    write_questions("qasc", "dev", [("Owls eat", "voles", "bricks")])
    write_questions("qasc", "train", [("What do owls eat?", "mice", "sand")])


def test_the_converter_sees_only_the_last_sentence_of_true_questions(tiny_t5, monkeypatch):
    converter = Seq2SeqConverter(str(tiny_t5), "cpu")
    monkeypatch.setattr(converter, "rewrite", lambda pairs: [f"{q[:4]} {a}" for q, a in pairs])
    items = [
        Item("It snowed. What is cold?", ("the ice", "fire"), 0),
        Item("Ice is _.", ("cold",), 0),
        Item("Does it melt?", ("yes",), 0, "yes_no"),
    ]
    assert converter(items, False) == [
        ["It snowed. What the ice.", "It snowed. What fire."],
        ["Ice is cold."],
        ["Does yes."],
    ]


def test_rewriting_is_greedy_decoding_of_question_separator_option(tiny_t5):
    converter = Seq2SeqConverter(str(tiny_t5), "cpu")
    with torch.no_grad():  # A random model needs a push to write real tokens.
        converter._model.lm_head.weight[[0, 1, 2]] = 0
        converter._model.lm_head.weight[150:] = 0
    inputs = converter._tokenizer("ice is? </s> cold", return_tensors="pt")
    output = converter._model.generate(**inputs, max_new_tokens=inputs["input_ids"].shape[1] + 10)
    expected = converter._tokenizer.decode(output[0], skip_special_tokens=True)
    assert expected
    assert converter.rewrite([("ice is?", "cold")] * 33) == [expected] * 33


def test_a_causal_model_cannot_convert(tiny_llama):
    with pytest.raises(ModelError, match="not a seq2seq model"):
        Seq2SeqConverter(str(tiny_llama), "cpu")


@pytest.mark.parametrize("model", ["tiny_t5", "tiny_llama"])
def test_an_answer_has_the_probability_of_its_tokens_and_the_end(request, model):
    sampler = AnswerSampler(str(request.getfixturevalue(model)), "cpu")
    (ice,) = sampler._tokenizer("ice", add_special_tokens=False)["input_ids"]
    fixed = torch.full((300,), -torch.inf)
    fixed[[ice, 1]] = torch.tensor([0.4, 0.6]).log()
    sampler._model.lm_head.register_forward_hook(lambda _, __, out: fixed.expand_as(out).clone())
    answers = sampler("What is cold?", 50, seed=0)
    assert answers["ice"] == pytest.approx(0.4 * 0.6)
    assert answers["ice ice"] == pytest.approx(0.4 * 0.4 * 0.6)
    assert answers == sampler("What is cold?", 50, seed=0)


@pytest.mark.parametrize("model", ["tiny_t5", "tiny_llama"])
def test_samples_that_share_rows_keep_their_own_probabilities(request, model):
    sampler = AnswerSampler(str(request.getfixturevalue(model)), "cpu")
    encode, network = sampler._tokenizer.encode, sampler._model
    allowed = torch.full((300,), -torch.inf)
    allowed[[*encode("ice is cold", add_special_tokens=False), 1]] = 0
    network.lm_head.register_forward_hook(lambda _, __, out: out + allowed)
    answers = sampler("What is cold?", 50, seed=0)
    assert len(answers) > 5
    for answer, probability in answers.items():
        labels = [*encode(answer, add_special_tokens=False), 1]
        if model == "tiny_t5":
            inputs, wanted = encode("What is cold?"), labels
        else:
            prompt = encode("Question: What is cold?\nAnswer:")
            inputs, wanted = prompt + labels, [-100] * len(prompt) + labels
        loss = network(torch.tensor([inputs]), labels=torch.tensor([wanted])).loss
        assert probability == pytest.approx((-loss * len(labels)).exp().item(), rel=1e-3)


@pytest.mark.parametrize(
    ("answers", "kept"),
    [
        ({"corn": 0.1, "snow": 0.03, "wood": 0.01, "glass": 0.02}, ["wood", "glass", "snow"]),
        ({"rats": 0.15, "small mice": 0.01, "xqzt": 0.01, "bricks": 0.01, "mud": 0.149}, ["mud"]),
    ],
)
def test_falsehoods_are_the_least_probable_usable_answers(qasc, tmp_path, answers, kept):
    build = Build(tmp_path / "raw", tmp_path / "out")
    build.run(["qasc"], download=False)
    add_falsehoods(build, lambda _, samples, seed: answers if samples == 50 else {}, "model", 9)
    assert read_groups(tmp_path / "out/falsehoods/train.jsonl") == [
        Group(("Owls eat mice.",), tuple(f"Owls eat {food}." for food in kept), "falsehoods")
    ]


@pytest.mark.parametrize(
    ("option", "made"), [("--falsehoods", "falsehoods"), ("--converter", "qasc")]
)
def test_the_command_runs_a_model_and_records_it(qasc, run_data, tiny_t5, tmp_path, option, made):
    run_data(tmp_path / "raw", tmp_path / "out", "--no-download", option, tiny_t5, "--device=cpu")
    assert read_manifest(tmp_path / "out").sets[made].made_by == str(tiny_t5)
