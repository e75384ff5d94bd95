//! From the lines of a job file, and of those that it includes, to sections of settings.

use std::fmt;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use anyhow::{Context, Result, anyhow, bail, ensure};

use crate::model::UsageError;
use crate::model::units::MIB;

/// For a file together with all that it includes.
pub const MAX_BYTES: u64 = MIB;
const MAX_INCLUDES: usize = 16_384;
const MAX_DEPTH: usize = 32;

#[derive(Clone, Debug)]
pub enum Place {
    Line(Rc<Path>, usize),
    CommandLine,
}

impl Place {
    pub fn error(&self, reason: impl fmt::Display) -> anyhow::Error {
        anyhow!(UsageError(match self {
            Self::Line(file, line) => format!("{}:{line}: {reason}", file.display()),
            Self::CommandLine => reason.to_string(),
        }))
    }
}

#[derive(Clone, Debug)]
pub struct Setting {
    pub name: String,
    /// Empty for a switch that stands alone.
    pub value: String,
    pub place: Place,
}

/// Text from the file, cut to what a message can carry.
pub fn quoted(text: &str) -> String {
    text.char_indices().nth(60).map_or(text.to_owned(), |(end, _)| format!("{}...", &text[..end]))
}

impl Setting {
    pub fn error(&self, reason: impl fmt::Display) -> anyhow::Error {
        let dashes = if matches!(self.place, Place::CommandLine) { "--" } else { "" };
        let value = if self.value.is_empty() { String::new() } else { format!("={}", quoted(&self.value)) };
        self.place.error(format!("{dashes}{}{value}: {reason}", quoted(&self.name)))
    }
}

#[derive(Debug)]
pub struct Section {
    pub name: String,
    pub place: Place,
    pub settings: Vec<Setting>,
}

impl Section {
    pub fn is_global(&self) -> bool {
        self.name.starts_with("global")
    }
}

pub enum Line<'a> {
    Section(&'a str),
    Include(&'a str),
    Setting(&'a str, &'a str),
}

fn unquoted(value: &str) -> &str {
    let value = value.trim();
    ['"', '\''].into_iter().find_map(|quote| value.strip_prefix(quote)?.strip_suffix(quote)).unwrap_or(value)
}

/// Each line that says something, with its number.
pub fn lines(text: &str) -> impl Iterator<Item = (usize, Result<Line<'_>, &'static str>)> {
    let bare = text
        .lines()
        .flat_map(|line| line.trim_end_matches('\r').split('\r'))
        .map(|line| line.split([';', '#']).next().unwrap_or_default().trim());
    (1..).zip(bare).filter(|(_, line)| !line.is_empty()).map(|(number, line)| {
        let parsed = match (line.strip_prefix('['), line.split_once(char::is_whitespace)) {
            (Some(rest), _) => match rest.strip_suffix(']').map(str::trim) {
                None | Some("") => Err("expected a section's name between [ and ]"),
                Some(name) => Ok(Line::Section(name)),
            },
            (_, Some(("include", file))) => Ok(Line::Include(unquoted(file))),
            _ => {
                let (name, value) = line.split_once('=').unwrap_or((line, ""));
                Ok(Line::Setting(name.trim(), unquoted(value)))
            }
        };
        (number, parsed)
    })
}

#[derive(Default)]
struct Reader {
    sections: Vec<Section>,
    /// The files that are being read, the outermost first.
    open: Vec<PathBuf>,
    bytes: u64,
    includes: usize,
}

impl Reader {
    fn text(&mut self, path: &Path) -> Result<String> {
        let mut bytes = Vec::new();
        std::fs::File::open(path)?.take(MAX_BYTES + 1).read_to_end(&mut bytes)?;
        self.bytes += bytes.len() as u64;
        ensure!(self.bytes <= MAX_BYTES, UsageError("a job file, with what it includes, can be at most 1 MiB".into()));
        Ok(encoding_rs::UTF_8.decode(&bytes).0.into_owned())
    }

    fn include(&mut self, path: &Path) -> Result<String> {
        let real = path.canonicalize()?;
        self.includes += 1;
        // Opening a FIFO would block.
        ensure!(real.is_file(), "it is not a regular file");
        ensure!(!self.open.contains(&real), "the includes form a cycle");
        ensure!(self.open.len() < MAX_DEPTH, "includes can be at most {MAX_DEPTH} deep");
        ensure!(self.includes <= MAX_INCLUDES, "there can be at most {MAX_INCLUDES} includes");
        self.open.push(real);
        self.text(path)
    }

    fn parse(&mut self, path: &Path, text: &str) -> Result<()> {
        let file: Rc<Path> = path.into();
        for (number, line) in lines(text) {
            let place = Place::Line(file.clone(), number);
            match (line.map_err(|reason| place.error(reason))?, self.sections.last_mut()) {
                (Line::Section(_), _) if self.open.len() > 1 => {
                    bail!(place.error("an included file cannot have sections"))
                }
                (Line::Section(name), _) => {
                    self.sections.push(Section { name: name.into(), place, settings: Vec::new() })
                }
                (_, None) => {
                    bail!(place.error("expected a section such as [global] or [job] first; is this a job file?"))
                }
                (Line::Setting(name, value), Some(section)) => {
                    section.settings.push(Setting { name: name.into(), value: value.into(), place });
                }
                (Line::Include(name), _) => {
                    let path = path.with_file_name(name);
                    let failed = |error| place.error(format!("cannot include {}: {error}", quoted(name)));
                    let text = self.include(&path).map_err(failed)?;
                    self.parse(&path, &text)?;
                    self.open.pop();
                }
            }
        }
        Ok(())
    }
}

/// `-` is standard input.
pub fn read(path: &Path) -> Result<Vec<Section>> {
    let source = if path == "-" { Path::new("/dev/stdin") } else { path };
    let mut reader = Reader { open: vec![source.canonicalize().unwrap_or_default()], ..Reader::default() };
    let text = reader.text(source).with_context(|| format!("cannot read {}", path.display()))?;
    reader.parse(path, &text).map(|()| reader.sections)
}
