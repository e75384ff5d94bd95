//! What the measurement loop needs of any load.

use std::time::Duration;

use anyhow::Result;

use super::{Stop, Tally};
use crate::model::work::Exit;

/// What a load's own processes have used so far.
#[derive(Clone, Debug, Default)]
pub struct Usage {
    pub pids: Vec<i32>,
    pub cpu_ns: u64,
    pub read_bytes: u64,
    pub written_bytes: u64,
    /// Dirty data that it deleted before it was written.
    pub cancelled_bytes: u64,
    pub calls: crate::model::work::Calls,
}

impl Usage {
    pub fn tally_since(&self, start: &Self, exit: Option<Exit>) -> Tally {
        let mut tally = Tally { exit, ..Tally::default() };
        tally.add(0, self.read_bytes - start.read_bytes, self.written_bytes - start.written_bytes);
        tally
    }
}

/// Called ten times a second while a load drains, with whether it [has answered](Generator::has_answered).
pub type Meanwhile<'a> = &'a mut dyn FnMut(bool) -> Result<()>;

pub trait Generator: Send {
    /// Unmeasured work, before each run of a load that ends by itself.
    fn prepare(&mut self, _: &Stop, _: Meanwhile<'_>) -> Result<()> {
        Ok(())
    }

    /// With `dry`, the load keeps its pace but issues no requests.
    fn start(&mut self, dry: bool) -> Result<()>;

    /// Called as a window opens or closes. A load that runs in other processes returns their usage.
    fn at_edge(&mut self, counting: bool) -> Option<Usage>;

    /// A process of iotoll's own that starts and reaps its programs.
    fn keeper_pid(&self) -> Option<i32> {
        None
    }

    /// Whether the flush around its runs is to cover remote file systems too.
    fn flushes_all(&self) -> bool {
        false
    }

    /// The CPU time of its own threads in this process.
    fn cpu_ns(&self) -> u64 {
        0
    }

    /// Waits for the load to end by itself, and returns whether it has.
    fn wait(&mut self, stop: &Stop, timeout: Duration) -> Result<bool>;

    /// Whether any of its threads has come back from the kernel since this was last asked.
    fn has_answered(&self) -> bool {
        true
    }

    /// Stops or pauses the load, and waits for it to drain.
    fn finish(&mut self, stop: &Stop, meanwhile: Meanwhile<'_>) -> Result<Tally>;
}
