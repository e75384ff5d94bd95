//! The sums that the hooks keep, as differences from one reading to the next.

use std::collections::BTreeMap;

use anyhow::Result;
use aya::maps::{Array, HashMap, Map, MapData, PerCpuArray};
use aya::{Ebpf, Pod};
use zerocopy::transmute;

use super::layout::{self, Account, AccountKey, Control, Line, Totals};

/// aya moves plain words, and a difference of sums is taken word by word.
macro_rules! words {
    ($layout:ty) => {
        [u64; size_of::<$layout>() / 8]
    };
}

fn since<const N: usize>(now: &[u64; N], then: Option<&[u64; N]>) -> [u64; N] {
    std::array::from_fn(|at| now[at].saturating_sub(then.map_or(0, |then| then[at])))
}

pub fn sum(cpus: impl Iterator<Item = Totals>) -> Totals {
    let cpus = Vec::<words!(Totals)>::from_iter(cpus.map(|totals| transmute!(totals)));
    let sum: words!(Totals) = std::array::from_fn(|at| cpus.iter().map(|cpu| cpu[at]).sum());
    transmute!(sum)
}

struct Sums<K, V> {
    map: HashMap<MapData, K, V>,
    last: BTreeMap<K, V>,
}

impl<K: Pod + Ord, const N: usize> Sums<K, [u64; N]> {
    /// Entries that stood still are removed, which keeps the map from filling as owners come and go.
    fn moved(&mut self) -> Result<Vec<(K, [u64; N])>> {
        let now = self.map.iter().collect::<Result<_, _>>()?;
        let then = std::mem::replace(&mut self.last, now);
        let mut moved = Vec::new();
        self.last.retain(|key, now| {
            let step = since(now, then.get(key));
            if step == [0; N] {
                return self.map.remove(key).is_err();
            }
            moved.push((*key, step));
            true
        });
        Ok(moved)
    }
}

pub struct Maps {
    control: Array<MapData, words!(Control)>,
    cpus: PerCpuArray<MapData, words!(layout::Cpu)>,
    last_totals: Vec<words!(Totals)>,
    lines: Sums<u32, words!(Line)>,
    accounts: Sums<words!(AccountKey), words!(Account)>,
}

pub fn take<T: TryFrom<Map, Error: std::fmt::Debug>>(ebpf: &mut Ebpf, name: &str) -> T {
    ebpf.take_map(name).expect("the object has this map").try_into().expect("its layout is the one read here")
}

impl Maps {
    pub fn new(ebpf: &mut Ebpf) -> Self {
        Self {
            control: take(ebpf, ".bss"),
            cpus: take(ebpf, "cpus"),
            last_totals: Vec::new(),
            lines: Sums { map: take(ebpf, "lines"), last: BTreeMap::new() },
            accounts: Sums { map: take(ebpf, "accounts"), last: BTreeMap::new() },
        }
    }

    pub fn control(&mut self, control: Control) -> Result<()> {
        let words: words!(Control) = transmute!(control);
        Ok(self.control.set(0, words, 0)?)
    }

    /// By CPU.
    pub fn totals(&mut self) -> Result<Vec<Totals>> {
        let totals_of = |&words: &words!(layout::Cpu)| -> words!(Totals) {
            let cpu: layout::Cpu = transmute!(words);
            transmute!(cpu.totals)
        };
        let now = self.cpus.get(&0, 0)?.iter().map(totals_of).collect();
        let then = std::mem::replace(&mut self.last_totals, now);
        Ok(self.last_totals.iter().enumerate().map(|(cpu, now)| transmute!(since(now, then.get(cpu)))).collect())
    }

    /// By their labels in /proc/interrupts.
    pub fn lines(&mut self) -> Result<BTreeMap<String, Line>> {
        Ok(self.lines.moved()?.into_iter().map(|(irq, line)| (irq.to_string(), transmute!(line))).collect())
    }

    pub fn accounts(&mut self) -> Result<Vec<(AccountKey, Account)>> {
        Ok(self.accounts.moved()?.into_iter().map(|(key, account)| (transmute!(key), transmute!(account))).collect())
    }
}
