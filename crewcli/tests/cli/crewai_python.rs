//! What is read from a CrewAI project's Python without running it. `scripts/full` holds it to CrewAI's own reading.

use crewkit::Crew;
use crewkit::internal::project::spec;
use crewtest::{Project, Ran, assert_has, assert_lacks};
use rand::prelude::*;
use serde_json::{Value, json};

use crate::crew;

const TEMPLATE: &str = r#"
import os
from textwrap import dedent
from crewai import *
from crewai.project import CrewBase, agent, crew, task
from crewai_tools import SerperDevTool, FileReadTool
PRELUDE

@CrewBase
class Desk:
    @agent
    def clerk(self) -> Agent:
        return Agent(config=self.agents_config["clerk"], AGENT)

    @task
    def draft(self) -> Task:
        return Task(config=self.tasks_config["write"], TASK)

    @crew
    def crew(self) -> Crew:
        return Crew(agents=self.agents, tasks=self.tasks)
"#;

fn project(prelude: &str, agent: &str, task: &str) -> Project {
    let project = Project::empty();
    project.write("src/desk/config/agents.yaml", "clerk: {role: Clerk, goal: G, backstory: B, max_iter: 4}");
    project.write("src/desk/config/tasks.yaml", "write: {description: From YAML, expected_output: E, agent: clerk}");
    project
        .write("src/desk/crew.py", TEMPLATE.replace("AGENT", agent).replace("TASK", task).replace("PRELUDE", prelude));
    project
}

/// The crew as JSON, and its warnings.
fn read(project: &Project) -> (Value, String) {
    let crew = Crew::from_dir(project.path()).build().unwrap();
    (json!(spec(&crew)), crew.warnings().iter().map(|warning| format!("{warning}\n")).collect())
}

#[test]
fn text_is_followed_through_variables_functions_imports_and_formatting() {
    let cases = [
        ("", "None", "From YAML"),
        ("A = 'x'\nA += 'y'", "A + 'z' 'w'", "xyzw"),
        ("N = 2 * 3", "f'{N} of {{topic}}'", "6 of {topic}"),
        ("", "dedent('''\n    a\n      b\n    ''').strip()", "a\n  b"),
        ("", "'{} {n} {{}}'.format('a', n=1)", "a 1 {}"),
        (
            "def words(*parts, glue=', '):\n    return glue.join(p.upper() for p in parts if p != 'b')",
            "words('a', 'b', 'c')",
            "A, C",
        ),
        ("from .texts import BRIEF", "BRIEF", "Imported"),
        ("import desk.texts as t", "t.Notes().brief", "Imported!"),
        (
            "from desk import texts\nfor key, value in {'a': texts.BRIEF}.items():\n    last = key + value",
            "last",
            "aImported",
        ),
        (
            "T = 'one'\ndef change():\n    global T\n    T = 'two'\nchange()\nif __name__ == '__main__':\n    T = 'three'",
            "T",
            "two",
        ),
        ("for n, (a, b) in enumerate(zip('x y'.split(), [1, 2]), start=1):\n    T = f'{n}{a}{b}'", "T", "2y2"),
        ("try:\n    T = 'tried'\nexcept ImportError:\n    T = 'caught'", "T", "tried"),
        ("", "os.getenv('DESK_TONE', 'formal') + ('!' if os.getenv('DESK_UNSET') else '?')", "warm?"),
    ];
    for (prelude, expression, expected) in cases {
        let project = project(prelude, "", &format!("description={expression}"));
        let texts = "BRIEF = 'Imported'\nclass Notes:\n    def __init__(self):\n        self.end = '!'\n    @property\n    def brief(self):\n        return BRIEF + self.end";
        let (crew, warnings) = read(project.write("src/desk/texts.py", texts).write(".env", "DESK_TONE=warm"));
        assert_eq!((&crew["tasks"]["draft"]["description"], warnings.as_str()), (&json!(expected), ""), "{expression}");
    }
}

