//! Opens a saved result. Only its record is read: all the rest is computed again.

#[cfg(test)]
mod properties;
mod soundness;
mod upgrade;

use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail, ensure};
use serde::Deserialize;

use crate::model::RECORD_VERSION;
use crate::model::experiment::Experiment;
use crate::model::record::Record;
use crate::model::report::{FORMAT, FORMAT_VERSION};
use crate::model::units::{MIB, show_size};
use crate::model::watch::WatchRecord;
use serde_json::Value;

const MAX_BYTES: u64 = 256 * MIB;
const DAMAGED: &str = "it has no raw record, or a damaged one";
const FOREIGN: &str = "it is not a result of iotoll; name a file written by --save or --json";

#[derive(Deserialize)]
struct Header {
    format: Option<Value>,
    version: Option<Value>,
}

#[derive(Deserialize)]
struct Body<T> {
    record: T,
}

#[derive(Deserialize)]
struct RecordHeader {
    /// Version 1 had none.
    version: Option<u64>,
    kind: String,
}

fn record<T: serde::de::DeserializeOwned>(text: &str) -> Result<T> {
    Ok(serde_json::from_str::<Body<T>>(text).context(DAMAGED)?.record)
}

pub fn open(path: &Path) -> Result<Record> {
    File::open(path)
        .map_err(Into::into)
        .and_then(|file| read(&file))
        .with_context(|| format!("cannot open {}", path.display()))
}

pub fn read(file: &File) -> Result<Record> {
    let too_large = || anyhow!("it is over {}, which no result of iotoll is", show_size(MAX_BYTES));
    ensure!(file.metadata()?.len() <= MAX_BYTES, too_large());
    // A pipe or a device has no length to go by.
    let mut bytes = Vec::new();
    file.take(MAX_BYTES + 1).read_to_end(&mut bytes)?;
    ensure!(bytes.len() as u64 <= MAX_BYTES, too_large());
    parse(&bytes)
}

/// Windows editors add a byte order mark, and PowerShell's redirection writes UTF-16.
pub fn decode(bytes: &[u8]) -> std::borrow::Cow<'_, str> {
    encoding_rs::UTF_8.decode(bytes).0
}

pub fn parse(bytes: &[u8]) -> Result<Record> {
    let text = decode(bytes);
    ensure!(!text.trim().is_empty(), "it is empty; run the measurement again with --save");
    if !text.trim_start().starts_with('{') {
        let has_result = text.contains(r#""format""#) && text.contains(r#""iotoll_version""#);
        bail!(if has_result { "there is other text before its JSON; remove that" } else { FOREIGN });
    }
    let header: Header = serde_json::from_str(&text).map_err(|error| {
        // A cut inside a number is reported as a bad number.
        let is_cut = || serde_json::from_str::<Header>(&format!("{}0", text.trim_end())).is_err_and(|e| e.is_eof());
        match error.is_eof() || is_cut() {
            true => anyhow!("it is truncated at line {}; copy or save it again", error.line()),
            false => anyhow!("it is not valid JSON: {error}"),
        }
    })?;
    ensure!(header.format.is_some_and(|format| format == FORMAT), FOREIGN);
    let version = header.version.unwrap_or_default();
    match version.as_u64() {
        Some(version) if version > FORMAT_VERSION.into() => {
            bail!("it has format version {version}, and this iotoll reads up to {FORMAT_VERSION}; upgrade iotoll")
        }
        Some(1..) => {}
        _ => bail!("its version is {version} rather than a whole number from 1; use the file as iotoll wrote it"),
    }
    let RecordHeader { version, kind } = record(&text)?;
    let mut found = match version {
        None => upgrade::from_version_1(record(&text)?).context(DAMAGED)?,
        Some(RECORD_VERSION) if kind == "watch" => Record::Watch(record::<WatchRecord>(&text)?.into()),
        Some(RECORD_VERSION) => record::<Experiment>(&text)?.into(),
        Some(other) => {
            bail!("its record has version {other}, and this iotoll reads up to {RECORD_VERSION}; upgrade iotoll")
        }
    };
    soundness::check(&found).context("its raw record is damaged")?;
    if let Record::Experiment(experiment) = &mut found {
        experiment.mask_secrets();
    }
    Ok(found)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::analysis::{analyse, tests::mixed};
    use crate::measure::sim::World;

    fn saved() -> (Record, String) {
        let (record, mut bytes) = (World { runtime_s: 2, ..World::with(mixed()) }.record(0), Vec::new());
        let (report, record) = (analyse(&record), record.into());
        crate::render::json::write_result(&mut bytes, &report, &record).unwrap();
        (record, String::from_utf8(bytes).unwrap())
    }

    #[test]
    fn a_result_opens_whole_even_after_a_windows_editor() {
        let (record, text) = saved();
        let edited = format!("\u{feff}{}", text.replace('\n', "\r\n"));
        let utf16: Vec<u8> = edited.encode_utf16().flat_map(u16::to_le_bytes).collect();
        for bytes in [text.as_bytes(), edited.as_bytes(), &utf16] {
            assert_eq!(parse(bytes).unwrap(), record);
        }
    }

    #[test]
    fn each_kind_of_bad_file_is_named() {
        let (_, text) = saved();
        let cases = [
            ("", "it is empty"),
            (&text[..text.len() / 2], "it is truncated"),
            ("name,value\n", "not a result of iotoll"),
            (r#"{"fio version": "3.33"}"#, "not a result of iotoll"),
            (&text.replacen("\"version\": 1", "\"version\": 2", 1), "format version 2"),
            (&text.replacen("\"version\": 1", "\"version\": 1.0", 1), "its version is 1.0"),
            (&text.replacen("\"version\": 2", "\"version\": 3", 1), "its record has version 3"),
            (&format!("```json\n{text}```"), "other text before its JSON"),
            (&text.replacen("\"ops\": ", "\"ops\": -", 1)[..text.find("\"ops").unwrap() + 8], "it is truncated"),
            (&text.replace("\"own_cpu_ns\": ", "\"own_cpu_ns\": 9000000000000"), "a count is too large"),
            (r#"{"format": "iotoll", "version": 1}"#, "no raw record"),
            (&text.replace("\"point\": 0", "\"point\": 9"), "window 0 belongs to no point"),
        ];
        for (text, cause) in cases {
            let message = format!("{:#}", parse(text.as_bytes()).unwrap_err());
            assert!(message.contains(cause), "{message}");
        }
    }
}
