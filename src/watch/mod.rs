//! Watches the I/O that is already running, for `watch`, `top` and the daemon: by tracing, or else from counters.

mod bill;
mod counted;
mod disks;
mod filter;
#[cfg(test)]
mod tests;
mod traced;

use anyhow::Result;

use self::counted::Counted;
use self::disks::Disks;
pub use self::filter::Filter;
use crate::host::Host;
use crate::model::units::SECOND_NS;
use crate::model::{Method, Untraceable, Watched};
use crate::trace::{self, Tracer};

/// A watcher must be read about this often, or the kernel's buffers fill.
pub const SLICE_NS: u64 = SECOND_NS;

/// The most samples a second, over all CPUs of a small machine.
#[derive(Clone, Copy, Debug)]
pub enum Pace {
    /// For an answer within seconds.
    Quick = 800,
    AllDay = 200,
}

/// The rate is halved until samples and hooks together fit into this many cores, or it has come down to the least.
const BUDGET_CORES: f64 = 0.014;
const LEAST_SAMPLES_PER_S: u64 = 100;
/// A sample with its timer interrupt, in a guest.
const SAMPLE_S: f64 = 15e-6;
/// While there is hardly any I/O.
const IDLE_SAMPLES_PER_S: u64 = 50;
/// With more CPUs, each is sampled as often as with this many.
const SHARING_CPUS: u64 = 4;
/// Requests a second, and cores, from which I/O is worth the full pace; and for how many slices that then lasts.
const BUSY_REQUESTS_PER_S: f64 = 50.0;
const BUSY_CORES: f64 = 0.015;
const BUSY_SLICES: u32 = 3;
/// A load that happens to be in step with one period is so for no longer than this.
const PERIOD_SLICES: u32 = 30;

/// Heavy I/O needs fewer samples for the same precision, and leaves less of the budget for them.
fn samples_per_s(pace: Pace, hooks_cores: f64) -> u64 {
    let mut rates = std::iter::successors(Some(pace as u64), |&rate| (rate > LEAST_SAMPLES_PER_S).then_some(rate / 2));
    rates.find(|&rate| hooks_cores + rate as f64 * SAMPLE_S <= BUDGET_CORES).unwrap_or(LEAST_SAMPLES_PER_S)
}

pub struct TracedWatch {
    tracer: Tracer,
    disks: Disks,
    filter: Filter,
    host: Host,
    pace: Pace,
    busy_for: u32,
    hooks_cores: f64,
    /// The samples a second on each CPU, and the CPUs that were online.
    sampling: (u64, Vec<usize>),
    /// Readings until the period is drawn again.
    period_left: u32,
}

impl TracedWatch {
    pub fn start(host: &Host, filter: Filter, pace: Pace) -> Result<Self, Untraceable> {
        let (tracer, disks) = (Tracer::load(host.clone(), filter.scope(), None)?, Disks::new(host.clone()));
        let mut watch = Self {
            tracer,
            disks,
            filter,
            host: host.clone(),
            pace,
            busy_for: 1,
            hooks_cores: 0.0,
            sampling: Default::default(),
            period_left: 0,
        };
        watch.resume().map_err(trace::refused)?;
        Ok(watch)
    }

    fn keep_pace(&mut self) -> Result<()> {
        let (cpus, all_per_s) = (
            self.host.online_cpus(),
            if self.busy_for > 0 { samples_per_s(self.pace, self.hooks_cores) } else { IDLE_SAMPLES_PER_S },
        );
        let sampling = (all_per_s / (cpus.len() as u64).clamp(2, SHARING_CPUS), cpus);
        if sampling != self.sampling || self.period_left == 0 || !self.tracer.is_on() {
            self.tracer.start(trace::period_ns(sampling.0))?;
            (self.sampling, self.period_left) = (sampling, PERIOD_SLICES);
        }
        self.period_left -= 1;
        Ok(())
    }

    fn resume(&mut self) -> Result<()> {
        self.keep_pace()?;
        self.tracer.read().map(drop)
    }

    /// Since the last reading.
    pub fn read(&mut self) -> Result<Watched> {
        if !self.tracer.is_on() {
            return self.resume().map(|()| Watched::default());
        }
        let observed = self.tracer.read()?;
        let seen = traced::attribute(&observed, &self.filter, &mut self.disks);
        let per_ns = |count: u64| count as f64 / seen.length_ns as f64;
        let is_busy =
            per_ns(seen.total.requests) * 1e9 >= BUSY_REQUESTS_PER_S || per_ns(seen.total.cpu_ns()) >= BUSY_CORES;
        self.hooks_cores = per_ns(observed.totals.hooks_ns);
        self.busy_for = if is_busy { BUSY_SLICES } else { self.busy_for.saturating_sub(1) };
        self.keep_pace()?;
        Ok(seen)
    }
}

pub enum Watcher {
    Traced(Box<TracedWatch>),
    /// With the reason why it does not trace.
    Counted(Box<Counted>, Untraceable),
}

impl Watcher {
    pub fn start(host: &Host, filter: Filter, pace: Pace) -> Self {
        match TracedWatch::start(host, filter.clone(), pace) {
            Ok(watch) => Self::Traced(watch.into()),
            Err(why) => Self::Counted(Counted::new(host.clone(), filter).into(), why),
        }
    }

    pub fn method(&self) -> Method {
        if matches!(self, Self::Traced(_)) { Method::Traced } else { Method::Counters }
    }

    /// Since the last reading.
    pub fn read(&mut self) -> Result<Watched> {
        match self {
            Self::Traced(watch) => watch.read(),
            Self::Counted(counted, _) => Ok(counted.read()),
        }
    }

    /// Takes the hooks out of the kernel until the next reading, which is then empty. Returns false if it has none.
    pub fn rest(&mut self) -> bool {
        let Self::Traced(watch) = self else { return false };
        watch.tracer.stop();
        true
    }
}
