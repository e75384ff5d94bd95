//! Switches the loaded programs on and off, and reads what they have seen.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::{Context, Result};
use aya::Ebpf;
use aya::maps::{MapData, RingBuf};
use aya::programs::perf_event::{PerfEventConfig, PerfEventLink, PerfEventScope, SamplePolicy, SoftwareEvent};
use aya::programs::tp_btf::BtfTracePointLink;
use aya::programs::{BtfTracePoint, PerfEvent};
use zerocopy::FromZeros;

use super::bursts::{Burst, BurstPlan, empty_call_ns};
use super::events::{Decoder, Events};
use super::layout::{Account, Control, Line, Totals};
use super::loader::{self, FAULT_SAMPLER, SAMPLER, Scope, program, refused};
use super::maps::{self, Maps};
use super::names::Errand;
use super::symbols::Symbols;
use crate::host::Host;
use crate::model::Cpu;
use crate::model::blind_spots::{BlindSpot, BlindSpots};
use crate::model::trace::{Lost, Untraceable};
use crate::model::units::SECOND_NS;
use crate::model::watch::rows::Name;
use crate::sys::clock::now_ns;
use crate::sys::memory;

/// Reading the symbols takes a tenth of a second, so it is done no more often than this.
const SYMBOLS_AGE_NS: u64 = 300 * SECOND_NS;
/// How many owners, and files, the hooks may announce between two readings; and the fewest for each CPU.
const RATION: u64 = 128;
const LEAST_RATION: u64 = 16;
/// A timer that fired less often than this share of its rate was throttled. A busy host also makes it skip.
const THROTTLED_SHARE: f64 = 0.6;

const SETTLE: Duration = Duration::from_millis(2);

/// What happened between two readings.
#[derive(Debug)]
pub struct Observed {
    pub length_ns: u64,
    /// The time that each sample stands for, with its part of those that were lost.
    pub sample_ns: u64,
    pub events: Events,
    pub totals: Totals,
    /// By label.
    pub lines: BTreeMap<String, Line>,
    /// Each with its disk, if that is known.
    pub accounts: Vec<(Errand, Option<Name>, Account)>,
    pub bursts: Vec<Burst>,
    /// By CPU, the time that the bursts' hooks took from its threads.
    pub burst_costs_ns: Vec<f64>,
    pub lost: Lost,
    pub blind_spots: BlindSpots,
}

#[cfg(test)]
impl Observed {
    pub fn of_samples(sample_ns: u64, samples: Vec<super::Sample>) -> Self {
        let (lines, accounts, bursts, burst_costs_ns, lost, blind_spots) = Default::default();
        let events = Events { samples, ..Events::default() };
        let totals = Totals::new_zeroed();
        let length_ns = SECOND_NS;
        Self { length_ns, sample_ns, events, totals, lines, accounts, bursts, burst_costs_ns, lost, blind_spots }
    }
}

pub struct Tracer {
    hooks: Vec<BtfTracePointLink>,
    samplers: Vec<PerfEventLink>,
    fault_samplers: Vec<PerfEventLink>,
    ebpf: Ebpf,
    /// The programs that this kernel cannot run, and that a watch can do without.
    missing: Vec<&'static str>,
    maps: Maps,
    events: RingBuf<MapData>,
    decoder: Decoder,
    host: Host,
    scope: Scope,
    /// `None` for all.
    cpus: Option<Vec<Cpu>>,
    control: Control,
    /// What a burst adds to every call, beyond the time that its hook measures itself.
    call_hook_ns: f64,
    bursts: Vec<Burst>,
    last_burst: u64,
    burst_at_ns: u64,
    read_at_ns: u64,
    symbols_at_ns: u64,
}

impl Tracer {
    /// It is off when this returns, but has been tried.
    pub fn load(host: Host, scope: Scope, cpus: Option<Vec<Cpu>>) -> Result<Self, Untraceable> {
        let (mut ebpf, missing) = loader::load(&host, scope)?;
        // The kernel's BTF took 35 MiB.
        memory::trim();
        let mut decoder = Decoder::default();
        decoder.use_symbols(host.kernel_symbols().and_then(Symbols::parse).ok_or(Untraceable::NoSymbols)?);
        let ration = (RATION / host.online_cpus().len().max(1) as u64).max(LEAST_RATION);
        let mut tracer = Self {
            hooks: Vec::new(),
            samplers: Vec::new(),
            fault_samplers: Vec::new(),
            maps: Maps::new(&mut ebpf),
            events: maps::take(&mut ebpf, "events"),
            ebpf,
            missing,
            decoder,
            host,
            scope,
            cpus,
            control: Control { ration, ..Control::new_zeroed() },
            call_hook_ns: 0.0,
            bursts: Vec::new(),
            last_burst: 0,
            burst_at_ns: 0,
            read_at_ns: now_ns(),
            symbols_at_ns: now_ns(),
        };
        tracer.start(SECOND_NS).map_err(refused)?;
        tracer.stop();
        if matches!(scope, Scope::Machine { .. }) {
            let plain_ns = empty_call_ns();
            let (hooked_ns, _) = tracer.with_hooks(BurstPlan::default(), empty_call_ns).map_err(refused)?;
            tracer.call_hook_ns = (hooked_ns - plain_ns).max(0.0);
        }
        Ok(tracer)
    }

