"""Whether a drop has broken structured output. What was invalid before it does not count."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any, get_type_hints

from pydantic import BaseModel, RootModel, TypeAdapter, ValidationError


def breaks_schema(schema: Any, before: Any, after: Any) -> bool:
    """Whether `before` fits a type or a JSON Schema dict, and `after` does not."""
    validate = _validator_for(schema)
    return bool(_problems(validate, after)) and not _problems(validate, before)


def breaks_object(value: Any, before: dict[str, Any], changes: dict[str, Any]) -> bool:
    """Whether a pydantic model or a dataclass with the fields `before` refuses these changes."""
    # A validator that expects raw input can fail on any object, and hide the fields' own limits.
    return _breaks(functools.partial(_construct, value), before, before | changes) or any(
        _breaks(functools.partial(_validate_field, type(value), name), before[name], item)
        for name, item in changes.items()
    )


def replaced(value: Any, fields: dict[str, Any]) -> Any:
    """A dataclass made anew from these fields, by its constructor."""
    names = (each.name for each in dataclasses.fields(value) if each.init)
    return dataclasses.replace(value, **{name: fields[name] for name in names})


def _breaks(validate: Callable[[Any], object], before: Any, after: Any) -> bool:
    problems = _problems(validate, after)
    return bool(problems and problems - _problems(validate, before))


def _problems(validate: Callable[[Any], object], value: Any) -> set[object]:
    try:
        validate(value)
    except ValidationError as error:
        return {(each["loc"], each["type"]) for each in error.errors()}
    except Exception as error:  # a user's validator may raise anything
        return {type(error)}
    return set()


def _validator_for(schema: Any) -> Callable[[Any], object]:
    if not isinstance(schema, dict):
        return lambda value: TypeAdapter(schema).validate_python(value)
    # Only LangChain gives such a schema, and its extra installs these.
    from jsonschema import validate  # type: ignore[import-untyped]
    from referencing import Registry

    # With an empty registry, no remote $ref is fetched.
    return lambda value: validate(value, schema, registry=Registry())


def _construct(value: Any, fields: dict[str, Any]) -> None:
    if not isinstance(value, BaseModel):
        replaced(value, fields)
        return
    # Defaults are not validated when a model is made.
    own, was_set = dict(value), value.model_fields_set
    given = {name: v for name, v in fields.items() if name in was_set or v is not own[name]}
    data = fields["root"] if isinstance(value, RootModel) else given
    type(value).model_validate(data, by_alias=False, by_name=True)


def _validate_field(kind: type, name: str, item: Any) -> None:
    _field_adapter(kind, name).validate_python(item)


@functools.lru_cache(maxsize=256)
def _field_adapter(kind: type, name: str) -> TypeAdapter[Any]:
    if fields := getattr(kind, "__pydantic_fields__", None):
        return TypeAdapter(fields[name].rebuild_annotation())
    return TypeAdapter(get_type_hints(kind, include_extras=True)[name])
