//! The tracer as a source of slices.

use anyhow::Result;

use super::billing;
use super::disks::Disks;
use super::feed::Source;
use super::filter::Filter;
use super::pace::{Governor, Pace};
use crate::host::Host;
use crate::model::watch::Slice;
use crate::model::{Cpu, Untraceable};
use crate::trace::{self, Tracer};

/// A load that happens to be in step with one period is so for no longer than this.
const PERIOD_SLICES: u32 = 30;

pub struct Traced {
    tracer: Tracer,
    disks: Disks,
    filter: Filter,
    host: Host,
    governor: Governor,
    /// The samples a second on each CPU, and the CPUs that were online.
    sampling: (u64, Vec<Cpu>),
    /// Readings until the period is drawn again.
    period_left: u32,
}

impl Traced {
    pub fn start(host: &Host, filter: Filter, pace: Pace) -> Result<Self, Untraceable> {
        let mut traced = Self {
            tracer: Tracer::load(host.clone(), filter.scope(), None)?,
            disks: Disks::new(host.clone()),
            filter,
            host: host.clone(),
            governor: Governor::new(pace),
            sampling: Default::default(),
            period_left: 0,
        };
        traced.read().map_err(trace::refused)?;
        Ok(traced)
    }

    fn keep_pace(&mut self) -> Result<()> {
        let cpus = self.host.online_cpus();
        let sampling = (self.governor.samples_per_s(cpus.len()), cpus);
        if sampling != self.sampling || self.period_left == 0 || !self.tracer.is_on() {
            self.tracer.start(trace::period_ns(sampling.0))?;
            self.sampling = sampling;
            self.period_left = PERIOD_SLICES;
        }
        self.period_left -= 1;
        Ok(())
    }
}

impl Source for Traced {
    fn read(&mut self) -> Result<Slice> {
        if !self.tracer.is_on() {
            self.keep_pace()?;
            self.tracer.read()?;
            return Ok(Slice::default());
        }
        let observed = self.tracer.read()?;
        let seen = billing::attribute(&observed, &self.filter, &mut self.disks);
        self.governor.take_in(&seen, observed.totals.hooks_ns);
        self.keep_pace()?;
        Ok(seen)
    }

    fn rest(&mut self) {
        self.tracer.stop();
    }
}
