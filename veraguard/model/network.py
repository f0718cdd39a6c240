"""A transformers backbone with a linear head. Training uses it, and the fast path must match it."""

from pathlib import Path
from typing import Any, Self

import torch
import transformers
from torch import Tensor, nn

from veraguard.errors import ModelError
from veraguard.model.checkpoint import Readout, read_json
from veraguard.model.loading import load_pretrained, load_tokenizer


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


def _yes_no_head(backbone: Any, folder: Path) -> dict[str, Tensor]:
    tokenizer = load_tokenizer(folder)
    yes, no = (tokenizer.encode(word, add_special_tokens=False)[0] for word in ("yes", "no"))
    rows = backbone.lm_head.weight.detach()
    scale = backbone.config.d_model**-0.5 if backbone.config.scale_decoder_outputs else 1.0
    weight = (rows[yes].float() - rows[no].float()) * scale
    return {"weight": weight[None], "bias": torch.zeros(1)}
