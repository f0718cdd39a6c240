"""The network under training: where it starts, which weights move, and how it is exported."""

import re
import shutil
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import peft
import torch
from safetensors.torch import save_file
from torch import Tensor, nn
from transformers import AutoTokenizer
from transformers.activations import NewGELUActivation

from veraguard.errors import InputError
from veraguard.model import hub
from veraguard.model.checkpoint import Spec, write_checkpoint
from veraguard.model.encoding import Encoder
from veraguard.model.fast import products
from veraguard.model.fast.prepare import sample_inputs
from veraguard.model.fast.t5 import is_covered
from veraguard.model.network import Network
from veraguard.model.weights import apply_weights
from veraguard.trainer.checkpoints import portable_checkpoint
from veraguard.trainer.data.groups import Group
from veraguard.trainer.frozen import Int8Network
from veraguard.trainer.packing import PackedNetwork, check_packing
from veraguard.trainer.recipe import LoraOptions, ModelOptions
from veraguard.trainer.review.files import carry_review

_LAYER = re.compile(r"(?:(encoder|decoder)\.block|layers|h)\.(\d+)\.")
# With one decoder token there is nothing to choose between, so these never affect the output.
_IDLE = re.compile(r"decoder\..*SelfAttention\.[qk]$")


@dataclass(frozen=True)
class Start:
    """The model that a recipe names, before its backbone's weights are loaded."""

    spec: Spec
    backbone: Path
    weights: dict[str, Tensor]
    encoder: Encoder
    checkpoint: str | None

    @classmethod
    def of(cls, options: ModelOptions) -> "Start":
        if options.checkpoint is not None:
            spec, weights = portable_checkpoint(options.checkpoint)
        else:
            spec, weights = Spec(**options.model_dump(exclude={"checkpoint", "dropout"})), {}
            if (folder := Path(spec.backbone).expanduser()).is_dir():
                spec = spec.model_copy(update={"backbone": str(folder.resolve())})
        backbone = hub.find_model(spec.backbone, spec.revision)
        return cls(spec, backbone, weights, Encoder(backbone, spec), options.checkpoint)

    def fits(self, group: Group, limit: int | None) -> bool:
        """Whether the model can read each statement, in at most `limit` tokens with its context."""
        encoded = (self.encoder.encode(text, group.context) for text in group.statements)
        return all(ids is not None and len(ids) <= (limit or len(ids)) for ids in encoded)

    def encode(self, statement: str, context: str | None) -> list[int]:
        ids = self.encoder.encode(statement, context)
        assert ids is not None, "groups that do not fit were left out"
        return ids