    pub fn is_on(&self) -> bool {
        !self.hooks.is_empty()
    }

    pub fn blind_spots(&self) -> BlindSpots {
        self.missing.iter().filter_map(|program| loader::blind_spot(program)).collect()
    }

    fn send_control(&mut self) -> Result<()> {
        self.control.epoch = self.decoder.names.epoch;
        self.maps.control(self.control)
    }

    /// `None` for a hook that is missing.
    fn attach(&mut self, name: &str) -> Result<Option<BtfTracePointLink>> {
        if self.missing.contains(&name) {
            return Ok(None);
        }
        let hook = program::<BtfTracePoint>(&mut self.ebpf, name);
        let link = hook.attach().with_context(|| format!("cannot attach to {name}"))?;
        Ok(Some(hook.take_link(link)?))
    }

    fn sample_every(&mut self, name: &str, event: SoftwareEvent, period: u64) -> Result<Vec<PerfEventLink>> {
        let sampler = program::<PerfEvent>(&mut self.ebpf, name);
        let mut cpus = self.host.online_cpus();
        cpus.retain(|cpu| self.cpus.as_ref().is_none_or(|chosen| chosen.contains(cpu)));
        let mut links = Vec::new();
        for cpu in cpus {
            let scope = PerfEventScope::AllProcessesOneCpu { cpu: cpu as u32 };
            match sampler.attach(PerfEventConfig::Software(event), scope, SamplePolicy::Period(period), false) {
                Ok(link) => links.push(sampler.take_link(link)?),
                Err(_) if !self.host.online_cpus().contains(&cpu) => {}
                Err(_) if loader::is_too_paranoid(&self.host) => return Err(Untraceable::Paranoid.into()),
                Err(error) => return Err(error).with_context(|| format!("cannot sample CPU {cpu}")),
            }
        }
        Ok(links)
    }

    /// Also changes the period of one that is on, and takes in CPUs that have come online.
    pub fn start(&mut self, period_ns: u64) -> Result<()> {
        self.samplers.clear();
        self.control.period_ns = period_ns;
        self.send_control()?;
        if !self.is_on() {
            self.burst_at_ns = now_ns();
            for name in self.scope.hooks(&self.host) {
                let link = self.attach(name)?;
                self.hooks.extend(link);
            }
        }
        self.samplers = self.sample_every(SAMPLER, SoftwareEvent::CpuClock, period_ns)?;
        Ok(())
    }

    /// Finds the file of one page fault in so many.
    pub fn sample_faults(&mut self, period: u64) -> Result<()> {
        self.fault_samplers.clear();
        if !self.missing.contains(&FAULT_SAMPLER) {
            self.fault_samplers = self.sample_every(FAULT_SAMPLER, SoftwareEvent::PageFaults, period)?;
        }
        Ok(())
    }

    pub fn stop(&mut self) {
        self.samplers.clear();
        self.fault_samplers.clear();
        while self.hooks.pop().is_some() {}
    }

    /// Returns what `work` does, and for how long the hooks counted.
    fn with_hooks<T>(&mut self, plan: BurstPlan, work: impl FnOnce() -> T) -> Result<(T, u64)> {
        let _links: Vec<_> = plan.hooks().into_iter().map(|name| self.attach(name)).collect::<Result<_>>()?;
        // Attaching holds up other threads, and a paced one then catches up.
        std::thread::sleep(SETTLE);
        self.last_burst += 1;
        self.control.burst = self.last_burst;
        self.send_control()?;
        let start_ns = now_ns();
        let done = work();
        self.control.burst = 0;
        self.send_control()?;
        Ok((done, now_ns() - start_ns))
    }

    /// The next reading has what it saw.
    pub fn burst(&mut self, plan: BurstPlan) -> Result<()> {
        let ((), length_ns) = self.with_hooks(plan, || std::thread::sleep(Duration::from_nanos(plan.length_ns)))?;
        let stands_for_ns = now_ns() - self.burst_at_ns;
        self.burst_at_ns += stands_for_ns;
        self.bursts.push(Burst { number: self.last_burst, length_ns, stands_for_ns });
        Ok(())
    }

    /// Whether readings have each interrupt that lands on a hog.
    pub fn log_interrupts(&mut self, logs: bool) -> Result<()> {
        self.control.logs_interrupts = logs.into();
        self.send_control()
    }

    /// From the next reading on, samples leave out this time around each handler too.
    pub fn leave_out_entry_and_exit(&mut self, ns: u64) {
        self.control.entry_exit_ns = ns;
    }

    pub fn age_ns(&self) -> u64 {
        now_ns() - self.read_at_ns
    }

