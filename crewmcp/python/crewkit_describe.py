"""Describes a constructed crew in the shape of crew.yaml. What is code is given a name, by which it can be run."""

from __future__ import annotations

import enum
import json
import os
import re
from typing import Any

from crewkit_construct import HELD_BACK, Project
from crewkit_wire import Json

# The tools that crewkit has built in, with the options that it takes for each.
BUILT_IN = {
    "SerperDevTool": ("n_results", "search_type", "country", "location", "locale", "base_url"),
    "ScrapeWebsiteTool": ("website_url",),
    "FileReadTool": ("file_path", "base_dir"),
    "FileWriterTool": ("base_dir",),
    "DirectoryReadTool": ("directory",),
}
# What those tools' constructors set by themselves.
DERIVED = ("description", "args_schema", "cookies", "encoding")
SCHEMAS = ("output_json", "output_pydantic", "response_model")
MODELS = ("llm", "manager_llm", "planning_llm")
# These are described from the objects themselves, or are run by the bridge.
NOT_DATA = (
    *("name", "agent", "agents", "tasks", "manager_agent", "context", "tools", "mcps", "max_retries", "condition"),
    *("callback", "task_callback", "step_callback", "before_kickoff_callbacks", "after_kickoff_callbacks"),
    *SCHEMAS,
    *MODELS,
)
SET_BY_CREWAI = ("crew", "agent_executor", "cache_handler", "tools_handler", "agent_knowledge_context", "skills")


