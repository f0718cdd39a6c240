"""Finds the folders of a checkpoint (ours, Vera or an untrained model) and of its backbone."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Self

import torch

from veraguard.model import hub, released
from veraguard.model.checkpoint import Spec, read_spec, read_weights
from veraguard.model.kinds import kind_of
from veraguard.model.prompt import t5_prompt
from veraguard.model.weights import apply_weights

if TYPE_CHECKING:
    from veraguard.model.network import Network
    from veraguard.model.request import Request


def find_checkpoint(request: Request) -> Path:
    if request.folder is not None:
        return request.folder
    request.kind()  # Refuses a model of the wrong kind before its weights are fetched.
    return hub.find_model(request.model)


@dataclass(frozen=True)
class CheckpointFiles:
    folder: Path
    backbone: Path
    spec: Spec | None  # released Vera keeps its settings among its weights
    check_head: bool
    is_untrained: bool = False  # an instruction-tuned model, which has no head of ours

    @classmethod
    def find(cls, request: Request) -> Self:
        """Downloads whatever is missing."""
        folder = find_checkpoint(request)
        kind = kind_of(folder, request.model)
        if kind == "released":
            return cls(folder, folder, None, request.check_head)
        if kind == "instruct":
            return cls(folder, folder, t5_prompt(request.model), False, is_untrained=True)
        spec = read_spec(folder)
        backbone = hub.find_model(spec.backbone, spec.revision, beside=folder)
        return cls(folder, backbone, spec, request.check_head)

    def load(self, dtype: torch.dtype = torch.float32) -> tuple[Spec, Network]:
        """The network on the CPU, with its adapters merged."""
        # Importing transformers takes seconds, which a start from cached weights does without.
        from veraguard.model.network import Network

        if self.spec is not None and self.is_untrained:
            return self.spec, Network.from_backbone(self.backbone, "yes_no", dtype).eval()
        if self.spec is not None:
            spec, weights = self.spec, read_weights(self.folder)
            network = Network.from_backbone(self.backbone, spec.readout, dtype)
        else:
            network = Network.from_backbone(self.backbone, "last_token", dtype)
            spec, weights = released.extract_head(
                network.backbone.shared.weight, str(self.folder), check_head=self.check_head
            )
        apply_weights(network, weights, spec.lora_scale)
        return spec, network.eval()
