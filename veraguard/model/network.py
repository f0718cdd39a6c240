"""A backbone with a linear head, on plain transformers: what is trained, and the reference."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self

import torch
import transformers
from torch import Tensor, nn
from transformers.utils import logging as transformers_logging

from veraguard.errors import ModelError, summarise
from veraguard.model.checkpoint import Readout, read_json


class Network(nn.Module):
    """Maps token ids to one hidden vector, and that to a logit.

    The vector is the last token's for the "last_token" readout (a T5 encoder or a LLaMA-style
    decoder), and that of T5's first decoder step for "yes_no".
    """

    def __init__(self, backbone: Any, readout: Readout) -> None:
        super().__init__()
        self.backbone = backbone
        self.readout = readout
        self.head = nn.Linear(backbone.config.hidden_size, 1)

    @classmethod
    def from_backbone(
        cls, folder: Path, readout: Readout, dtype: torch.dtype = torch.float32, **config: Any
    ) -> Self:
        """An untrained network. The yes/no head starts as the "yes" logit minus the "no" logit."""
        is_t5 = read_json(folder / "config.json").get("model_type") == "t5"
        if readout == "last_token":
            kind = transformers.T5EncoderModel if is_t5 else transformers.AutoModel
            return cls(load_pretrained(kind, folder, dtype, **config), readout)
        if not is_t5:
            raise ModelError(f"the yes/no readout needs a T5 with a decoder, and {folder} is not")
        backbone = load_pretrained(transformers.T5ForConditionalGeneration, folder, dtype, **config)
        network = cls(backbone, readout)
        network.head.load_state_dict(_yes_no_head(backbone, folder))
        return network

    def forward(self, input_ids: Tensor, attention_mask: Tensor) -> tuple[Tensor, Tensor]:
        """Logits and hidden vectors for a batch that is padded on the right."""
        inputs = {"input_ids": input_ids, "attention_mask": attention_mask}
        if self.readout == "yes_no":
            start = self.backbone.config.decoder_start_token_id
            hidden = self.backbone.decoder(
                input_ids=torch.full_like(input_ids[:, :1], start),
                encoder_hidden_states=self.backbone.encoder(**inputs).last_hidden_state,
                encoder_attention_mask=attention_mask,
                use_cache=False,
            ).last_hidden_state[:, 0]
        else:
            states = self.backbone(**inputs).last_hidden_state
            rows = torch.arange(len(states), device=states.device)
            hidden = states[rows, attention_mask.sum(dim=1) - 1]
        hidden = hidden.to(self.head.weight.dtype)
        return self.head(hidden).squeeze(-1), hidden


def load_pretrained(kind: Any, folder: Path, dtype: torch.dtype, **config: Any) -> Any:
    """A transformers model from a folder, running none of the folder's code."""
    try:
        with quiet():
            model, loading = kind.from_pretrained(
                folder,
                dtype=dtype,
                trust_remote_code=False,
                weights_only=True,
                output_loading_info=True,
                **config,
            )
    except Exception as error:  # each file format fails in its own way
        raise ModelError(f"cannot load the model in {folder}: {summarise(error)}") from error
    if loading["missing_keys"]:
        raise ModelError(f"the weights in {folder} lack {min(loading['missing_keys'])}")
    return model


@contextmanager
def quiet() -> Iterator[None]:
    verbosity = transformers_logging.get_verbosity()
    had_bars = transformers_logging.is_progress_bar_enabled()
    transformers_logging.set_verbosity_error()
    transformers_logging.disable_progress_bar()
    try:
        yield
    finally:
        transformers_logging.set_verbosity(verbosity)
        if had_bars:
            transformers_logging.enable_progress_bar()


def _yes_no_head(backbone: Any, folder: Path) -> dict[str, Tensor]:
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder, trust_remote_code=False)
    yes, no = (tokenizer.encode(word, add_special_tokens=False)[0] for word in ("yes", "no"))
    rows = backbone.lm_head.weight.detach()
    scale = backbone.config.d_model**-0.5 if backbone.config.scale_decoder_outputs else 1.0
    weight = (rows[yes].float() - rows[no].float()) * scale
    return {"weight": weight[None], "bias": torch.zeros(1)}
