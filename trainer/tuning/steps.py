"""The steps of a tuning run: measure on all rows, fit on some, and compare on the others."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path

from veraguard.errors import InputError, require
from veraguard.trainer.checkpoints import check_destination
from veraguard.trainer.tuning import comparing, fitting, measuring
from veraguard.trainer.tuning.checking import Checker
from veraguard.trainer.tuning.families import find_families, hold_out
from veraguard.trainer.tuning.result import Tuning, Written
from veraguard.trainer.tuning.rows import Item, Labelled
from veraguard.trainer.tuning.thresholds import FEWEST_OF_A_KIND, fewest_correct
from veraguard.verifiers.verifier import Verifier


@dataclass(frozen=True)
class Job:
    """The command's options. `load` opens a model by its name and its chat server's URL."""

    file: Path
    model: str
    base_url: str | None
    load: Callable[[str, str | None], Verifier]
    scope: bool
    threshold: float
    budget: Fraction
    worst: int
    out: Path | None
    train: bool
    cpu: bool


def run(job: Job, labelled: Labelled) -> Tuning:
    items, families = labelled.items, find_families(labelled.items)
    held = hold_out(items, families)
    held_items = [item for item, family in zip(items, families, strict=True) if family in held]
    if job.out is not None:
        _check_fitting(job, job.out, held_items)
    result, checker = _measure(job, labelled, families)
    if job.out is None:
        return result

    checked = checker.at(job.threshold)
    before = comparing.held_part(checked, held)
    lessons = fitting.usable_lessons(checked.lessons, held)
    if job.train:
        del checker  # Training needs the memory that its model holds.
        lessons = fitting.thinned(lessons)
        fitting.train(lessons, job.model, job.out, job.cpu)
        # Scores on rows that it was trained on would mislead, so it sees only the others.
        own = [family for family in families if family in held]
        checker = Checker(job.load(str(job.out.resolve()), None), held_items, own, job.scope)
    else:
        checker.rescale(fitting.calibrate(lessons, job.model, job.base_url, job.out))
    after = comparing.held_part(checker.at(job.threshold), held)
    changes = comparing.at_threshold(before, after, job.threshold)
    if job.train:
        changes |= comparing.of_ranking(before, after, job.budget, job.threshold)
    recommendation, notes = measuring.advise(checker, job.budget, job.threshold, str(job.out))
    if guesses := sum(each.is_guess for each in lessons):
        notes.append(
            f"{guesses:,} errors span several sentences, and the lowest-scoring one was fitted as "
            "the wrong one. Mark the wrong words in a column 'errors' to be exact."
        )
    written = Written(
        folder=str(job.out),
        method="trained" if job.train else "calibrated",
        fitted_statements=len(lessons),
        held_out_lines=sorted({item.line for item in held_items}),
        changes=changes | comparing.of_scores(before, after),
        recommendation=recommendation,
    )
    return result.model_copy(update={"written": written, "notes": result.notes + notes})


def _measure(job: Job, labelled: Labelled, families: Sequence[int]) -> tuple[Tuning, Checker]:
    verifier = job.load(job.model, job.base_url)
    checker = Checker(verifier, labelled.items, families, job.scope)
    cases = checker.at(job.threshold).cases
    notes = measuring.check_direction(labelled, cases)
    if labelled.unlabelled:
        notes.append(f"{labelled.unlabelled:,} rows have no label, and were left out.")
    if doubtful := sum(not each.errors and not each.is_correct for each in labelled.items):
        notes.append(f"{doubtful:,} doubtful rows count neither as errors nor as correct.")
    recommendation, doubts = measuring.advise(checker, job.budget, job.threshold, job.model)
    chosen = recommendation.threshold if recommendation else job.threshold
    correct = [each for each in cases if not each.is_error]
    result = Tuning(
        file=str(job.file),
        reading=labelled.reading,
        model=job.model,
        calibrated=verifier.calibrated,
        scope=job.scope,
        threshold=job.threshold,
        budget=float(job.budget),
        errors=len(cases) - len(correct),
        correct_rows=len(correct),
        unchecked_errors=measuring.unchecked_errors(cases),
        unchecked_correct_rows=sum(each.is_unchecked for each in correct),
        curve=measuring.curve(checker, [job.threshold, chosen]),
        recommendation=recommendation,
        mistakes=measuring.worst_mistakes(checker.at(chosen).cases, chosen, job.worst),
        notes=notes + doubts,
    )
    return result, checker


def _check_fitting(job: Job, out: Path, held: Sequence[Item]) -> None:
    """Refuse what would otherwise fail only after minutes of scoring."""
    if out.is_file() or any(out.glob("*")):
        raise InputError(f"{out} is in use: give a new or empty folder")
    errors, correct = sum(len(each.errors) for each in held), sum(each.is_correct for each in held)
    # A trained folder's threshold can come from the held-out rows alone.
    needed = fewest_correct(job.budget) if job.train else FEWEST_OF_A_KIND
    if errors < FEWEST_OF_A_KIND or correct < needed:
        raise InputError(
            f"Too few rows for {'--train' if job.train else '--out'}: the third that is held out "
            f"needs {FEWEST_OF_A_KIND} errors and {needed:,} correct rows, and has {errors:,} and "
            f"{correct:,}. Rows with the same question, text or group are held out together. "
            "Add rows, or leave out --out."
        )
    if job.train:
        request = job.load(job.model, job.base_url).request
        if request is None or request.kind() == "instruct":
            raise InputError(
                f"--train needs a trained verifier with local weights, such as builtin or fast, "
                f"and {job.model} is not one. --out alone calibrates any model."
            )
        require("train", "accelerate", "peft", "tensorboard")
    check_destination(job.model, out, job.base_url)
