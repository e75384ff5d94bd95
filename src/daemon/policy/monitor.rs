//! The daemon's picture of the machine, kept up from samples.

use std::collections::{BTreeMap, VecDeque};

use super::io_costs::IoCosts;
use super::probe_results::ProbeResults;
use crate::model::activity::{Activity, DiskRate};
use crate::model::probe::{Footprint, Pressure, Shift};
use crate::model::report::{FORMAT, FORMAT_VERSION};
use crate::model::status::{DiskStatus, DiskTotals, Health, Latest, Scraper, Span, StoredDisk};
use crate::model::watch::Slice;
use crate::model::watch::summary::IoCpu;

/// This bounds the metrics' series and the history's rows.
const MAX_DISKS: usize = 64;
/// How much of a disk's past traffic counts after another sample.
const FADING: f64 = 0.998;
/// Limits are judged over so many samples.
const PRESSURE_SAMPLES: usize = 3;

/// The time that each source's reading covers, or zero if a sample only holds its last rates.
#[derive(Clone, Copy, Default)]
pub struct Fresh {
    pub stat_s: f64,
    pub disks_s: f64,
    pub interrupts_s: f64,
}

#[derive(Default)]
pub struct Monitor {
    pub results: ProbeResults,
    pub health: Health,
    latest: Latest,
    io_costs: Option<IoCosts>,
    traffic: BTreeMap<String, f64>,
    pressures: VecDeque<Pressure>,
    /// That of a probe which ran at any time since the last sample, and whether it still does.
    probe: Option<(Footprint, bool)>,
}

impl Monitor {
    pub fn new(boot_id: Option<String>) -> Self {
        Self { results: ProbeResults::new(boot_id), ..Self::default() }
    }

    pub fn probe_began(&mut self, footprint: Footprint) {
        self.probe = Some((footprint, true));
    }

    pub fn probe_ended(&mut self) {
        self.probe.iter_mut().for_each(|(_, running)| *running = false);
    }

    /// Whether one ran since the last sample.
    pub fn has_probed(&self) -> bool {
        self.probe.is_some()
    }

    fn note_pressure(&mut self, activity: &Activity) {
        let hogged = self.probe.as_ref().map_or(&[][..], |(probe, _)| &probe.cpus);
        let cpus = activity.cpus.iter().filter_map(|(&cpu, split)| {
            let (split, has_hog) = ((*split)?, hogged.contains(&cpu));
            Some((cpu, (split.sys + split.intr + split.user + if has_hog { 0.0 } else { split.nice }) / 100.0))
        });
        let disks = activity.disks.iter().map(|disk| (disk.name.clone(), disk.busy_percent / 100.0));
        self.pressures.push_front(Pressure { cpus: cpus.collect(), disks: disks.collect() });
        self.pressures.truncate(PRESSURE_SAMPLES);
    }

    pub fn pressure(&self) -> Pressure {
        let (mut mean, count) = (Pressure::default(), self.pressures.len() as f64);
        for Pressure { cpus, disks } in &self.pressures {
            cpus.iter().for_each(|(&cpu, busy)| *mean.cpus.entry(cpu).or_default() += busy / count);
            disks.iter().for_each(|(disk, busy)| *mean.disks.entry(disk.clone()).or_default() += busy / count);
        }
        mean
    }

