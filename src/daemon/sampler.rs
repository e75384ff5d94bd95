//! The passive samples. Each source is read as often as its cost allows, and its rates hold in between.

use std::collections::BTreeMap;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use crossbeam_channel::Sender;

use super::history_writer::Item;
use super::policy::{Budget, Fresh, Recorder};
use super::shared::{Shared, log};
use crate::commands::hogs;
use crate::host::{Counters, Host, Part, Served};
use crate::model::activity::Activity;
use crate::model::past::{Machine, STEP_S, Step};
use crate::model::probe::Shift;
use crate::model::status::Span;
use crate::model::units::SECOND_NS;
use crate::model::watch::summary::IoCpu;
use crate::render;
use crate::sys::clock;
use crate::watch::{Feed, Filter, Pace};

/// Samples go to the history in batches, since a write costs far more than a sample.
const MAX_BATCH: usize = 10;
const TOPOLOGY_PERIOD_S: u64 = 60;

fn when_due<T>(budget: &mut Budget, work: impl FnOnce() -> T) -> Option<T> {
    budget.is_due().then(|| {
        let (start_ns, done) = (clock::thread_cpu_ns(), work());
        budget.charge(clock::thread_cpu_ns() - start_ns);
        done
    })
}

/// Says why the daemon does not trace, whenever that changes.
fn note_trace_error(shared: &Shared, error: Option<String>) {
    let before = std::mem::replace(&mut shared.monitor().health.trace_error, error.clone());
    match error {
        _ if error == before => {}
        Some(why) => log(&format!("there is no cost for running I/O without tracing: {why}")),
        None => log("tracing works again"),
    }
}

struct Source {
    part: Part,
    budget: Budget,
    counters: Counters,
}

impl Source {
    fn new(part: Part) -> Self {
        Self { part, budget: Budget::new(1), counters: Counters::default() }
    }

    fn read(&mut self, host: &Host, now_ns: u64, served: &Served) -> Option<Activity> {
        when_due(&mut self.budget, || self.counters.advance(host.reading(self.part, served), now_ns, served))
    }
}

pub struct Sampler {
    host: Host,
    stat: Source,
    disks: Source,
    interrupts: Source,
    topology: Budget,
    served: Served,
    is_partition: BTreeMap<String, bool>,
    activity: Activity,
    had_probed: bool,
    feed: Option<Feed>,
    recorder: Recorder,
    /// What it took to keep the last slice, which counts as the cost of the next.
    keeping_ns: u64,
    /// Those that have yet to go to the history.
    shifts: Vec<Shift>,
    last_ns: u64,
    /// Losses are logged once a minute at most.
    next_loss_logged_ns: u64,
}

impl Sampler {
    pub fn new(host: Host, shared: &Shared) -> Self {
        let started = shared
            .settings()
            .traces()
            .then(|| Feed::traced(&Host::real(), Filter::default(), Pace::AllDay, Some(hogs::time_gaps)));
        if let Some(Err(why)) = &started {
            note_trace_error(shared, Some(format!("{why}; {}", why.remedy())));
        }
        let feed = started.and_then(Result::ok);
        let machine = feed.is_some().then(|| Machine { facts: Host::real().facts(), cpus: Host::real().online_cpus() });
        if let Some(Machine { facts, .. }) = machine.as_ref().filter(|machine| !machine.facts.lacks.is_empty()) {
            log(&render::warnings::hidden(&facts.lacks));
        }
        let mut sampler = Self {
            host,
            stat: Source::new(Part::Cpus),
            disks: Source::new(Part::Disks),
            interrupts: Source::new(Part::DiskInterrupts),
            topology: Budget::new(TOPOLOGY_PERIOD_S),
            served: Served::new(),
            is_partition: BTreeMap::new(),
            activity: Activity::default(),
            had_probed: false,
            feed,
            recorder: Recorder::new(machine.unwrap_or_default()),
            keeping_ns: 0,
            shifts: Vec::new(),
            last_ns: 0,
            next_loss_logged_ns: 0,
        };
        sampler.read();
        sampler
    }

    fn read(&mut self) -> Fresh {
        let mut fresh = Fresh::default();
        let Self { host, served, is_partition, activity, .. } = self;
        if let Some(found) = when_due(&mut self.topology, || host.disks_by_interrupt()) {
            (*served, *is_partition) = (found, BTreeMap::new());
        }
        let now_ns = clock::now_ns();
        activity.interval_s = (now_ns - std::mem::replace(&mut self.last_ns, now_ns)) as f64 / 1e9;
        if let Some(new) = self.stat.read(host, now_ns, served) {
            (activity.cpu, activity.cpus, fresh.stat_s) = (new.cpu, new.cpus, new.interval_s);
        }
        if let Some(new) = self.disks.read(host, now_ns, served) {
            (activity.disks, fresh.disks_s) = (new.disks, new.interval_s);
            activity.disks.retain(|disk| {
                !*is_partition.entry(disk.name.clone()).or_insert_with(|| host.is_partition(&disk.name))
            });
        }
        if let Some(new) = self.interrupts.read(host, now_ns, served) {
            (activity.interrupts, fresh.interrupts_s) = (new.interrupts, new.interval_s);
        }
        fresh
    }

