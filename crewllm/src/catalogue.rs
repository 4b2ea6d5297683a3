//! What is published about hosted models. The table is searched where it lies, so that it costs no time at start-up.

use std::cmp::Ordering;

use crewcore::spec::Price;
use crewcore::values::usage::Usage;
use jiff::civil::Date;

const TABLE: &str = include_str!("catalogue.tsv");
/// How long before a model's end its users are warned.
const NOTICE_DAYS: i32 = 90;

#[derive(Clone, Copy, Default)]
pub(crate) struct Entry {
    pub context_window: Option<u32>,
    pub output_limit: Option<u32>,
    pub has_vision: Option<bool>,
    pub end: Option<Date>,
    pub tariff: Option<Tariff>,
}

/// What a model's tokens cost.
#[derive(Clone, Copy)]
pub struct Tariff {
    usual: Price,
    /// The price of the whole of a request whose prompt has more tokens than this.
    long_prompt: Option<(u64, Price)>,
}

impl Tariff {
    pub fn cost_of(&self, usage: &Usage) -> f64 {
        match self.long_prompt {
            Some((tokens, price)) if usage.prompt_tokens > tokens => price.of(usage),
            _ => self.usual.of(usage),
        }
    }
}

/// `provider` is its first prefix.
pub(crate) fn find(provider: &str, model: &str) -> Option<Entry> {
    let model = model.to_lowercase();
    let own = row(&format!("{provider}/{}", model.trim_start_matches("models/")));
    // OpenRouter passes on the makers' prices, and writes the versions of Claude with a dot.
    let makers = || match model.split_once('/').filter(|_| provider == "openrouter")? {
        ("anthropic", name) => row(&format!("anthropic/{}", name.replace('.', "-"))),
        ("google", name) => row(&format!("gemini/{name}")),
        ("x-ai", name) => row(&format!("xai/{name}")),
        _ => row(&model),
    };
    own.or_else(makers).map(Entry::of)
}

/// The cells after `name`, by bisection of the sorted lines.
fn row(name: &str) -> Option<&'static str> {
    let mut lines = TABLE;
    while !lines.is_empty() {
        let middle = lines.floor_char_boundary(lines.len() / 2);
        let (before, from_line) = lines.split_at(lines[..middle].rfind('\n').map_or(0, |end| end + 1));
        let (line, after) = from_line.split_once('\n').unwrap_or((from_line, ""));
        let (found, cells) = line.trim_end().split_once('\t').unwrap_or((line, ""));
        match name.cmp(found) {
            Ordering::Less => lines = before,
            Ordering::Equal => return Some(cells),
            Ordering::Greater => lines = after,
        }
    }
    None
}

impl Entry {
    fn of(row: &str) -> Self {
        let cells: Vec<_> = row.split('\t').collect();
        let cell = |index: usize| cells.get(index).copied().unwrap_or_default();
        let long_prompt = cell(5).parse().ok().zip(price(cell(6)));
        Self {
            context_window: cell(0).parse().ok(),
            output_limit: cell(1).parse().ok(),
            has_vision: Some(cell(2) == "y").filter(|_| !cell(2).is_empty()),
            end: cell(3).parse().ok(),
            tariff: price(cell(4)).map(|usual| Tariff { usual, long_prompt }),
        }
    }

    /// What to say of a model that has ended or soon will.
    pub fn notice_of_end(&self) -> Option<String> {
        let end = self.end?;
        let today = jiff::tz::Offset::UTC.to_datetime(jiff::Timestamp::now()).date();
        match (end - today).get_days() {
            ..0 => Some(format!("was due to end on {end}")),
            0..=NOTICE_DAYS => Some(format!("ends on {end}")),
            _ => None,
        }
    }
}

fn price(cell: &str) -> Option<Price> {
    let mut prices = cell.split(',').map(|price| price.parse().ok());
    let mut next = || prices.next().flatten();
    Some(Price { input: next()?, output: next()?, cached_input: next(), cache_write: next() })
}