    /// Takes in the interval that ended at `time_s`, and returns it as the history keeps it.
    pub fn take_in(&mut self, activity: &Activity, fresh: Fresh, time_s: i64) -> Span {
        self.note_pressure(activity);
        let seconds = activity.interval_s;
        if let Some(cpu) = activity.cpu {
            let cpu_s = fresh.stat_s * activity.cpus.len().max(1) as f64 / 100.0;
            for (mode, percent) in cpu.modes() {
                let apart = if mode == "idle" { cpu.iowait } else { 0.0 };
                *self.latest.cpu_s.entry(mode).or_default() += (percent - apart).max(0.0) * cpu_s;
            }
        }
        let mut interrupts = BTreeMap::<&str, f64>::new();
        for line in &activity.interrupts {
            line.disks.iter().for_each(|disk| *interrupts.entry(disk).or_default() += line.per_s);
        }
        let before: BTreeMap<String, DiskTotals> =
            self.latest.disks.drain(..).map(|disk| (disk.rate.name, disk.totals)).collect();
        let mut rates = Vec::from_iter(&activity.disks);
        let faded = |disk: &DiskRate| {
            FADING * self.traffic.get(&disk.name).unwrap_or(&0.0) + disk.reads_per_s + disk.writes_per_s
        };
        self.traffic = rates.iter().map(|disk| (disk.name.clone(), faded(disk))).collect();
        // Disks that are shown get a head start, so that series do not come and go.
        rates.sort_by_cached_key(|disk| {
            let traffic = (self.traffic[&disk.name] as u64 + 1) * if before.contains_key(&disk.name) { 2 } else { 1 };
            std::cmp::Reverse(traffic)
        });
        self.latest.disks_left_out = rates.split_off(rates.len().min(MAX_DISKS)).len();
        rates.sort_by_key(|disk| &disk.name);
        let mut span = Span { time_s, sampled_s: seconds, cpu: activity.cpu, ..Span::default() };
        for rate in rates {
            // A busy disk whose lines stand still is polled, or their counts are made up.
            let is_counted = |&per_s: &f64| per_s > 0.0 || rate.reads_per_s + rate.writes_per_s < 100.0;
            let interrupts_per_s = interrupts.get(rate.name.as_str()).copied().filter(is_counted);
            let over = |seconds: f64, interrupts_s: f64| DiskTotals {
                reads: (rate.reads_per_s * seconds).round(),
                writes: (rate.writes_per_s * seconds).round(),
                read_bytes: (rate.read_bytes_per_s * seconds).round(),
                written_bytes: (rate.written_bytes_per_s * seconds).round(),
                busy_s: rate.busy_percent / 100.0 * seconds,
                interrupts: interrupts_per_s.map(|per_s| (per_s * interrupts_s).round()),
            };
            // The history is smooth, and the counters are exact.
            let (held, added) = (over(seconds, seconds), over(fresh.disks_s, fresh.interrupts_s));
            if held.requests() + held.busy_s > 0.0 {
                span.disks.insert(rate.name.clone(), StoredDisk::of(held));
            }
            let totals = before.get(&rate.name).map_or(added, |totals| totals.plus(&added));
            self.latest.disks.push(DiskStatus { rate: rate.clone(), interrupts_per_s, totals });
        }
        self.probe.take_if(|(_, running)| !*running);
        (self.latest.time_s, self.latest.cpu) = (time_s, activity.cpu);
        span
    }

    /// Call this before [`Self::take_in`], for the same interval.
    pub fn take_in_traced(&mut self, seen: &Slice, time_s: i64) -> (IoCpu, Vec<Shift>) {
        let was_probed = self.has_probed();
        self.io_costs.get_or_insert_default().take_in(seen, was_probed, time_s)
    }

    /// Unless it `is_private`, it names no process, program, thread or file.
    pub fn latest(&self, is_private: bool) -> Latest {
        let costs = self.io_costs.as_ref().filter(|_| self.health.trace_error.is_none());
        let traced = costs.map(|costs| costs.status(is_private));
        let (targets, health) = (self.results.statuses(), self.health.clone());
        Latest {
            format: FORMAT,
            version: FORMAT_VERSION,
            kind: "latest",
            targets,
            traced,
            health,
            ..self.latest.clone()
        }
    }

    /// As [`Self::latest`], but a counter that is new to this scraper has yet to rise.
    pub fn scrape(&mut self, scraper: Scraper) -> Latest {
        let mut latest = self.latest(false);
        if let Some((traced, costs)) = latest.traced.as_mut().zip(self.io_costs.as_mut()) {
            traced.totals = costs.scrape(scraper);
        }
        latest
    }
}

#[cfg(test)]
pub mod tests {
    use super::*;
    use crate::daemon::policy::probe_results::tests::{POINTS, plans, probe};
    use crate::model::activity::InterruptRate;
    use crate::model::report::CpuSplit;

    impl Monitor {
        /// With every source read just now.
        pub fn sample(&mut self, activity: &Activity, time_s: i64) -> Span {
            let seconds = activity.interval_s;
            self.take_in(activity, Fresh { stat_s: seconds, disks_s: seconds, interrupts_s: seconds }, time_s)
        }
    }

