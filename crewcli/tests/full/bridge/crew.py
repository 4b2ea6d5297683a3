import atexit
import os
from typing import Literal

from crewai import LLM, Agent, Crew, Task
from crewai.project import CrewBase, after_kickoff, agent, before_kickoff, crew, task
from crewai.tasks.conditional_task import ConditionalTask
from crewai.tools import BaseTool, tool
from crewai_tools import FileReadTool
from pydantic import BaseModel, Field, field_validator

print("noise at import")
SEEN = []


def note(line):
    with open("log", "a") as log:
        log.write(f"{line}\n")


note(f"start {os.getpid()}")
atexit.register(note, "exit")


class Query(BaseModel):
    port: str = Field(description="Where")


class Tides(BaseTool):
    name: str = "Tide Table"
    description: str = "The tides."
    args_schema: type[BaseModel] = Query

    def _run(self, port):
        print("looking it up")
        SEEN.append(port)
        return f"noon at {port}, by {os.environ['TIDES_KEY']}"


@tool("Sink")
def sink() -> str:
    """Fails."""
    raise RuntimeError("no bottom")


class Leg(BaseModel):
    to: str
    pace: Literal["slow", "fast"] | None = None


class Plan(BaseModel):
    """A voyage."""

    legs: list[Leg] = Field(min_length=1, description="In order")
    hours: int = Field(ge=1)

    @field_validator("hours")
    @classmethod
    def is_even(cls, hours):
        if hours % 2:
            raise ValueError("hours must be even")
        return hours


def is_loud(output):
    return (True, output.raw + "!") if output.raw.isupper() else (False, "shout it")


@CrewBase
class Harbour:
    @before_kickoff
    def choose(self, inputs):
        note("before")
        return {**inputs, "port": inputs["town"].title()}

    @after_kickoff
    def sign(self, output):
        output.raw += f" Seen: {SEEN}"
        return output

    @agent
    def pilot(self):
        model = LLM(model="openai/harbour", temperature=0.25)
        return Agent(role="Pilot", goal="G", backstory="B", llm=model, tools=[Tides(), sink, FileReadTool()])

    @task
    def look(self):
        return Task(description="Look at {port}.", expected_output="E", agent=self.pilot(), guardrail=is_loud)

    @task
    def plan(self):
        def done(output):
            note(f"planned {output.pydantic.legs[0].to}")

        return Task(description="Plan.", expected_output="E", agent=self.pilot(), output_pydantic=Plan, callback=done)

    @task
    def hurry(self):
        def is_long(output):
            return output.pydantic.hours > 10

        return ConditionalTask(description="Hurry.", expected_output="E", agent=self.pilot(), condition=is_long)

    @task
    def tell(self):
        return Task(description="Tell.", expected_output="E", agent=self.pilot(), context=[self.look()])

    @crew
    def crew(self):
        return Crew(agents=self.agents, tasks=self.tasks)
