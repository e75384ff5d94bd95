//! Runs a hog for a moment on the CPUs that take the disks' interrupts, to price their entry and exit.

use std::thread::JoinHandle;

use anyhow::Result;

use super::disks::Disks;
use super::entry_exit;
use super::pace::Pace;
use crate::host::Host;
use crate::model::Cpu;
use crate::model::hogs::Gap;
use crate::model::units::SECOND_NS;
use crate::model::watch::cost::Amount;
use crate::sys::clock::now_ns;
use crate::trace::{InterruptEvent, Observed, Tracer};

/// With fewer on its busiest line, a disk's interrupts are too few to price in a moment, and cost little.
const FEWEST_PER_S: u64 = 300;
const MOST_CPUS: usize = 2;
/// The daemon and `top` price them again after this long.
const PRICE_AGE_NS: u64 = 3600 * SECOND_NS;
/// A hog can fall in a pause of the I/O, so it is tried so many times, a second apart.
const MOST_TRIES: u32 = 3;

/// Runs hogs on some CPUs and gives their gaps, or none where hogs would not yield.
pub type Hog = fn(&[Cpu]) -> Vec<Gap>;

/// How long to wait for the next hog, after so many in a row met too few interrupts.
fn pause_ns(pace: Pace, misses: u32) -> u64 {
    match pace {
        _ if !misses.is_multiple_of(MOST_TRIES) => SECOND_NS,
        Pace::Quick => u64::MAX,
        _ => PRICE_AGE_NS,
    }
}

pub struct Pricing {
    host: Host,
    hog: Option<Hog>,
    pace: Pace,
    pub is_held_back: bool,
    due_ns: u64,
    misses: u32,
    /// Starting a hog reads iotoll's own file, so another thread does it.
    running: Option<JoinHandle<Vec<Gap>>>,
    interrupts: Vec<InterruptEvent>,
    price: Option<Amount>,
}

impl Pricing {
    pub fn new(host: Host, hog: Option<Hog>, pace: Pace) -> Self {
        Self {
            host,
            hog,
            pace,
            is_held_back: false,
            due_ns: 0,
            misses: 0,
            running: None,
            interrupts: Vec::new(),
            price: None,
        }
    }

    fn start(&mut self, hog: Hog, tracer: &mut Tracer, observed: &Observed, disks: &Disks) -> Result<()> {
        let lines = observed.lines.iter().filter(|(label, _)| !disks.of_line(label).is_empty());
        let Some((label, line)) = lines.max_by_key(|(_, line)| line.count) else { return Ok(()) };
        if line.count * SECOND_NS >= FEWEST_PER_S * observed.length_ns {
            let mut cpus = self.host.cpus_of_interrupt(label);
            cpus.truncate(MOST_CPUS);
            tracer.log_interrupts(true)?;
            self.running = std::thread::Builder::new().spawn(move || hog(&cpus)).ok();
            self.due_ns = now_ns().saturating_add(pause_ns(self.pace, 0));
        }
        Ok(())
    }

    /// Returns the newest price, in nanoseconds.
    pub fn advance(&mut self, tracer: &mut Tracer, observed: &Observed, disks: &Disks) -> Result<Option<Amount>> {
        self.interrupts.extend(&observed.events.interrupts);
        if let Some(finished) = self.running.take_if(|thread| thread.is_finished()) {
            tracer.log_interrupts(false)?;
            let gaps = finished.join().unwrap_or_default();
            let is_a_disks = |line: u32| !disks.of_line(&line.to_string()).is_empty();
            let price = entry_exit::price(&gaps, &std::mem::take(&mut self.interrupts), is_a_disks);
            // A hog without gaps did not run, and another would not either.
            self.misses = if price.is_none() && !gaps.is_empty() { self.misses + 1 } else { 0 };
            self.due_ns = now_ns().saturating_add(pause_ns(self.pace, self.misses));
            self.price = price.or(self.price);
            tracer.leave_out_entry_and_exit(self.price.map_or(0, |price| price.sum() as u64));
        } else if let Some(hog) =
            self.hog.filter(|_| !self.is_held_back && self.running.is_none() && now_ns() >= self.due_ns)
        {
            self.start(hog, tracer, observed, disks)?;
        }
        Ok(self.price)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_watch_runs_no_more_hogs_after_one_has_a_figure_or_three_have_none() {
        assert_eq!(
            [0, 1, 2, 3].map(|misses| pause_ns(Pace::Quick, misses)),
            [u64::MAX, SECOND_NS, SECOND_NS, u64::MAX]
        );
    }
}
