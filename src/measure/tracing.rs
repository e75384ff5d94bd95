//! Sums what the tracer sees into the counts of a window.

use anyhow::Result;

use crate::host::{Host, MachineCounters, has_work_of_its_own};
use crate::model::layers::{HARDIRQ_FRAME, KernelLayer, SOFTIRQ_FRAME};
use crate::model::stacks;
use crate::model::target::InterruptLine;
use crate::model::trace::{LineCounts, TraceCounts};
use crate::model::units::MILLISECOND_NS;
use crate::sys::clock::thread_cpu_ns;
use crate::trace::{Observed, Sample, Tracer};
use crate::watch::{Classifier, Place};

/// Inside a long window the ring buffer is emptied this often.
const READ_EVERY_NS: u64 = 250 * MILLISECOND_NS;
const OTHERS_KEPT: usize = 12;

enum Whose<'a> {
    Counted,
    /// Another process, which may turn out to work for the load.
    Other(&'a str),
    Instrument,
}

fn whose(sample: &Sample, own_pid: i32) -> Whose<'_> {
    match sample.owner() {
        None => Whose::Counted,
        Some(owner) if owner.names.pid == Some(own_pid) && !sample.is_load_worker && !sample.is_ring_worker => {
            Whose::Instrument
        }
        Some(owner) if owner.is_of_process || owner.is_kernel && !has_work_of_its_own(owner.name()) => Whose::Counted,
        Some(owner) => Whose::Other(owner.name()),
    }
}

/// A program's work on /proc, tmpfs or a pipe passes through the file system's code, but is not in its layer.
fn layer(sample: &Sample, classifier: &mut Classifier) -> KernelLayer {
    match sample.layer() {
        KernelLayer::Filesystem | KernelLayer::PageCache
            if !sample.is_load_worker && classifier.place(sample) == Place::Elsewhere =>
        {
            KernelLayer::Other
        }
        layer => layer,
    }
}

fn add(counts: &mut TraceCounts, seen: &Observed, device: &[InterruptLine], own_pid: i32, classifier: &mut Classifier) {
    classifier.learn(seen);
    let totals = seen.totals;
    let (soft, threads): (Vec<_>, Vec<_>) = seen.events.samples.iter().partition(|sample| sample.softirq.is_some());
    // The hooks have the exact time of soft interrupts, and samples only divide it.
    let soft_sample_ns = totals.soft_ns.checked_div(soft.len() as u64).unwrap_or(0);
    for (sample, ns) in soft.iter().map(|s| (s, soft_sample_ns)).chain(threads.iter().map(|s| (s, seen.sample_ns))) {
        let (layers, stacks) = match whose(sample, own_pid) {
            Whose::Instrument => continue,
            Whose::Counted => (&mut counts.layers_ns, &mut counts.stacks.own),
            Whose::Other(name) => (counts.others_ns.entry(name.to_owned()).or_default(), &mut counts.stacks.others),
        };
        layers.add(layer(sample, classifier), ns);
        stacks.add(sample.folded(), ns);
    }
    if soft.is_empty() {
        counts.layers_ns.add(KernelLayer::Softirq, totals.soft_ns);
        counts.stacks.own.add(SOFTIRQ_FRAME.to_owned(), totals.soft_ns);
    }
    counts.layers_ns.add(KernelLayer::Hardirq, totals.hard_ns);
    // Lines are counted on every CPU, and the layers only on the measured ones.
    let all_ns = seen.lines.values().map(|line| line.hard_ns).sum::<u64>().max(1);
    for (label, line) in &seen.lines {
        let own = device.iter().find(|own| own.label == *label);
        let name = own.map_or("other lines".to_owned(), |own| stacks::frame(&own.name));
        let ns = totals.hard_ns as f64 * line.hard_ns as f64 / all_ns as f64;
        counts.stacks.own.add(format!("{HARDIRQ_FRAME};{name}"), ns as u64);
        let in_thread = threads.iter().filter(|sample| sample.threaded_line() == Some(label)).count() as u64;
        let handler_ns = line.hard_ns + in_thread * seen.sample_ns;
        let line_counts = LineCounts { count: line.count, handler_ns, softirq_ns: line.soft_ns };
        own.into_iter().for_each(|_| counts.lines.entry(label.clone()).or_default().add(line_counts));
    }
    counts.length_ns += seen.length_ns;
    counts.on_hogs_count += totals.on_hogs_count;
    counts.on_hogs_ns += totals.on_hogs_ns;
    counts.interrupts_ns += totals.hard_ns + totals.soft_ns;
    counts.tracer_ns += totals.hooks_ns + totals.samples_ns;
    counts.hooks_ns += totals.hooks_ns;
    counts.lost = counts.lost.plus(seen.lost);
}

pub struct WindowTracer {
    tracer: Tracer,
    classifier: Classifier,
    period_ns: u64,
    host: Host,
    /// At the start of the open window.
    counters: Option<MachineCounters>,
    /// Of the open window, with its device's lines.
    open: Option<(TraceCounts, Vec<InterruptLine>)>,
}

impl WindowTracer {
    pub fn new(tracer: Tracer, period_ns: u64) -> Self {
        let host = Host::real();
        Self { tracer, classifier: Classifier::new(host.clone()), period_ns, host, counters: None, open: None }
    }

