//! A command line with a flag that only fio has. All of its workload is read with fio's meanings.

use std::ffi::OsString;

use anyhow::{Result, bail};
use clap::error::{ContextKind, ErrorKind};
use clap::{Command, CommandFactory, Parser};

use super::job::JobFlags;
use crate::commands::job::{Source, is_option};
use crate::model::{Outcome, UsageError};

/// These can stand alone, so a word after one is its value only if that is 0 or 1.
const SWITCHES: &str = "buffered direct time_based group_reporting new_group stonewall wait_for_previous thread \
    norandommap refill_buffers zero_buffers exitall end_fsync hipri sqthread_poll fixedbufs registerfiles minimal readonly";

/// The flags that stay iotoll's own.
#[derive(Parser)]
#[command(
    name = "iotoll",
    about = "With a flag that only fio has, the line is read as a job file",
    max_term_width = 100
)]
struct Own {
    #[command(flatten)]
    flags: JobFlags,
}

#[derive(Debug, PartialEq)]
pub struct FioLine {
    settings: Vec<(String, String)>,
    own: Vec<OsString>,
    /// A flag that only fio has, and one of iotoll's that cannot stand beside it.
    clash: Option<(String, String)>,
}

fn flag(word: &OsString) -> Option<(&str, Option<&str>)> {
    let flag = word.to_str()?.strip_prefix("--")?;
    Some(flag.split_once('=').map_or((flag, None), |(name, value)| (name, Some(value))))
}

/// `None` if it has no such flag, or else whether that takes a value.
fn takes_value(command: &Command, name: &str) -> Option<bool> {
    command.get_arguments().find(|arg| arg.get_long() == Some(name)).map(|arg| arg.get_action().takes_values())
}

/// For a flag of fio's beside a command that does not read them. The parser would suggest an unrelated flag.
pub fn misplaced(error: &clap::Error) -> Option<UsageError> {
    let word = error.get(ContextKind::InvalidArg).filter(|_| error.kind() == ErrorKind::UnknownArgument)?.to_string();
    let name = word.strip_prefix("--").filter(|name| is_option(name))?;
    Some(UsageError(format!(
        "--{name} is a flag of fio's, and this command does not have it; see its --help, or give fio's flags to plain \
         `iotoll`, or in a file to `iotoll job`"
    )))
}

impl FioLine {
    /// `words` are those after the program's name, and `cli` is its whole command line.
    pub fn find(words: &[OsString], cli: impl FnOnce() -> Command) -> Option<Self> {
        let words = words.strip_prefix(&["measure".into()]).unwrap_or(words);
        let flags =
            || words.iter().take_while(|&word| word != "--").filter_map(flag).filter(|(name, _)| is_option(name));
        let cli = flags().next().map(|_| cli()).filter(|cli| cli.find_subcommand(&words[0]).is_none())?;
        let (cause, _) = flags().find(|&(name, value)| match (takes_value(&cli, name), value) {
            (None, _) | (Some(false), Some(_)) => true,
            _ => name == "sync" && matches!(value, Some("0" | "1" | "none")),
        })?;
        let (own, mut rest) = (Own::command(), words.iter().peekable());
        let mut line = Self { settings: Vec::new(), own: vec!["iotoll".into()], clash: None };
        while let Some(word) = rest.next() {
            match flag(word).filter(|&(name, _)| takes_value(&own, name).is_none() && name != "help") {
                None => line.own.push(word.clone()),
                Some(("", _)) => line.own.extend([word].into_iter().chain(&mut rest).cloned()),
                Some((name, _)) if !is_option(name) && takes_value(&cli, name).is_some() => {
                    line.clash.get_or_insert((cause.to_owned(), name.to_owned()));
                }
                Some((name, value)) => {
                    let is_switch = SWITCHES.split_whitespace().any(|switch| switch == name);
                    let is_value =
                        |next: &&OsString| flag(next).is_none() && (!is_switch || *next == "0" || *next == "1");
                    let value =
                        value.map(Into::into).or_else(|| rest.next_if(is_value).map(|next| next.to_string_lossy()));
                    line.settings.push((name.to_owned(), value.unwrap_or_default().into_owned()));
                }
            }
        }
        Some(line)
    }

    pub fn run(mut self) -> Result<Outcome> {
        if let Some((fios, own)) = self.clash {
            bail!(UsageError(format!(
                "--{fios} is fio's, so this line has fio's meanings, and fio has no --{own}; spell the whole workload as \
                 fio does, or as iotoll does"
            )));
        }
        let mut flags = Own::try_parse_from(self.own).unwrap_or_else(|error| error.exit()).flags;
        if let Some(file) = flags.directory.take_if(|target| target.exists() && !target.is_dir()) {
            self.settings.insert(0, ("filename".to_owned(), file.to_string_lossy().replace(':', "\\:")));
        }
        flags.run(&Source::Flags(self.settings), None)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn find(line: &str) -> Option<FioLine> {
        FioLine::find(&Vec::from_iter(line.split(' ').map(OsString::from)), crate::cli::Cli::command)
    }

    #[test]
    fn a_line_of_iotolls_own_flags_keeps_its_meaning() {
        let lines = [
            "--rw=write --bs=4k --size=1m --runtime=5 --fdatasync=1",
            "/a --buffered --rate-iops 5",
            "--ioengine=sync",
        ];
        for line in lines.into_iter().chain(["run -- fio --direct=1", "sweep --direct=1", "-- --direct=1", "--drect=1"])
        {
            assert_eq!(find(line), None, "{line}");
        }
    }

    #[test]
    fn values_go_with_their_flags_and_the_rest_stays_iotolls() {
        let line = find("measure --name x --time_based /data --direct 1 --bs=4k --runtime 3 --json").unwrap();
        let settings = [("name", "x"), ("time_based", ""), ("direct", "1"), ("bs", "4k")];
        assert_eq!(line.settings, settings.map(|(name, value)| (name.to_owned(), value.to_owned())));
        assert_eq!(line.own, ["iotoll", "/data", "--runtime", "3", "--json"]);
        assert_eq!(find("--rate-iops 5 --buffered=0").unwrap().clash, Some(("buffered".into(), "rate-iops".into())));
    }
}
