"""What a reviewer is fitted to, and how its logit joins the checkpoint's."""

from pathlib import Path
from typing import Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from veraguard.model.review.spec import Reading
from veraguard.trainer.recipe import read_toml_as

FORMAT_VERSION = 1
PACKAGED_RECIPE = Path(__file__).with_name("recipe.toml")


class _Options(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class Source(_Options):
    file: Path | None = None
    set: str | None = None  # the training split of a built set
    groups: int | None = Field(default=None, gt=0)  # all if unset
    weight: float = Field(default=1.0, gt=0)

    @model_validator(mode="after")
    def _check_one_origin(self) -> Self:
        if (self.file is None) == (self.set is None):
            raise ValueError("a source needs exactly one of file and set")
        return self


class Joining(_Options):
    """A score under `below` gets the logit `first * its own + second * the head's + bias`."""

    below: float = Field(gt=0, lt=1)
    first: float
    second: float
    bias: float = 0.0


class Recipe(_Options):
    format_version: int = FORMAT_VERSION
    reading: Reading
    sources: tuple[Source, ...] = Field(min_length=1)
    # On the squared weights, for states that are scaled to unit variance.
    penalty: float = Field(gt=0)
    joining: Joining


def read_recipe(path: Path) -> Recipe:
    """The recipe in a TOML file, with its paths taken from that file's folder."""
    recipe = read_toml_as(Recipe, path, FORMAT_VERSION)
    changes: dict[str, object] = {
        "sources": tuple(
            each.model_copy(update={"file": each.file and path.parent / each.file.expanduser()})
            for each in recipe.sources
        )
    }
    if (folder := path.parent / recipe.reading.backbone).is_dir():
        changes["reading"] = recipe.reading.model_copy(update={"backbone": str(folder.resolve())})
    return recipe.model_copy(update=changes)
