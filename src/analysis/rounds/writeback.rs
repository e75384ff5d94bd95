//! Whose writes the disks took during a run and after it. The kernel's threads and the interrupts write everybody's
//! data alike, so their cost is shared out by bytes.

use std::collections::BTreeMap;

use super::Rounds;
use crate::analysis::estimates::divide;
use crate::model::experiment::{Role, Traffic, Window};
use crate::model::tasks::{Family, StorageBytes};
use crate::model::units::{KIB, MIB};

/// Less is the usual background of logs, and within the error of the kernel's count of dirty pages.
const NOTICED_BYTES: u64 = MIB;
/// Beside a running load, others' writes are taken to be in requests this large, so that its small ones stay its own.
const LARGE_REQUEST_BYTES: f64 = 128.0 * KIB as f64;
/// No more than this is put down to others' writes. It is several times the cost on an encrypted virtual disk.
const MOST_NS_PER_BYTE: f64 = 5.0;

/// Other people's writes in one part of a run.
#[derive(Clone, Copy, Default)]
pub struct ForeignWrites {
    pub bytes: u64,
    /// Their share of the traffic by which that part exceeds its baseline.
    pub share: f64,
    /// The most that they can have cost.
    pub most_cores: f64,
}

#[derive(Default)]
pub struct Writeback {
    /// By round, and whether they came after the load's end.
    foreign: BTreeMap<(u32, bool), ForeignWrites>,
    /// The most of the last run's bytes that can have been unwritten at its end, and after the flush.
    pub most_dirty_bytes: Option<u64>,
    pub most_unwritten_bytes: Option<u64>,
}

fn written(traffic: &Traffic) -> u64 {
    traffic.bytes.written
}

/// A run's slices, until its end or after it.
struct Part<'a> {
    baseline: Option<&'a Window>,
    length_ns: u64,
    traffic: Traffic,
    /// What the processes that work for the load wrote, and what the others were seen to.
    served_bytes: u64,
    named_bytes: u64,
}

impl<'a> Part<'a> {
    fn of(rounds: &Rounds<'_>, slices: &[&Window], baseline: Option<&'a Window>) -> Self {
        let traffic = |slice: &Window| match rounds.point.load.is_command() {
            true => slice.traffic,
            false => slice.audit.disks.map(|disks| Traffic {
                writes: disks.ops,
                bytes: StorageBytes { read: disks.read_bytes, written: disks.written_bytes },
                ..Traffic::default()
            }),
        };
        let by = |family: &Family| family.storage.map_or(0, |bytes| bytes.written);
        let served_bytes = slices.iter().flat_map(|slice| rounds.neighbours.servers_in(slice)).map(by).sum();
        let families = slices.iter().flat_map(|slice| &slice.tasks).flat_map(|tasks| &tasks.families);
        Self {
            baseline,
            length_ns: slices.iter().map(|slice| slice.length_ns).sum(),
            traffic: slices.iter().filter_map(|s| traffic(s)).fold(Traffic::default(), |sum, more| sum.plus(&more)),
            served_bytes,
            named_bytes: families.map(by).sum::<u64>() - served_bytes,
        }
    }

    /// What the baseline has of a count in as long a time.
    fn usual(&self, count: fn(&Traffic) -> u64) -> u64 {
        let for_each_ns = self.baseline.and_then(|quiet| Some(quiet.share(count(&quiet.traffic?))));
        ((for_each_ns.unwrap_or(0.0) * self.length_ns as f64) as u64).min(count(&self.traffic))
    }

    fn rise(&self, count: fn(&Traffic) -> u64) -> u64 {
        count(&self.traffic) - self.usual(count)
    }