#[test]
fn what_cannot_be_known_is_named_with_its_line_and_is_never_guessed() {
    let cases = [
        ("T = open('brief.txt').read()", 7, "`open(…)`"),
        ("import random\nT = 'a'\nif random.random() > 0.5:\n    T = 'b'", 9, "this `if`"),
        ("def pick():\n    if input():\n        return 'a'\n    return 'b'\nT = pick()", 8, "this `if`"),
        ("T = 'a'\nfor name in os.listdir():\n    T += name", 8, "this `for`"),
        ("T = 'a'\nwhile os.wait():\n    T = 'b'", 8, "this `while`"),
        ("import lib\n@lib.wrap\ndef text():\n    return 'a'\nT = text()", 11, "`text(…)`"),
        ("T = 'a,b,c'.split(',', maxsplit=1)[1]", 7, "cannot be known"),
        ("def again():\n    return again()\nT = again()", 8, "`again(…)`"),
        ("import lib\nparts = ['a']\nlib.shuffle(parts)\nT = parts[0]", 9, "`lib.shuffle(…)`"),
    ];
    for (prelude, line, cause) in cases {
        let (crew, warnings) = read(&project(prelude, "", "description=T"));
        assert_eq!(crew["tasks"]["draft"]["description"], "From YAML", "{prelude}");
        assert_has(
            warnings,
            &[&format!("crew.py:{line}: `description` of the task `draft` is not read"), cause, "CREW_PYTHON"],
        );
    }
}

#[test]
fn code_is_named_piece_by_piece_until_an_overlay_replaces_it() {
    let prelude = "from crewai.tools import BaseTool, tool\nclass Ledger(BaseTool): ...\n@tool('Add')\ndef add(): ...\ndef is_short(output): ...";
    let agent =
        "tools=[Ledger(), add, SerperDevTool(n_results=3), FileReadTool(encoding='cp1252')], memory=True, colour='red'";
    let project = project(prelude, agent, "guardrails=[is_short, 'It rhymes.'], callback=print");
    let check = || {
        Ran::of(crew(&project, &["check", "--model", "ollama/m"]).env("SERPER_API_KEY", "0f3a77c2d4e5b1a9")).exits(0)
    };
    let ran = check();
    assert_has(ran.stdout, &["tool    SerperDevTool", "1 guardrail"]);
    insta::assert_snapshot!(ran.stderr);

    project.write("crew.yaml", "agents: {clerk: {tools: [fetch]}}\ntasks: {draft: {guardrail: It is short.}}");

    let ran = check();
    ["Ledger", "is_short"].into_iter().for_each(|name| assert_lacks(&ran.stderr, name));
    assert_has(ran.stderr, &["the `callback`"]);
}

#[test]
fn a_key_from_the_environment_stays_a_variable() {
    let agent =
        "llm=LLM('openai/m', api_key=os.environ['DESK_KEY'], temperature=0.5), goal='Use ' + os.getenv('DESK_KEY')";
    let project = project("", agent, "");
    project.write(".env", "DESK_KEY=sk-91f3a7c2d4e5b1a9");
    let model = crate::obliging(|_, _| None);

    let ran = crate::run(&project, &model, &["--json"]).exits(0);

    assert_eq!(
        (model.last().header("authorization"), &model.last().body["temperature"]),
        ("Bearer sk-91f3a7c2d4e5b1a9", &json!(0.5))
    );
    assert_has(&ran.stderr, &["it would copy DESK_KEY into the crew"]);
    assert_lacks(format!("{ran:?} {}", model.last().text), "sk-91f3a7c2d4e5b1a9");
}

