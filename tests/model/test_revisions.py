"""A revision belongs to one backbone, so a recipe does not pass it on to another."""

import pytest

from veraguard.trainer.recipe import load_recipe

OTHER = 'model.backbone="maker/other"'
PIN = 'model.revision="v2"'
BUILTIN = load_recipe("builtin").model


@pytest.mark.parametrize(
    ("changes", "revision"),
    [
        ([OTHER], None),
        ([OTHER, PIN], "v2"),
        ([PIN, OTHER], "v2"),
        ([f'model.backbone="{BUILTIN.backbone}"'], BUILTIN.revision),
        (["model.max_tokens=64"], BUILTIN.revision),
    ],
)
def test_a_new_backbone_does_not_inherit_the_revision(changes, revision, tmp_path):
    child = tmp_path / "child.toml"
    child.write_text("\n".join(['extends = "builtin"', *changes]))
    assert load_recipe(child).model.revision == revision
    assert load_recipe("builtin", changes).model.revision == revision
