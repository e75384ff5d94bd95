//! The lines of `--setup` and `--cleanup`. A second shell runs the clean-up if iotoll ends without having begun it.

use std::io::Write;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, ensure};

use super::process::{self, Process};
use super::streams;
use crate::load::Stop;
use crate::model::Cpu;
use crate::model::choice::Setup;

/// Ctrl-C reaches every process of the terminal, and must not cut a clean-up short.
const SHIELD: &str = "trap '' HUP INT QUIT TERM";
const STAND_BY: &str = "while read -r line; do state=$line; done; [ \"$state\" = owed ] || exit 0";

pub struct Setups {
    cpus: Vec<Cpu>,
    /// The line, and the shell that stands by.
    cleanup: Option<(String, Child)>,
    is_owed: bool,
}

fn shielded(first: &str, line: &str) -> Result<Command> {
    let mut command = Command::new("/bin/sh");
    let script = format!("{SHIELD}; {first}; exec /bin/sh -c \"$1\" </dev/null");
    command.args(["-c", &script, "iotoll-cleanup", line]).stdout(streams::sink()?);
    Ok(command)
}

impl Setups {
    pub fn new(cleanup: Option<String>, cpus: Vec<Cpu>) -> Result<Self> {
        let guarded = |line: String| {
            let guard = shielded(STAND_BY, &line)?.stdin(Stdio::piped()).spawn().context("cannot guard --cleanup")?;
            anyhow::Ok((line, guard))
        };
        Ok(Self { cpus, cleanup: cleanup.map(guarded).transpose()?, is_owed: false })
    }

    fn owe(&mut self, is_owed: bool) {
        self.is_owed = is_owed;
        if let Some(pipe) = self.cleanup.as_mut().and_then(|(_, guard)| guard.stdin.as_mut()) {
            let _ = pipe.write_all(if is_owed { b"owed\n" } else { b"done\n" });
        }
    }

    pub fn set_up(&mut self, Setup { name, command }: &Setup, stop: &Stop) -> Result<()> {
        stop.check()?;
        // One that fails may have done half of its work.
        self.owe(true);
        process::run_line(&format!("--setup {name}"), command, &self.cpus, streams::sink()?, stop)
    }

    pub fn clean_up(&mut self) -> Result<()> {
        let Some((line, _)) = self.cleanup.as_ref().filter(|_| self.is_owed) else { return Ok(()) };
        let (line, process) = (line.clone(), Process::spawn(&mut shielded(":", line)?, &self.cpus));
        let process = process.context("cannot run --cleanup")?;
        self.owe(false);
        process.wait(&Stop::default(), Duration::MAX)?;
        let exit = process.reap()?;
        ensure!(exit.status == 0, "the command of --cleanup {exit}, so the last set-up may still hold: {line}");
        Ok(())
    }
}

impl Drop for Setups {
    fn drop(&mut self) {
        self.cleanup.iter_mut().for_each(|(_, guard)| _ = guard.wait());
    }
}
