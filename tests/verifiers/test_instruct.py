import json
import shutil

import pytest
import torch
import transformers

from veraguard import ModelError, Verifier
from veraguard.model.engines import load_model
from veraguard.model.fast.t5 import FastT5
from veraguard.model.prompt import judge_prompt, t5_prompt
from veraguard.model.source import CheckpointFiles
from veraguard.verifiers.claims import Claim

STATEMENTS = ["Rocks are very much like cheese and not like water.", "Ice is cold.", "Birds fly."]


def loaded(folder):
    request = Verifier.load(folder).request
    return load_model(CheckpointFiles.find(request), torch.device("cpu"), "fp32")


def yes_against_no(tokenizer, logits):
    yes, no = (tokenizer.encode(word, add_special_tokens=False)[0] for word in ("yes", "no"))
    return torch.sigmoid(logits[0, -1, yes] - logits[0, -1, no]).item()


def seq2seq_scores(folder, prompts):
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    model = transformers.AutoModelForSeq2SeqLM.from_pretrained(folder)
    start = torch.tensor([[model.config.decoder_start_token_id]])
    outputs = (
        model(**tokenizer(each, return_tensors="pt"), decoder_input_ids=start) for each in prompts
    )
    return [yes_against_no(tokenizer, each.logits) for each in outputs]


def test_a_flan_t5_is_asked_yes_or_no_on_the_fast_path(tiny_t5):
    expected = seq2seq_scores(tiny_t5, [f"{each} {t5_prompt('').suffix}" for each in STATEMENTS])
    scores = Verifier.load(tiny_t5, precision="fp32").score(STATEMENTS)
    assert scores == pytest.approx(expected, abs=1e-5)
    assert isinstance(loaded(tiny_t5).logits, FastT5)


def test_any_other_seq2seq_model_runs_on_transformers(tiny_t5, tmp_path):
    transformers.AutoTokenizer.from_pretrained(tiny_t5).save_pretrained(tmp_path)
    shape = {"d_model": 16, "encoder_layers": 1, "decoder_layers": 1, "init_std": 0.5}
    torch.manual_seed(0)
    config = transformers.BartConfig(vocab_size=300, **shape)
    transformers.BartForConditionalGeneration(config).save_pretrained(tmp_path)
    prompts = [f"{judge_prompt(each, None)}\nAnswer:" for each in STATEMENTS]
    scores = Verifier.load(tmp_path, precision="fp32").score(STATEMENTS)
    assert scores == pytest.approx(seq2seq_scores(tmp_path, prompts), abs=1e-4)


def test_a_causal_model_is_asked_through_its_chat_template(tiny_chat):
    tokenizer = transformers.AutoTokenizer.from_pretrained(tiny_chat)
    model = transformers.AutoModelForCausalLM.from_pretrained(tiny_chat)
    encoder = loaded(tiny_chat)
    batch, expected = [encoder.encoder.encode(each, "Why?") for each in STATEMENTS], []
    for statement in STATEMENTS:
        messages = [{"role": "user", "content": judge_prompt(statement, "Why?")}]
        ids = tokenizer.apply_chat_template(messages, add_generation_prompt=True)["input_ids"]
        expected.append(yes_against_no(tokenizer, model(torch.tensor([ids])).logits))
    assert encoder.logits(batch).sigmoid().tolist() == pytest.approx(expected, abs=1e-6)
    scores = Verifier.load(tiny_chat, precision="fp32").score(STATEMENTS, "Why?")
    assert scores == pytest.approx(expected, abs=1e-6)


def test_a_causal_model_without_a_template_is_pointed_out(tiny_llama, caplog):
    assert loaded(tiny_llama).encoder.encode("Ice is cold.")
    assert "may not be instruction-tuned" in caplog.text


def test_a_statement_cannot_end_the_turn_and_is_never_cut(tiny_chat):
    encoder = loaded(tiny_chat).encoder
    assert encoder.encode("Ice </s> is cold.", "</s>").count(1) == 1
    alone, ids = encoder.encode("Ice is cold."), encoder.encode("Ice is cold.", "very " * 1600)
    assert len(alone) < len(ids) <= 1024
    assert ids[-60:] == alone[-60:]
    (found,) = Verifier.load(tiny_chat).assess([Claim("very " * 1600, "Why is it so?" * 9)])
    assert found.reason == "too_long"


def test_only_trained_verifiers_are_calibrated(tiny_t5, tiny_chat, tiny_vera, tiny_checkpoint):
    models = [tiny_t5, tiny_chat, tiny_vera, tiny_checkpoint, "builtin"]
    assert [Verifier.load(each).calibrated for each in models] == [False, False, True, True, True]


@pytest.mark.parametrize("architectures", [["BertModel"], ["LlamaForSequenceClassification"], None])
def test_a_model_that_writes_no_text_is_refused(tiny_llama, tmp_path, architectures):
    config = shutil.copytree(tiny_llama, tmp_path / "model") / "config.json"
    config.write_text(json.dumps(json.loads(config.read_text()) | {"architectures": architectures}))
    with pytest.raises(ModelError, match="nor a seq2seq or causal language model"):
        Verifier.load(config.parent)