class Student:
    def __init__(self, start: Start, lora: LoraOptions | None) -> None:
        self._start, self._lora = start, lora
        self.network = Network.from_backbone(start.backbone, start.spec.readout)
        if start.weights:
            apply_weights(self.network, start.weights, start.spec.lora_scale)
            with torch.no_grad():  # Training goes on from the calibrated scores.
                self.network.head.bias.add_(start.spec.bias).div_(start.spec.temperature)
                self.network.head.weight.div_(start.spec.temperature)
        backbone = self.network.backbone
        for module in list(backbone.modules()):
            if isinstance(getattr(module, "act", None), NewGELUActivation):
                module.act = nn.GELU("tanh")  # The same function, in one kernel instead of eight.
        check_packing(self.network)
        if lora is not None:
            targets = _lora_targets(backbone, lora)
            config = peft.LoraConfig(r=lora.rank, lora_alpha=lora.alpha, target_modules=targets)
            peft.inject_adapter_in_model(config, backbone)
        elif hasattr(backbone, "lm_head"):
            backbone.lm_head.requires_grad_(False)
            backbone.shared.requires_grad_(True)  # The two may be one tensor.

    def batched(self, device: torch.device) -> nn.Module:
        """The network as a module that takes a packed batch."""
        if self._lora is not None and self._lora.frozen_in_int8:
            if not is_covered(self.network.backbone.config.to_dict()):
                raise InputError("lora.frozen_in_int8 needs a T5 v1.1 or flan-t5 backbone")
            if device.type == "cpu" and products.is_supported():
                sample = sample_inputs(self._start.encoder)
                return Int8Network(self.network, self._start.spec.max_tokens, sample)
        return PackedNetwork(self.network)

    def trainable(self) -> dict[str, nn.Parameter]:
        return {
            name.replace("_checkpoint_wrapped_module.", ""): parameter
            for name, parameter in self.network.named_parameters()
            if parameter.requires_grad
        }

    def export(self, folder: Path, trained: Mapping[str, Tensor]) -> None:
        """Write a checkpoint for `Verifier.load`, given whole copies of the trainable weights."""
        head = {name: value for name, value in trained.items() if name.startswith("head.")}
        changes: dict[str, object] = {"temperature": 1.0, "bias": 0.0}
        if self._lora is None:
            self._export_backbone(folder / "backbone", trained)
            changes |= {"backbone": "backbone", "revision": None}
            weights = head
        else:
            changes["lora_scale"] = scale = self._lora.alpha / self._lora.rank
            weights = self._adapters(trained, scale) | head
        write_checkpoint(folder, self._start.spec.model_copy(update=changes), weights)
        if self._start.checkpoint is not None:
            carry_review(self._start.checkpoint, folder)

    def _adapters(self, trained: Mapping[str, Tensor], scale: float) -> dict[str, Tensor]:
        """New adapters in fp16, stacked on any that the starting checkpoint had."""
        weights = {
            name: value * (self._start.spec.lora_scale / scale) if name.endswith("_B") else value
            for name, value in self._start.weights.items()
        }
        for peft_name, value in trained.items():
            name = peft_name.removesuffix(".default.weight")
            if name != peft_name:
                earlier = [weights[name].half()] if name in weights else []
                weights[name] = torch.cat([*earlier, value.half()], dim=int(name.endswith("_B")))
        return weights

    def _export_backbone(self, folder: Path, trained: Mapping[str, Tensor]) -> None:
        """In one weights file, so that replacing it is atomic."""
        draft = folder.with_name(".draft-backbone")
        shutil.rmtree(draft, ignore_errors=True)
        backbone = self.network.backbone
        weights = {
            name.removeprefix("backbone."): value
            for name, value in trained.items()
            if name.startswith("backbone.")
        }
        if hasattr(backbone, "lm_head"):  # Unused from here on, but transformers expects it.
            weights["lm_head.weight"] = weights["shared.weight"].clone()
        backbone.config.save_pretrained(draft)
        AutoTokenizer.from_pretrained(self._start.backbone).save_pretrained(draft)
        save_file(weights, draft / "model.safetensors", metadata={"format": "pt"})
        folder.mkdir(exist_ok=True)
        for file in draft.iterdir():
            file.replace(folder / file.name)
        draft.rmdir()


def _lora_targets(backbone: nn.Module, lora: LoraOptions) -> list[str]:
    """The chosen modules of the top layers. Autograd keeps nothing from before the first."""
    layers: dict[str, tuple[str, int]] = {}
    for name, module in backbone.named_modules():
        if isinstance(module, nn.Linear) and (found := _LAYER.match(name)):
            layers[name] = (found[1] or "decoder", int(found[2]))
    kinds = sorted({name.rpartition(".")[2] for name in layers})
    if unknown := set(lora.modules or ()) - set(kinds):
        raise InputError(f"lora.modules: no module {min(unknown)!r}; use {', '.join(kinds)}")
    depths = {stack: index + 1 for stack, index in layers.values()}
    tops = {"encoder": lora.encoder_layers, "decoder": lora.decoder_layers}
    for stack, top in tops.items():
        if top and top > depths.get(stack, 0):
            raise InputError(
                f"lora.{stack}_layers is {top}, but this model has {depths.get(stack, 0)}"
            )
    lowest = {
        stack: 0 if top is None else depths.get(stack, 0) - top for stack, top in tops.items()
    }
    targets = [
        name
        for name, (stack, index) in layers.items()
        if index >= lowest[stack]
        and name.rpartition(".")[2] in (lora.modules or kinds)
        and not _IDLE.match(name)
    ]
    if not targets:
        raise InputError("the lora options leave no module to train")
    return targets
