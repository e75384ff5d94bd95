//! From two readings of /proc, live or copied from another machine, to rates.

use std::collections::BTreeMap;
use std::path::Path;

use procfs::DiskStat;

use super::disks::{SECTOR_BYTES, busy_ms, parse_disks};
use super::{Host, InterruptTable, Stat, counter_step, read_text};
use crate::model::activity::{Activity, DiskRate, InterruptRate};
use crate::model::experiment::CpuTimes;
use crate::model::report::CpuSplit;

/// That of nearly every machine. Only proportions are taken from a copy, so another does no harm.
const COPIED_TICK_NS: u64 = 10_000_000;

/// Far beyond any device, a RAM disk included.
const MOST_REQUESTS_PER_S: f64 = 1e9;
const MOST_BYTES_PER_S: f64 = 1e13;

/// A file that is missing only leaves its part out.
#[derive(Default)]
pub struct Reading {
    stat: Option<Stat>,
    interrupts: Option<InterruptTable>,
    disks: Vec<DiskStat>,
    is_copy: bool,
    /// It has only some of the interrupts' lines.
    is_partial: bool,
}

/// The disks of each interrupt line.
pub type Served = BTreeMap<String, Vec<String>>;

/// Which of the kernel's counters to read.
#[derive(Clone, Copy)]
pub enum Part {
    All,
    Cpus,
    Disks,
    /// Only the lines that serve a disk are parsed.
    DiskInterrupts,
}

impl Host {
    pub fn reading(&self, part: Part, served: &Served) -> Reading {
        let (disks, nothing) = (|| self.disk_stats(|_| true).unwrap_or_default(), Reading::default());
        match part {
            Part::All => Reading { stat: self.stat(), interrupts: self.interrupts(), disks: disks(), ..nothing },
            Part::Cpus => Reading { stat: self.stat(), ..nothing },
            Part::Disks => Reading { disks: disks(), ..nothing },
            Part::DiskInterrupts => {
                let text = self.interrupts_text().unwrap_or_default();
                let is_wanted =
                    |line: &&str| line.split_once(':').is_none_or(|(label, _)| served.contains_key(label.trim()));
                let interrupts = InterruptTable::from_lines(text.lines().filter(is_wanted))
                    .or_else(|| self.numbered_interrupts(|label| served.contains_key(label)));
                Reading { interrupts, is_partial: true, ..nothing }
            }
        }
    }
}

/// Turns a series of readings into rates.
#[derive(Default)]
pub struct Counters {
    last: Reading,
    pub last_ns: u64,
}

impl Counters {
    pub fn advance(&mut self, reading: Reading, at_ns: u64, served: &Served) -> Activity {
        let earlier = std::mem::replace(self, Self { last: reading, last_ns: at_ns });
        self.last.since(&earlier.last, (at_ns - earlier.last_ns) as f64 / 1e9, served)
    }
}

/// `None` if the CPU's counters fell. What remained would look like a CPU that was never idle.
fn moved(now: &CpuTimes, then: &CpuTimes) -> Option<CpuTimes> {
    let kept = |part: fn(&CpuTimes) -> u64| part(now) >= part(then);
    (kept(CpuTimes::waiting_ns) && kept(|times| times.user_ns) && kept(|times| times.system_ns))
        .then(|| now.since(then))
}

fn disk_rate(now: &DiskStat, then: &DiskStat, seconds: f64) -> Option<DiskRate> {
    let per_s = |counter: fn(&DiskStat) -> u64| Some(counter_step(counter(now), counter(then))? as f64 / seconds);
    let (reads_per_s, writes_per_s) = (per_s(|disk| disk.reads)?, per_s(|disk| disk.writes)?);
    let read_bytes_per_s = per_s(|disk| disk.sectors_read)? * SECTOR_BYTES as f64;
    let written_bytes_per_s = per_s(|disk| disk.sectors_written)? * SECTOR_BYTES as f64;
    let transfers = reads_per_s + writes_per_s;
    Some(DiskRate {
        name: now.name.clone(),
        read_bytes_per_s,
        written_bytes_per_s,
        reads_per_s,
        writes_per_s,
        bytes_per_io: (transfers > 0.0).then(|| (read_bytes_per_s + written_bytes_per_s) / transfers),
        busy_percent: (busy_ms(now, then)? as f64 / seconds / 10.0).min(100.0),
    })
    .filter(|_| transfers < MOST_REQUESTS_PER_S && read_bytes_per_s + written_bytes_per_s < MOST_BYTES_PER_S)
}