    /// Ten seconds of a database, traced.
    pub fn traced(monitor: &mut Monitor, time_s: i64) -> Span {
        let mut seen = crate::analysis::watch::tests::record(crate::model::watch::summary::Method::Traced, 400).seen;
        seen.price_interrupts(crate::model::watch::cost::Amount::exact(2000.0));
        let io_cpu = monitor.take_in_traced(&seen, time_s).0;
        Span {
            io_cpu,
            ..monitor.sample(&Activity { interval_s: 10.0, ..activity(&[("nvme0n1", 5000.0, 100.0)]) }, time_s)
        }
    }

    /// Two seconds of requests of 4 KiB.
    pub fn activity(disks: &[(&str, f64, f64)]) -> Activity {
        let split =
            Some(CpuSplit { sys: 10.0, nice: 50.0, steal: 5.0, idle: 35.0, iowait: 15.0, ..CpuSplit::default() });
        let disks = disks.iter().map(|&(name, reads_per_s, writes_per_s)| DiskRate {
            name: name.into(),
            reads_per_s,
            writes_per_s,
            read_bytes_per_s: reads_per_s * 4096.0,
            written_bytes_per_s: writes_per_s * 4096.0,
            bytes_per_io: Some(4096.0),
            busy_percent: reads_per_s.min(30.0),
        });
        let line =
            InterruptRate { label: "9".into(), name: "q".into(), per_s: 7.0, cpus: vec![0], disks: vec!["sda".into()] };
        Activity {
            interval_s: 2.0,
            cpu: split,
            cpus: [(0, split), (1, split)].into(),
            interrupts: vec![line; 2],
            disks: disks.collect(),
            watch: None,
        }
    }

    /// With a probe of `sda`, at 50 µs a read.
    pub fn monitor() -> Monitor {
        let mut monitor = Monitor::default();
        monitor.results.configure(&plans());
        monitor.results.add(probe(100, POINTS[0], 50.0), None);
        monitor
    }

    #[test]
    fn a_probe_is_not_taken_for_production_load() {
        let (mut monitor, busy) = (monitor(), activity(&[("sda", 1000.0, 0.0)]));
        monitor.probe_began(Footprint { cpus: vec![1], siblings: Vec::new(), devices: vec!["sda".into()] });
        monitor.probe_ended();
        monitor.sample(&busy, 0);
        assert_eq!(
            monitor.pressure(),
            Pressure { cpus: [(0, 0.6), (1, 0.1)].into(), disks: [("sda".into(), 0.3)].into() }
        );
        monitor.sample(&busy, 2);
        let Latest { disks, cpu_s, .. } = monitor.latest(true);
        assert_eq!((disks[0].totals.reads, disks[0].totals.interrupts), (4000.0, Some(56.0)));
        assert!((cpu_s.values().sum::<f64>() - 8.0).abs() < 1e-9 && (cpu_s["idle"] - 1.6).abs() < 1e-9);
    }

    #[test]
    fn rates_that_are_held_are_counted_once() {
        let (mut monitor, busy) = (monitor(), activity(&[("sda", 1000.0, 0.0)]));
        monitor.take_in(&busy, Fresh { disks_s: 7.0, interrupts_s: 3.0, ..Fresh::default() }, 0);
        assert_eq!(monitor.take_in(&busy, Fresh::default(), 2).disks["sda"].totals.reads, 2000.0);
        let totals = monitor.latest(true).disks[0].totals;
        assert_eq!((totals.reads, totals.interrupts), (7000.0, Some(42.0)));
    }

    #[test]
    fn of_too_many_disks_the_busy_are_kept() {
        let names: Vec<String> = (0..500).map(|number| format!("dm-{number}")).collect();
        let disks = names.iter().zip(0..).map(|(name, reads)| (name.as_str(), f64::from(reads), 0.0));
        let mut monitor = monitor();
        monitor.sample(&activity(&disks.chain([("sda", 0.0, 0.0)]).collect::<Vec<_>>()), 0);
        let Latest { disks, disks_left_out, .. } = monitor.latest(true);
        assert_eq!((&*disks[0].rate.name, &*disks[63].rate.name, disks_left_out), ("dm-436", "dm-499", 437));
        let idle = names.iter().map(|name| (name.as_str(), 0.0, 0.0));
        monitor.sample(&activity(&idle.chain([("new", 9000.0, 0.0)]).collect::<Vec<_>>()), 0);
        assert_eq!(monitor.latest(true).disks[63].rate.name, "new");
    }
}