class Description:
    def __init__(self, project: Project) -> None:
        self.project = project
        self.tools: dict[str, Any] = {}
        self.guardrails: dict[str, tuple[Any, Any]] = {}
        self.conditions: dict[str, Any] = {}
        # Each is what is lost, and what to do about it.
        self.losses: list[tuple[str, str]] = []
        self.config_keys: list[tuple[str, str, str]] = []
        crew = project.crew
        everyone = [*crew.agents, *(task.agent for task in crew.tasks), crew.manager_agent]
        self.agents = self.named("agents", [agent for agent in everyone if agent is not None])
        self.tasks = self.named("tasks", crew.tasks)

    def to_json(self) -> Json:
        crew = self.project.crew
        entry = self.data(crew, "the crew")
        entry["name"] = self.project.made[id(crew)][1].given.get("name")
        entry["inputs"] = self.project.inputs
        entry["agents"] = {name: self.agent(name, agent) for name, agent in self.agents.items()}
        entry["tasks"] = {name: self.task(name, task) for name, task in self.tasks.items()}
        if crew.manager_agent is not None:
            entry["manager_agent"] = name_in(self.agents, crew.manager_agent)
        return {
            "crew": entry,
            "config_keys": self.config_keys,
            "losses": self.losses,
            "tools": {key: definition_of(tool) for key, tool in self.tools.items()},
            "guardrails": list(self.guardrails),
            "conditions": list(self.conditions),
            "has_before_kickoff": bool(crew.before_kickoff_callbacks),
            "has_step_callback": any(it.step_callback for it in [crew, *self.agents.values()]),
        }

    def named(self, section: str, members: list[Any]) -> Json:
        """Each is known by its method, else by its key in the YAML, else by its role or its number."""
        found: Json = {}
        for number, member in enumerate(members, 1):
            if name_in(found, member) and section == "agents":
                continue
            made = self.project.made.get(id(member))
            key = self.project.config_keys.get(id(made[1].config)) if made else None
            if section == "tasks":
                stem = member.name or key or f"task_{number}"
            else:
                of_role = "_".join(re.findall(r"[^\W_]+", member.role.lower())[:6])
                stem = self.project.agent_names.get(id(member)) or key or of_role
            name = free_name(stem.strip(), found)
            found[name] = member
            if key:
                self.config_keys.append((section, key, name))
        return found

    def data(self, member: Any, owner: str) -> Json:
        """The plain settings that it was given, as they are now, and those that were assigned to it since."""
        made = self.project.made.get(id(member))
        now = vars(member)
        given = made[1].given if made else {key: now[key] for key in member.model_fields_set}
        before = made[1].as_constructed if made else now
        assigned = [key for key, it in now.items() if it is not before.get(key) and key not in SET_BY_CREWAI]
        entry: Json = {}
        for key in [*given, *assigned]:
            value = now[key] if key in now and key not in HELD_BACK else given.get(key)
            if key in MODELS and (given.get(key) is not None or key in assigned):
                entry[key] = self.model(value, owner)
            elif key not in NOT_DATA and (value or (value is not None and key not in HELD_BACK) or key == "memory"):
                entry[key] = literally(as_data(value)) if key in ("embedder", "a2a") else as_data(value)
        return {key: value for key, value in entry.items() if value != []}

    def agent(self, name: str, agent: Any) -> Json:
        made = self.project.made.get(id(agent))
        servers = [self.server(it, name) for it in (made[1].given.get("mcps") if made else None) or []]
        entry = self.data(agent, f"the agent `{name}`")
        return {**entry, "tools": self.toolbox(agent.tools), "mcps": [it for it in servers if it]}

    def task(self, name: str, task: Any) -> Json:
        entry = self.data(task, f"the task `{name}`")
        entry.pop("guardrail", None)
        if task.agent is not None:
            entry["agent"] = name_in(self.agents, task.agent)
        if task.context is None or isinstance(task.context, list):
            entry["context"] = [it for it in (name_in(self.tasks, it) for it in task.context or []) if it]
        if list(map(id, task.tools or [])) != list(map(id, getattr(task.agent, "tools", None) or [])):
            entry["tools"] = self.toolbox(task.tools)
        if task.max_retries is not None:
            entry["guardrail_max_retries"] = task.guardrail_max_retries
        written = task.guardrails or task.guardrail or []
        rules = list(written) if isinstance(written, (list, tuple)) else [written]
        if model := schema_class(task):
            entry["output_json"] = model.model_json_schema()
            # A validator is code, of which a JSON Schema says nothing.
            if "'function-" in repr(model.__pydantic_core_schema__):
                rules.insert(0, validator_of(model))
        entry["guardrails"] = [self.guardrail(rule, name, task) for rule in rules]
        if getattr(task, "condition", None):
            entry["condition"] = free_name(getattr(task.condition, "__name__", "condition"), self.conditions)
            self.conditions[entry["condition"]] = task
        return entry

    def guardrail(self, rule: Any, name: str, task: Any) -> str:
        if isinstance(rule, str):
            return rule
        # CrewAI's LLMGuardrail only holds a rule in words.
        if type(rule).__name__ == "LLMGuardrail":
            return str(rule.description)
        key = free_name(f"{name}.{getattr(rule, '__name__', 'guardrail')}", self.guardrails)
        self.guardrails[key] = (task, rule)
        return key

    def toolbox(self, tools: list[Any] | None) -> list[object]:
        entries: list[object] = []
        for tool in tools or []:
            entry = as_built_in(tool) or self.served(tool)
            if entry not in entries:
                entries.append(entry)
        return entries

    def served(self, tool: Any) -> str:
        """Names repeat, so tools are told apart as objects."""
        key = name_in(self.tools, tool) or free_name(definition_of(tool)["name"], self.tools)
        if key not in self.tools and tool.result_as_answer:
            fault = f"`result_as_answer` of the tool `{key}` has no effect: its agent still writes the answer"
            self.losses.append((fault, "tell the agent to give the tool's result as it is"))
        self.tools[key] = tool
        return key

    def model(self, model: Any, owner: str) -> object:
        settings = {"model": model} if isinstance(model, str) else getattr(model, "recorded_settings", None)
        if settings is None:
            fault = (
                f"the model of {owner} is a {type(model).__name__}, which crewkit cannot call, so the default is used"
            )
            self.losses.append((fault, "set `llm` in crew.yaml"))
            return None
        return literally({key: as_data(it) for key, it in settings.items() if it is not None and it != []})

    def server(self, server: Any, agent: str) -> object:
        if isinstance(server, (str, dict)):
            return literally(server)
        entry = {key: it for key, it in vars(server).items() if it and key not in ("streamable", "tool_filter")}
        if type(server).__name__ == "MCPServerSSE":
            entry["transport"] = "sse"
        if tool_filter := getattr(server, "tool_filter", None):
            if type(tool_filter).__name__ != "StaticToolFilter":
                fault = (
                    f"an MCP server of the agent `{agent}` has a function for a filter, so the agent goes without it"
                )
                self.losses.append((fault, "use create_static_tool_filter"))
                return None
            entry["tool_filter"] = {key: sorted(names) for key, names in vars(tool_filter).items() if names}
        return literally(entry)