    /// `burst` is what others wrote beyond the baseline, which cancels the rest.
    fn foreign(&self, burst: u64, is_running: bool) -> ForeignWrites {
        let bytes = burst + self.usual(written);
        let burst = burst as f64;
        let moved = self.rise(written) + self.rise(|disks| disks.bytes.read);
        let mut share = divide(burst, moved as f64).unwrap_or(0.0);
        let requests = self.rise(|disks| disks.reads + disks.writes);
        if is_running && requests > 0 {
            share = share.min(burst / LARGE_REQUEST_BYTES / requests as f64);
        }
        let most_cores = divide(burst * MOST_NS_PER_BYTE, self.length_ns as f64).unwrap_or(0.0);
        ForeignWrites { bytes, share, most_cores }
    }
}

/// How many of the `foreign` bytes were written until the load's end, and how many after it. They go where more was
/// written than the load can explain.
fn place(foreign: u64, own: u64, [during, after]: [u64; 2]) -> [u64; 2] {
    let [early, late] = [during, after].map(|written| written.saturating_sub(own) as f64);
    let late_share = divide(late, early + late).unwrap_or(1.0);
    let late = ((foreign as f64 * late_share) as u64).max(foreign.saturating_sub(during)).min(after).min(foreign);
    [(foreign - late).min(during), late]
}

impl Writeback {
    pub fn of(rounds: &Rounds<'_>) -> Self {
        let mut found = Self::default();
        let mut rest = &rounds.all[..];
        while let Some(end) = rest.iter().position(|window| window.load_ended) {
            let (run, later) = rest.split_at(end + 1);
            let after = later.iter().take_while(|window| window.role == Role::Aftermath).count();
            found.add(rounds, run, &later[..after]);
            rest = later;
        }
        found
    }

    /// `run` ends with the load's last slice.
    fn add(&mut self, rounds: &Rounds<'_>, run: &[&Window], after: &[&Window]) -> Option<()> {
        let (before, during) = run.split_at(run.iter().position(|window| window.role == Role::Loaded)?);
        let last = during.last()?;
        let round = after.first().unwrap_or(last).round;
        let execution = rounds.executions.iter().find(|run| run.round == round)?;
        let dirtied = last.exit.map_or(Some(last.audit.written_bytes), |exit| exit.dirtied_bytes)?;
        // A phase has flushed its own writes by its end.
        let after = if last.exit.is_some() { after } else { &[] };
        let [dirty_before, dirty_at_end, dirty_after] =
            [before.last()?.dirty_bytes?, last.dirty_bytes?, after.last().unwrap_or(last).dirty_bytes?];
        let during = Part::of(rounds, during, execution.quiet.as_ref());
        let after = Part::of(rounds, after, execution.late_baseline());
        let own = dirtied + during.served_bytes + after.served_bytes;

        // What a journal or RAID adds to the load's writes is the load's, so only those seen to be others' are not.
        let seen = (dirty_before + during.named_bytes).max(dirty_at_end.saturating_sub(own)) + after.named_bytes;
        let beyond_own = (written(&during.traffic) + written(&after.traffic)).saturating_sub(own);
        let foreign = seen.saturating_sub(dirty_after).min(beyond_own);
        let burst = foreign.saturating_sub(during.usual(written) + after.usual(written));
        let burst = if burst < NOTICED_BYTES { 0 } else { burst };
        let [early, late] = place(burst, own, [during.rise(written), after.rise(written)]);
        self.foreign.insert((round, false), during.foreign(early, true));
        self.foreign.insert((round, true), after.foreign(late, false));

        self.most_dirty_bytes = Some(dirtied.saturating_sub(during.rise(written) - early));
        self.most_unwritten_bytes =
            Some(dirtied.saturating_sub(written(&during.traffic) + written(&after.traffic) - foreign));
        Some(())
    }

    /// In the part of a run that `window` belongs to.
    pub fn foreign_in(&self, window: &Window) -> ForeignWrites {
        let found = self.foreign.get(&(window.round, window.role == Role::Aftermath));
        found.copied().filter(|_| !window.role.is_baseline()).unwrap_or_default()
    }
}
