//! A command line with a job file, or a flag that only fio has. All of its workload is read with fio's meanings.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};
use clap::error::{ContextKind, ErrorKind};
use clap::{Command, CommandFactory, Parser};

use super::job::JobFlags;
use crate::commands::job::{Source, is_job_file, is_option};
use crate::model::units::parse_duration_ns;
use crate::model::{Outcome, UsageError};

/// These can stand alone, so a word after one is its value only if that is 0 or 1.
const SWITCHES: &str = "buffered direct time_based group_reporting new_group stonewall wait_for_previous thread \
    norandommap refill_buffers zero_buffers exitall end_fsync hipri sqthread_poll fixedbufs registerfiles minimal readonly \
    overwrite unlink create_on_open fsync_on_close invalidate append-terse warnings-fatal";

/// The flags that stay iotoll's own.
#[derive(Parser)]
#[command(
    name = "iotoll",
    about = "With a job file, or a flag that only fio has, the line has fio's meanings",
    max_term_width = 100
)]
struct Own {
    #[command(flatten)]
    flags: JobFlags,
}

#[derive(Debug, Default, PartialEq)]
pub struct FioLine {
    settings: Vec<(String, String)>,
    job_files: Vec<PathBuf>,
    own: Vec<OsString>,
    /// What only fio would take, and a flag of iotoll's that cannot stand beside it.
    clash: Option<(String, String)>,
}

/// fio's flags can also have one dash.
fn flag(word: &OsString) -> Option<(&str, Option<&str>)> {
    let word = word.to_str()?;
    let flag = word.strip_prefix('-')?;
    let flag = flag.strip_prefix('-').unwrap_or(flag);
    let (name, value) = flag.split_once('=').map_or((flag, None), |(name, value)| (name, Some(value)));
    (word.starts_with("--") || is_option(name) || name == "section").then_some((name, value))
}

fn is_only_fios(word: &OsString, cli: &Command) -> bool {
    let Some((name, value)) = flag(word).filter(|&(name, _)| is_option(name)) else { return false };
    let has_one_dash = !word.as_encoded_bytes().starts_with(b"--");
    match (takes_value(cli, name), value) {
        (None, _) | (Some(false), Some(_)) => true,
        _ => has_one_dash || name == "sync" && matches!(value, Some("0" | "1" | "none")),
    }
}

