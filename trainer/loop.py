"""The training loop."""

import math
from contextlib import ExitStack, closing
from pathlib import Path

import torch
from accelerate import Accelerator
from accelerate.utils import broadcast

from veraguard.errors import InputError, ModelError
from veraguard.stored import sole_writer
from veraguard.trainer import metrics, processes, sources, state
from veraguard.trainer.batches import Example, Plan
from veraguard.trainer.data.groups import Group
from veraguard.trainer.losses import Teaching, all_losses
from veraguard.trainer.monitor import Monitor
from veraguard.trainer.recipe import Recipe, load_recipe
from veraguard.trainer.scoring import as_scored, claims_of
from veraguard.trainer.state import Progress, Validation
from veraguard.trainer.student import Start, Student
from veraguard.trainer.teacher import Teacher

VALIDATION_STATEMENTS = 64  # for each process, in one pass
TEACHER_STEPS = 16  # scored together, so that the teacher can batch them by length

_HOLDOUT_MEASURES = {
    "choice_accuracy": metrics.choice_accuracy,
    "statement_accuracy": metrics.statement_accuracy,
    "binary_loss": metrics.binary_loss,
}


def train(
    recipe: Recipe | str | Path,
    out: str | Path,
    *,
    data: str | Path | None = None,
    cpu: bool = False,
    stop_at: int | None = None,
    allow_changes: bool = False,
) -> Progress:
    """Run a recipe, or go on with it if `out` holds an unfinished run.

    `out/best` and `out/last` are checkpoints for `Verifier.load`. SIGINT, SIGTERM or reaching
    step `stop_at` saves and returns early.
    """
    recipe = recipe if isinstance(recipe, Recipe) else load_recipe(recipe)
    out = Path(out)
    accelerator = processes.start_accelerator(cpu)
    pools = sources.read_pools(recipe, None if data is None else Path(data))
    start = Start.of(recipe.model)
    plan = Plan(recipe.stages, sources.select(pools, recipe.seed, start.fits), recipe.seed)
    holdout = sources.holdouts(pools[-1], recipe.validation.groups, start.fits)
    del pools
    try:
        out.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"cannot make the folder {out}: {error.strerror}") from error

    with ExitStack() as stack:
        if accelerator.is_main_process:
            stack.enter_context(sole_writer(out, out / ".lock"))
        progress = state.resume(out, recipe, plan, holdout, allow_changes)
        if progress.finished:
            return progress
        monitor = stack.enter_context(closing(Monitor(out, progress, accelerator.is_main_process)))
        for line in plan.describe():
            monitor.say(line)
        stop = processes.Stop(accelerator)
        stack.enter_context(stop.listening())
        teacher = None
        if recipe.teacher is not None:
            if accelerator.is_main_process:
                cache = Path(recipe.teacher.cache or out / "teacher.sqlite")
                teacher = Teacher(recipe.teacher.model, cache, accelerator.device.type)
            if not _consult(teacher, plan, progress, monitor, stop):
                return progress
        run = _Run(recipe, out, accelerator, start, plan, holdout, progress, monitor, teacher)
        run.until(plan.steps if stop_at is None else min(stop_at, plan.steps), stop)
    return progress


def _consult(
    teacher: Teacher | None, plan: Plan, progress: Progress, monitor: Monitor, stop: processes.Stop
) -> bool:
    """Have the teacher score every batch to come, then free its memory. False if stopped."""
    for first in range(progress.step, plan.steps, TEACHER_STEPS):
        steps = range(first, min(first + TEACHER_STEPS, plan.steps))
        if teacher is not None:
            taught = (step for step in steps if plan.stage_at(step).stage.taught)
            teacher.prepare([example for step in taught for example in plan.batch(step)])
        monitor.teaching(steps.stop)
        if stop.requested():
            return False
    if teacher is not None:
        teacher.unload()
    return True


