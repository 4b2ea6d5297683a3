"""From a type hint to a JSON Schema, and from JSON back to a value of that type."""

from __future__ import annotations

import dataclasses
import enum
import types
import typing
from collections import abc
from typing import Any, cast

from crewkit_wire import Json

PLAIN = {str: "string", int: "integer", float: "number", bool: "boolean", type(None): "null"}
# These are known by name, so that their modules need not be imported.
FORMATS = {"date": "date", "datetime": "date-time", "time": "time", "UUID": "uuid", "Path": "path"}
UNIONS = (typing.Union, getattr(types, "UnionType", typing.Union))
MAX_DEPTH = 8


def hints_of(owner: Any) -> dict[str, Any]:
    """A hint that cannot be resolved, as one that is imported only for a type checker, admits anything."""
    try:
        return typing.get_type_hints(owner, include_extras=True)
    except Exception:
        return {name: resolved(hint, owner) for name, hint in getattr(owner, "__annotations__", {}).items()}


def resolved(hint: object, owner: object) -> Any:
    try:
        return eval(hint, getattr(owner, "__globals__", {})) if isinstance(hint, str) else hint
    except Exception:
        return Any


def schema_of(hint: Any, definitions: Json, depth: int = 0) -> Json:
    origin = typing.get_origin(hint) or hint
    inner = typing.get_args(hint)

    def nested(hint: Any) -> Json:
        return schema_of(hint, definitions, depth + 1)

    if depth > MAX_DEPTH:
        return {}
    if origin is typing.Annotated:
        notes = [note if isinstance(note, str) else getattr(note, "description", None) for note in inner[1:]]
        description = " ".join(note for note in notes if note)
        return {**nested(inner[0]), "description": description} if description else nested(inner[0])
    if origin is typing.Literal:
        return choice_of(list(inner))
    if origin in UNIONS:
        return {"anyOf": [nested(choice) for choice in inner]}
    if not isinstance(origin, type):
        return nested(inner[0]) if len(inner) == 1 else {}
    if origin in PLAIN:
        return {"type": PLAIN[origin]}
    if origin.__name__ in FORMATS:
        return {"type": "string", "format": FORMATS[origin.__name__]}
    if origin.__name__ == "Decimal":
        return {"type": "number"}
    if issubclass(origin, enum.Enum):
        return choice_of([member.value for member in origin])
    if hasattr(origin, "model_json_schema"):
        schema: Json = origin.model_json_schema()
        definitions.update(schema.pop("$defs", {}))
        return schema
    if dataclasses.is_dataclass(origin) or hasattr(origin, "__required_keys__"):
        properties = {name: nested(field) for name, field in hints_of(origin).items()}
        required = [name for name in properties if is_required(origin, name)]
        return {"type": "object", "properties": properties, "required": required}
    if issubclass(origin, abc.Mapping):
        return {"type": "object", "additionalProperties": nested(inner[1])} if inner else {"type": "object"}
    if issubclass(origin, abc.Iterable) and origin is not bytes:
        return {"type": "array", "items": nested(item_hint(hint))}
    return {}


def choice_of(values: list[object]) -> Json:
    kinds = {PLAIN.get(type(value)) for value in values}
    return {"type": kinds.pop(), "enum": values} if len(kinds) == 1 and None not in kinds else {"enum": values}


def is_required(record: Any, name: str) -> bool:
    if not dataclasses.is_dataclass(record):
        return name in record.__required_keys__
    fields = [field for field in dataclasses.fields(record) if field.name == name]
    return any(field.default is field.default_factory is dataclasses.MISSING for field in fields)


def item_hint(hint: Any) -> Any:
    kinds = {kind for kind in typing.get_args(hint) if kind is not Ellipsis}
    return kinds.pop() if len(kinds) == 1 else Any


def value_of(hint: Any, value: Any) -> Any:
    """The value that a function with this hint expects. Its schema has been checked already."""
    origin = typing.get_origin(hint) or hint
    inner = typing.get_args(hint)
    if origin is typing.Annotated:
        return value_of(inner[0], value)
    if origin in UNIONS:
        choices = [choice for choice in inner if choice is not type(None)]
        return value_of(choices[0], value) if len(choices) == 1 else value
    if value is None or not isinstance(cast(object, origin), type):
        return value
    if origin in (int, float) or issubclass(origin, enum.Enum):
        return origin(value)
    if origin.__name__ in ("Decimal", "UUID", "Path"):
        return origin(str(value))
    if hasattr(origin, "fromisoformat"):
        return origin.fromisoformat(value.replace("Z", "+00:00"))
    if hasattr(origin, "model_validate"):
        return origin.model_validate(value)
    if dataclasses.is_dataclass(origin):
        hints = hints_of(origin)
        return cast(Any, origin)(**{name: value_of(hints.get(name), field) for name, field in value.items()})
    if isinstance(value, dict) and len(inner) == 2:
        return {name: value_of(inner[1], field) for name, field in value.items()}
    if isinstance(value, list):
        items = [value_of(item_hint(hint), item) for item in value]
        return origin(items) if origin in (set, frozenset, tuple) else items
    return value
