use crewkit::prelude::*;

/// Counts the words in a text.
#[tool]
fn word_count(text: &str) -> usize {
    text.split_whitespace().count()
}

struct Explainers;

#[crew(agents = "config/agents.yaml", tasks = "config/tasks.yaml")]
impl Explainers {
    // A method adds code to the YAML entry of its name. An entry that needs none needs no method.
    #[agent]
    fn writer(&self, agent: Agent) -> Agent {
        agent.tool(word_count)
    }
}

fn main() -> crewkit::Result<()> {
    let topic = std::env::args().nth(1).unwrap_or("ocean tides".into());
    let crew = Explainers.crew()?;
    // In async code, `.await` the kickoff instead.
    let output = crew.kickoff([("topic", topic)]).on_event(show).wait()?;
    println!("{output}");
    Ok(())
}

fn show(event: &Event) {
    match event {
        Event::TaskStarted { task, agent, .. } => eprintln!("{agent} takes up `{task}`"),
        Event::Warning { message, .. } => eprintln!("warning: {message}"),
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use crewkit::testing::ScriptedModel;

    use super::*;

    #[test]
    fn the_writer_builds_on_the_research() -> crewkit::Result<()> {
        let model = ScriptedModel::new()
            .says("The moon pulls the sea.")
            .calls("word_count", json!({ "text": "Tides follow the moon." }))
            .says("Tides follow the moon.");
        // Another folder, so that the test does not write over a real run's output.
        let folder = std::env::temp_dir().join(env!("CARGO_PKG_NAME"));
        let crew = Explainers.crew_builder().dir(folder).build()?;

        let kickoff = crew.kickoff([("topic", "tides")]);
        let output = kickoff.llm(model.clone()).wait()?;

        assert_eq!(output.raw, "Tides follow the moon.");
        assert!(output.tasks[1].tool_calls[0].ok);
        assert!(model.transcript().contains("The moon pulls the sea."));
        Ok(())
    }

    #[cfg(feature = "eval")]
    #[test]
    fn a_real_model_passes_the_cases() -> crewkit::Result<()> {
        let report = crewkit::eval::Eval::from_file("evals.yaml").wait(&Explainers.crew()?)?;
        assert!(report.passes(1.0), "{report}");
        Ok(())
    }
}
