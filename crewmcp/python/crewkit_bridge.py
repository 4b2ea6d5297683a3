"""Runs a CrewAI project's own tools, guardrails, conditions and callbacks for one run. The loop stays crewkit's."""

from __future__ import annotations

import contextlib
import io
import json
import sys
from collections.abc import Callable
from typing import Any

from crewkit_construct import construct
from crewkit_describe import Description, schema_class
from crewkit_wire import Json, Refusal, Tool, Wire, as_plain, as_text, awaited, explain, explain_with_line

MAX_PRINTED_CHARS = 10_000


def main(path: str) -> None:
    Wire().serve(lambda: Bridge(path).methods())


class Printed(io.TextIOBase):
    """Keeps the end of what the project prints, for the next reply to carry."""

    text = ""

    def write(self, text: str) -> int:
        self.text = (self.text + text)[-MAX_PRINTED_CHARS:]
        return len(text)

    def take(self) -> str:
        text = self.text
        self.text = ""
        return text

    def __getattr__(self, name: str) -> Any:
        return getattr(sys.stderr, name)


class Bridge:
    def __init__(self, path: str) -> None:
        self.project = construct(path)
        self.crew = self.project.crew
        self.description = Description(self.project)
        self.described = self.description.to_json()
        self.tasks = list(self.description.tasks.values())
        self.agents = list(self.description.agents.values())
        self.printed = sys.stdout = Printed()

    def methods(self) -> dict[str, Tool]:
        """No model is offered these. The project's tools are reached through `call_tool`."""
        methods: list[Callable[..., object]] = [
            self.describe,
            self.call_tool,
            self.guardrail,
            self.condition,
            self.before_kickoff,
            self.after_tool,
            self.after_task,
            self.after_kickoff,
        ]
        return {method.__name__: Tool("", {"type": "object"}, self.replying(method)) for method in methods}

    def replying(self, method: Callable[..., object]) -> Callable[[Json], str]:
        def reply(arguments: Json) -> str:
            try:
                outcome = {"Ok": method(**arguments)}
            except BaseException as error:  # The project may call sys.exit.
                # A model reads a tool's failure, and a person reads any other.
                outcome = {"Err": explain(error) if method == self.call_tool else explain_with_line(error)}
            return json.dumps({"outcome": outcome, "printed": self.printed.take()}, default=as_plain)

        return reply

    def describe(self) -> Json:
        return self.described

    def call_tool(self, tool: str, arguments: Json) -> str:
        result: Any = awaited(self.description.tools[tool].run(**arguments))
        # A tool that is used up, among others, returns its failure and does not raise it.
        if type(result).__name__ == "ToolFailure":
            raise Refusal(result.message)
        return as_text(result)

    def guardrail(self, name: str, answer: str) -> Json:
        task, check = self.description.guardrails[name]
        verdict = awaited(check(self.output_of(task, answer)))
        if not isinstance(verdict, (tuple, list)) or len(verdict) != 2:
            raise Refusal("a guardrail must return (True, result) or (False, reason)")
        has_passed, result = verdict
        if not has_passed:
            return {"Err": as_text(result)}
        replacement = getattr(result, "raw", result)
        return {"Ok": replacement if isinstance(replacement, str) and replacement != answer else None}

    def condition(self, name: str, previous: int | None, answer: str | None) -> bool:
        if answer is None:
            return True
        task = self.description.conditions[name]
        # The task before it may be one that only crew.yaml has.
        return bool(task.condition(self.output_of(task if previous is None else self.tasks[previous], answer)))

    def before_kickoff(self, inputs: Json) -> tuple[object, list[str]]:
        """The inputs as the hooks leave them, and the settings of the crew that they changed."""
        result: object = inputs
        for hook in self.crew.before_kickoff_callbacks:
            result = awaited(hook(result or {}))
        changed = differences(self.described["crew"], Description(self.project).to_json()["crew"], "")
        # Callbacks read their task's texts. An input that is missing is for crewkit to report.
        for task in self.tasks:
            with contextlib.suppress(KeyError, ValueError):
                task.interpolate_inputs_and_add_conversation_history(result or {})
        return result or {}, changed

    def after_tool(self, agent: int | None, tool: str, arguments: Json, result: str) -> None:
        from crewai.agents.parser import AgentAction

        self.step(agent, AgentAction(thought="", tool=tool, tool_input=as_text(arguments), text="", result=result))

    def after_task(self, task: int, agent: int | None, answer: str) -> str:
        """The answer as the callbacks leave it."""
        from crewai.agents.parser import AgentFinish

        self.step(agent, AgentFinish(thought="", output=answer, text=answer))
        finished = self.tasks[task]
        finished.output = self.output_of(finished, answer)
        if finished.callback:
            awaited(finished.callback(finished.output))
        if self.crew.task_callback and self.crew.task_callback != finished.callback:
            awaited(self.crew.task_callback(finished.output))
        return as_text(finished.output.raw)

    def step(self, agent: int | None, step: object) -> None:
        own = None if agent is None else self.agents[agent].step_callback
        if callback := own or self.crew.step_callback:
            awaited(callback(step))

    def after_kickoff(self, answers: list[tuple[int, str]], usage: Json) -> str | None:
        """The run's answer, if a hook gives another."""
        from crewai.crews.crew_output import CrewOutput

        if not answers:
            return None
        outputs = [self.output_of(self.tasks[task], answer) for task, answer in answers]
        last = outputs[-1]
        output: Any = CrewOutput(
            raw=last.raw, pydantic=last.pydantic, json_dict=last.json_dict, tasks_output=outputs, token_usage=usage
        )
        for hook in self.crew.after_kickoff_callbacks:
            output = awaited(hook(output)) or output
        answer = as_text(getattr(output, "raw", output))
        return None if answer == last.raw else answer

    def output_of(self, task: Any, answer: str) -> Any:
        from crewai.tasks.task_output import TaskOutput

        output = TaskOutput(
            name=task.name,
            description=task.description,
            expected_output=task.expected_output,
            agent=getattr(task.agent, "role", ""),
            raw=answer,
        )
        if model := schema_class(task):
            try:
                output.pydantic = model.model_validate_json(answer)
                output.json_dict = output.pydantic.model_dump() if task.output_json else None
            except ValueError:
                pass  # As in CrewAI, an answer that does not fit is only text.
        return output


def differences(before: object, after: object, path: str) -> list[str]:
    if not isinstance(before, dict) or not isinstance(after, dict):
        return [] if before == after else [path.lstrip(".")]
    keys = {**before, **after}
    return [found for key in keys for found in differences(before.get(key), after.get(key), f"{path}.{key}")]
