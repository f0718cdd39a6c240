"""What a scope model is trained on, and how."""

from pathlib import Path
from typing import Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from veraguard.model.scope import ScopeSpec
from veraguard.trainer.recipe import read_toml_as

FORMAT_VERSION = 2
PACKAGED_RECIPE = Path(__file__).with_name("recipe.toml")


class Borrowed(BaseModel):
    """Sentences of the verifier's training data, true and false alike, under one label."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    label: str
    files: tuple[Path, ...] = ()
    sets: tuple[str, ...] = ()
    # Of the groups' contexts, "questions" takes the sentences that ask and "premises" the rest.
    part: Literal["statements", "premises", "questions"] = "statements"
    each: int = Field(gt=0)  # sentences from each file and set


class Recipe(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    format_version: int = FORMAT_VERSION
    model: ScopeSpec
    sentences: tuple[Path, ...] = ()  # files of labelled sentences, or folders of them
    borrowed: tuple[Borrowed, ...] = ()
    holdout: float = Field(default=0.08, ge=0, lt=1)

    seed: int = 0
    epochs: int = Field(default=12, gt=0)
    learning_rate: float = Field(default=1e-3, gt=0)
    dropout: float = Field(default=0.3, ge=0, lt=1)

    @property
    def labels(self) -> tuple[str, ...]:
        return (*self.model.kinds, *self.model.roles)

    @model_validator(mode="after")
    def _check_labels(self) -> Self:
        if len(set(self.labels)) < len(self.labels):
            raise ValueError("each label must stand once, among the kinds or among the roles")
        for each in self.borrowed:
            if each.label not in self.labels:
                raise ValueError(f"the label {each.label!r} is neither a kind nor a role")
        return self


def read_recipe(path: Path) -> Recipe:
    """The recipe in a TOML file, with its paths taken from that file's folder."""
    recipe = read_toml_as(Recipe, path, FORMAT_VERSION)

    def anchored(files: tuple[Path, ...]) -> tuple[Path, ...]:
        return tuple(path.parent / each.expanduser() for each in files)

    changes: dict[str, object] = {
        "sentences": anchored(recipe.sentences),
        "borrowed": tuple(
            each.model_copy(update={"files": anchored(each.files)}) for each in recipe.borrowed
        ),
    }
    if (folder := path.parent / recipe.model.backbone).is_dir():
        changes["model"] = recipe.model.model_copy(update={"backbone": str(folder.resolve())})
    return recipe.model_copy(update=changes)
