"""What a scope model is trained on, and how."""

from pathlib import Path
from typing import Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from veraguard.errors import InputError, summarise
from veraguard.trainer.recipe import read_toml

FORMAT_VERSION = 1
PACKAGED_RECIPE = Path(__file__).with_name("recipe.toml")


class PublicSet(BaseModel):
    """A built set whose statements, true and false, all get one label."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    name: str
    label: str
    per_epoch: int = Field(gt=0)  # each epoch draws a fresh sample of this size


class Recipe(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    format_version: int = FORMAT_VERSION
    backbone: str
    revision: str | None = None
    labels: tuple[str, ...]
    threshold: float = Field(ge=0, le=1)

    sentences: tuple[Path, ...] = ()  # files of labelled sentences, or folders of them
    claims: tuple[Path, ...] = ()  # files of statement groups
    sets: tuple[PublicSet, ...] = ()
    holdout: float = Field(default=0.08, ge=0, lt=1)

    seed: int = 0
    epochs: int = Field(default=3, gt=0)
    rank: int = Field(default=16, gt=0)
    learning_rate: float = Field(default=1e-3, gt=0)
    head_learning_rate: float = Field(default=5e-3, gt=0)
    batch_tokens: int = Field(default=512, gt=0)

    @model_validator(mode="after")
    def _sets_have_known_labels(self) -> Self:
        for each in self.sets:
            if each.label not in self.labels:
                raise ValueError(f"the label {each.label!r} of {each.name} is not in labels")
        return self


def read_recipe(path: Path) -> Recipe:
    """The recipe in a TOML file, with its paths taken from that file's folder."""
    fields = read_toml(path, FORMAT_VERSION)
    try:
        recipe = Recipe.model_validate(fields)
    except ValidationError as error:
        raise InputError(f"the recipe {path} is wrong: {summarise(error)}") from error
    paths = {
        name: tuple(path.parent / each.expanduser() for each in getattr(recipe, name))
        for name in ("sentences", "claims")
    }
    if (path.parent / recipe.backbone).is_dir():
        recipe = recipe.model_copy(
            update={"backbone": str((path.parent / recipe.backbone).resolve())}
        )
    return recipe.model_copy(update=paths)
