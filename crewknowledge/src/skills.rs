//! Skills, as the Agent Skills specification has them: a folder with a SKILL.md.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use crewcore::base::problem::{Located, Place, Problem, with_fix};
use crewcore::base::text::{excerpt, fits, nearest, quoted};
use crewcore::load::{Fields, parse_yaml, read_text, shown};
use crewcore::prompts;
use crewcore::values::knowledge::SkillSummary;
use crewdocs::Folder;

const FILE: &str = "SKILL.md";
const MAX_NAME_CHARS: usize = 64;
const MAX_DESCRIPTION_CHARS: usize = 1024;
const MAX_COMPATIBILITY_CHARS: usize = 500;
const MAX_FILES_LISTED: usize = 100;

#[derive(Clone)]
struct Skill {
    description: String,
    instructions: String,
    /// One that is written in the crew's own file has none.
    folder: Option<PathBuf>,
}

/// By name.
#[derive(Clone, Default)]
pub struct Skills(BTreeMap<String, Skill>);

impl Skills {
    /// Each entry is a skill's folder, a folder of those, or the text of a SKILL.md.
    pub fn read(entries: &[Located<String>], project: &Path, problems: &mut Vec<Problem>) -> Self {
        let mut skills = Self::default();
        for Located { value: entry, place } in entries {
            let found = if entry.trim_start().starts_with("---") {
                Vec::from_iter(parse(entry, None, place, problems))
            } else {
                let folders = folders_of(entry, project, place).map_err(|problem| problems.push(problem));
                folders.into_iter().flatten().filter_map(|folder| read_folder(folder, problems)).collect()
            };
            for (name, skill) in found {
                let is_another = |known: &Skill| known.instructions != skill.instructions;
                if skills.0.get(&name).is_some_and(is_another) {
                    problems.push(place.error(format!("two skills are named `{name}`"), "rename or remove one"));
                }
                skills.0.insert(name, skill);
            }
        }
        skills
    }

    /// An agent's own, in place of any of the crew's that have their names.
    pub fn over(self, shared: &Self) -> Self {
        Self(shared.0.clone().into_iter().chain(self.0).collect())
    }

    pub fn summaries(&self) -> Vec<SkillSummary> {
        self.0
            .iter()
            .map(|(name, skill)| SkillSummary { name: name.clone(), description: skill.description.clone() })
            .collect()
    }

    /// Its instructions, or another file of its folder. An error is for the model.
    pub fn load(&self, name: &str, file: Option<&str>) -> Result<String, String> {
        let Some((name, skill)) = self.0.get_key_value(name.trim()) else {
            let near = quoted(nearest(name, self.0.keys().map(String::as_str), 10));
            return Err(format!("There is no skill named `{}`. Your skills include {near}.", excerpt(name, 100)));
        };
        let folder = skill.folder.as_deref().map(Folder::open).transpose().map_err(|error| error.to_string())?;
        match (file.map(str::trim).filter(|file| !file.is_empty() && *file != FILE), folder) {
            (Some(file), Some(folder)) => folder.read(file),
            (Some(_), None) => Err(format!("The skill `{name}` has no other files.")),
            (None, folder) => {
                let files = folder.iter().flat_map(|folder| folder.walk(Path::new("."))).filter(|file| file != FILE);
                Ok(prompts::skill(name, &skill.instructions, &files.take(MAX_FILES_LISTED).collect::<Vec<_>>()))
            }
        }
    }
}

fn folders_of(entry: &str, project: &Path, place: &Place) -> Result<Vec<PathBuf>, Problem> {
    if entry.starts_with('@') {
        let fault = format!("the skill `{entry}` is in CrewAI's registry, so it is left out");
        return Err(place.warning(fault, "copy its folder into `skills/`, and name that"));
    }
    let folder = project.join(entry.trim_end_matches(FILE));
    if folder.join(FILE).is_file() {
        return Ok(vec![folder]);
    }
    let fix = "name a folder that has a SKILL.md, or a folder of those";
    let children = folder
        .read_dir()
        .map_err(|error| place.error(format!("the skills in `{entry}` cannot be read: {error}"), fix))?;
    let mut folders: Vec<_> =
        children.flatten().map(|child| child.path()).filter(|child| child.join(FILE).is_file()).collect();
    folders.sort();
    if folders.is_empty() { Err(place.warning(format!("there are no skills in `{entry}`"), fix)) } else { Ok(folders) }
}

fn read_folder(folder: PathBuf, problems: &mut Vec<Problem>) -> Option<(String, Skill)> {
    let file = folder.join(FILE);
    let text = read_text(&file).map_err(|problem| problems.push(problem)).ok()?;
    parse(&text, Some(folder), &Place::file(&shown(&file)), problems)
}

fn parse(text: &str, folder: Option<PathBuf>, place: &Place, problems: &mut Vec<Problem>) -> Option<(String, Skill)> {
    let lines: Vec<_> = text.trim_start().lines().collect();
    let is_a_rule = |line: &&str| line.trim_end() == "---";
    let Some(end) = lines.first().filter(|line| is_a_rule(line)).and_then(|_| lines[1..].iter().position(is_a_rule))
    else {
        problems.push(place.error(
            "a skill must start with its front matter",
            "put `name` and `description` between two lines of ---",
        ));
        return None;
    };
    let file = folder.as_ref().map_or("a skill's front matter".to_owned(), |folder| shown(&folder.join(FILE)));
    let quote =
        |problem| problems.push(with_fix(problem, "correct the YAML; a value with a colon needs quotes".to_owned()));
    let front_matter = parse_yaml(&file, &lines[..=end].join("\n")).map_err(quote).ok()?;
    let mut fields = Fields::of("a skill", "front matter", &front_matter, problems)?;
    let (name, description) = (fields.required("name"), fields.required("description"));
    let compatibility: Option<String> = fields.optional("compatibility");
    fields.node("license");
    fields.node("metadata");
    fields.warn_of("allowed-tools", "approves nothing here", "guard tools with `require_approval`");
    fields.finish_leniently();

    let (name, description) = (name.trim(), description.trim());
    let is_a_word =
        |word: &str| !word.is_empty() && word.bytes().all(|it| it.is_ascii_lowercase() || it.is_ascii_digit());
    let folder_name =
        folder.as_ref().and_then(|folder| Some(std::path::absolute(folder).ok()?.file_name()?.to_owned()));
    let rules = [
        (
            name.split('-').all(is_a_word) && name.len() <= MAX_NAME_CHARS,
            format!("a skill's `name` cannot be `{}`", excerpt(name, 80)),
            "use up to 64 small letters and digits, with single hyphens between them",
        ),
        (
            folder_name.is_none_or(|folder| folder == name),
            format!("the skill `{}` is in a folder of another name", excerpt(name, 80)),
            "give both the same name",
        ),
        (
            !description.is_empty() && fits(description, MAX_DESCRIPTION_CHARS),
            format!("a skill's `description` must have 1 to {MAX_DESCRIPTION_CHARS} characters"),
            "say what it does, and when to use it",
        ),
        (
            fits(compatibility.as_deref().unwrap_or_default(), MAX_COMPATIBILITY_CHARS),
            format!("a skill's `compatibility` may have {MAX_COMPATIBILITY_CHARS} characters"),
            "shorten it",
        ),
    ];
    problems.extend(rules.into_iter().find(|(holds, ..)| !holds).map(|(_, fault, fix)| place.error(fault, fix)));
    let instructions = lines[end + 2..].join("\n").trim().to_owned();
    Some((name.to_owned(), Skill { description: excerpt(description, MAX_DESCRIPTION_CHARS), instructions, folder }))
}
