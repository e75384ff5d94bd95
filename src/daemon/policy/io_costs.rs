//! What traced I/O has cost, kept in a bounded number of series.

use std::collections::BTreeMap;

use super::traffic_shifts::TrafficShifts;
use crate::analysis::watch::summarise;
use crate::host::short_name;
use crate::model::units::SECOND_NS;
use crate::model::{CpuParts, Estimate, IoCpu, Method, Recent, Rows, Shift, Spent, TracedStatus, Watched};

/// For disks, and again for cgroups.
const MAX_SERIES: usize = 64;
/// Once half of them are taken, a name must have cost this much of late to get one.
const WORTH_A_SERIES_NS: u64 = SECOND_NS / 10;
/// A series that stands still for so long is given up.
const IDLE_S: i64 = 3600;
const RECENT_NS: u64 = 30 * SECOND_NS;
const ROWS_SERVED: usize = 25;

/// The names that have a series, each with when it last moved.
#[derive(Default)]
struct Series(BTreeMap<String, i64>);

impl Series {
    /// Divides `whole` among those that have one, and `other`.
    fn divide(
        &mut self,
        rows: &Rows,
        whole: CpuParts,
        recent: impl Fn() -> Rows,
        time_s: i64,
    ) -> BTreeMap<String, CpuParts> {
        self.0.retain(|_, moved_s| (time_s - *moved_s).abs() < IDLE_S);
        let (mut divided, mut other, mut of_late) = (BTreeMap::new(), whole.named().map(|(_, seconds)| seconds), None);
        for (name, spent) in rows.ranked().into_iter().filter(|(_, spent)| spent.cpu_ns() > 0) {
            let mut is_worth_one =
                || of_late.get_or_insert_with(&recent).0.get(name).map_or(0, Spent::cpu_ns) >= WORTH_A_SERIES_NS;
            if self.0.contains_key(name) || self.0.len() < MAX_SERIES / 2 || self.0.len() < MAX_SERIES && is_worth_one()
            {
                let parts = CpuParts::of(spent);
                other.iter_mut().zip(parts.named()).for_each(|(rest, (_, seconds))| *rest -= seconds);
                self.0.insert(name.clone(), time_s);
                divided.insert(name.clone(), parts);
            }
        }
        // Whole microseconds, so that what rounding leaves is nothing.
        let other = CpuParts::from(other.map(|seconds| (seconds * 1e6).round().max(0.0) / 1e6));
        divided.extend((other.sum_s() > 0.0).then(|| (IoCpu::OTHER.to_owned(), other)));
        divided
    }

    fn add_up(&self, totals: &mut BTreeMap<String, CpuParts>, more: &BTreeMap<String, CpuParts>) {
        totals.retain(|name, _| self.0.contains_key(name) || [IoCpu::OTHER, IoCpu::UNOWNED].contains(&name.as_str()));
        more.iter().for_each(|(name, parts)| totals.entry(name.clone()).or_default().add(parts));
    }
}

#[derive(Default)]
pub struct IoCosts {
    recent: Recent,
    disks: Series,
    cgroups: Series,
    totals: IoCpu,
    entry_exit_us: Option<Estimate>,
    entry_exit_s: BTreeMap<String, f64>,
    traffic: TrafficShifts,
    shifts: BTreeMap<String, (u64, Shift)>,
}

