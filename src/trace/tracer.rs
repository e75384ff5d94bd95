//! Switches the loaded programs on and off, and reads what they have seen.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::{Context, Result};
use aya::Ebpf;
use aya::maps::{MapData, RingBuf};
use aya::programs::perf_event::{PerfEventConfig, PerfEventLink, PerfEventScope, SamplePolicy, SoftwareEvent};
use aya::programs::tp_btf::BtfTracePointLink;
use aya::programs::{BtfTracePoint, PerfEvent};

use super::events::{Decoder, Owner, Sample};
use super::layout::{Account, AccountKey, Control, Line, Totals};
use super::loader::{self, SAMPLER, Scope, program, refused};
use super::maps::{self, Maps};
use super::symbols::Symbols;
use crate::host::Host;
use crate::model::units::SECOND_NS;
use crate::model::{Cpu, Lost, Untraceable};
use crate::sys::clock::now_ns;
use crate::sys::memory;

/// Reading the symbols takes a tenth of a second, so it is done no more often than this.
const SYMBOLS_AGE_NS: u64 = 300 * SECOND_NS;

/// What happened between two readings.
#[derive(Debug)]
pub struct Observed {
    pub length_ns: u64,
    /// The time that each sample stands for, with its part of those that were lost.
    pub sample_ns: u64,
    pub samples: Vec<Sample>,
    pub totals: Totals,
    /// By label.
    pub lines: BTreeMap<String, Line>,
    /// Each with its owner, if that is known, and its disk.
    pub accounts: Vec<(Option<Arc<Owner>>, Arc<str>, Account)>,
}

impl Observed {
    pub fn lost(&self) -> Lost {
        Lost { samples: self.totals.lost_samples, updates: self.totals.lost_updates, ..Lost::default() }
    }

    #[cfg(test)]
    pub fn of_samples(sample_ns: u64, samples: Vec<Sample>) -> Self {
        let totals = zerocopy::FromZeros::new_zeroed();
        Self { length_ns: SECOND_NS, sample_ns, samples, totals, lines: BTreeMap::new(), accounts: Vec::new() }
    }
}

pub struct Tracer {
    hooks: Vec<BtfTracePointLink>,
    samplers: Vec<PerfEventLink>,
    ebpf: Ebpf,
    maps: Maps,
    events: RingBuf<MapData>,
    decoder: Decoder,
    host: Host,
    scope: Scope,
    /// `None` for all.
    cpus: Option<Vec<Cpu>>,
    period_ns: u64,
    read_at_ns: u64,
    symbols_at_ns: u64,
}

impl Tracer {
    /// It is off when this returns, but has been tried.
    pub fn load(host: Host, scope: Scope, cpus: Option<Vec<Cpu>>) -> Result<Self, Untraceable> {
        let mut ebpf = loader::load(&host, scope)?;
        // The kernel's BTF took 35 MiB.
        memory::trim();
        let mut decoder = Decoder::default();
        decoder.use_symbols(host.kernel_symbols().and_then(Symbols::parse).ok_or(Untraceable::NoSymbols)?);
        let mut tracer = Self {
            hooks: Vec::new(),
            samplers: Vec::new(),
            maps: Maps::new(&mut ebpf),
            events: maps::take(&mut ebpf, "events"),
            ebpf,
            decoder,
            host,
            scope,
            cpus,
            period_ns: 0,
            read_at_ns: now_ns(),
            symbols_at_ns: now_ns(),
        };
        tracer.start(SECOND_NS).map_err(refused)?;
        tracer.stop();
        Ok(tracer)
    }

    pub fn is_on(&self) -> bool {
        !self.hooks.is_empty()
    }

    /// Also changes the period of one that is on, and takes in CPUs that have come online.
    pub fn start(&mut self, period_ns: u64) -> Result<()> {
        self.samplers.clear();
        self.period_ns = period_ns;
        self.maps.control(Control { period_ns, epoch: self.decoder.epoch })?;
        for name in self.scope.hooks().iter().skip(self.hooks.len()) {
            let hook = program::<BtfTracePoint>(&mut self.ebpf, name);
            let link = hook.attach().with_context(|| format!("cannot attach to {name}"))?;
            self.hooks.push(hook.take_link(link)?);
        }
        let (sampler, clock) =
            (program::<PerfEvent>(&mut self.ebpf, SAMPLER), PerfEventConfig::Software(SoftwareEvent::CpuClock));
        for cpu in
            self.host.online_cpus().into_iter().filter(|cpu| self.cpus.as_ref().is_none_or(|cpus| cpus.contains(cpu)))
        {
            let scope = PerfEventScope::AllProcessesOneCpu { cpu: cpu as u32 };
            match sampler.attach(clock, scope, SamplePolicy::Period(period_ns), false) {
                Ok(link) => self.samplers.push(sampler.take_link(link)?),
                Err(_) if !self.host.online_cpus().contains(&cpu) => {}
                Err(_) if loader::is_too_paranoid(&self.host) => return Err(Untraceable::Paranoid.into()),
                Err(error) => return Err(error).with_context(|| format!("cannot sample CPU {cpu}")),
            }
        }
        Ok(())
    }

    pub fn stop(&mut self) {
        self.samplers.clear();
        while self.hooks.pop().is_some() {}
    }

    pub fn age_ns(&self) -> u64 {
        now_ns() - self.read_at_ns
    }

    /// Since the last reading.
    pub fn read(&mut self) -> Result<Observed> {
        // All is copied before any of it is decoded, so that the parts cover the same time.
        let length_ns = self.age_ns();
        self.read_at_ns += length_ns;
        let totals = self.maps.totals(|cpu| self.cpus.as_ref().is_none_or(|cpus| cpus.contains(&cpu)))?;
        let (lines, accounts) = (self.maps.lines()?, self.maps.accounts()?);
        let events = Vec::from_iter(std::iter::from_fn(|| Some(self.events.next()?.to_vec())));

        let samples = Vec::from_iter(events.iter().filter_map(|event| self.decoder.decode(event)));
        let named = |(key, account): (AccountKey, _)| {
            Some((self.decoder.owner(key.owner), self.decoder.disk(key.disk)?, account))
        };
        let accounts = accounts.into_iter().filter_map(named).collect();
        let count = samples.len().max(1) as u64;
        let sample_ns = self.period_ns * (count + totals.lost_samples) / count;

        self.decoder.next_epoch();
        self.maps.control(Control { period_ns: self.period_ns, epoch: self.decoder.epoch })?;
        if self.decoder.has_met_unknown && self.read_at_ns > self.symbols_at_ns + SYMBOLS_AGE_NS {
            self.symbols_at_ns = self.read_at_ns;
            self.host
                .kernel_symbols()
                .and_then(Symbols::parse)
                .into_iter()
                .for_each(|new| self.decoder.use_symbols(new));
        }
        Ok(Observed { length_ns, sample_ns, samples, totals, lines, accounts })
    }
}
