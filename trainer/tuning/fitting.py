"""Writes a verifier folder that is fitted to a user's claims: calibrated, or trained further."""

import math
import random
import shutil
from collections.abc import Container, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from veraguard.errors import InputError, VeraguardError
from veraguard.model.checkpoint import read_json
from veraguard.trainer.calibration import Calibration
from veraguard.trainer.checkpoints import write_calibrated
from veraguard.trainer.data.groups import Group, write_groups
from veraguard.trainer.recipe import Recipe
from veraguard.trainer.tuning.checking import Lesson
from veraguard.trainer.tuning.families import fingerprint
from veraguard.trainer.tuning.thresholds import FEWEST_OF_A_KIND
from veraguard.verifiers.scale import FEWEST_STATEMENTS, Scale, fit_scale, logit

EPOCHS, BATCH, TOP_LAYERS, LEARNING_RATE = 3, 16, 6, 4e-4
VALIDATION_SHARE = 0.15
# Real answers are nearly all true sentences, which would take most of the time and teach little.
MAX_TRUE_FOR_EACH_FALSE = 3


def usable_lessons(lessons: Sequence[Lesson], held: Container[int]) -> list[Lesson]:
    """Each claim once, without any sentence that a held-out row also has."""
    kept_out = {fingerprint(*each.claim) for each in lessons if each.family in held}
    distinct = {
        (each.claim, each.is_true): each
        for each in lessons
        if fingerprint(*each.claim) not in kept_out
    }
    true = sum(is_true for _, is_true in distinct)
    false = len(distinct) - true
    if len(distinct) < FEWEST_STATEMENTS or min(true, false) < FEWEST_OF_A_KIND:
        raise InputError(
            f"Too few rows for --out: it needs {FEWEST_STATEMENTS} checked sentences, with "
            f"{FEWEST_OF_A_KIND} of each label, besides the third that is held out. There are "
            f"{true:,} correct and {false:,} wrong ones. Add rows, or leave out --out."
        )
    return list(distinct.values())


def calibrate(lessons: Sequence[Lesson], model: str, base_url: str | None, out: Path) -> Scale:
    """Write the folder, and return the scale that turns the model's scores into the folder's."""
    scale = fit_scale([logit(each.score) for each in lessons], [each.is_true for each in lessons])
    # The error is measured on held-out rows instead of on these.
    write_calibrated(model, Calibration(*scale, math.nan, math.nan), out, base_url)
    return scale


def thinned(lessons: Sequence[Lesson]) -> list[Lesson]:
    """All false claims, and a sample of the true ones."""
    true, false = ([each for each in lessons if each.is_true == label] for label in (True, False))
    count = min(len(true), max(MAX_TRUE_FOR_EACH_FALSE * len(false), FEWEST_STATEMENTS))
    return false + random.Random(0).sample(true, count)


def train(lessons: Sequence[Lesson], model: str, out: Path, cpu: bool) -> None:
    """Add adapters to the model's top layers. Only the checkpoint is kept, with no user's text."""
    from veraguard.trainer import loop

    groups = [
        Group((text,) if is_true else (), () if is_true else (text,), context=context)
        for (text, context), is_true, *_ in lessons
    ]
    out.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory() as scratch:
        claims, run = Path(scratch, "claims.jsonl"), Path(scratch, "run")
        write_groups(claims, groups)
        if not loop.train(_recipe(model, claims, len(groups)), run, cpu=cpu).finished:
            raise VeraguardError(f"Training was stopped, and nothing was written to {out}.")
        shutil.copytree(run / "best", out, dirs_exist_ok=True, copy_function=shutil.copyfile)


def _recipe(model: str, claims: Path, count: int) -> Recipe:
    from veraguard.model.fast.t5 import is_covered
    from veraguard.trainer.recipe import ModelOptions
    from veraguard.trainer.student import Start

    options = ModelOptions(checkpoint=model, dropout=False)
    start = Start.of(options)
    config = read_json(start.backbone / "config.json")
    if config.get("model_type") != "t5":
        depths = {"decoder_layers": config.get("num_hidden_layers", TOP_LAYERS)}
    else:
        depths = {"encoder_layers": config["num_layers"]}
        if start.spec.readout == "yes_no":
            depths["decoder_layers"] = config.get("num_decoder_layers") or config["num_layers"]
    layers = {name: min(depth, TOP_LAYERS) for name, depth in depths.items()}
    epoch = math.ceil(count * (1 - VALIDATION_SHARE) / BATCH)
    stage = {
        "name": "tune",
        "steps": EPOCHS * epoch,
        "batch_groups": BATCH,
        "learning_rate": LEARNING_RATE,
        "warmup_steps": math.ceil(epoch / 3),
        "decay": "linear",
        "max_gradient_norm": 1.0,
        "sources": [{"file": str(claims), "holdout_share": VALIDATION_SHARE}],
    }
    return Recipe.model_validate(
        {
            "model": options,
            "lora": layers | {"frozen_in_int8": is_covered(config)},
            "validation": {"every": epoch, "measure": "binary_loss"},
            "stages": [stage],
        }
    )
