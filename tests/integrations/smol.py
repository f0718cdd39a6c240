"""A real chat model that is small enough for end-to-end tests."""

from collections.abc import Iterator
from functools import cache

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"


@cache
def _load():
    import torch
    from transformers import AutoModelForCausalLM, AutoTokenizer

    model = AutoModelForCausalLM.from_pretrained(MODEL, dtype=torch.float32)
    return AutoTokenizer.from_pretrained(MODEL), model.eval().requires_grad_(False)


def generate(messages: list[dict], max_tokens: int) -> Iterator[str]:
    """Yield the greedy reply to OpenAI-style `messages`, a token at a time."""
    tokenizer, model = _load()
    inputs = tokenizer.apply_chat_template(
        messages, add_generation_prompt=True, return_tensors="pt", return_dict=True
    )["input_ids"]
    past, tokens, sent = {}, [], 0
    for _ in range(max_tokens):
        output = model(input_ids=inputs, use_cache=True, logits_to_keep=1, **past)
        name = "cache" if "cache" in output else "past_key_values"
        past = {name: output[name]}
        inputs = output.logits[:, -1].argmax(-1, keepdim=True)
        if inputs.item() == tokenizer.eos_token_id:
            return
        tokens.append(inputs.item())
        text = tokenizer.decode(tokens)
        # A token can end in the middle of a character.
        if not text.endswith("\N{REPLACEMENT CHARACTER}"):
            yield text[sent:]
            sent = len(text)
