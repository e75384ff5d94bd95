//! What traced I/O has cost, kept in a bounded number of series.

use std::collections::BTreeMap;

use super::counters::Counters;
use super::scrapers::Scrapers;
use super::traffic_shifts::TrafficShifts;
use crate::analysis::findings;
use crate::analysis::watch::summarise;
use crate::model::probe::Shift;
use crate::model::status::{Scraper, Totals, TracedStatus};
use crate::model::trace::Lost;
use crate::model::units::SECOND_NS;
use crate::model::watch::cgroups::short_name;
use crate::model::watch::cost::Cost;
use crate::model::watch::rows::{By, Key, Name, top};
use crate::model::watch::summary::{IoCpu, Method};
use crate::model::watch::{Recent, Slice};

/// The history names so many of the most expensive in each second.
const DISKS_STORED: usize = 64;
const CGROUPS_STORED: usize = 12;
const RECENT_NS: u64 = 30 * SECOND_NS;
const ROWS_SERVED: usize = 25;

/// The `most` most expensive, and `other` for the rest of the whole.
fn shortened(costs: &BTreeMap<Name, Cost>, whole: &Cost, most: usize) -> BTreeMap<String, Cost> {
    let named = top(costs.clone(), most).into_iter().map(|(name, cost)| (name.to_string(), cost));
    let mut table = BTreeMap::from_iter(named);
    table.insert(IoCpu::OTHER.to_owned(), whole.less(&table.values().sum()));
    table.retain(|_, cost| cost.cpu_s() > 0.0);
    table
}

#[derive(Default)]
pub struct IoCosts {
    recent: Recent,
    /// How many intervals were taken in.
    second: u64,
    counters: Counters,
    scrapers: Scrapers,
    lost: Lost,
    entry_exit_s: BTreeMap<String, f64>,
    traffic: TrafficShifts,
    shifts: BTreeMap<String, (u64, Shift)>,
}

impl IoCosts {
    /// Returns the interval as the history keeps it, and the shifts that it completed. A probe's reads are no traffic
    /// to judge a disk by.
    pub fn take_in(&mut self, seen: &Slice, was_probed: bool, time_s: i64) -> (IoCpu, Vec<Shift>) {
        self.recent.add(seen, RECENT_NS);
        let disks = seen.rows.grouped(|key| key.object.disk.clone());
        let cgroups = seen.rows.grouped(Key::cgroup_path);
        let owned = seen.whole(By::Cgroup);
        let mut cpu = IoCpu {
            disks: shortened(&disks, &seen.total, DISKS_STORED),
            cgroups: shortened(&cgroups, &owned, CGROUPS_STORED),
            names: seen.names.clone(),
        };
        cpu.names.retain(|path, name| cpu.cgroups.contains_key(&**path) && **name != short_name(path));
        let unowned = seen.unowned();
        cpu.cgroups.extend((unowned.cpu_s() > 0.0).then(|| (IoCpu::UNOWNED.to_owned(), unowned)));
        // Even at zero, it shows that the tracer ran.
        cpu.disks.entry(IoCpu::OTHER.to_owned()).or_default();
        self.second += 1;
        self.counters.take_in(seen, self.second);

        let has_series = |disk: &String| self.counters.disks.has(&disk.as_str().into());
        self.lost = self.lost.plus(seen.lost);
        if let Some(price_ns) = seen.entry_exit {
            for (disk, cost) in &cpu.disks {
                *self.entry_exit_s.entry(disk.clone()).or_default() +=
                    cost.hard_interrupts.sum() * price_ns.sum() / 1e9;
            }
        }
        self.entry_exit_s.retain(|disk, _| has_series(disk));

        let shifts = if was_probed { Vec::new() } else { self.traffic.take_in(seen, time_s) };
        for shift in &shifts {
            let count = self.shifts.get(&shift.target).map_or(0, |(count, _)| *count);
            self.shifts.insert(shift.target.clone(), (count + 1, shift.clone()));
        }
        self.shifts.retain(|disk, _| has_series(disk));
        (cpu, shifts)
    }

    pub fn scrape(&mut self, scraper: Scraper) -> Totals {
        self.counters.scrape(self.scrapers.known_until(scraper, self.second))
    }

    /// Unless it `is_private`, it names no process, program, thread or file.
    pub fn status(&self, is_private: bool) -> TracedStatus {
        let mut seen = self.recent.sum();
        // Findings need to know who does what, even where they may not say.
        let public_findings = (!is_private).then(|| findings::of_slice(&seen, false));
        if !is_private {
            seen.stacks = Default::default();
            seen.rows.rename(Key::make_public);
        }
        let count = |disk: String| (disk.clone(), self.shifts.get(&disk).map_or(0, |(count, _)| *count));
        let mut watch = summarise(&seen, Method::Traced, None, ROWS_SERVED);
        TracedStatus {
            entry_exit_us: watch.entry_exit_us,
            findings: public_findings.or(watch.findings.take()).unwrap_or_default(),
            watch,
            is_private,
            lost: self.lost,
            totals: self.counters.totals(u64::MAX),
            entry_exit_s: self.entry_exit_s.clone(),
            shifts: self.counters.disks.names().map(|disk| count(disk.to_string())).collect(),
            last_shifts: self.shifts.values().map(|(_, shift)| shift.clone()).collect(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::watch::cost::Amount;
    use crate::model::watch::rows::Cgroup;

    #[test]
    fn churn_leaves_the_series_bounded_and_their_sum_whole_and_a_late_heavy_cgroup_gets_one() {
        let (mut costs, mut stored_s) = (IoCosts::default(), 0.0);
        for second in 0..1000 {
            let mut seen = Slice { length_ns: SECOND_NS, ..Slice::default() };
            let jobs = (0..10).map(|job| (format!("/job{second}-{job}"), 1e6));
            for (path, ns) in jobs.chain((second >= 900).then(|| ("/db".to_owned(), 2e8))) {
                let mut key = Key::of_disk("sda".into());
                key.owner.cgroup = Some(Cgroup::Path(path.into()));
                let [interrupts, hard_interrupts] = [ns, 100.0].map(Amount::exact);
                seen.bill(key, &Cost { interrupts, hard_interrupts, ..Cost::default() });
            }
            if second >= 900 {
                seen.price_interrupts(Amount::exact(5000.0));
            }
            let (cpu, _) = costs.take_in(&seen, false, second);
            stored_s += cpu.cgroups.values().map(Cost::cpu_s).sum::<f64>();
        }
        let TracedStatus { totals: Totals { cpu, .. }, entry_exit_s, .. } = costs.status(false);
        let served_s: f64 = cpu.cgroups.values().map(Cost::cpu_s).sum();
        let seconds = [stored_s, served_s, cpu.disks["sda"].cpu_s(), cpu.cgroups["/db"].cpu_s(), entry_exit_s["sda"]];
        assert_eq!(
            (cpu.cgroups.len(), seconds.map(|s| (s * 1e3).round())),
            (35, [30_550.0, 30_550.0, 30_550.0, 20_050.0, 550.0])
        );
    }
}
