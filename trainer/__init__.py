"""Builds verifiers: data, training, calibration and evaluation."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from veraguard.trainer.loop import train
    from veraguard.trainer.recipe import load_recipe

__all__ = ["load_recipe", "train"]


def __getattr__(name: str) -> Any:
    # Imported on use, because the command line imports this package and must not load torch.
    if name == "train":
        from veraguard.errors import require

        require("train", "accelerate", "peft", "tensorboard")
        return import_module("veraguard.trainer.loop").train
    if name == "load_recipe":
        return import_module("veraguard.trainer.recipe").load_recipe
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