def as_built_in(tool: Any) -> Json | None:
    """One of the five, unless it has an option that only its Python can honour."""
    kind = type(tool)
    options = BUILT_IN.get(kind.__name__)
    if options is None or not kind.__module__.startswith("crewai_tools."):
        return None
    fields = kind.model_fields
    changed = [key for key in tool.model_fields_set if getattr(tool, key) != fields[key].get_default()]
    if any(key not in options + DERIVED for key in changed) or getattr(tool, "cookies", None):
        return None
    # Only a tool with a fixed page, file or folder writes its own description.
    is_fixed = any(key in changed for key in ("website_url", "file_path", "directory"))
    if not is_fixed and definition_of(tool)["description"] != fields["description"].get_default().strip():
        return None
    if getattr(tool, "encoding", "utf-8").lower() not in ("utf-8", "utf8"):
        return None
    return {kind.__name__: {key: as_data(getattr(tool, key)) for key in options if key in changed}}


def definition_of(tool: Any) -> Json:
    from crewai.utilities.string_utils import sanitize_tool_name

    return {
        "name": sanitize_tool_name(tool.name) or "tool",
        # Some releases put the name and the arguments before the description.
        "description": tool.description.split("Tool Description: ")[-1].strip(),
        "parameters": tool.args_schema.model_json_schema(),
    }


def schema_class(task: Any) -> Any:
    return next((model for key in SCHEMAS if (model := getattr(task, key, None))), None)


def validator_of(model: Any) -> Any:
    def validators(output: Any) -> tuple[bool, object]:
        try:
            model.model_validate_json(output.raw)
        except ValueError as error:
            return False, str(error)
        return True, output

    return validators


def as_data(value: object) -> object:
    """An object that is no data stands as its type's name, so that its key is still warned of."""

    def plain(it: object) -> object:
        if isinstance(it, enum.Enum):
            return it.value
        if hasattr(it, "get_secret_value"):
            return it.get_secret_value()
        if type(it).__module__.startswith(("crewai.knowledge", "crewai.memory", "crewai_files", "crewai.a2a")):
            return settings_of(it)
        return os.fspath(it) if isinstance(it, os.PathLike) else type(it).__name__

    return json.loads(json.dumps(value, default=plain, skipkeys=True))


def settings_of(model: Any) -> object:
    """What a source of knowledge, a memory or a file was made with. A source of files has read them already."""
    given = {key: getattr(model, key) for key in getattr(model, "model_fields_set", ())}
    derived = ["safe_file_paths", "chunks", "chunk_embeddings", "document_converter", "llm"]
    derived += [key for key in ("content", "storage") if not isinstance(given.get(key), str)]
    derived += ["file_path"] if given.get("file_paths") else []
    settings = {key: value for key, value in given.items() if key not in derived and value is not None}
    return settings.get("source", settings.get("path", settings))


def literally(settings: object) -> object:
    """Python has read any variables already, so a `${` in a setting is only text."""
    return json.loads(json.dumps(settings).replace("${", "$${"))


def name_in(named: Json, member: object) -> str | None:
    return next((name for name, it in named.items() if it is member), None)


def free_name(stem: str, taken: dict[str, Any]) -> str:
    names = (stem if number == 1 else f"{stem}_{number}" for number in range(1, len(taken) + 2))
    return next(name for name in names if name not in taken)