class _Run:
    def __init__(
        self,
        recipe: Recipe,
        out: Path,
        accelerator: Accelerator,
        start: Start,
        plan: Plan,
        holdout: dict[str, list[Group]],
        progress: Progress,
        monitor: Monitor,
        teacher: Teacher | None,
    ) -> None:
        self.recipe, self.out, self.accelerator, self.start = recipe, out, accelerator, start
        self.plan, self.holdout, self.progress = plan, holdout, progress
        self.monitor, self.teacher = monitor, teacher
        torch.manual_seed(recipe.seed)
        self.student = Student(start, recipe.lora)
        weights = list(self.student.trainable().values())
        count = sum(each.numel() for each in weights)
        size = f" ({count * 2 / 1e6:.1f} MB when exported)" if recipe.lora else ""
        monitor.say(f"training {count:,} weights{size}, from step {progress.step}")
        self.model, self.optimizer = accelerator.prepare(
            self.student.batched(accelerator.device), torch.optim.AdamW(weights, fused=True)
        )
        self.weights = self.student.trainable()  # FSDP has replaced them with shards.
        if progress.step:
            state.restore(out, self.weights, self.optimizer)

    def until(self, last_step: int, stop: processes.Stop) -> None:
        progress = self.progress
        self.monitor.start_clock()
        while not stop.requested():
            if self._validation_is_due():
                if self._validate(stop):
                    self._save()
            elif progress.step < last_step:
                self._step()
                if progress.step % self.recipe.save_every == 0 and not self._validation_is_due():
                    self._save()
            else:
                break
        if not progress.finished:
            self._save()

    def _step(self) -> None:
        accelerator, step = self.accelerator, self.progress.step
        planned = self.plan.stage_at(step)
        stage, examples = planned.stage, planned.batch(step)
        if step == planned.first_step:  # Each stage starts Adam afresh.
            self.optimizer.load_state_dict(self.optimizer.state_dict() | {"state": {}})
        rate = stage.rate_at(step - planned.first_step, planned.steps)
        self.optimizer.param_groups[0].update(lr=rate, weight_decay=stage.weight_decay)
        torch.manual_seed(hash((self.recipe.seed, step, accelerator.process_index)))
        self.model.train(self.recipe.model.dropout)

        batch = [
            self.start.encode(e.statement, e.context or e.irrelevant_context) for e in examples
        ]
        logits, hidden = processes.forward(accelerator, self.model, batch)
        labels = torch.tensor([each.label for each in examples], device=logits.device)
        groups = torch.tensor([each.group for each in examples], device=logits.device)
        weights = torch.tensor([each.binary_weight for each in examples], device=logits.device)
        teaching = self._teaching(examples) if stage.taught else None
        losses = all_losses(logits, hidden, labels, groups, self.recipe.loss, teaching, weights)
        # Processes average their gradients, and we need the sum.
        accelerator.backward(losses["total"] * accelerator.num_processes)
        limit = stage.max_gradient_norm or math.inf
        norm = state.whole(accelerator.clip_grad_norm_(self.weights.values(), limit)).item()
        if not math.isfinite(norm):
            raise ModelError(
                f"training diverged at step {step + 1}; the last save is intact. Lower "
                "learning_rate or set max_gradient_norm, and go on with --allow-changes"
            )
        self.optimizer.step()
        self.optimizer.zero_grad()

        self.progress.step += 1
        self.progress.statements += len(examples)
        values = {f"loss/{name}": loss.item() for name, loss in losses.items()}
        self.monitor.stepped(stage.name, values | {"learning_rate": rate, "gradient_norm": norm})

    def _teaching(self, examples: list[Example]) -> Teaching | None:
        if self.recipe.teacher is None:
            return None
        logits = self.teacher.logits(examples) if self.teacher else torch.zeros(len(examples))
        return Teaching(broadcast(logits.to(self.accelerator.device)), self.recipe.teacher.weight)

    def _validation_is_due(self) -> bool:
        step, done, options = self.progress.step, self.progress.validations, self.recipe.validation
        if done and done[-1].step == step:
            return False
        return (
            options.at_start if step == 0 else step % options.every == 0 or step >= self.plan.steps
        )

    @torch.no_grad()
    def _validate(self, stop: processes.Stop) -> bool:
        """Score the holdout, and export `best` if this is. False if stopped part of the way."""
        self.model.eval()
        claims = [claim for groups in self.holdout.values() for claim in claims_of(groups)]
        size = VALIDATION_STATEMENTS * self.accelerator.num_processes
        parts = []
        for first in range(0, len(claims), size):
            if stop.requested():
                return False
            batch = [self.start.encode(*claim) for claim in claims[first : first + size]]
            parts.append(processes.forward(self.accelerator, self.model, batch)[0].cpu())
        counts = [len(claims_of(groups)) for groups in self.holdout.values()]
        logits = torch.cat(parts).double().split(counts)
        scored = {
            name: as_scored(groups, own.numpy())
            for (name, groups), own in zip(self.holdout.items(), logits, strict=True)
        }
        result = Validation(
            step=self.progress.step,
            mean=_measure(list(scored.values())),
            sources={name: _measure([each]) for name, each in scored.items()},
        )
        self.progress.validations.append(result)
        self.progress.best_step = max(self.progress.validations, key=self._merit).step
        self.monitor.validated(result, self.progress.best_step == result.step)
        return True

    def _merit(self, result: Validation) -> tuple[float, float]:
        loss = result.mean["binary_loss"]
        if self.recipe.validation.measure == "binary_loss":
            return -loss, 0
        return result.mean.get("choice_accuracy", result.mean["statement_accuracy"]), -loss

    def _save(self) -> None:
        """The state goes last: whatever a kill leaves unfinished is done again on resuming."""
        main = self.accelerator.is_main_process
        weights = state.gather(self.weights, main)
        moments = state.gather(state.moments(self.optimizer), main)
        if main:
            if self.progress.best_step == self.progress.step:
                self.student.export(self.out / "best", weights)
            self.student.export(self.out / "last", weights)
            self.monitor.flush()
            state.save(self.out, self.progress, weights | moments)
        self.accelerator.wait_for_everyone()


def _measure(sets: list[metrics.Scored]) -> dict[str, float]:
    means = {name: metrics.mean_over_sets(each, sets) for name, each in _HOLDOUT_MEASURES.items()}
    return {name: value for name, value in means.items() if not math.isnan(value)}
