//! A victim: the user's program in the hogs' place.

use std::time::Duration;

use anyhow::{Result, bail};

use super::keeper::{Answer, Keeper, Order};
use crate::load::Stop;
use crate::model::Cpu;
use crate::model::work::Exit;

pub struct Victim {
    line: String,
    keeper: Keeper,
}

impl Victim {
    pub fn new(line: String, cpus: &[Cpu]) -> Result<Self> {
        Ok(Self { line, keeper: Keeper::with_input(cpus)? })
    }

    pub fn start(&mut self) -> Result<()> {
        self.keeper.start(&Order::Victim(self.line.clone()))
    }

    /// Whether the run has ended.
    pub fn wait(&self, stop: &Stop, timeout: Duration) -> Result<bool> {
        let Some(Answer { exit, .. }) = self.keeper.wait(stop, timeout)? else { return Ok(false) };
        let line = &self.line;
        match exit {
            Exit { status: 1.., .. } => bail!("the command of --victim {exit}; check that it works by itself: {line}"),
            Exit { left_running: 1.., .. } => bail!(
                "the command of --victim returned while its work went on in the background, which iotoll has ended; \
                 make it wait for that work: {line}"
            ),
            Exit { consumed_stdin: true, .. } => bail!(
                "the command of --victim used up standard input, which is a pipe, so it cannot do the same work \
                 again; redirect the input from a file: {line}"
            ),
            _ => Ok(true),
        }
    }
}