/// Beside fio's flags its name is enough, so that a damaged one gets its error and is not read as data.
fn names_job_file(word: &OsString, has_fios_flags: bool) -> bool {
    let path = Path::new(word);
    let has_usual_name = path.extension().is_some_and(|end| ["fio", "ini", "job"].iter().any(|usual| end == *usual));
    has_fios_flags && (word == "-" || has_usual_name && !path.is_dir()) || is_job_file(path)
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
        let flags = || words.iter().take_while(|&word| word != "--");
        // Most lines can be told apart without building the parser.
        flags().find(|word| flag(word).map_or_else(|| is_job_file(word.as_ref()), |(name, _)| is_option(name)))?;
        let cli = Some(cli()).filter(|cli| cli.find_subcommand(&words[0]).is_none())?;
        let cause = flags().find(|word| is_only_fios(word, &cli)).and_then(flag).map(|(name, _)| format!("--{name}"));
        let (mut line, foreign) = Self::sort(words, &cli, cause.is_some());
        let cause = cause.or_else(|| Some(line.job_files.first()?.display().to_string()))?;
        line.clash = foreign.map(|flag| (cause, flag));
        line.settle_runtime();
        Some(line)
    }

    /// Parts fio's words from iotoll's. Also returns the first flag that only iotoll's own workloads have.
    fn sort(words: &[OsString], cli: &Command, has_fios_flags: bool) -> (Self, Option<String>) {
        let own = Own::command();
        let mut line = Self { own: vec!["iotoll".into()], ..Self::default() };
        let mut foreign = None;
        let mut rest = words.iter().peekable();
        while let Some(word) = rest.next() {
            let Some((name, value)) = flag(word) else {
                match names_job_file(word, has_fios_flags) {
                    true => line.job_files.push(word.into()),
                    false => line.own.push(word.clone()),
                }
                continue;
            };
            let own_takes_value = takes_value(&own, name).or((name == "help").then_some(false));
            if name.is_empty() {
                line.own.extend([word].into_iter().chain(&mut rest).cloned());
            } else if let Some(takes_value) = own_takes_value.filter(|_| name != "runtime") {
                let is_long = word.as_encoded_bytes().starts_with(b"--");
                line.own.push(if is_long { word.clone() } else { format!("-{}", word.display()).into() });
                line.own.extend(rest.next_if(|_| takes_value && value.is_none()).cloned());
            } else if let Some(takes_value) = takes_value(cli, name).filter(|_| !is_option(name)) {
                foreign.get_or_insert(name.to_owned());
                rest.next_if(|_| takes_value && value.is_none());
            } else {
                let is_switch = SWITCHES.split_whitespace().any(|switch| switch == name);
                let is_value = |next: &&OsString| flag(next).is_none() && (!is_switch || *next == "0" || *next == "1");
                let value = value.map(Into::into).or_else(|| rest.next_if(is_value).map(|next| next.to_string_lossy()));
                line.settings.push((name.to_owned(), value.unwrap_or_default().into_owned()));
            }
        }
        (line, foreign)
    }

    /// The longest `--runtime` is the measurement's. Among several jobs, each is also its own job's.
    fn settle_runtime(&mut self) {
        let runtimes = self.settings.iter().filter(|(name, _)| name == "runtime").map(|(_, value)| value);
        let longest = runtimes.max_by_key(|value| parse_duration_ns(value).unwrap_or(u64::MAX));
        self.own.splice(1..1, longest.map(|value| format!("--runtime={value}").into()));
        if self.job_files.is_empty() && self.settings.iter().filter(|(name, _)| name == "name").count() < 2 {
            self.settings.retain(|(name, _)| name != "runtime");
        }
        // iotoll's times can have a fraction, and fio's cannot.
        for (_, value) in self.settings.iter_mut().filter(|(name, _)| name == "runtime") {
            if let Ok(ns) = parse_duration_ns(value) {
                *value = format!("{}us", ns / 1000);
            }
        }
    }

    pub fn run(mut self) -> Result<Outcome> {
        if let Some((fios, own)) = self.clash {
            bail!(UsageError(format!(
                "{fios} is fio's, so this line has fio's meanings, and fio has no --{own}; spell the whole workload as \
                 fio does, or as iotoll does"
            )));
        }
        ensure!(self.job_files.len() < 2, UsageError("iotoll runs one job file at a time".to_owned()));
        let mut flags = Own::try_parse_from(self.own).unwrap_or_else(|error| error.exit()).flags;
        if let Some(file) = flags.directory.take_if(|target| target.exists() && !target.is_dir()) {
            self.settings.insert(0, ("filename".to_owned(), file.to_string_lossy().replace(':', "\\:")));
        }
        flags.run(&Source { flags: self.settings, file: self.job_files.pop() }, None)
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
    fn one_dash_is_as_good_as_two() {
        let typed = "-direct=1 -iodepth 8 -thread -rw=randread -runtime=5 -section=x -name=x";
        assert_eq!(find(typed).unwrap(), find(&typed.replace('-', "--")).unwrap());
        assert_eq!(find("-bs=4k -v").unwrap().own, ["iotoll", "-v"]);
    }

    #[test]
    fn a_job_file_is_run_unless_it_is_the_value_of_a_flag() {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, "[j]\nrw=read\n").unwrap();
        let with_file = |line: &str| find(&line.replace('@', file.path().to_str().unwrap()));
        for line in ["--startdelay 1 @", "@", "@ --bs 4k /data", "--time_based @", "--json @"] {
            assert_eq!(with_file(line).unwrap().job_files, [file.path()], "{line}");
        }
        assert!(with_file("--name=x --filename @").unwrap().job_files.is_empty());
        assert_eq!([with_file("/data --save @"), with_file("sweep @")], [None, None]);
        assert_eq!(find("--startdelay 1 gone.ini").unwrap().job_files, [Path::new("gone.ini")]);
    }

    #[test]
    fn each_of_several_jobs_keeps_its_runtime() {
        let line = find("--name=a --runtime=1.5 --name=b --runtime=8").unwrap();
        assert_eq!(line.own, ["iotoll", "--runtime=8"]);
        assert_eq!([&line.settings[1].1, &line.settings[3].1], ["1500000us", "8000000us"]);
    }

    #[test]
    fn values_go_with_their_flags_and_the_rest_stays_iotolls() {
        let line = find("measure --name x --time_based /data --direct 1 --bs=4k --runtime 3 --json").unwrap();
        let settings = [("name", "x"), ("time_based", ""), ("direct", "1"), ("bs", "4k")];
        assert_eq!(line.settings, settings.map(|(name, value)| (name.to_owned(), value.to_owned())));
        assert_eq!(line.own, ["iotoll", "--runtime=3", "/data", "--json"]);
        assert_eq!(find("--rate-iops 5 --buffered=0").unwrap().clash, Some(("--buffered".into(), "rate-iops".into())));
    }
}