impl IoCosts {
    /// Returns the interval as the history keeps it, and the shifts that it completed. A probe's reads are no traffic
    /// to judge a disk by.
    pub fn take_in(
        &mut self,
        seen: &Watched,
        entry_exit_us: Option<Estimate>,
        was_probed: bool,
        time_s: i64,
    ) -> (IoCpu, Vec<Shift>) {
        self.recent.add(seen, RECENT_NS);
        let (whole, unowned) = (CpuParts::of(&seen.total), CpuParts::of(&seen.unowned));
        let owned = CpuParts::from(std::array::from_fn(|at| whole.named()[at].1 - unowned.named()[at].1));
        let mut cpu = IoCpu {
            disks: self.disks.divide(&seen.disks, whole, || self.recent.sum().disks, time_s),
            cgroups: self.cgroups.divide(&seen.cgroups, owned, || self.recent.sum().cgroups, time_s),
        };
        cpu.cgroups.extend((unowned.sum_s() > 0.0).then(|| (IoCpu::UNOWNED.to_owned(), unowned)));
        // Even at zero, it shows that the tracer ran.
        cpu.disks.entry(IoCpu::OTHER.to_owned()).or_default();
        self.disks.add_up(&mut self.totals.disks, &cpu.disks);
        self.cgroups.add_up(&mut self.totals.cgroups, &cpu.cgroups);
        for name in [IoCpu::OTHER, IoCpu::UNOWNED] {
            self.totals.cgroups.entry(name.to_owned()).or_default();
        }

        self.entry_exit_us = entry_exit_us;
        for ((disk, spent), us) in seen.disks.0.iter().zip(entry_exit_us.iter().cycle()) {
            *self.entry_exit_s.entry(disk.clone()).or_default() += spent.interrupts as f64 * us.value / 1e6;
        }
        self.entry_exit_s.retain(|disk, _| self.disks.0.contains_key(disk));

        let shifts = if was_probed { Vec::new() } else { self.traffic.take_in(seen, time_s) };
        for shift in shifts.iter().filter(|shift| self.disks.0.contains_key(&shift.target)) {
            let count = self.shifts.get(&shift.target).map_or(0, |(count, _)| *count);
            self.shifts.insert(shift.target.clone(), (count + 1, shift.clone()));
        }
        self.shifts.retain(|disk, _| self.disks.0.contains_key(disk));
        (cpu, shifts)
    }

    pub fn status(&self) -> TracedStatus {
        let mut watch = summarise(&self.recent.sum(), Method::Traced, None, short_name);
        watch.cgroups.truncate(ROWS_SERVED);
        watch.processes.truncate(ROWS_SERVED);
        watch.unowned_by_name.truncate(ROWS_SERVED);
        let count = |disk: &String| (disk.clone(), self.shifts.get(disk).map_or(0, |(count, _)| *count));
        TracedStatus {
            watch,
            cpu: self.totals.clone(),
            entry_exit_us: self.entry_exit_us,
            entry_exit_s: self.entry_exit_s.clone(),
            shifts: self.disks.0.keys().map(count).collect(),
            last_shifts: self.shifts.values().map(|(_, shift)| shift.clone()).collect(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn churn_leaves_the_series_bounded_and_their_sum_whole_and_a_late_heavy_cgroup_gets_one() {
        let (mut costs, mut stored_s) = (IoCosts::default(), 0.0);
        for second in 0..1000 {
            let mut seen = Watched { length_ns: SECOND_NS, ..Watched::default() };
            let jobs = (0..10).map(|job| (format!("/job{second}-{job}"), 1_000_000));
            for (path, interrupts_ns) in jobs.chain((second >= 900).then(|| ("/db".to_owned(), 200_000_000))) {
                let spent = Spent { interrupts_ns, interrupts: 100, ..Spent::default() };
                seen.total.add(&spent);
                seen.cgroups.add(&path, &spent);
                seen.disks.add("sda", &spent);
            }
            let (cpu, _) = costs.take_in(&seen, Estimate::new(5.0, 1.0).filter(|_| second >= 900), false, second);
            stored_s += cpu.cgroups.values().map(CpuParts::sum_s).sum::<f64>();
        }
        let TracedStatus { cpu, entry_exit_s, .. } = costs.status();
        let served_s: f64 = cpu.cgroups.values().map(CpuParts::sum_s).sum();
        let seconds = [stored_s, served_s, cpu.disks["sda"].sum_s(), cpu.cgroups["/db"].sum_s(), entry_exit_s["sda"]];
        assert_eq!((cpu.cgroups.len(), seconds.map(|s| (s * 1e3).round())), (35, [30e3, 30e3, 30e3, 20e3, 550.0]));
    }
}
