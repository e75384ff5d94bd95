//! What a tracer would see of the simulated machine. The workers are in the file system, kworkers in the driver and
//! the journal in `crypto`.

use std::collections::BTreeMap;

use super::ENTRY_SHARE;
use crate::model::layers::KernelLayer;
use crate::model::trace::{LayerTimes, LineCounts, TraceCounts};

/// The load's true times in one window, in nanoseconds.
#[derive(Default)]
pub struct Truth {
    pub workers: f64,
    pub interrupts: f64,
    pub interrupts_on_hogs: f64,
    pub count: f64,
    pub count_on_hogs: f64,
}

pub fn counts(truth: &Truth, tasks: &BTreeMap<&'static str, f64>, length_ns: u64) -> TraceCounts {
    let in_handler = |ns: f64| (ns * (1.0 - ENTRY_SHARE)) as u64;
    let mut counts = TraceCounts {
        length_ns,
        lines: [(
            "36".into(),
            LineCounts { count: truth.count.round() as u64, handler_ns: in_handler(truth.interrupts), softirq_ns: 0 },
        )]
        .into(),
        on_hogs_count: truth.count_on_hogs.round() as u64,
        on_hogs_ns: in_handler(truth.interrupts_on_hogs),
        interrupts_ns: in_handler(truth.interrupts),
        ..TraceCounts::default()
    };
    // On a worker, entry and exit are sampled as the worker's own time.
    let workers = truth.workers + ENTRY_SHARE * (truth.interrupts - truth.interrupts_on_hogs);
    let own = [("iotoll", workers), ("[hardirq]", in_handler(truth.interrupts) as f64)];
    for (name, ns) in tasks.iter().map(|(&name, &ns)| (name, ns)).chain(own) {
        let (frames, layer) = match name {
            "iotoll" => (";vfs_read;ext4_file_read_iter", KernelLayer::Filesystem),
            "[hardirq]" => (";virtio1-req.0", KernelLayer::Hardirq),
            "kworker/kblockd" => (";blk_mq_run_work_fn;virtio_queue_rq", KernelLayer::Driver),
            "jbd2/vda-8" => (";aes_encrypt", KernelLayer::Crypto),
            "ksoftirqd/1" => (";handle_softirqs", KernelLayer::Softirq),
            "rcu_preempt" => (";rcu_gp_kthread", KernelLayer::Other),
            process => {
                counts.others_ns.insert(process.into(), LayerTimes([(KernelLayer::User, ns as u64)].into()));
                counts.stacks.others.add(format!("{process};[user]"), ns as u64);
                continue;
            }
        };
        counts.layers_ns.add(layer, ns as u64);
        counts.stacks.own.add(format!("{name}{frames}"), ns as u64);
    }
    counts
}
