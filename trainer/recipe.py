"""A recipe: everything that decides the result of a training run, as a validated TOML file."""

import tomllib
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from veraguard.errors import InputError, summarise
from veraguard.model.checkpoint import Readout
from veraguard.stored import check_format

FORMAT_VERSION = 1
RECIPES = Path(__file__).parent / "recipes"
MAX_EXTENDS = 10

_FILE_KEYS = ("file", "context_file", "cache")
_MODEL_KEYS = ("backbone", "checkpoint", "model")  # a folder, or else a name

AnyRecipe = TypeVar("AnyRecipe", bound=BaseModel)
Count = Annotated[int, Field(ge=1)]
Natural = Annotated[int, Field(ge=0)]
Positive = Annotated[float, Field(gt=0)]
Weight = Annotated[float, Field(ge=0)]
Share = Annotated[float, Field(ge=0, le=1)]


class _Options(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, strict=True, allow_inf_nan=False)

    def _need_one_of(self, *names: str) -> Self:
        if sum(getattr(self, name) is not None for name in names) != 1:
            raise ValueError(f"give exactly one of {', '.join(names)}")
        return self


class ModelOptions(_Options):
    """A pretrained `backbone` and its input layout, or a `checkpoint` that brings its own."""

    backbone: str | None = None
    checkpoint: str | None = None
    revision: str | None = None
    readout: Readout = "last_token"
    suffix: str = ""
    context_prefix: str = ""
    context_suffix: str = ""
    max_tokens: int = Field(default=128, ge=8, le=2048)
    dropout: bool = True

    @model_validator(mode="after")
    def _check(self) -> Self:
        self._need_one_of("backbone", "checkpoint")
        if self.checkpoint and (layout := self.model_fields_set - {"checkpoint", "dropout"}):
            raise ValueError(f"a checkpoint has its own {min(layout)}")
        return self


class LoraOptions(_Options):
    """By default, every linear module of every layer gets an adapter."""

    rank: Count = 8
    alpha: Count = 16
    modules: list[str] | None = None
    encoder_layers: Natural | None = None
    decoder_layers: Natural | None = None
    frozen_in_int8: bool = False


class LossOptions(_Options):
    binary: Weight = 1.0
    multiclass: Weight = 1.0
    contrastive: Weight = 0.1
    contrastive_temperature: Positive = 0.05

    @model_validator(mode="after")
    def _check(self) -> Self:
        if not (self.binary or self.multiclass or self.contrastive):
            raise ValueError("every loss has weight 0")
        return self


class TeacherOptions(_Options):
    model: str
    weight: Share = 0.5
    cache: str | None = None


class ValidationOptions(_Options):
    every: Count = 1000
    groups: Count = 200
    measure: Literal["choice_accuracy", "binary_loss"] = "choice_accuracy"
    at_start: bool = False


class _Sampling(_Options):
    """What a stage sets for all of its sources, and a source for itself."""

    groups: Count | None = None
    distractors: Count = 3
    max_tokens: Count | None = None
    irrelevant_context: Share = 0.0
    context_file: str | None = None
    binary_weight: Weight = 1.0
    false_weight: Positive = 1.0


class StageSource(_Sampling):
    set: str | None = None
    role: Literal["knowledge", "seen"] | None = None
    written: str | None = None
    file: str | None = None
    repeat: Natural = 1
    holdout_share: float = Field(default=0.05, ge=0, le=0.5)
    validates: bool = True

    @model_validator(mode="after")
    def _check(self) -> Self:
        return self._need_one_of("set", "role", "written", "file")


class Stage(_Sampling):
    name: str = Field(min_length=1)
    sources: list[StageSource] = Field(min_length=1)
    steps: Natural | None = None
    epochs: Positive | None = None
    batch_groups: Count = 64
    learning_rate: Positive
    warmup_steps: Natural = 0
    decay: Literal["constant", "linear"] = "constant"
    weight_decay: Weight = 0.0
    max_gradient_norm: Positive | None = None
    taught: bool = True

    @model_validator(mode="after")
    def _check(self) -> Self:
        if not any(source.repeat for source in self.sources):
            raise ValueError("every source has repeat = 0")
        return self._need_one_of("steps", "epochs")

    def sources_with_defaults(self) -> list[StageSource]:
        defaults = self.model_dump(include=set(_Sampling.model_fields))
        used = (source for source in self.sources if source.repeat)
        return [StageSource(**defaults | source.model_dump(exclude_unset=True)) for source in used]

    def rate_at(self, step: int, steps: int) -> float:
        """The learning rate for step `step` of `steps`, counting from zero."""
        if step < self.warmup_steps:
            return self.learning_rate * (step + 1) / self.warmup_steps
        if self.decay == "linear":
            return self.learning_rate * (steps - step) / (steps - self.warmup_steps)
        return self.learning_rate