impl Reading {
    /// `None` if the directory has none of the files.
    pub fn of_copy(directory: &Path) -> Option<Self> {
        // Only regular files: a device or a FIFO by that name would never end.
        let read = |name: &str| read_text(&Some(directory.join(name)).filter(|path| path.is_file())?);
        let [stat, interrupts, disks] = ["stat", "interrupts", "diskstats"].map(read);
        (stat.is_some() || interrupts.is_some() || disks.is_some()).then(|| Self {
            stat: stat.map(|text| Stat::parse(&text, COPIED_TICK_NS)),
            interrupts: interrupts.and_then(|text| InterruptTable::parse(&text)),
            disks: disks.map(|text| parse_disks(&text, |_| true)).unwrap_or_default(),
            is_copy: true,
            is_partial: false,
        })
    }

    fn since(&self, earlier: &Self, interval_s: f64, served: &Served) -> Activity {
        let mut activity = Activity { interval_s, ..Activity::default() };
        if let Some((now, then)) = self.stat.as_ref().zip(earlier.stat.as_ref()) {
            let interval_ns = (interval_s * 1e9) as u64;
            let moved_enough = |times: &CpuTimes| times.fits(interval_ns.max(times.total_ns()));
            let of_all = moved(&now.all, &then.all).filter(|times| now.cpus.is_empty() && moved_enough(times));
            // Added up here, since the kernel's own sum jumps when a CPU comes or goes.
            let mut sum = of_all.unwrap_or_default();
            let mut is_made_up = false;
            for (&cpu, times) in &now.cpus {
                let times = then.cpus.get(&cpu).and_then(|then| moved(times, then)).unwrap_or_default();
                // Copies may have been taken further apart than the interval says.
                let is_sound = if self.is_copy { moved_enough(&times) } else { times.fits(interval_ns) };
                is_made_up |= !is_sound && then.cpus.contains_key(&cpu);
                let times = if is_sound { times } else { CpuTimes::default() };
                activity.cpus.insert(cpu, CpuSplit::of(&times));
                sum = sum.plus(&times);
            }
            activity.cpu = CpuSplit::of(&sum).filter(|_| !is_made_up);
        }
        if let Some(table) = self.interrupts.clone().zip(earlier.interrupts.as_ref()).map(|(now, then)| now.since(then))
        {
            let rates = table.rows.iter().map(|row| InterruptRate {
                label: row.label.clone(),
                name: row.name(),
                per_s: row.counts.iter().map(|&count| f64::from(count)).sum::<f64>() / interval_s,
                cpus: table
                    .cpus
                    .iter()
                    .zip(&row.counts)
                    .filter(|&(_, &count)| count > 0)
                    .map(|(&cpu, _)| cpu)
                    .collect(),
                disks: served.get(&row.label).cloned().unwrap_or_default(),
            });
            activity.interrupts = rates.collect();
            // The timer that ended the interval was an interrupt, so a table that stood still is made up.
            if !self.is_copy && !self.is_partial && activity.interrupts.iter().all(|line| line.per_s == 0.0) {
                activity.interrupts.clear();
            }
        }
        let before: BTreeMap<&str, &DiskStat> = earlier.disks.iter().map(|disk| (disk.name.as_str(), disk)).collect();
        let used = self.disks.iter().filter(|disk| disk.reads > 0 || disk.writes > 0);
        activity.disks = used.filter_map(|disk| disk_rate(disk, before.get(disk.name.as_str())?, interval_s)).collect();
        activity
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn activity(before: &[(&str, &str)], after: &[(&str, &str)]) -> Activity {
        let [before, after] =
            [before, after].map(|files| Reading::of_copy(crate::host::fixture::host(files).0.path()).unwrap());
        after.since(&before, 2.0, &BTreeMap::new())
    }

    #[test]
    fn cpus_that_come_go_freeze_or_fall_give_no_spike() {
        let found = activity(
            &[("stat", "cpu 9 9 9 9\ncpu0 10 0 10 100\ncpu1 5 0 5 50\ncpu2 5 0 5 50\ncpu3 1 0 1 1\n")],
            &[("stat", "cpu 99 99 99 9\ncpu0 20 0 25 175\ncpu1 5 0 5 50\ncpu2 9 0 5 7\ncpu4 900 0 900 1\n")],
        );
        let split = Some(CpuSplit { user: 10.0, sys: 15.0, idle: 75.0, ..CpuSplit::default() });
        assert_eq!((found.cpu, found.cpus), (None, [(0, split), (1, None), (2, None), (4, None)].into()));
    }

    #[test]
    fn copied_counters_whose_idle_is_stuck_give_nothing() {
        for label in ["cpu", "cpu0"] {
            let user = |after: &str| {
                let [before, after] = ["0 0 0 1000", after].map(|times| format!("{label} {times}\n"));
                activity(&[("stat", &before)], &[("stat", &after)]).cpu.map(|split| split.user)
            };
            let found = ["30 0 20 1000", "120 0 80 1000", "60 0 0 1140", "600 0 0 2400"].map(user);
            assert_eq!(found, [None, Some(60.0), Some(30.0), Some(30.0)], "{label}");
        }
    }

    #[test]
    fn live_counters_that_are_stuck_or_impossible_give_nothing() {
        let live = |stat: &str, count: u32| {
            let (stat, interrupts) = (format!("cpu {stat}\ncpu0 {stat}\n"), format!("CPU0\nLOC: {count} timer\n"));
            crate::host::fixture::host(&[("/proc/stat", &stat), ("/proc/interrupts", &interrupts)])
                .1
                .reading(Part::All, &Served::new())
        };
        let after_a_second = |stat, count| {
            let found = live(stat, count).since(&live("0 0 0 1000", 5), 1.0, &BTreeMap::new());
            (found.cpu.map(|split| split.user), found.cpus[&0].is_some(), found.interrupts.len())
        };
        assert_eq!(after_a_second("30 0 0 1070", 9), (Some(30.0), true, 1));
        for made_up in ["0 0 0 1000", "30 0 0 1000", "300 0 0 1700", "3 0 0 1007"] {
            assert_eq!(after_a_second(made_up, 5), (None, false, 0), "{made_up}");
        }
    }

    #[test]
    fn busy_time_is_no_more_than_the_requests_took() {
        let found = activity(
            &[("diskstats", "8 0 sda 1 0 8 0 0 0 0 0 0 0 0\n")],
            &[("diskstats", "8 0 sda 501 0 4008 40 0 0 0 0 0 2000 40\n")],
        );
        assert_eq!(found.disks[0].busy_percent, 2.0);
    }

    #[test]
    fn a_disk_counter_may_wrap_but_one_that_was_reset_says_nothing() {
        let found = activity(
            &[("diskstats", "8 0 sda 10 0 4294967288 0 0 0 0 0 0 100 0\n8 16 sdb 10 0 3000000000 0 0 0 0 0 0 0 0\n")],
            &[("diskstats", "8 0 sda 14 0 24 0 0 0 0 0 0 600 0\n8 16 sdb 11 0 8 0 0 0 0 0 0 0 0\n")],
        );
        let rates: Vec<_> =
            found.disks.iter().map(|d| (&*d.name, d.read_bytes_per_s, d.bytes_per_io, d.busy_percent)).collect();
        assert_eq!((rates, found.cpu), (vec![("sda", 8192.0, Some(4096.0), 25.0)], None));
    }
}