    fn trace(&mut self, shared: &Shared) -> IoCpu {
        let Some(feed) = &mut self.feed else { return IoCpu::default() };
        feed.hold_back_hog(self.had_probed);
        let mut seen = feed.take();
        seen.own_cpu_ns += self.keeping_ns;
        let start_cpu_ns = clock::thread_cpu_ns();
        note_trace_error(shared, feed.error.clone());
        let has_lost = seen.lost.samples + seen.lost.updates > 0;
        if has_lost && clock::now_ns() >= self.next_loss_logged_ns {
            self.next_loss_logged_ns = clock::now_ns() + 60 * SECOND_NS;
            log(&render::warnings::lost(seen.lost));
        }
        let time_s = clock::wall_s();
        self.recorder.take_in(&seen, self.had_probed, time_s);
        feed.set_pace(if self.recorder.is_in_a_spike() { Pace::Quick } else { Pace::AllDay });
        let (cpu, shifts) = shared.monitor().take_in_traced(&seen, time_s);
        self.shifts.extend(shifts.into_iter().inspect(|shift| log(&shift.to_string())));
        self.keeping_ns = clock::thread_cpu_ns() - start_cpu_ns;
        // A second that was not traced must not read as one without cost.
        if seen.length_ns > 0 { cpu } else { IoCpu::default() }
    }

    pub fn sample(&mut self, shared: &Shared) -> Span {
        // Limits need fresh figures while a probe runs, and rates that hold its reads must not outlast it.
        let has_probed = shared.monitor().has_probed();
        if std::mem::replace(&mut self.had_probed, has_probed) || has_probed {
            [&mut self.stat, &mut self.disks].into_iter().for_each(|source| source.budget.hurry());
        }
        let (fresh, io_cpu) = (self.read(), self.trace(shared));
        let budgets = [
            ("stat", &self.stat.budget),
            ("diskstats", &self.disks.budget),
            ("interrupts", &self.interrupts.budget),
            ("sysfs", &self.topology),
        ];
        let mut monitor = shared.monitor();
        monitor.health.sample_periods_s.extend(budgets.map(|(source, budget)| (source, budget.period_s)));
        shared.sampled_ns.store(self.last_ns, Relaxed);
        Span { io_cpu, ..monitor.take_in(&self.activity, fresh, clock::wall_s()) }
    }

    /// Samples until the daemon stops. If the history is too far behind to take a batch, that batch is lost.
    pub fn run(mut self, first: Span, shared: &Shared, keep: Sender<Item>) {
        // The first batches are small, so that a new daemon has a history to show.
        let (mut batch, mut size, mut due_ns) = (vec![first], 1, self.last_ns);
        let mut steps = Vec::<Step>::new();
        loop {
            steps.extend(self.recorder.take_steps());
            // A spike's short steps wait for the time at which a usual one would end, or for the end of the spike.
            let is_due = |step: &Step| {
                !self.recorder.is_in_a_spike() || step.stretch.since_s / STEP_S != step.stretch.until_s / STEP_S
            };
            if batch.len() >= size || steps.iter().any(is_due) {
                let _ = keep.try_send(Item::Samples(std::mem::take(&mut batch), std::mem::take(&mut steps)));
                size = (size + 1).min(MAX_BATCH);
            }
            let now_ns = clock::now_ns();
            // After a stall there is no catching up.
            due_ns = if now_ns < due_ns + SECOND_NS / 2 { due_ns } else { now_ns } + SECOND_NS;
            let sleep = |time| shared.stop.sleep(time).is_ok();
            let goes_on = match &mut self.feed {
                Some(feed) => feed.wait_until(due_ns, sleep),
                None => sleep(Duration::from_nanos(due_ns - now_ns)),
            };
            if !goes_on {
                self.recorder.close();
                steps.extend(self.recorder.take_steps());
                let _ = keep.try_send(Item::Samples(batch, steps));
                return;
            }
            batch.push(self.sample(shared));
            self.shifts.drain(..).for_each(|shift| _ = keep.try_send(Item::Shift(shift)));
        }
    }
}
