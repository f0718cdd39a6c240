"""The columns that a job adds to each row."""

import re
from typing import Any

from veraguard.errors import InputError
from veraguard.integrations.batch.checking import Result
from veraguard.integrations.batch.sources import Layout
from veraguard.pipeline.report import Action


class AddedColumns:
    """`fields` maps each column's name to the field of a result that fills it."""

    def __init__(self, prefix: str, action: Action, layout: Layout) -> None:
        if not re.fullmatch(r"\w[\w.-]*", prefix):
            raise InputError(f"--prefix must be letters, digits and underscores, not {prefix!r}")
        fields = ["ok", "checked", "unchecked", "min_score", "flagged"]
        fields += ["text", "error"] if action == "drop" else ["error"]
        fields += ["raw"] if layout.has_unreadable else []
        self.fields = {prefix + field: field for field in fields}
        taken = {name.casefold() for name in layout.columns}
        for name in self.fields:
            if name.casefold() in taken:
                raise InputError(f"the input has a column {name!r} already; set another --prefix")

    def cells(self, result: Result, unreadable: str | None = None) -> dict[str, Any]:
        values = {**result, "raw": unreadable}
        return {name: values.get(field) for name, field in self.fields.items()}
