"""Serves the public functions of one file as tools."""

from __future__ import annotations

import inspect
import json
import os
import sys
import types
from typing import Any

from crewkit_hints import hints_of, schema_of, value_of
from crewkit_wire import Json, Refusal, Tool, Wire, as_plain


def main(path: str, only: str | None = None) -> None:
    Wire().serve(lambda: tools_in(path, only))


def tools_in(path: str, only: str | None) -> dict[str, Tool]:
    module = load(path)
    names = vars(module)
    exported = names.get("__all__", [name for name in names if is_public(name, module)])
    if only is None:
        return {name: tool_of(names[name]) for name in exported if is_a_tool(names[name])}
    if not is_a_tool(names.get(only)):
        known = ", ".join(name for name in exported if is_a_tool(names[name]))
        raise Refusal(f"{path} has no function `{only}`; it has {known or 'none'}")
    return {only: tool_of(names[only])}


def load(path: str) -> types.ModuleType:
    """Runs the file as a module that can import its neighbours. Its `if __name__ == "__main__"` does not run."""
    stem = os.path.splitext(os.path.basename(path))[0]
    module = types.ModuleType(stem if stem not in sys.modules else f"{stem}_tools")
    module.__file__ = path
    sys.modules[module.__name__] = module
    sys.path[:0] = [os.path.dirname(path), os.getcwd()]
    with open(path, "rb") as source:
        exec(compile(source.read(), path, "exec", dont_inherit=True), vars(module))
    return module


def is_public(name: str, module: types.ModuleType) -> bool:
    """What the file only imports is not its own, and `main` is for whoever runs it as a script."""
    value = vars(module)[name]
    is_own = is_from_a_framework(value) or getattr(value, "__module__", None) == module.__name__
    return is_own and not name.startswith("_") and name != "main"


def is_a_tool(value: Any) -> bool:
    return is_from_a_framework(value) or (callable(value) and inspect.isfunction(inspect.unwrap(value)))


def is_from_a_framework(value: object) -> bool:
    """As what CrewAI's `@tool` makes of a function."""
    return not isinstance(value, type) and all(hasattr(type(value), name) for name in ("run", "model_fields"))


def tool_of(function: Any) -> Tool:
    if is_from_a_framework(function):
        return Tool(function.description, function.args_schema.model_json_schema(), lambda given: function.run(**given))
    parameters = inspect.signature(function).parameters.values()
    named = [it for it in parameters if it.kind not in (it.VAR_POSITIONAL, it.VAR_KEYWORD)]
    hints = hints_of(inspect.unwrap(function))
    definitions: Json = {}
    schema: Json = {
        "type": "object",
        "properties": {it.name: {**schema_of(hints.get(it.name), definitions), **default_of(it)} for it in named},
        "required": [it.name for it in named if it.default is it.empty],
        "additionalProperties": any(it.kind is it.VAR_KEYWORD for it in parameters),
    }
    if definitions:
        schema["$defs"] = definitions

    def run(given: Json) -> object:
        arguments = {name: value_of(hints.get(name), value) for name, value in given.items()}
        leading = [arguments.pop(it.name, it.default) for it in named if it.kind is it.POSITIONAL_ONLY]
        return function(*leading, **arguments)

    return Tool(inspect.getdoc(function) or "", schema, run)


def default_of(parameter: inspect.Parameter) -> Json:
    if parameter.default is None or parameter.default is parameter.empty:
        return {}
    try:
        return {"default": json.loads(json.dumps(parameter.default, default=as_plain, allow_nan=False))}
    except (TypeError, ValueError):
        return {}
