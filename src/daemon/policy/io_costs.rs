//! What traced I/O has cost, kept in a bounded number of series.

use std::collections::BTreeMap;

use super::traffic_shifts::TrafficShifts;
use crate::analysis::watch::summarise;
use crate::model::probe::Shift;
use crate::model::status::TracedStatus;
use crate::model::trace::Lost;
use crate::model::units::SECOND_NS;
use crate::model::watch::cost::Cost;
use crate::model::watch::rows::{By, Key, Name, top};
use crate::model::watch::summary::{IoCpu, Method};
use crate::model::watch::{Recent, Slice};

/// For disks, and again for cgroups.
const MAX_SERIES: usize = 64;
/// Once half of them are taken, a name must have cost this much of late to get one.
const WORTH_A_SERIES_S: f64 = 0.1;
/// A series that stands still for so long is given up.
const IDLE_S: i64 = 3600;
const RECENT_NS: u64 = 30 * SECOND_NS;
const ROWS_SERVED: usize = 25;

/// The names of one table that have a series, each with when it last moved.
struct Series {
    by: By,
    name: fn(&Key) -> Option<Name>,
    moved_s: BTreeMap<String, i64>,
}

impl Series {
    /// Divides the table among those that have one, and `other`.
    fn divide(&mut self, seen: &Slice, recent: &Recent, time_s: i64) -> BTreeMap<String, Cost> {
        self.moved_s.retain(|_, moved_s| (time_s - *moved_s).abs() < IDLE_S);
        let of_late = std::cell::LazyCell::new(|| recent.sum().rows.grouped(self.name));
        let mut divided = BTreeMap::new();
        for (name, cost) in top(seen.rows.grouped(self.name), usize::MAX) {
            let is_worth_one = || of_late.get(&name).is_some_and(|cost| cost.cpu_s() >= WORTH_A_SERIES_S);
            let has_room = self.moved_s.len() < MAX_SERIES / 2 || self.moved_s.len() < MAX_SERIES && is_worth_one();
            if cost.cpu_s() > 0.0 && (self.moved_s.contains_key(&*name) || has_room) {
                self.moved_s.insert(name.to_string(), time_s);
                divided.insert(name.to_string(), cost);
            }
        }
        let other = seen.whole(self.by).less(&divided.values().sum());
        divided.extend((other.cpu_s() > 0.0).then(|| (IoCpu::OTHER.to_owned(), other)));
        divided
    }

    fn add_up(&self, totals: &mut BTreeMap<String, Cost>, more: &BTreeMap<String, Cost>) {
        totals.retain(|name, _| {
            self.moved_s.contains_key(name) || [IoCpu::OTHER, IoCpu::UNOWNED].contains(&name.as_str())
        });
        for (name, cost) in more {
            *totals.entry(name.clone()).or_default() += cost;
        }
    }
}

pub struct IoCosts {
    recent: Recent,
    disks: Series,
    cgroups: Series,
    totals: IoCpu,
    lost: Lost,
    entry_exit_s: BTreeMap<String, f64>,
    traffic: TrafficShifts,
    shifts: BTreeMap<String, (u64, Shift)>,
}

impl Default for IoCosts {
    fn default() -> Self {
        Self {
            recent: Recent::default(),
            disks: Series { by: By::Disk, name: |key| key.object.disk.clone(), moved_s: BTreeMap::new() },
            cgroups: Series { by: By::Cgroup, name: Key::cgroup_path, moved_s: BTreeMap::new() },
            totals: IoCpu::default(),
            lost: Lost::default(),
            entry_exit_s: BTreeMap::new(),
            traffic: TrafficShifts::default(),
            shifts: BTreeMap::new(),
        }
    }
}

impl IoCosts {
    /// Returns the interval as the history keeps it, and the shifts that it completed. A probe's reads are no traffic
    /// to judge a disk by.
    pub fn take_in(&mut self, seen: &Slice, was_probed: bool, time_s: i64) -> (IoCpu, Vec<Shift>) {
        self.recent.add(seen, RECENT_NS);
        let mut cpu = IoCpu {
            disks: self.disks.divide(seen, &self.recent, time_s),
            cgroups: self.cgroups.divide(seen, &self.recent, time_s),
        };
        let unowned = seen.unowned();
        cpu.cgroups.extend((unowned.cpu_s() > 0.0).then(|| (IoCpu::UNOWNED.to_owned(), unowned)));
        // Even at zero, it shows that the tracer ran.
        cpu.disks.entry(IoCpu::OTHER.to_owned()).or_default();
        self.disks.add_up(&mut self.totals.disks, &cpu.disks);
        self.cgroups.add_up(&mut self.totals.cgroups, &cpu.cgroups);
        for name in [IoCpu::OTHER, IoCpu::UNOWNED] {
            self.totals.cgroups.entry(name.to_owned()).or_default();
        }

        let has_series = |disk: &String| self.disks.moved_s.contains_key(disk);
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

    /// Unless it `is_private`, it names no process, program, thread or file.
    pub fn status(&self, is_private: bool) -> TracedStatus {
        let mut seen = self.recent.sum();
        if !is_private {
            seen.rows.rename(Key::make_public);
        }
        let count = |disk: &String| (disk.clone(), self.shifts.get(disk).map_or(0, |(count, _)| *count));
        let watch = summarise(&seen, Method::Traced, None, ROWS_SERVED);
        TracedStatus {
            entry_exit_us: watch.entry_exit_us,
            watch,
            lost: self.lost,
            cpu: self.totals.clone(),
            entry_exit_s: self.entry_exit_s.clone(),
            shifts: self.disks.moved_s.keys().map(count).collect(),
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
        let TracedStatus { cpu, entry_exit_s, .. } = costs.status(false);
        let served_s: f64 = cpu.cgroups.values().map(Cost::cpu_s).sum();
        let seconds = [stored_s, served_s, cpu.disks["sda"].cpu_s(), cpu.cgroups["/db"].cpu_s(), entry_exit_s["sda"]];
        assert_eq!(
            (cpu.cgroups.len(), seconds.map(|s| (s * 1e3).round())),
            (35, [30_550.0, 30_550.0, 30_550.0, 20_050.0, 550.0])
        );
    }
}
