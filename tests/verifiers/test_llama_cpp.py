"""A chat judge and a generator against llama.cpp's real server, with a tiny constructed model."""

import math
import shutil
import socket
import subprocess

import httpx
import numpy as np
import pytest

from tests.integrations.server_helpers import wait_until
from veraguard import Verifier
from veraguard.knowledge import Question, Sampling, ServerGenerator
from veraguard.verifiers.claims import Claim

pytestmark = pytest.mark.skipif(not shutil.which("llama-server"), reason="needs llama-server")

WIDTH = 64
TOKENS = ["<unk>", "<s>", "</s>", "Yes", "No", *(f"<0x{byte:02X}>" for byte in range(256))]
END, YES, NO = 2, 3, 4
TEMPLATE = "{% for each in messages %}{{ each.content }}\n{% endfor %}Reply:"


def write_model(path):
    """A LLaMA whose layer does nothing. It says No three times as readily as Yes, then stops."""
    gguf = pytest.importorskip("gguf")
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_block_count(1)
    writer.add_context_length(2048)
    writer.add_embedding_length(WIDTH)
    writer.add_feed_forward_length(WIDTH)
    writer.add_head_count(1)
    writer.add_layer_norm_rms_eps(1e-9)
    writer.add_tokenizer_model("llama")
    writer.add_token_list(TOKENS)
    writer.add_token_scores([0.0] * len(TOKENS))
    kinds = gguf.TokenType
    writer.add_token_types(
        [kinds.UNKNOWN, *[kinds.CONTROL] * 2, *[kinds.NORMAL] * 2, *[kinds.BYTE] * 256]
    )
    writer.add_chat_template(TEMPLATE)

    # The first dimension means "no verdict yet", and the second "a verdict was just given".
    embeddings, output = np.zeros((2, len(TOKENS), WIDTH))
    embeddings[:, 0] = 1
    embeddings[[YES, NO], :2] = 0, 1
    output[[YES, NO], 0] = 20, 20 + math.log(3)
    output[END, 1] = 20
    tensors = {"token_embd": embeddings, "output": output / math.sqrt(WIDTH)}
    for name in ("output_norm", "blk.0.attn_norm", "blk.0.ffn_norm"):
        tensors[name] = np.ones(WIDTH)
    for name in ("attn_q", "attn_k", "attn_v", "attn_output", "ffn_gate", "ffn_up", "ffn_down"):
        tensors[f"blk.0.{name}"] = np.zeros((WIDTH, WIDTH))
    for name, tensor in tensors.items():
        writer.add_tensor(f"{name}.weight", tensor.astype(np.float32))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    folder = tmp_path_factory.mktemp("llama.cpp")
    write_model(folder / "tiny.gguf")
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    command = f"llama-server -m tiny.gguf --host 127.0.0.1 --port {port} -t 1 -np 2 -c 4096"

    def is_ready():
        assert process.poll() is None, (folder / "log").read_text()
        try:
            return httpx.get(f"http://127.0.0.1:{port}/health", trust_env=False).is_success
        except httpx.TransportError:
            return False

    with (
        (folder / "log").open("w") as log,
        subprocess.Popen(command.split(), cwd=folder, stdout=log, stderr=log) as process,
    ):
        try:
            wait_until(is_ready)
            yield f"http://127.0.0.1:{port}/v1"
        finally:
            process.terminate()


def test_the_score_is_the_models_own_probability(url):
    judge = Verifier.chat("tiny", base_url=url)
    scores = judge.score([f"Box {index} is red." for index in range(4)], "What is red?")
    assert scores == pytest.approx([0.25] * 4, abs=1e-3)
    assert judge.assess([Claim("very " * 1000)])[0].reason == "too_long"


def test_without_log_probabilities_the_word_decides(url):
    judge = Verifier.chat("tiny", base_url=url, extra={"logprobs": None})
    assert judge.score(["Box is red."]) == [0.01]


def test_the_generator_gets_more_samples_than_the_server_has_slots(url):
    generator = ServerGenerator(url, "tiny", Sampling(samples=20, top_p=1), prompt="{question}")
    (samples,) = generator.generate([Question("Is it red?", ["yes", "no"])])
    assert (len(samples), set(samples)) == (20, {"Yes", "No"})
