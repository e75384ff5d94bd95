//! The sums that the hooks keep, as differences from one reading to the next. The layouts are those of `bpf/maps.h`.

use std::collections::BTreeMap;

use anyhow::Result;
use aya::maps::{Array, HashMap, Map, MapData, PerCpuArray};
use aya::{Ebpf, Pod};

use crate::model::{Cpu, LineCounts, Lost};

const CPU_WORDS: usize = 43;

/// Over the chosen CPUs.
#[derive(Clone, Copy, Debug, Default)]
pub struct Totals {
    pub hard_ns: u64,
    pub soft_ns: u64,
    /// Of the block layer's soft interrupts that completed nothing.
    pub unbilled_soft_ns: u64,
    pub on_hogs_count: u64,
    pub on_hogs_ns: u64,
    /// What the programs took, by their own clocks.
    pub hooks_ns: u64,
    pub samples_ns: u64,
    pub lost: Lost,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Line {
    pub counts: LineCounts,
    /// The handler's time in which it completed no request.
    pub unbilled_ns: u64,
}

/// One owner's requests on one disk, and the time of the interrupts that completed them.
#[derive(Clone, Copy, Debug, Default)]
pub struct Account {
    pub requests: u64,
    pub read_bytes: u64,
    pub written_bytes: u64,
    pub hard_ns: u64,
    pub soft_ns: u64,
}

fn since<const N: usize>(now: &[u64; N], then: Option<&[u64; N]>) -> [u64; N] {
    std::array::from_fn(|at| now[at].saturating_sub(then.map_or(0, |then| then[at])))
}

struct Sums<K, const N: usize> {
    map: HashMap<MapData, K, [u64; N]>,
    last: BTreeMap<K, [u64; N]>,
}

impl<K: Pod + Ord, const N: usize> Sums<K, N> {
    /// Entries that stood still are removed, which keeps the map from filling as owners come and go.
    fn moved(&mut self) -> Result<Vec<(K, [u64; N])>> {
        let now = self.map.iter().collect::<Result<_, _>>()?;
        let then = std::mem::replace(&mut self.last, now);
        let mut moved = Vec::new();
        self.last.retain(|key, now| {
            let step = since(now, then.get(key));
            moved.extend((step != [0; N]).then_some((*key, step)));
            step != [0; N] || self.map.remove(key).is_err()
        });
        Ok(moved)
    }
}

pub struct Maps {
    control: Array<MapData, [u64; 2]>,
    cpus: PerCpuArray<MapData, [u64; CPU_WORDS]>,
    last_cpus: Vec<[u64; CPU_WORDS]>,
    lines: Sums<u32, 4>,
    accounts: Sums<[u64; 3], 5>,
}

pub fn take<T: TryFrom<Map, Error: std::fmt::Debug>>(ebpf: &mut Ebpf, name: &str) -> T {
    ebpf.take_map(name).expect("the object has this map").try_into().expect("its layout is the one read here")
}

impl Maps {
    pub fn new(ebpf: &mut Ebpf) -> Self {
        Self {
            control: take(ebpf, ".bss"),
            cpus: take(ebpf, "cpus"),
            last_cpus: Vec::new(),
            lines: Sums { map: take(ebpf, "lines"), last: BTreeMap::new() },
            accounts: Sums { map: take(ebpf, "accounts"), last: BTreeMap::new() },
        }
    }

    pub fn control(&mut self, period_ns: u64, epoch: u64) -> Result<()> {
        Ok(self.control.set(0, [period_ns, epoch], 0)?)
    }

    pub fn totals(&mut self, is_chosen: impl Fn(Cpu) -> bool) -> Result<Totals> {
        let then = std::mem::replace(&mut self.last_cpus, self.cpus.get(&0, 0)?.to_vec());
        let chosen = self.last_cpus.iter().enumerate().filter(|&(cpu, _)| is_chosen(cpu));
        let steps = Vec::from_iter(chosen.map(|(cpu, now)| since(now, then.get(cpu))));
        let [hard_ns, soft_ns, unbilled_soft_ns, on_hogs_count, on_hogs_ns, hooks_ns, samples_ns, samples, updates] =
            std::array::from_fn(|at| steps.iter().map(|step| step[at]).sum());
        Ok(Totals {
            hard_ns,
            soft_ns,
            unbilled_soft_ns,
            on_hogs_count,
            on_hogs_ns,
            hooks_ns,
            samples_ns,
            lost: Lost { samples, updates },
        })
    }

    /// By their labels in /proc/interrupts.
    pub fn lines(&mut self) -> Result<BTreeMap<String, Line>> {
        let line = |(irq, [count, handler_ns, softirq_ns, billed_ns]): (u32, [u64; 4])| {
            let counts = LineCounts { count, handler_ns, softirq_ns };
            (irq.to_string(), Line { counts, unbilled_ns: handler_ns.saturating_sub(billed_ns) })
        };
        Ok(self.lines.moved()?.into_iter().map(line).collect())
    }

    /// Each with the numbers of its owner and its disk.
    pub fn accounts(&mut self) -> Result<Vec<(u64, u64, Account)>> {
        let account =
            |([owner, disk, _], [requests, read_bytes, written_bytes, hard_ns, soft_ns]): ([u64; 3], [u64; 5])| {
                (owner, disk, Account { requests, read_bytes, written_bytes, hard_ns, soft_ns })
            };
        Ok(self.accounts.moved()?.into_iter().map(account).collect())
    }
}
