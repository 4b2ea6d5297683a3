//! Knowledge and memory from Rust, and properties of what reads, cuts and ranks text.

use crewcore::base::ranking::fuse;
use crewcore::base::terms::Language;
use crewcore::base::text::split;
use crewkit::prelude::*;
use crewkit::testing::ScriptedModel;
use crewkit::{KnowledgeConfig, KnowledgeSource, Memory};
use crewtest::documents::{docx, pdf, xlsx};
use crewtest::{Project, assert_has, assert_lacks};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::{solo, worker};

struct InYaml;

#[crew(config = "tests/api/knowledge.yaml")]
impl InYaml {}

struct InAttributes;

#[crew(
    name = "desk",
    knowledge_sources = ["rules.md", KnowledgeSource::text("We open at nine.").chunk_size(200)],
    knowledge_config = KnowledgeConfig::new().results_limit(3).language("de"),
    embedder = "openai/text-embedding-3-small",
    memory = Memory::new().scope("customer/{id}").extract(true),
)]
impl InAttributes {
    #[agent(role = "Clerk", goal = "Answer", backstory = "Brief.", skills = ["skills"], memory = false, knowledge_sources = "own.md")]
    fn clerk() {}

    #[task(description = "Answer.", expected_output = "A line.", input_files = ["bill.pdf"])]
    fn answer() {}
}

#[test]
fn yaml_builders_and_macros_yield_the_same_crew() {
    let clerk = Agent::new("Clerk", "Answer", "Brief.").skills(["skills"]).memory(false).knowledge_source("own.md");
    let built = Crew::builder()
        .name("desk")
        .knowledge_source("rules.md")
        .knowledge_source(KnowledgeSource::text("We open at nine.").chunk_size(200))
        .knowledge_config(KnowledgeConfig::new().results_limit(3).language("de"))
        .embedder("openai/text-embedding-3-small")
        .memory(Memory::new().scope("customer/{id}").extract(true))
        .agent(clerk)
        .task(Task::new("Answer.", "A line.").name("answer").input_files(["bill.pdf"]));

    let built = built.build().unwrap();

    assert_eq!([InYaml.crew().unwrap(), InAttributes.crew().unwrap()], [built.clone(), built.clone()]);
    assert_ne!(InYaml.crew_builder().memory(true).build().unwrap(), built);
}

#[tokio::test(flavor = "multi_thread")]
async fn crews_that_share_a_folder_and_a_name_see_only_their_own_sources() {
    let project = Project::empty();
    let runs = (0..8).map(async |tenant| {
        let model = ScriptedModel::new().says("Done");
        let source = KnowledgeSource::text(format!("The code of tenant {tenant} is secret."));
        let crew = solo(worker().llm(model.clone())).dir(project.path()).knowledge_source(source);
        crew.build().unwrap().kickoff(()).await.unwrap();
        let prompt = model.requests()[0].messages[0].text().to_owned();
        assert_has(&prompt, &[&format!("tenant {tenant}")]);
        assert_lacks(&prompt, &format!("tenant {}", (tenant + 1) % 8));
    });

    crewcore::run::join_in_order(runs).await;
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn pieces_are_the_whole_text_and_none_is_too_long(text in "(\\PC{0,9}|\n|\\. |。){0,40}", size in 1..60_usize) {
        let pieces = split(&text, size);
        prop_assert_eq!(pieces.concat(), text.as_str());
        prop_assert!(pieces.iter().all(|piece| (1..=size).contains(&piece.chars().count())));
    }

    #[test]
    fn a_term_is_one_token_to_the_index(text in "(\\PC|[\"*:^ -]|-\n){0,40}", code in "en|de|tr|ar|zh") {
        for term in Language::parse(&code).unwrap().terms(&text, |_| false) {
            prop_assert!(!term.is_empty() && !term.contains(|c: char| c.is_ascii() && !c.is_ascii_alphanumeric()), "{:?}", term);
        }
    }

    #[test]
    fn fused_scores_are_in_order_and_between_0_and_1(scores in prop::collection::vec(-1.0..9.0_f64, 0..150)) {
        let one = crewcore::base::ranking::best_first(scores.iter().copied().enumerate());
        let other = crewcore::base::ranking::best_first(scores.iter().rev().copied().enumerate());
        let fused = fuse(&[(&one, 2.0), (&other, 1.0)]);
        prop_assert!(fused.is_sorted_by(|a, b| a.1 >= b.1) && fused.iter().all(|(_, score)| (0.0..=1.0).contains(score)));
    }

    #[test]
    fn a_damaged_file_is_an_error_or_text(kind in 0..6_usize, damage in prop::collection::vec((any::<usize>(), any::<u8>()), 0..4)) {
        let (name, mut bytes) = [
            ("a.pdf", pdf(&["One", "Two"])),
            ("a.docx", docx("<w:p><w:t>One</w:t></w:p>")),
            ("a.xlsx", xlsx("<row><c r=\"A1\"><v>1</v></c></row>")),
            ("a.csv", b"a;b\n1;\"2\"\n".into()),
            ("a.json", br#"{"a": [1, {"b": "c"}]}"#.into()),
            ("a.html", b"<meta charset=utf-8><p>One</p>".into()),
        ][kind].clone();
        let length = bytes.len();
        damage.iter().for_each(|(place, byte)| bytes[place % length] = *byte);
        match crewdocs::read(name, &bytes, &|| false) {
            Ok(document) => prop_assert!(!document.to_text().contains('\0')),
            Err(reason) => prop_assert!(!damage.is_empty() && !reason.is_empty(), "{}", reason),
        }
    }
}
