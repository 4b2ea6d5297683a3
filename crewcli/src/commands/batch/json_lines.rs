//! A file of JSON lines, read a line at a time, so that it may be a pipe.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

use crewcore::base::json::parse_object;
use crewcore::base::problem::{Place, Problem};
use crewkit::Inputs;
use encoding_rs_io::DecodeReaderBytesBuilder;

use crate::exit::Stop;

const MAX_LINE_BYTES: usize = 16 * 1024 * 1024;

type Line = Result<Inputs, Problem>;

/// The object on each line that is not blank. A message never quotes its line, which may hold a secret.
pub fn placed_lines(path: &Path) -> Result<impl Iterator<Item = (Place, Line)> + Send + use<>, Stop> {
    let shown = path.display().to_string();
    let file = File::open(path)
        .and_then(|file| if path.is_dir() { Err(io::ErrorKind::IsADirectory.into()) } else { Ok(file) });
    let file = file.map_err(|error| Stop::usage(format!("cannot read {shown}: {error}\n  fix: check --each")))?;
    let mut reader = BufReader::new(DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(file));
    let mut is_broken = false;
    let read = move |number| {
        let place = Place::file(&shown).at_line(number);
        let mut line = Vec::new();
        let fault = |reason: String| {
            Some(Some((place.clone(), Err(place.error(reason, "write one JSON object on each line, in UTF-8")))))
        };
        match reader.by_ref().take(MAX_LINE_BYTES as u64 + 1).read_until(b'\n', &mut line) {
            _ if is_broken => None,
            Ok(0) => None,
            Ok(length) if length > MAX_LINE_BYTES => {
                is_broken = !line.ends_with(b"\n") && reader.skip_until(b'\n').is_err();
                fault(format!("this line is longer than the limit of {} MiB", MAX_LINE_BYTES >> 20))
            }
            Ok(_) if line.trim_ascii().is_empty() => Some(None),
            Ok(_) => match serde_json::from_slice::<Inputs>(&line)
                .and_then(|_| parse_object(&String::from_utf8_lossy(&line)))
            {
                Ok(inputs) => Some(Some((place, Ok(inputs)))),
                Err(error) => fault(format!("this line is not a JSON object (at column {})", error.column())),
            },
            Err(error) => {
                is_broken = true;
                fault(format!("cannot read this line: {error}"))
            }
        }
    };
    Ok((1..).map_while(read).flatten())
}
