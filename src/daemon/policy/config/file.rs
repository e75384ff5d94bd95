//! Reads TOML, and names the line and the key of a mistake.

use std::path::PathBuf;

use serde::de::{self, Deserialize, Deserializer};

pub fn path<'de, D: Deserializer<'de>>(deserializer: D) -> Result<PathBuf, D::Error> {
    let path = PathBuf::deserialize(deserializer)?;
    if path.as_os_str().is_empty() { Err(de::Error::custom("expected a path")) } else { Ok(path) }
}

pub fn some_path<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<PathBuf>, D::Error> {
    path(deserializer).map(Some)
}

#[derive(serde::Deserialize)]
struct Tables {
    #[serde(default)]
    probe: Vec<toml::Spanned<de::IgnoredAny>>,
}

fn line_after(before: &str) -> usize {
    before.matches('\n').count() + 1
}

/// For a mistake that shows only once the file which `key` names is opened.
pub fn place_of(key: &str, text: &str) -> String {
    let line = text.lines().position(|line| line.split('=').next().is_some_and(|name| name.trim() == key));
    format!("{}key `{key}`", line.map(|at| format!("line {}, ", at + 1)).unwrap_or_default())
}

pub fn read<T: de::DeserializeOwned>(text: &str) -> Result<T, String> {
    let explain = |error: &toml::de::Error, key: Option<&str>| {
        let before = error.span().and_then(|span| text.get(..span.start)).unwrap_or(text);
        // A mistake of syntax has no key yet, but usually follows one.
        let line = text[before.rfind('\n').map_or(0, |at| at + 1)..].split(['=', '\n']).next().unwrap_or_default();
        let key: String = key.unwrap_or(line.trim()).chars().take(60).collect();
        format!("line {}, key `{key}`: {}", line_after(before), error.message())
    };
    let document = toml::Deserializer::parse(text).map_err(|error| explain(&error, None))?;
    serde_path_to_error::deserialize(document).map_err(|error| {
        let key = error.path().iter().rev().find_map(|segment| match segment {
            serde_path_to_error::Segment::Map { key } => Some(key.as_str()),
            _ => None,
        });
        explain(error.inner(), key)
    })
}

/// The line on which each `[[probe]]` starts.
pub fn probe_lines(text: &str) -> Result<Vec<Option<usize>>, String> {
    let tables: Tables = read(text)?;
    Ok(tables.probe.iter().map(|table| text.get(..table.span().start).map(line_after)).collect())
}