class Recipe(_Options):
    format_version: int = FORMAT_VERSION
    seed: Natural = 0
    commercial_only: bool = False
    save_every: Count = 100
    model: ModelOptions
    lora: LoraOptions | None = None
    loss: LossOptions = LossOptions()
    teacher: TeacherOptions | None = None
    validation: ValidationOptions = ValidationOptions()
    stages: list[Stage] = Field(min_length=1)

    @model_validator(mode="after")
    def _check(self) -> Self:
        if all(stage.steps == 0 for stage in self.stages):
            raise ValueError("every stage has steps = 0")
        if self.lora and self.lora.frozen_in_int8 and self.model.dropout:
            raise ValueError("lora.frozen_in_int8 needs model.dropout = false")
        return self


def recipe_names() -> list[str]:
    """The recipes that come with the package. The scope filter's are of another kind."""
    names = (path.stem for path in RECIPES.glob("*.toml"))
    return sorted(name for name in names if not name.startswith("scope"))


def load_recipe(recipe: str | Path, overrides: Sequence[str] = ()) -> Recipe:
    """Read a recipe by name or path. An override looks like `stages.0.steps=100`."""
    fields = _read(str(recipe), Path(), MAX_EXTENDS)
    # A new backbone clears the revision, so a revision that is given goes in after it.
    for override in sorted(overrides, key=lambda each: each.lstrip().startswith("model.revision")):
        key, equals, text = (part.strip() for part in override.partition("="))
        if not equals:
            raise InputError(f"the override {override!r} is not of the form KEY=VALUE")
        try:
            value = tomllib.loads(f"value = {text}")["value"]
        except tomllib.TOMLDecodeError:
            value = text  # The shell has taken a string's quotes.
        for part in reversed(key.split(".")):
            value = {part: value}
        fields = _merge(fields, value)
    try:
        return Recipe.model_validate(fields)
    except ValidationError as error:
        raise InputError(f"the recipe {recipe} is not valid: {summarise(error)}") from error


def read_toml(path: Path, newest: int) -> dict[str, Any]:
    """The fields of a recipe of any kind, unless a later release wrote it."""
    try:
        fields = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise InputError(f"cannot read the recipe {path}: {summarise(error)}") from error
    check_format(fields.get("format_version", newest), newest, path)
    return fields


def read_toml_as(kind: type[AnyRecipe], path: Path, newest: int) -> AnyRecipe:
    """A recipe that stands in one file, with nothing to extend or override."""
    try:
        return kind.model_validate(read_toml(path, newest))
    except ValidationError as error:
        raise InputError(f"the recipe {path} is wrong: {summarise(error)}") from error


def _read(name: str, beside: Path, depth_left: int) -> dict[str, Any]:
    path = RECIPES / f"{name}.toml" if name in recipe_names() else beside / name
    if not path.is_file():
        raise InputError(f"the recipe {name} is not a file, nor one of {', '.join(recipe_names())}")
    fields = dict(_anchor_paths(read_toml(path, FORMAT_VERSION), path.parent))
    if "extends" not in fields:
        return fields
    if not depth_left:
        raise InputError(f"{path} extends itself, or a chain of over {MAX_EXTENDS} recipes")
    parent = _read(str(fields.pop("extends")), path.parent, depth_left - 1)
    return dict(_merge(parent, fields))


def _anchor_paths(value: Any, folder: Path, key: str = "") -> Any:
    """Paths in a recipe are relative to its file, whatever the working directory."""
    if isinstance(value, dict):
        return {name: _anchor_paths(each, folder, name) for name, each in value.items()}
    if isinstance(value, list):
        return [_anchor_paths(each, folder) for each in value]
    if isinstance(value, str) and key in _FILE_KEYS + _MODEL_KEYS:
        path = folder / Path(value).expanduser()
        if key not in _MODEL_KEYS or path.is_dir():
            return str(path.resolve())
    return value


def _merge(base: Any, change: Any) -> Any:
    """Tables merge key by key. A list is replaced by a list, or edited by a table of indices."""
    if isinstance(base, list) and isinstance(change, dict):
        edited = _merge({str(index): each for index, each in enumerate(base)}, change)
        if len(edited) > len(base):
            raise InputError(f"cannot change item {list(edited)[-1]} of a list of {len(base)}")
        return list(edited.values())
    if isinstance(base, dict) and isinstance(change, dict):
        if change.get("backbone", base.get("backbone")) != base.get("backbone"):
            base = {key: each for key, each in base.items() if key != "revision"}
        return base | {key: _merge(base.get(key), each) for key, each in change.items()}
    return change
