//! A command of `versus`. Nobody wants its work for its own sake, so unlike that of `run` it ends when iotoll does.

use std::time::Duration;

use anyhow::{Result, bail};

use super::keeper::{Answer, Keeper, Order};
use super::streams;
use super::tree::Tree;
use crate::load::{Generator, Meanwhile, Stop, Tally, Usage};
use crate::model::Cpu;
use crate::model::work::{Exit, Wrapped};

pub struct Rival {
    wrapped: Wrapped,
    keeper: Keeper,
    tree: Tree,
    at_start: Usage,
    exit: Option<Exit>,
}

impl Rival {
    pub fn new(wrapped: Wrapped, cpus: &[Cpu]) -> Result<Self> {
        let keeper = Keeper::with_output(cpus, streams::sink()?)?;
        let tree = Tree::below(keeper.pid());
        Ok(Self { wrapped, keeper, tree, at_start: Usage::default(), exit: None })
    }
}

impl Generator for Rival {
    fn prepare(&mut self, stop: &Stop, _: Meanwhile<'_>) -> Result<()> {
        self.tree.reaped_ns = self.keeper.prepare(self.wrapped.prepare.as_deref(), stop)?.reaped_ns;
        self.tree.disown_all();
        Ok(())
    }

    fn start(&mut self, _: bool) -> Result<()> {
        self.at_start = self.tree.latest().clone();
        self.keeper.start(&Order::Rival(self.wrapped.words.clone()))
    }

    fn at_edge(&mut self, _: bool) -> Option<Usage> {
        Some(self.tree.usage(None))
    }

    fn keeper_pid(&self) -> Option<i32> {
        Some(self.keeper.pid())
    }

    fn flushes_all(&self) -> bool {
        self.wrapped.sync
    }

    fn wait(&mut self, stop: &Stop, timeout: Duration) -> Result<bool> {
        let Some(Answer { exit, reaped_ns, complaint }) = self.keeper.wait(stop, timeout)? else { return Ok(false) };
        if exit.status != 0 {
            // Ctrl-C reaches the command too, and may be noticed there first.
            stop.sleep(Duration::from_millis(50))?;
            let reason = complaint.unwrap_or_else(|| "check that it works by itself, and more than once".to_owned());
            bail!("the command `{}` {exit}; {reason}", self.wrapped.name);
        }
        self.exit = Some(exit);
        self.tree.reaped_ns = reaped_ns;
        Ok(true)
    }

    fn finish(&mut self, _: &Stop, _: Meanwhile<'_>) -> Result<Tally> {
        let now = self.tree.usage(None);
        let exit = self.exit.take().map(|exit| self.tree.complete(exit, &self.at_start));
        Ok(now.tally_since(&self.at_start, exit))
    }
}
