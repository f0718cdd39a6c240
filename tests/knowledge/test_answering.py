import random
import shutil

import pytest
import torch
import transformers

from veraguard import InputError, ModelError
from veraguard.knowledge import Question
from veraguard.knowledge.answering import MAX_TOKENS, Answerer, Pass
from veraguard.knowledge.cache import Cache
from veraguard.knowledge.likelihoods import Likelihoods

SHAPE = {"vocab_size": 40, "d_model": 32, "decoder_start_token_id": 0}
T5 = {**SHAPE, "d_kv": 8, "d_ff": 64, "num_layers": 2, "num_heads": 4}
BART = {
    f"{side}_{name}": value
    for side in ("encoder", "decoder")
    for name, value in {"layers": 1, "attention_heads": 4, "ffn_dim": 64}.items()
}
CONFIGS = {
    "unifiedqa": lambda: transformers.T5Config(**T5),
    "flan": lambda: transformers.T5Config(
        **T5, feed_forward_proj="gated-gelu", tie_word_embeddings=False
    ),
    "bart": lambda: transformers.BartConfig(**SHAPE, **BART, init_std=0.3),
}


@torch.inference_mode()
def one_by_one(model, ids, options):
    inputs = torch.tensor([ids])
    return [-model(input_ids=inputs, labels=torch.tensor([each])).loss.item() for each in options]


@pytest.mark.parametrize("kind", CONFIGS)
def test_a_batch_equals_the_models_own_loss_for_each_option(kind):
    torch.manual_seed(0)
    model = transformers.AutoModelForSeq2SeqLM.from_config(CONFIGS[kind]()).eval()
    rng = random.Random(0)
    inputs = [[*rng.choices(range(3, 40), k=length), 2] for length in (1, 4, 4, 9, 30)]
    # Few tokens, so that options share prefixes, contain one another and repeat.
    options = [
        [[*rng.choices([5, 6], k=rng.randint(1, 4)), 2] for _ in range(count)]
        for count in (2, 8, 3, 5, 2)
    ]
    expected = [one_by_one(model, *each) for each in zip(inputs, options, strict=True)]
    likelihoods = Likelihoods(model)
    for part in (slice(None), slice(1, 3), slice(4, 5)):
        for row, wanted in zip(
            likelihoods(inputs[part], options[part]), expected[part], strict=True
        ):
            assert row == pytest.approx(wanted, abs=1e-4)


def test_an_input_is_encoded_once_for_all_its_options():
    model = transformers.AutoModelForSeq2SeqLM.from_config(CONFIGS["flan"]()).eval()
    encoded = []
    model.encoder.block[0].register_forward_pre_hook(lambda _, x: encoded.append(len(x[0])))
    options = [[5, 6, 1], [5, 7, 1], [8, 1]]
    Likelihoods(model)([[3, 1], [3, 4, 5, 6, 1]], [options, options])
    assert encoded == [2]


def test_the_input_is_unifiedqas():
    question = Question("What is\nCold?", ["Ice", "fire"], "Ice", context="It is May.")
    assert Pass.of(question, "Ice is cold.") == (
        r"what is cold? \n (a) ice (b) fire \n it is may. \n ice is cold.",
        ("ice", "fire"),
    )


def test_probabilities_come_back_in_order_and_long_knowledge_loses_its_end(tiny_t5):
    question = Question("What is cold?", ["ice", "hot fire", "rain"])
    long = "ice " * MAX_TOKENS
    passes = [Pass.of(question, each) for each in [long, "", "Fire is hot.", long + "is wet"]]
    found = Answerer(tiny_t5, "cpu", Cache()).probabilities(passes)
    model = transformers.AutoModelForSeq2SeqLM.from_pretrained(tiny_t5)
    tokenizer = transformers.AutoTokenizer.from_pretrained(tiny_t5)
    for each, probabilities in zip(passes, found, strict=True):
        ids = tokenizer(each.text, truncation=True, max_length=MAX_TOKENS)["input_ids"]
        scores = one_by_one(model, ids, tokenizer(list(each.options))["input_ids"])
        assert probabilities == pytest.approx(torch.tensor(scores).softmax(0).tolist(), abs=1e-4)
    assert found[1] != pytest.approx(found[2], abs=1e-4)


def test_what_cannot_be_answered_is_refused(tiny_t5, tiny_llama, tmp_path):
    question = Question("What is cold?", ["ice", "fire"])
    with pytest.raises(ModelError, match="not a seq2seq model"):
        Answerer(tiny_llama, "cpu", Cache()).check([question])
    with pytest.raises(InputError, match="the limit is 512"):
        Answerer(tiny_t5, "cpu", Cache()).check([Question("ice " * 600, ["a", "b"])])
    shutil.copy(tiny_t5 / "config.json", tmp_path)
    with pytest.raises(ModelError, match="no tokenizer"):
        Answerer(tmp_path, "cpu", Cache()).check([question])


def test_missing_weights_are_never_made_up(tiny_t5, tmp_path):
    folder = shutil.copytree(tiny_t5, tmp_path / "deeper")
    config = transformers.AutoConfig.from_pretrained(folder, num_decoder_layers=3)
    config.save_pretrained(folder)
    asked = Pass.of(Question("What is cold?", ["ice", "fire"]))
    with pytest.raises(ModelError, match=r"^the weights in .+ lack decoder"):
        Answerer(folder, "cpu", Cache()).probabilities([asked])
