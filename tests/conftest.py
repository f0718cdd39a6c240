"""Tiny real models, with random weights, that every test can use."""

import io
import random

import pytest

from veraguard.testing import FakeVerifier

WORDS = """
    yes no True ice is cold fire hot rocks are cheese rain wet the moon made of box red birds fly
    fish swim a an and not very much like water can cannot in on it therefore Ice Fire Rocks Box
""".split()  # noqa: SIM905
T5_SHAPE = {"d_model": 32, "d_kv": 8, "d_ff": 64, "num_layers": 2, "num_heads": 4}


@pytest.fixture
def received():
    """Every statement that the `cheese` verifier was asked about."""
    return []


@pytest.fixture
def cheese(received):
    """A verifier that rejects whatever mentions cheese."""

    def score(statement):
        received.append(statement)
        return 0.02 if "cheese" in statement else 0.98

    return FakeVerifier(score)


@pytest.fixture(scope="session")
def spiece_model():
    """A small SentencePiece model with T5's special ids."""
    import sentencepiece

    rng = random.Random(0)
    lines = [" ".join(rng.choices(WORDS, k=8)) + "." for _ in range(500)]
    model = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter([*lines, "".join(map(chr, range(33, 127)))]),
        model_writer=model,
        vocab_size=160,
        hard_vocab_limit=False,
        character_coverage=1.0,
        pad_id=0,
        eos_id=1,
        unk_id=2,
        bos_id=-1,
        minloglevel=2,
    )
    return model.getvalue()


@pytest.fixture(scope="session")
def tiny_t5(tmp_path_factory, spiece_model):
    """A folder with a plain encoder-decoder in the style of flan-t5."""
    import torch
    from transformers import T5Config, T5ForConditionalGeneration, T5Tokenizer

    folder = tmp_path_factory.mktemp("t5")
    (folder / "spiece.model").write_bytes(spiece_model)
    T5Tokenizer.from_pretrained(folder).save_pretrained(folder)
    torch.manual_seed(0)
    config = T5Config(
        vocab_size=300, feed_forward_proj="gated-gelu", decoder_start_token_id=0, **T5_SHAPE
    )
    T5ForConditionalGeneration(config).save_pretrained(folder)
    return folder


@pytest.fixture(scope="session")
def tiny_llama(tmp_path_factory, tiny_t5):
    """A folder with a LLaMA-style causal model."""
    import torch
    from transformers import AutoTokenizer, LlamaConfig, LlamaForCausalLM

    folder = tmp_path_factory.mktemp("llama")
    AutoTokenizer.from_pretrained(tiny_t5).save_pretrained(folder)
    torch.manual_seed(0)
    config = LlamaConfig(
        vocab_size=300,
        hidden_size=32,
        intermediate_size=64,
        num_hidden_layers=2,
        num_attention_heads=4,
        bos_token_id=None,
        eos_token_id=1,
        pad_token_id=0,
    )
    LlamaForCausalLM(config).save_pretrained(folder)
    return folder


@pytest.fixture(scope="session")
def tiny_vera(tmp_path_factory, spiece_model):
    """A folder laid out as released Vera is: bf16 `.bin` weights and a bare `spiece.model`."""
    import torch
    from transformers import T5Config, T5EncoderModel

    folder = tmp_path_factory.mktemp("vera")
    (folder / "spiece.model").write_bytes(spiece_model)
    torch.manual_seed(1)
    config = T5Config(
        vocab_size=32128,
        feed_forward_proj="gated-gelu",
        architectures=["T5EncoderModel"],
        **T5_SHAPE,
    )
    model = T5EncoderModel(config)
    with torch.no_grad():
        model.shared.weight[32099] = torch.randn(32) * 0.3
        model.shared.weight[32098, 0] = 0.25
        model.shared.weight[32097, 0] = 1.5
    model.to(torch.bfloat16)
    config.dtype = "bfloat16"
    config.save_pretrained(folder)
    torch.save(model.state_dict(), folder / "pytorch_model.bin")
    return folder


@pytest.fixture(scope="session")
def tiny_checkpoint(tmp_path_factory, tiny_t5):
    """A folder in our own format: the yes/no readout of `tiny_t5`."""
    from veraguard.model.checkpoint import Spec, write_checkpoint
    from veraguard.model.network import Network

    folder = tmp_path_factory.mktemp("checkpoint")
    head = Network.from_backbone(tiny_t5, "yes_no").head
    spec = Spec(backbone=str(tiny_t5), readout="yes_no", suffix="True?", temperature=1.3, bias=0.2)
    write_checkpoint(folder, spec, {"head.weight": head.weight, "head.bias": head.bias})
    return folder
