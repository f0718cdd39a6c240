"""Writes a reviewer beside a checkpoint, or carries one over to a checkpoint trained further."""

from collections.abc import Mapping
from pathlib import Path

from safetensors.torch import save
from torch import Tensor

from veraguard.model.checkpoint import read_spec, read_weights
from veraguard.model.request import Request
from veraguard.model.review.spec import HEAD_FILE, SPEC_FILE, ReviewSpec, find_review
from veraguard.model.source import find_checkpoint
from veraguard.stored import replacing


def write_review(out: Path, review: ReviewSpec, head: Mapping[str, Tensor]) -> None:
    with replacing(out / HEAD_FILE) as draft:
        draft.write_bytes(save(dict(head)))
    with replacing(out / SPEC_FILE) as draft:
        draft.write_text(review.model_dump_json(indent=2) + "\n", encoding="utf-8")


def carry_review(model: str, out: Path) -> None:
    """Give `out` the reviewer of `model`, if any. `out`'s logits include `model`'s calibration."""
    request = Request.parse(model, "auto", "auto", True)
    folder = find_checkpoint(request)
    review = find_review(folder, request)
    if review is None:
        return
    spec, head, reading = read_spec(folder), read_weights(folder, HEAD_FILE), review.reading
    if (folder / reading.backbone).is_dir():
        reading = reading.model_copy(update={"backbone": str(folder / reading.backbone)})
    below = (review.below + spec.bias) / spec.temperature
    head["bias"] = head["bias"] + (1 - review.first_weight) * spec.bias
    write_review(
        out,
        review.model_copy(update={"below": below, "reading": reading}),
        {name: tensor / spec.temperature for name, tensor in head.items()},
    )
