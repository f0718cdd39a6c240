"""A loaded reviewer: the frozen backbone, and the head that reads its states."""

from pathlib import Path

import torch
from torch import Tensor

from veraguard.errors import ModelError
from veraguard.model import hub
from veraguard.model.batching import Tokens
from veraguard.model.checkpoint import read_weights
from veraguard.model.request import Precision
from veraguard.model.review.backbone import Backbone
from veraguard.model.review.spec import HEAD_FILE, ReviewSpec


class Reviewer:
    def __init__(
        self, folder: Path, spec: ReviewSpec, device: torch.device, precision: Precision
    ) -> None:
        """Downloads the backbone if it is missing."""
        reading, head = spec.reading, read_weights(folder, HEAD_FILE)
        files = hub.find_model(reading.backbone, reading.revision, beside=folder)
        backbone = Backbone(files, reading)
        shapes = {name: tuple(tensor.shape) for name, tensor in head.items()}
        if shapes != {"weight": (len(reading.layers), backbone.shape.hidden_size), "bias": ()}:
            raise ModelError(f"{folder / HEAD_FILE} does not fit its backbone")
        self.spec, self.prompt = spec, backbone.prompt
        self._weight, self._bias = head["weight"].to(device), head["bias"].to(device)
        self._decoder = backbone.decoder(device, precision)

    def logits(self, batch: list[Tokens]) -> Tensor:
        return (self._decoder(batch) * self._weight).sum(dim=(1, 2)) + self._bias
