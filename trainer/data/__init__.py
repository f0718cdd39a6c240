"""Data sets to statement groups."""

from veraguard.trainer.data.groups import Group, read_groups, write_groups
from veraguard.trainer.data.manifest import Manifest, SetInfo, read_manifest

__all__ = ["Group", "Manifest", "SetInfo", "read_groups", "read_manifest", "write_groups"]
