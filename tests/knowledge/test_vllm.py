"""Against the real package, on a GPU or its CPU build. test_generators.py has a stand-in."""

import pytest

from veraguard import ModelError
from veraguard.integrations.vllm import VLLMGenerator
from veraguard.knowledge import Question, Sampling

pytestmark = [pytest.mark.pretrained, pytest.mark.filterwarnings("ignore")]

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
COLD = Question("What is cold?", ["ice", "fire"])
HOT = Question("What is hot?", ["ice", "fire"])


@pytest.fixture
def vllm():
    return pytest.importorskip("vllm")


def test_our_options_suit_vllms_argument_classes(vllm, monkeypatch):
    seen = {}

    class Engine:
        def __init__(self, model, **options):
            seen["engine"] = vllm.EngineArgs(model=model, **options)

        def generate(self, prompts, parameters, *, use_tqdm):
            (seen["sampling"],) = parameters
            return []

    monkeypatch.setattr(vllm, "LLM", Engine)
    VLLMGenerator(MODEL, enforce_eager=True).generate([COLD])
    config = seen["engine"].create_model_config()
    assert (config.original_max_model_len, config.enforce_eager) == (-1, True)
    assert seen["engine"].gpu_memory_utilization == 0.5
    sampling = seen["sampling"]
    assert isinstance(sampling, vllm.SamplingParams)
    assert (sampling.n, sampling.max_tokens, sampling.top_p, sampling.stop) == (20, 64, 0.5, ["\n"])


def test_an_option_that_vllm_lacks_is_named(vllm):
    with pytest.raises(ModelError, match=r"vLLM cannot load .*max_length"):
        VLLMGenerator(MODEL, max_length=512).generate([COLD])


def test_a_real_engine_samples_and_its_errors_become_ours(vllm):
    options = {"enforce_eager": True, "dtype": "float32", "gpu_memory_utilization": 0.2}
    generator = VLLMGenerator(MODEL, Sampling(samples=6, max_tokens=16), **options)
    found = generator.generate([COLD, HOT])
    assert list(map(len, found)) == [6, 6]
    assert all(len(set(samples)) > 1 and "\n" not in "".join(samples) for samples in found)
    assert generator.generate([HOT]) == found[1:]
    generator._prompt = "word " * 9000 + "{question}"
    with pytest.raises(ModelError, match=r"vLLM cannot generate .*8192"):
        generator.generate([COLD])
