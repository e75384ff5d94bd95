//! The metrics in a file, for node_exporter's textfile collector.
//!
//! A process of its own writes it. A thread that a dead disk held in the kernel would keep the daemon from ending.

use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use crossbeam_channel::{Receiver, RecvTimeoutError, Sender};

use super::shared::{Shared, log};
use crate::model::plan::SaveTo;
use crate::model::status::Scraper;
use crate::serve::Source;
use crate::store::{Destination, Form};
use crate::{load, render};

pub const SUBCOMMAND: &str = "__textfile";
const PERIOD: Duration = Duration::from_secs(10);

/// A note for the log, or an error.
type Answer = Result<Option<String>, String>;

/// A mistyped name must not cost anybody a file. A disk that is full for now is no mistake.
pub fn check(to: &SaveTo) -> Result<()> {
    let space = rustix::fs::statvfs(Path::new(".").join(to.path.parent().unwrap_or(&to.path)));
    let is_full =
        space.is_ok_and(|space| space.f_bavail == 0 && space.f_blocks > 0 || space.f_favail == 0 && space.f_files > 0);
    // It is no mistake of usage, which would keep systemd from trying again.
    Destination::new(to, Form::Metrics, [])
        .map(drop)
        .or_else(|error| if is_full { Ok(()) } else { Err(anyhow!("{error:#}")) })
}

/// The helper's main function. Each line of input is the metrics as a JSON string, and gets an [`Answer`].
pub fn serve(path: PathBuf, force: bool) -> Result<()> {
    let _ = rustix::thread::set_name(c"iotoll-textfile");
    let to = SaveTo { path, force };
    for line in std::io::stdin().lines() {
        let text: String = serde_json::from_str(&line?)?;
        let written = Destination::new(&to, Form::Metrics, [])
            .and_then(|file| file.write(true, |out| out.write_all(text.as_bytes())));
        let answer: Answer = written.map_err(|error| format!("{error:#}"));
        writeln!(std::io::stdout(), "{}", serde_json::to_string(&answer)?)?;
    }
    Ok(())
}

/// The helper ends when its input closes, once it has finished the file that it is writing.
struct Writer {
    to: SaveTo,
    texts: Sender<String>,
    answers: Receiver<Answer>,
    is_waiting: bool,
}

impl Writer {
    fn start(to: SaveTo) -> Result<Self> {
        let mut command = load::helper_command(SUBCOMMAND);
        command.arg(&to.path).args(to.force.then_some("force"));
        std::os::unix::process::CommandExt::process_group(&mut command, 0);
        let child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn();
        let (child, (texts, queued), (answer, answers)) = (
            child.context("cannot start the textfile's writer")?,
            crossbeam_channel::unbounded(),
            crossbeam_channel::unbounded(),
        );
        super::spawn("textfile-pipe", move || converse(child, &queued, &answer))?;
        Ok(Self { to, texts, answers, is_waiting: false })
    }
}

fn converse(mut child: Child, texts: &Receiver<String>, answers: &Sender<Answer>) {
    let (mut input, output) = child.stdin.take().zip(child.stdout.take()).expect("both are piped");
    let mut lines = BufReader::new(output).lines();
    texts.iter().try_for_each(|text| {
        writeln!(input, "{}", serde_json::Value::from(text)).ok()?;
        answers.send(serde_json::from_str(&lines.next()?.ok()?).ok()?).ok()
    });
    drop(input);
    let _ = child.wait();
}

fn write(writer: &mut Option<Writer>, to: SaveTo, shared: &Shared) -> Result<Option<String>> {
    let name = to.path.display().to_string();
    let own = match writer.take().filter(|writer| writer.to == to) {
        Some(kept) => writer.insert(kept),
        None => writer.insert(Writer::start(to)?),
    };
    if !std::mem::replace(&mut own.is_waiting, true) {
        let _ = own.texts.send(render::metrics::text(&shared.scrape(Scraper::Textfile)));
    }
    match shared.stop.receive(&own.answers, load::Stalled::NOTICE)? {
        Ok(answer) => {
            own.is_waiting = false;
            answer.map_err(anyhow::Error::msg)
        }
        Err(RecvTimeoutError::Timeout) => Err(anyhow!("cannot write {name}: its file system does not answer")),
        Err(RecvTimeoutError::Disconnected) => {
            *writer = None;
            Err(anyhow!("cannot write {name}: its writer was ended"))
        }
    }
}

pub fn run(shared: &Shared) {
    let (mut writer, mut was_failing) = (None, false);
    loop {
        let written = shared.settings().textfile().map_or(Ok(None), |to| write(&mut writer, to, shared));
        match &written {
            Ok(note) => note.iter().for_each(|note| log(note)),
            Err(error) if !was_failing && !shared.stop.is_requested() => log(&format!("{error:#}")),
            Err(_) => {}
        }
        was_failing = written.is_err();
        if shared.stop.sleep(PERIOD).is_err() {
            return;
        }
    }
}