    /// The samples that a throttled timer never took.
    fn ticks_missed(&self, length_ns: u64, ticks: u64) -> u64 {
        let due = length_ns / self.control.period_ns * self.samplers.len() as u64;
        let is_throttled =
            || self.host.perf_sample_rate().is_some_and(|most| most < 4 * SECOND_NS / self.control.period_ns);
        if (ticks as f64) < THROTTLED_SHARE * due as f64 && is_throttled() { due - ticks } else { 0 }
    }

    fn renew_symbols(&mut self) {
        if self.decoder.has_met_unknown && self.read_at_ns > self.symbols_at_ns + SYMBOLS_AGE_NS {
            self.symbols_at_ns = self.read_at_ns;
            if let Some(symbols) = self.host.kernel_symbols().and_then(Symbols::parse) {
                self.decoder.use_symbols(symbols);
            }
        }
    }

    /// Since the last reading.
    pub fn read(&mut self) -> Result<Observed> {
        // All is copied before any of it is decoded, so that the parts cover the same time.
        let length_ns = self.age_ns();
        self.read_at_ns += length_ns;
        let by_cpu = self.maps.totals()?;
        let lines = self.maps.lines()?;
        let accounts = self.maps.accounts()?;
        let events = Vec::from_iter(std::iter::from_fn(|| Some(self.events.next()?.to_vec())));

        let events = self.decoder.decode(&events);
        let names = &self.decoder.names;
        let accounts = accounts.into_iter().map(|(key, sums)| (names.errand(&key.errand), names.disk(key.disk), sums));
        // The end of a process whose name was lost says nothing.
        let accounts =
            accounts.filter(|(errand, _, sums)| errand.owner.is_some() || sums.ended_processes == 0).collect();
        let chosen =
            by_cpu.iter().enumerate().filter(|(cpu, _)| self.cpus.as_ref().is_none_or(|own| own.contains(cpu)));
        let totals = maps::sum(chosen.map(|(_, totals)| *totals));
        let burst_costs_ns =
            by_cpu.iter().map(|cpu| cpu.calls as f64 * self.call_hook_ns + cpu.bursts_ns as f64).collect();

        let missed = self.ticks_missed(length_ns, totals.ticks);
        let kept = events.samples.len().max(1) as f64;
        let scale = (1.0 + totals.lost_samples as f64 / kept) * (1.0 + missed as f64 / totals.ticks.max(1) as f64);
        let tick_ns =
            super::period::tick_ns(self.control.period_ns, length_ns, self.samplers.len() as u64, totals.ticks);
        let sample_ns = (tick_ns as f64 * scale) as u64;
        let lost = Lost { samples: totals.lost_samples + missed, updates: totals.lost_updates, time_ns: 0 };

        self.decoder.names.next_epoch();
        self.send_control()?;
        self.renew_symbols();
        let mut bursts = std::mem::take(&mut self.bursts);
        let blind_spots = self.blind_spots();
        // A burst whose calls were lost or unseen would read as one without any.
        bursts.retain(|_| lost.updates == 0 && !blind_spots.contains(&BlindSpot::Calls));
        Ok(Observed {
            length_ns,
            sample_ns,
            events,
            totals,
            lines,
            accounts,
            bursts,
            burst_costs_ns,
            lost,
            blind_spots,
        })
    }
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;

    /// Other programs cause interrupts too, so the hooks' count lies between the kernel's just inside and just outside.
    #[test]
    fn the_hooks_count_each_of_the_kernels_interrupts_once() {
        let host = Host::real();
        let directory = std::env::current_exe().unwrap().with_file_name("");
        let lines = host.device_stack(&directory).interrupts;
        let tracer = Tracer::load(host.clone(), Scope::Load, None);
        let Some(mut tracer) = tracer.ok().filter(|_| !lines.is_empty()) else {
            assert!(std::env::var_os("IOTOLL_TEST_ALL").is_none(), "this takes root, and a disk with interrupts");
            return eprintln!("skipped a test of tracing, which takes root and a disk with interrupts");
        };
        let is_the_disks = |label: &str| lines.iter().any(|line| line.label == label);
        let by_kernel = || -> u64 {
            let rows = host.interrupts().unwrap().rows.into_iter().filter(|row| is_the_disks(&row.label));
            rows.flat_map(|row| row.counts).map(u64::from).sum()
        };
        let mut file = tempfile::tempfile_in(directory).unwrap();
        tracer.start(SECOND_NS).unwrap();

        let before = by_kernel();
        tracer.read().unwrap();
        let first = by_kernel();
        for _ in 0..300 {
            file.write_all(b"data").and_then(|()| file.sync_data()).unwrap();
        }
        let last = by_kernel();
        let observed = tracer.read().unwrap();
        let after = by_kernel();

        let by_hooks: u64 =
            observed.lines.iter().filter(|(label, _)| is_the_disks(label)).map(|(_, line)| line.count).sum();
        // The kernel counts an interrupt as it begins, and the hook as it ends.
        let running = host.online_cpus().len() as u64;
        let counts = (last - first - running..=after - before + running, by_hooks);
        assert!(last - first >= 300 && counts.0.contains(&by_hooks), "{counts:?}");
    }
}