    pub fn run(&mut self, run: bool) -> Result<()> {
        match (run, self.tracer.is_on()) {
            (true, false) => return self.tracer.start(self.period_ns),
            (false, true) => self.tracer.stop(),
            _ => {}
        }
        Ok(())
    }

    fn read(&mut self) -> Result<()> {
        let (start_ns, seen) = (thread_cpu_ns(), self.tracer.read()?);
        if let Some((counts, device)) = &mut self.open {
            add(counts, &seen, device, std::process::id() as i32, &mut self.classifier);
            counts.tracer_ns += thread_cpu_ns() - start_ns;
        }
        Ok(())
    }

    pub fn keep_up(&mut self) -> Result<()> {
        if self.tracer.is_on() && self.tracer.age_ns() > READ_EVERY_NS { self.read() } else { Ok(()) }
    }

    pub fn open(&mut self, device: &[InterruptLine]) -> Result<()> {
        self.open = None;
        if self.tracer.is_on() {
            self.counters = self.host.machine_counters();
            // The second reading has little to decode, and so ends nearer to the window's edge.
            self.read().and_then(|()| self.read())?;
            self.open = Some((TraceCounts::default(), device.to_vec()));
        }
        Ok(())
    }

    /// `None` if the tracer was off.
    pub fn close(&mut self, reopen: bool) -> Result<Option<TraceCounts>> {
        if self.open.is_some() {
            self.read()?;
        }
        let Some((mut counts, device)) = self.open.take() else { return Ok(None) };
        let start_ns = thread_cpu_ns();
        let earlier = std::mem::replace(&mut self.counters, self.host.machine_counters());
        counts.machine = self.counters.as_ref().zip(earlier).and_then(|(now, earlier)| now.since(&earlier));
        counts.tracer_ns += thread_cpu_ns() - start_ns;
        self.open = reopen.then(|| (TraceCounts::default(), device));
        let mut others = Vec::from_iter(std::mem::take(&mut counts.others_ns));
        others.sort_by_key(|(_, times)| std::cmp::Reverse(times.ns(None)));
        counts.others_ns = others.into_iter().take(OTHERS_KEPT).collect();
        Ok(Some(counts))
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;
    use crate::model::watch::rows;
    use crate::trace::{Errand, Frame, Owner};

    fn sample(pid: i32, name: &str, frames: &[&str]) -> Sample {
        Sample {
            errand: Errand {
                owner: Some(Arc::new(Owner {
                    names: rows::Owner { program: Some(name.into()), pid: Some(pid), ..rows::Owner::default() },
                    is_kernel: pid < 9,
                    is_of_process: pid == 9,
                    is_of_cgroup: false,
                })),
                ..Errand::default()
            },
            frames: frames.iter().copied().map(Frame::named).collect(),
            ..Sample::default()
        }
    }

    #[test]
    fn samples_go_to_the_load_to_others_or_nowhere() {
        let soft = |leaf| Sample {
            errand: Errand::default(),
            softirq: Some(4),
            ..sample(0, "", &[leaf, "handle_softirqs", "ext4_x"])
        };
        let samples = vec![
            Sample { is_load_worker: true, ..sample(9, "iotoll", &["memcpy", "filemap_read", "ext4_file_read_iter"]) },
            sample(9, "iotoll", &["seq_read"]),
            sample(5, "kworker/kblockd", &["nvme_queue_rq", "blk_mq_run_work_fn"]),
            sample(6, "ksmd", &["ksm_scan_thread"]),
            sample(70, "a;b", &[]),
            soft("bio_endio"),
            soft("aes_decrypt"),
        ];
        let mut seen = Observed::of_samples(1000, samples);
        (seen.totals.soft_ns, seen.totals.hard_ns) = (600, 50);
        let mut counts = TraceCounts::default();
        add(&mut counts, &seen, &[], 9, &mut Classifier::new(crate::host::fixture::host(&[]).1));
        use KernelLayer::*;
        assert_eq!(
            counts.layers_ns.0,
            [(PageCache, 1000), (Crypto, 300), (Driver, 1000), (Hardirq, 50), (Softirq, 300)].into()
        );
        assert_eq!(Vec::from_iter(counts.stacks.others.0.keys()), ["a_b;[user]", "ksmd;ksm_scan_thread"]);
        assert_eq!(counts.stacks.own.0["[softirq];bio_endio"], 300);
    }

    #[test]
    fn a_threaded_handlers_samples_are_its_lines_time() {
        let in_thread = |name| sample(7, name, &["nvme_irq", "irq_thread"]);
        let mut seen = Observed::of_samples(1000, ["irq/24-nvme0q1", "irq/240-eth0"].map(in_thread).into());
        let line = seen.lines.entry("24".into()).or_insert(zerocopy::FromZeros::new_zeroed());
        (line.count, line.hard_ns) = (5, 50);
        let device = [InterruptLine { label: "24".into(), name: "nvme0q1".into(), affinity: Vec::new() }];
        let mut counts = TraceCounts::default();
        add(&mut counts, &seen, &device, 9, &mut Classifier::new(crate::host::fixture::host(&[]).1));
        assert_eq!(counts.lines["24"], LineCounts { count: 5, handler_ns: 1050, softirq_ns: 0 });
    }
}
