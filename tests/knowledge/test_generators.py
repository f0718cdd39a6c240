import os
import sys
from dataclasses import replace
from importlib.machinery import ModuleSpec
from importlib.util import find_spec
from types import SimpleNamespace

import pytest
import torch
import transformers

from veraguard import InputError, ModelError
from veraguard.cli.generators import build_generator
from veraguard.integrations.vllm import VLLMGenerator
from veraguard.knowledge import Question, Sampling, TransformersGenerator, generation

COLD = Question("What is cold?", ["Ice", "fire"])
HOT = Question("What is hot?", ["ice", "fire"])
FEW = Sampling(samples=4, max_tokens=6)


def test_prompts_have_the_published_layouts():
    blocks = generation.fill(generation.FEW_SHOT_PROMPT, COLD).split("\n\n")
    assert (len(blocks), blocks[-1]) == (7, "Input: What is cold?\nKnowledge:")
    assert generation.fill(generation.RAINIER_PROMPT, COLD) == r"What is cold? \n (A) Ice (B) fire"


@pytest.mark.parametrize("model", ["tiny_t5", "tiny_llama"])
def test_samples_depend_on_the_question_and_the_seed_alone(model, request):
    def generator(sampling):
        return TransformersGenerator(request.getfixturevalue(model), sampling, prompt="{question}")

    hot = replace(FEW, temperature=2, top_p=1)
    one, other = generator(hot), generator(replace(hot, seed=1))
    (alone,) = one.generate([HOT])
    state = torch.get_rng_state()
    assert list(one.generate([COLD, HOT]))[1] == alone
    assert torch.equal(torch.get_rng_state(), state)
    assert len(alone) == 4 and len(set(alone)) > 1
    assert list(other.generate([HOT])) != [alone]
    assert one.identity() != other.identity()


def test_reading_the_prompt_once_changes_no_sample(tiny_llama):
    model = transformers.AutoModelForCausalLM.from_pretrained(tiny_llama)
    tokenizer = transformers.AutoTokenizer.from_pretrained(tiny_llama)
    inputs = tokenizer(COLD.text, return_tensors="pt")
    torch.manual_seed(generation.seed_for(FEW, COLD.text))
    output = model.generate(
        **inputs, do_sample=True, top_k=0, top_p=0.05, num_return_sequences=4, max_new_tokens=6
    )
    expected = tokenizer.batch_decode(
        output[:, inputs.input_ids.shape[1] :], skip_special_tokens=True
    )
    generator = TransformersGenerator(tiny_llama, replace(FEW, top_p=0.05), prompt="{question}")
    assert any(expected)
    assert list(generator.generate([COLD])) == [list(map(str.strip, expected))]


def test_rainier_draws_ten_samples(tiny_t5):
    assert list(map(len, TransformersGenerator.rainier(tiny_t5).generate([COLD]))) == [10]


def test_bad_settings_are_named(tiny_t5):
    for call, message in [
        (lambda: Sampling(samples=0), "samples must be"),
        (lambda: Sampling(temperature=0), "temperature must be"),
        (lambda: Sampling(top_p=float("nan")), "top_p must be"),
        (lambda: TransformersGenerator(tiny_t5, prompt="Knowledge:"), "needs {question}"),
        (
            lambda: list(
                TransformersGenerator(tiny_t5, prompt="ice " * 600 + "{question}").generate([COLD])
            ),
            "has room for 512",
        ),
    ]:
        with pytest.raises(InputError, match=message):
            call()


@pytest.mark.skipif(find_spec("vllm") is not None, reason="vLLM is installed")
def test_without_vllm_the_extra_is_named():
    with pytest.raises(ImportError, match=r"pip install '.\[vllm\]'"):
        VLLMGenerator("any/model")


class VLLMError(Exception):
    """Like vLLM's own, it is neither a ValueError nor a RuntimeError."""


@pytest.fixture
def vllm(monkeypatch):
    """A stand-in for the package, which records its engines' options and their batches."""

    def generate(prompts, parameters, *, use_tqdm):
        stand_in.batches.append(parameters)
        texts = [SimpleNamespace(text=f" {prompt}\nmore") for prompt in prompts]
        return [SimpleNamespace(outputs=[text]) for text in texts]

    def start(model, **options):
        stand_in.engines.append(options)
        return SimpleNamespace(generate=generate)

    stand_in = SimpleNamespace(
        __spec__=ModuleSpec("vllm", None), SamplingParams=dict, LLM=start, engines=[], batches=[]
    )
    monkeypatch.setitem(sys.modules, "vllm", stand_in)
    monkeypatch.setitem(sys.modules, "vllm.exceptions", SimpleNamespace(VLLMError=VLLMError))
    monkeypatch.setattr(os, "environ", {})
    return stand_in


def test_the_context_fits_the_memory_unless_the_command_says_otherwise(vllm, tiny_llama):
    def build(extra):
        return build_generator(str(tiny_llama), "vllm", None, None, "auto", extra=extra)

    build(None).generate([COLD])
    build('{"max_model_len": 512, "enforce_eager": true}').generate([COLD])
    assert vllm.engines == [
        {"gpu_memory_utilization": 0.5, "max_model_len": -1},
        {"gpu_memory_utilization": 0.5, "max_model_len": 512, "enforce_eager": True},
    ]
    assert build(None).identity()[-1] == {"gpu_memory_utilization": "0.5"}
    for extra, cause in [("[1]", "a JSON object"), ('{"prompt": 1}', "cannot set prompt")]:
        with pytest.raises(InputError, match=cause):
            build(extra)


@pytest.mark.parametrize(("name", "step"), [("LLM", "load"), ("SamplingParams", "generate")])
def test_vllms_own_errors_become_ours(vllm, tiny_llama, name, step):
    def fail(*_, **__):
        raise VLLMError("too long")

    setattr(vllm, name, fail)
    with pytest.raises(ModelError, match=f"vLLM cannot {step} .*: too long"):
        VLLMGenerator(tiny_llama).generate([COLD])


def test_vllm_gets_one_batch_with_gkps_settings(vllm, tiny_llama, tiny_t5):
    samples = VLLMGenerator(tiny_llama, prompt="{question}").generate([COLD, HOT])
    assert samples == [[COLD.text], [HOT.text]]
    ((first, second),) = vllm.batches
    assert abs(first.pop("seed") - second["seed"]) >= 20
    assert first == {"n": 20, "max_tokens": 64, "top_p": 0.5, "temperature": 1, "stop": ["\n"]}
    assert os.environ["VLLM_NO_USAGE_STATS"] == "1"
    with pytest.raises(ModelError, match="vLLM cannot run"):
        VLLMGenerator(tiny_t5).generate([COLD])
