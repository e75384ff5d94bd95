//! The tracer as a source of slices.

use anyhow::Result;

use super::billing::Biller;
use super::filter::Filter;
use super::pace::{Effort, Governor, Pace};
use super::pricing::{Hog, Pricing};
use super::source::Source;
use super::steal::Steal;
use crate::host::Host;
use crate::model::Cpu;
use crate::model::trace::Untraceable;
use crate::model::watch::Slice;
use crate::sys::clock::now_ns;
use crate::trace::{self, BurstPlan, Deed, Observed, Tracer};

/// A load that happens to be in step with one period is so for no longer than this.
const PERIOD_SLICES: u32 = 30;
/// Bursts look at rings, or at packets, for so many slices after a sample was in one.
const NOTICED_SLICES: u32 = 10;

pub struct Traced {
    tracer: Tracer,
    biller: Biller,
    host: Host,
    governor: Governor,
    pricing: Pricing,
    steal: Steal,
    /// The samples a second on each CPU, the period of faults, and the CPUs that were online.
    sampling: (u64, u64, Vec<Cpu>),
    /// Readings until the period is drawn again.
    period_left: u32,
    rings_left: u32,
    packets_left: u32,
    burst_due_ns: u64,
}

impl Traced {
    pub fn start(host: &Host, filter: Filter, pace: Pace, hog: Option<Hog>) -> Result<Self, Untraceable> {
        let mut traced = Self {
            tracer: Tracer::load(host.clone(), filter.scope(), None)?,
            biller: Biller::new(host, filter),
            host: host.clone(),
            governor: Governor::new(pace, host.online_cpus().len()),
            pricing: Pricing::new(host.clone(), hog, pace),
            steal: Steal::default(),
            sampling: Default::default(),
            period_left: 0,
            rings_left: 1,
            packets_left: 1,
            burst_due_ns: 0,
        };
        traced.read().map_err(trace::refused)?;
        Ok(traced)
    }

    fn keep_pace(&mut self) -> Result<()> {
        let cpus = self.host.online_cpus();
        self.governor.cpus = cpus.len() as u64;
        let (samples_per_s, fault_period) = (self.governor.samples_per_s(), self.governor.fault_period);
        let is_new = cpus != self.sampling.2 || !self.tracer.is_on();
        if is_new || samples_per_s != self.sampling.0 || self.period_left == 0 {
            self.tracer.start(trace::period_ns(samples_per_s))?;
            self.period_left = PERIOD_SLICES;
        }
        if is_new || fault_period != self.sampling.1 {
            self.tracer.sample_faults(fault_period)?;
        }
        self.sampling = (samples_per_s, fault_period, cpus);
        self.period_left -= 1;
        self.burst_due_ns = self.burst_due_ns.min(now_ns() + self.governor.longest_pause_ns());
        Ok(())
    }

    fn guests_share(&mut self, sampled_ns: u64) -> f64 {
        self.steal.guests_share(self.host.stat().map(|stat| stat.all), sampled_ns)
    }

    fn take_in(&mut self, observed: &Observed, seen: &Slice) {
        let samples = &observed.events.samples;
        let has_rings = samples.iter().any(|sample| sample.deed == Deed::Wait || sample.is_ring_worker);
        let has_packets = samples.iter().any(super::billing::is_network);
        for (is_seen, left) in [(has_rings, &mut self.rings_left), (has_packets, &mut self.packets_left)] {
            *left = if is_seen { NOTICED_SLICES } else { left.saturating_sub(1) };
        }
        let faults = observed.events.touches.iter().filter(|touch| touch.deed == Deed::Fault);
        let effort = Effort {
            hooks_ns: observed.totals.hooks_ns,
            bursts_ns: observed.bursts.iter().map(|burst| burst.length_ns).sum(),
            calls_in_bursts: observed.totals.calls,
            faults: faults.map(|touch| touch.count).sum(),
        };
        self.governor.take_in(seen, effort);
    }
}

impl Source for Traced {
    fn read(&mut self) -> Result<Slice> {
        if !self.tracer.is_on() {
            self.keep_pace()?;
            self.tracer.read()?;
            self.steal = Steal::default();
            self.guests_share(0);
            self.burst_due_ns = now_ns() + self.governor.pause_before_burst_ns() / 4;
            return Ok(Slice::default());
        }
        let mut observed = self.tracer.read()?;
        let hooked_ns = observed.totals.hard_ns + observed.totals.soft_ns;
        let share = self.guests_share(observed.events.samples.len() as u64 * observed.sample_ns + hooked_ns);
        observed.sample_ns = (observed.sample_ns as f64 * share) as u64;
        let mut seen = self.biller.bill(&observed);
        self.take_in(&observed, &seen);
        if let Some(price) = self.pricing.advance(&mut self.tracer, &observed, &self.biller.disks)? {
            seen.price_interrupts(price);
        }
        self.keep_pace()?;
        Ok(seen)
    }

    fn name_files(&mut self, seen: &mut Slice) {
        self.biller.name_files(seen);
    }

    fn set_pace(&mut self, pace: Pace) {
        self.governor.pace = pace;
    }

    fn hold_back_hog(&mut self, is_held_back: bool) {
        self.pricing.is_held_back = is_held_back;
    }

    fn rest(&mut self) {
        self.tracer.stop();
    }

    fn burst_due_ns(&self) -> Option<u64> {
        self.tracer.is_on().then_some(self.burst_due_ns)
    }

    fn burst(&mut self) -> Result<()> {
        let length_ns = self.governor.burst_ns();
        let done = self.tracer.burst(BurstPlan {
            length_ns,
            sees_rings: self.rings_left > 0,
            sees_packets: self.packets_left > 0,
        });
        self.burst_due_ns = now_ns() + self.governor.pause_before_burst_ns();
        done
    }
}
