"""From a name or a folder to a model that is ready to run."""

import threading
from functools import partial
from pathlib import Path
from weakref import WeakValueDictionary

import torch

from veraguard.errors import ModelError
from veraguard.model import hub, released
from veraguard.model.backend import LocalBackend
from veraguard.model.batching import Tokens, is_out_of_memory
from veraguard.model.checkpoint import SPEC_FILE, Spec, read_checkpoint
from veraguard.model.devices import choose_device, choose_dtype
from veraguard.model.encoding import Encoder
from veraguard.model.network import Network, apply_weights, pad
from veraguard.model.request import Request

_loaded: WeakValueDictionary[object, LocalBackend] = WeakValueDictionary()
_loading = threading.Lock()


def load_backend(request: Request) -> LocalBackend:
    """Equal requests share one copy of the weights for as long as any verifier uses it."""
    with _loading:
        folder = find_checkpoint(request)
        key = (request, *(file.stat().st_mtime_ns for file in sorted(folder.iterdir())))
        backend = _loaded.get(key)
        if backend is None:
            backend = _loaded[key] = _load(request, folder)
        return backend


def find_checkpoint(request: Request) -> Path:
    if request.folder is not None:
        return request.folder
    settings = hub.find_settings(request.model)
    if not (settings / SPEC_FILE).exists():
        released.check_architecture(settings, request.model)
    return hub.find_model(request.model)


def load_network(
    folder: Path, dtype: torch.dtype = torch.float32, *, check_head: bool = True
) -> tuple[Spec, Network, Path]:
    """Either kind of checkpoint on the CPU, with its settings and its backbone's folder."""
    if (folder / SPEC_FILE).exists():
        spec, weights = read_checkpoint(folder)
        backbone = hub.find_model(spec.backbone, spec.revision, beside=folder)
        network = Network.from_backbone(backbone, spec.readout, dtype)
    else:
        backbone = folder
        network = Network.from_backbone(folder, "last_token", dtype)
        embeddings = network.backbone.shared.weight
        spec, weights = released.extract_head(embeddings, str(folder), check_head=check_head)
    apply_weights(network, weights, spec.lora_scale)
    return spec, network.eval(), backbone


def _load(request: Request, folder: Path) -> LocalBackend:
    device = choose_device(request.device)
    dtype = choose_dtype(request.precision, device)
    spec, network, backbone = load_network(folder, dtype, check_head=request.check_head)
    try:
        network.to(device)
    except RuntimeError as error:
        if is_out_of_memory(error):
            raise ModelError(f"{request.model} does not fit in the memory of {device}") from error
        raise
    return LocalBackend(spec, Encoder(backbone, spec), partial(_run, network, device), device)


def _run(network: Network, device: torch.device, batch: list[Tokens]) -> torch.Tensor:
    logits: torch.Tensor = network(*(each.to(device) for each in pad(batch)))[0]
    return logits
