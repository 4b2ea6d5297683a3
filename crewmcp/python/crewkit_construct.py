"""Has CrewAI construct a project's crew, without the model clients, stores and indexes that crewkit has its own of."""

from __future__ import annotations

import contextlib
import importlib
import os
import sys
from collections.abc import Iterator
from typing import Any, NamedTuple

from crewkit_wire import Json, Refusal

# These would build clients or stores, or load files. They are kept from CrewAI, and go to crewkit as they were given.
HELD_BACK = (
    *("memory", "knowledge", "knowledge_sources", "embedder", "skills", "input_files"),
    *("tracing", "from_repository", "apps", "mcps", "a2a"),
)


class Settings(NamedTuple):
    """What an agent, a task or a crew was made with."""

    given: Json
    config: object
    as_constructed: Json


# By the id of each agent, task and crew. The object is kept too, so that its id stays its own.
Made = dict[int, tuple[object, Settings]]


class Project(NamedTuple):
    crew: Any
    # The name of each agent that has one, by its id.
    agent_names: dict[int, str]
    # The key of each entry of the two YAML files, by its id.
    config_keys: dict[int, str]
    inputs: Json
    made: Made


def construct(path: str) -> Project:
    for name in ("CREWAI_DISABLE_TELEMETRY", "CREWAI_DISABLE_TRACKING", "OTEL_SDK_DISABLED"):
        os.environ[name] = "true"
    os.environ["CREWAI_TRACING_ENABLED"] = "false"
    try:
        import crewai
    except ModuleNotFoundError as error:
        raise Refusal(f"{sys.executable} cannot import CrewAI ({error}); name the project's own interpreter") from error
    made: Made = {}
    with contextlib.ExitStack() as patches:
        patches.enter_context(models_recorded(crewai))
        for kind in (crewai.Agent, crewai.Task, crewai.Crew):
            patches.enter_context(settings_recorded(kind, made))
        return from_class(path, made) if path.endswith(".py") else from_jsonc(path, made)


def from_class(path: str, made: Made) -> Project:
    instance = crew_class(import_file(path))()
    crew = crew_of(instance)
    methods = instance.__crew_metadata__["original_agents"]
    names = {id(getattr(instance, name)()): name for name in reversed(methods)}
    entries = [*instance.agents_config.items(), *instance.tasks_config.items()]
    return Project(crew, names, {id(config): key for key, config in entries}, {}, made)


def from_jsonc(path: str, made: Made) -> Project:
    from crewai.project.crew_loader import load_crew
    from crewai.project.json_loader import load_jsonc_file

    sys.path.insert(0, os.getcwd())
    crew, inputs = load_crew(path)
    written = load_jsonc_file(path)
    names = dict(zip(map(id, crew.agents), written["agents"]))
    if isinstance(written.get("manager_agent"), str):
        names[id(crew.manager_agent)] = written["manager_agent"]
    return Project(crew, names, {}, inputs or {}, made)


def import_file(path: str) -> Any:
    """Imports the file by the name that it has below `src`, or else below the top of its package."""
    folder, name = os.path.split(os.path.splitext(path)[0])
    while os.path.basename(folder) != "src" and folder != os.path.dirname(folder):
        if not os.path.exists(os.path.join(folder, "__init__.py")) and not is_a_package_in_src(folder):
            break
        folder, package = os.path.split(folder)
        name = f"{package}.{name}"
    sys.path[:0] = [folder, os.getcwd()]
    sys.path += [os.path.dirname(folder), os.path.dirname(path)]
    return importlib.import_module(name)


def is_a_package_in_src(folder: str) -> bool:
    """Such a package needs no `__init__.py`."""
    return "src" in os.path.relpath(folder).split(os.sep)[:-1]


def crew_class(module: Any) -> Any:
    classes = [it for it in vars(module).values() if isinstance(it, type) and vars(it).get("is_crew_class")]
    if not classes:
        raise Refusal(f"{module.__file__} has no class with @CrewBase")
    return next((it for it in classes if it.__module__ == module.__name__), classes[0])


def crew_of(instance: Any) -> Any:
    if hasattr(instance, "crew"):
        return instance.crew()
    # CrewAI leaves no mark on a @crew method but the file of the function that it wraps it in.
    for method in vars(type(instance)).values():
        while method := getattr(method, "__wrapped__", None):
            if getattr(getattr(method, "__code__", None), "co_filename", "").endswith("annotations.py"):
                return method(instance)
    raise Refusal(f"{type(instance).__name__} has no @crew method")


@contextlib.contextmanager
def replaced(owner: Any, name: str, value: object) -> Iterator[None]:
    original = vars(owner).get(name)
    setattr(owner, name, value)
    try:
        yield
    finally:
        delattr(owner, name) if original is None else setattr(owner, name, original)


def settings_recorded(kind: Any, made: Made) -> contextlib.AbstractContextManager[None]:
    initialize = kind.__init__

    def record(self: Any, **arguments: Any) -> None:
        config = arguments.get("config")
        given = dict(config) if isinstance(config, dict) else {}
        given.update({key: it for key, it in arguments.items() if it is not None or key not in given})
        given.pop("config", None)
        initialize(self, **{key: it for key, it in given.items() if key not in HELD_BACK})
        made[id(self)] = (self, Settings(given, config, dict(vars(self))))

    return replaced(kind, "__init__", record)


def models_recorded(crewai: Any) -> contextlib.AbstractContextManager[None]:
    create = crewai.LLM.__new__

    class RecordedModel(crewai.BaseLLM):  # type: ignore[misc]
        """It becomes a real client only if the project's own code calls it."""

        recorded_settings: Any = None

        def call(self, *arguments: Any, **options: Any) -> Any:
            return crewai.LLM(**self.recorded_settings).call(*arguments, **options)

    def record(cls: type, model: str, *others: Any, **settings: Any) -> Any:
        if cls is not crewai.LLM:
            return create(cls, model, *others, **settings)
        return RecordedModel(model=model, recorded_settings={"model": model, **settings})

    return replaced(crewai.LLM, "__new__", staticmethod(record))