#[test]
fn a_pydantic_class_is_a_schema() {
    let prelude = r#"
import enum
from typing import *
from pydantic import BaseModel, Field, field_validator
class Mood(str, enum.Enum):
    CALM = "calm"
class Base(BaseModel):
    id: int = Field(..., ge=1, description="Its number")
class Note(Base):
    """A note."""
    tags: list[str] = Field(default_factory=list, max_length=3)
    mood: Mood | None = None
    kind: Literal["a", "b"] = Field(alias="type")
    replies: List["Reply"]
    limit: ClassVar[int] = 3
    @field_validator("id")
    def is_even(cls, value): ...
class Reply(BaseModel):
    to: Optional[Note] = None
"#;
    let project = project(prelude, "", "output_pydantic=Note");
    let model = crewtest::MockModel::new(
        [r#"{"id": 0, "type": "a", "replies": []}"#, r#"{"id": 1, "type": "a", "replies": [{}]}"#]
            .map(crewtest::Reply::say),
    );

    let output = crate::run(&project, &model, &["--json"]).exits(0).json();

    assert_eq!(output["json"]["id"], 1);
    assert_has(&output["warnings"], &["crew.py:23: the validator `Note.is_even` is Python code"]);
    let (crew, _) = read(&project);
    insta::assert_snapshot!(format!("{:#}", crew["tasks"]["draft"]["output_json"]));
}

#[test]
fn mcp_servers_keep_their_filters_or_are_left_out() {
    let servers = "mcps=['https://a.example/mcp#one', MCPServerStdio(command='x', args=['y'], tool_filter=create_static_tool_filter(['read'])), MCPServerHTTP(url='https://b.example', tool_filter=lambda tool: True)]";
    let ran = Ran::of(&mut crew(&project("", servers, ""), &["check"])).exits(0);
    assert_has(&ran.stdout, &["https://a.example/mcp", "only one", "x y", "only read"]);
    assert_lacks(ran.stdout, "b.example");
    assert_has(ran.stderr, &["crew.py:13: an MCP server of the agent `clerk` is not read"]);

    let project = project("", "tools=self.get_mcp_tools('look')", "");
    let parameters = "class Desk:\n    mcp_server_params = [{'url': 'https://c.example/sse', 'transport': 'sse'}]";
    project.write("src/desk/crew.py", project.read("src/desk/crew.py").replace("class Desk:", parameters));
    assert_has(Ran::of(&mut crew(&project, &["check"])).exits(0).stdout, &["https://c.example/sse", "only look"]);
}

#[test]
fn the_yaml_names_methods_and_a_crew_may_need_no_yaml() {
    let project = Project::empty();
    let source = r#"
@CrewBase
class Desk:
    agents_config = "people.yaml"
    @llm
    def quick(self): return LLM(model="ollama/quick")
    @tool
    def reader(self): return FileReadTool("notes.md")
    @agent
    def head(self): return Agent(config=self.agents_config["clerk"])
    @crew
    def crew(self):
        boss = Agent(role="The Boss", goal="G", backstory="B")
        tasks = [Task(description=f"Part {n}", expected_output="E", agent=self.head()) for n in range(2)]
        tasks.append(Task(name="sum", description="Sum", expected_output="E", context=tasks, output_file="/out/sum.md"))
        return Crew(agents=self.agents, tasks=tasks, process=Process.hierarchical, manager_agent=boss)
"#;
    project.write("src/desk/desk_crew.py", source);
    project.write(
        "src/desk/people.yaml",
        "clerk: {role: Clerk, goal: G, backstory: B, llm: quick, tools: [reader], fun: 1}",
    );

    let ran = Ran::of(&mut crew(&project, &["check"])).exits(0);

    let plan = [
        "ollama/quick",
        "FileReadTool(notes.md)",
        "1. task_1, by the_boss through head",
        "3. sum, by the_boss through head, sees task_1 and task_2, writes out/sum.md",
    ];
    assert_has(ran.stdout, &plan);
    assert_has(ran.stderr, &["warning: src/desk/people.yaml:1: `fun` is not a key"]);
}

#[test]
fn a_misspelt_guard_is_still_an_error() {
    assert_has(
        Ran::of(&mut crew(&project("", "", "human_inptu=True"), &["check"])).exits(2).stderr,
        &["crew.py:17", "`human_input`"],
    );
}

#[test]
fn python_that_does_not_parse_gives_its_line_and_none_is_run() {
    let broken = project("from . import helper", "", "");
    broken.write("src/desk/helper.py", "x = 1\ndef f(:\n");
    assert_has(
        Ran::of(&mut crew(&broken, &["check"])).exits(2).stderr,
        &["src/desk/helper.py:2: this is not valid Python"],
    );

    let eager = project("open('ran', 'w').write('x')", "", "callback=print");
    let ran = Ran::of(crew(&eager, &["check"]).env("CREW_PYTHON", "python3")).exits(0);
    assert_has(ran.stderr, &["none for a new run"]);
    assert!(!eager.path().join("ran").exists());
}

#[test]
fn a_bridge_that_cannot_start_stops_the_run_and_one_that_is_not_needed_is_not_started() {
    let model = crate::obliging(|_, _| None);
    let run = |task| {
        Ran::of(crew(&project("", "", task), &["run"]).envs(model.variables()).env("CREW_PYTHON", "/absent/python"))
    };

    assert_has(run("callback=print").exits(2).stderr, &["the project's Python cannot be run", "/absent/python"]);
    assert!(model.requests().is_empty());
    run("").exits(0);
}

#[test]
fn a_file_as_people_save_it_reads_the_same() {
    let clean = project("", "", "description='''Første\nlinje'''");
    let saved = project("", "", "");
    saved.write(
        "src/desk/crew.py",
        format!("\u{FEFF}{}", clean.read("src/desk/crew.py").replace('\n', "\r\n").replace("    ", "\t")),
    );

    assert_eq!(read(&saved), read(&clean));
}

#[test]
fn python_past_the_limits_is_refused_and_never_exhausts_the_stack_or_the_memory() {
    let cases = [
        (format!("T = {}1{}", "[".repeat(200_000), "]".repeat(200_000)), 2),
        (format!("T = 'a'{}", " + 'a'".repeat(200_000)), 2),
        ("T = 'aa'\nfor n in range(900):\n    T += T".to_owned(), 0),
        ("T = [1]\nfor n in range(900):\n    T += T".to_owned(), 0),
        ("for a in range(900):\n  for b in range(900):\n    for c in range(900): pass".to_owned(), 0),
        ((0..3000).map(|n| format!("def f{n}(): return f{}()\n", n + 1)).collect::<String>() + "f0()", 0),
    ];
    for (prelude, code) in cases {
        assert_has(
            Ran::of(&mut crew(&project(&prelude, "", ""), &["check"])).exits(code).stderr,
            &["crew.py", "the limit of"],
        );
    }
}

#[test]
fn any_expression_in_any_setting_is_read_or_refused_with_a_place_and_a_fix() {
    #[rustfmt::skip]
    const ATOMS: &[&str] = &[
        "None", "''", "'é{x}'", "-1", "1e999", "True", "L", "D", "M", "f", "self", "self.clerk()", "self.draft()", "os.environ",
        "os.getenv('PATH')", "self.tasks_config", "Agent", "...", "list[M]", "'M'",
    ];
    #[rustfmt::skip]
    const FORMS: &[&str] = &[
        "[A, *B]", "{A: B, **A}", "A + B", "A | B", "A * B", "A[B]", "A(B)", "f(A, *B)", "A if B else L", "A or B", "f'{A}'",
        "A.format(B)", "A.join(B)", "A.split(B)", "A.append(B)", "[x for x in A if B]", "LLM(A, api_key=B)", "dedent(A)",
        "Task(config=A, agent=B)", "Agent(**A)", "FileReadTool(A)", "self.get_mcp_tools(A)", "dict(A)", "A in B", "A.get(B)",
    ];
    fn expression(random: &mut StdRng, depth: u32) -> String {
        if depth == 0 || random.random_bool(0.3) {
            return (*ATOMS.choose(random).unwrap()).to_owned();
        }
        let form = FORMS.choose(random).unwrap().replace("Agent", "@");
        let (a, b) = (expression(random, depth - 1), expression(random, depth - 1));
        let part = |c| match c {
            'A' => format!("({a})"),
            'B' => format!("({b})"),
            '@' => "Agent".to_owned(),
            other => other.to_string(),
        };
        form.chars().map(part).collect()
    }
    let mut random = StdRng::seed_from_u64(7);
    for _ in 0..400 {
        let field = expression(&mut random, 2);
        let prelude = format!(
            "L = [1]\nL.append(L)\nD = {{'a': L}}\ndef f(*x): return x\nclass M(BaseModel):\n    a: {field} = {field}"
        );
        let agent =
            format!("{}={}", ["tools", "llm", "mcps", "role"].choose(&mut random).unwrap(), expression(&mut random, 3));
        let key = ["context", "agent", "output_json", "guardrail", "output_file"].choose(&mut random).unwrap();
        let task = format!("output_pydantic=M, {key}={}", expression(&mut random, 3));
        let problems = match Crew::from_dir(project(&prelude, &agent, &task).path()).build() {
            Ok(crew) => crew.warnings().to_vec(),
            Err(crewkit::Error::Config(error)) => error.problems().to_vec(),
            Err(other) => panic!("{other}"),
        };
        assert!(
            problems.iter().all(|problem| problem.file().is_some() && !problem.fix().is_empty()),
            "{agent}\n{task}"
        );
    }
}

fn edited(project: Project, old: &str, new: &str) -> Project {
    project.write("src/desk/crew.py", project.read("src/desk/crew.py").replace(old, new));
    project
}

#[test]
fn a_change_after_construction_is_made_or_else_named() {
    let with =
        |line: &str| read(&edited(project("", "", ""), "return Crew(", &format!("{line}\n        return Crew(")));

    let (crew, warnings) = with("self.clerk().tools.append(FileReadTool())");
    assert_eq!((crew["agents"]["clerk"]["tools"].as_array().unwrap().len(), warnings.as_str()), (1, ""));

    for line in ["for t in self.tasks[:1]: t.human_input = True", "self.draft().tools.append(FileReadTool())"] {
        assert_has(with(line).1, &["crew.py:21: this line changes", "CREW_PYTHON"]);
    }
}

#[test]
fn the_agents_of_tasks_come_first_as_in_crewai() {
    let boss = "class Desk:\n    @agent\n    def boss(self): return Agent(role='Boss', goal='G', backstory='B')";
    let crew = "agents=[self.agents[0]], process=Process.hierarchical, manager_agent=self.agents[1]";

    let (crew, _) = read(&edited(edited(project("", "", ""), "class Desk:", boss), "agents=self.agents", crew));

    assert_eq!(crew["manager_agent"], "boss");
}

#[test]
fn what_is_read_otherwise_than_crewai_would_is_warned_of() {
    let aliased = "from pydantic import *\nclass M(BaseModel):\n    model_config = ConfigDict(alias_generator=str.upper)\n    a: int";
    let cases = [
        (project("", "goal='Study ' + os.environ['DESK_UNSET']", ""), "DESK_UNSET is not set"),
        (project("from dotenv import load_dotenv\nload_dotenv('prod.env')", "", ""), "prod.env is not read"),
        (project("os.environ.update(MODEL='x')", "", ""), "MODEL is set in Python"),
        (project("", "llm=LLM('ollama/m', max_tokens=9, max_completion_tokens=9)", ""), "two names for one setting"),
        (project(aliased, "", "output_json=M"), "`alias_generator`"),
        (edited(project("", "", ""), "@crew\n    def crew", "def build"), "has no @crew method"),
        (edited(project("", "", ""), "@crew", "@crew\n    def other(self): ...\n    @crew"), "a second @crew method"),
        (edited(project("", "", ""), "class Desk:", "class Desk:\n    tasks_config = 'gone.yaml'"), "is read instead"),
    ];
    for (project, warning) in cases {
        assert_has(read(&project).1, &[warning]);
    }
}

#[test]
fn a_server_may_inherit_the_environment_and_an_agent_may_have_two_tools_of_one_class() {
    let agent = "mcps=[MCPServerStdio(command='x', env={'A': 'b', **os.environ})], tools=[SerperDevTool(country='us'), SerperDevTool(country='fr')]";

    let (crew, warnings) = read(&project("", agent, ""));

    assert_has(&crew["agents"]["clerk"]["mcps"], &[r#""inherit_env":true"#, r#""A":"#]);
    assert_eq!((crew["agents"]["clerk"]["tools"].as_array().unwrap().len(), warnings.as_str()), (2, ""));
}

#[test]
fn the_last_of_two_equal_keys_holds_as_in_crewai() {
    let project = project("", "", "");
    project.write("src/desk/config/tasks.yaml", "write:\n  description: A\n  description: B\n  expected_output: E");

    let (crew, warnings) = read(&project);

    assert_eq!(crew["tasks"]["draft"]["description"], "B");
    assert_has(warnings, &["tasks.yaml:3:", "the last holds"]);
}
