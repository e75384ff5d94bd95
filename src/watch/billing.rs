//! Bills what the tracer saw to disks and owners. Each nanosecond goes to one owner, and to one disk at most.

use std::collections::BTreeMap;

use super::disks::Disks;
use super::filter::Filter;
use crate::host::serves_disks;
use crate::model::watch::Slice;
use crate::model::watch::cost::{Amount, Cost};
use crate::model::watch::rows::{self, Cgroup, Key, Object};
use crate::model::{HARDIRQ_FRAME, KernelLayer, SOFTIRQ_FRAME, is_storage, stacks};
use crate::trace::{Account, Descriptor, Observed, Owner, Sample};

/// System calls whose first argument is the descriptor that they work on.
const ON_A_DESCRIPTOR: [libc::c_long; 14] = {
    use libc::*;
    [
        SYS_read,
        SYS_write,
        SYS_pread64,
        SYS_pwrite64,
        SYS_readv,
        SYS_writev,
        SYS_preadv,
        SYS_pwritev,
        SYS_preadv2,
        SYS_pwritev2,
        SYS_fsync,
        SYS_fdatasync,
        SYS_fallocate,
        SYS_lseek,
    ]
};
/// A kernel thread that names no disk works for the one that has this share of all requests.
const SOLE_DISK_SHARE: f64 = 0.98;

/// A name for what has no owner at all.
const INTERRUPTS: &str = "interrupts";
const UNKNOWN: &str = "unknown";

fn key(owner: Option<&Owner>, otherwise: &str, disk: Option<&str>) -> Key {
    let owner = owner.map_or(rows::Owner::unowned(otherwise), |owner| rows::Owner {
        cgroup: Some(owner.cgroup.as_ref().map_or(Cgroup::Unowned, |cgroup| Cgroup::Path(cgroup.path.as_str().into()))),
        program: Some(owner.name.as_str().into()),
        pid: (!owner.is_kernel).then_some(owner.pid),
        thread: None,
    });
    Key { owner, object: Object { disk: disk.map(Into::into), ..Object::default() } }
}

fn descriptor(sample: &Sample) -> Descriptor {
    if ON_A_DESCRIPTOR.iter().any(|&call| call as u64 == sample.syscall as u64) {
        sample.descriptor
    } else {
        Descriptor::Unknown
    }
}

fn is_io(sample: &Sample) -> bool {
    let serves_disks = |owner: &Owner| owner.is_kernel && serves_disks(&owner.name);
    let is_irq_thread = |owner: &Owner| owner.is_kernel && owner.name.starts_with("irq/");
    match descriptor(sample) {
        // The hooks have the time of interrupts. Outside them, this is an interrupt's entry or exit.
        _ if sample.layer().is_interrupt() && !sample.owner.as_deref().is_some_and(is_irq_thread) => false,
        Descriptor::OnDisk(_) => true,
        Descriptor::NoFile => false,
        Descriptor::Unknown => is_storage(sample.rules()).unwrap_or(sample.owner.as_deref().is_some_and(serves_disks)),
    }
}

struct Bills<'a> {
    seen: Slice,
    observed: &'a Observed,
    filter: &'a Filter,
    disks: &'a mut Disks,
}

impl Bills<'_> {
    fn admits(&self, owner: Option<&Owner>) -> bool {
        let is_of_cgroup = owner.and_then(|owner| owner.cgroup.as_ref()).is_some_and(|cgroup| cgroup.is_descendant);
        self.filter.admits(owner.is_some_and(|owner| owner.is_descendant), is_of_cgroup)
    }

    /// The requests on each disk, of the accounts that are chosen.
    fn requests(&self, is_chosen: impl Fn(Option<&Owner>) -> bool) -> BTreeMap<String, u64> {
        let mut requests = BTreeMap::new();
        for (_, disk, account) in self.observed.accounts.iter().filter(|(owner, ..)| is_chosen(owner.as_deref())) {
            *requests.entry(disk.to_string()).or_default() += account.requests;
        }
        requests
    }

    /// The disks that a sample may be for, each with a weight.
    fn disks_of(&mut self, sample: &Sample) -> Vec<(String, u64)> {
        let Some(owner) = sample.owner.as_deref() else { return Vec::new() };
        let named = match descriptor(sample) {
            Descriptor::OnDisk(number) => self.disks.of_number(number).to_vec(),
            _ if owner.is_kernel => self.disks.of_thread(&owner.name).to_vec(),
            _ => Vec::new(),
        };
        if named.len() == 1 {
            return vec![(named[0].clone(), 1)];
        }
        let mut used = self.requests(|other| other == Some(owner));
        used.retain(|disk, &mut count| count > 0 && (named.is_empty() || named.contains(disk)));
        if used.is_empty() && named.is_empty() && owner.is_kernel {
            used = self.requests(|_| true);
            let all = used.values().sum::<u64>().max(1);
            used.retain(|_, &mut count| count as f64 >= SOLE_DISK_SHARE * all as f64);
        }
        if used.is_empty() { named.into_iter().map(|disk| (disk, 1)).collect() } else { Vec::from_iter(used) }
    }

    fn sample(&mut self, sample: &Sample) {
        let (owner, layer, ns) = (sample.owner.as_deref(), sample.layer(), self.observed.sample_ns);
        let is_worker = sample.is_ring_worker || owner.is_some_and(|owner| owner.is_kernel);
        let is_device =
            matches!(layer, KernelLayer::Block | KernelLayer::Mapper | KernelLayer::Crypto | KernelLayer::Driver);
        let when = |applies: bool| if applies { Amount::sample(ns as f64) } else { Amount::default() };
        let cost = Cost { own: when(!is_worker), workers: when(is_worker), device: when(is_device), ..Cost::default() };
        self.seen.layers_ns.add(layer, ns);
        self.seen.stacks.add(sample.folded(), ns);
        let disks = self.disks_of(sample);
        let weights: u64 = disks.iter().map(|(_, weight)| weight).sum();
        for (disk, weight) in &disks {
            self.seen.bill(key(owner, UNKNOWN, Some(disk)), &cost.share(*weight as f64 / weights as f64));
        }
        if disks.is_empty() {
            self.seen.bill(key(owner, UNKNOWN, None), &cost);
        }
    }

    fn account(&mut self, owner: Option<&Owner>, disk: Option<&str>, account: Account, interrupts: u64) {
        if !self.admits(owner) {
            return;
        }
        let Account { requests, read_bytes, written_bytes, hard_ns, soft_ns } = account;
        let [interrupts, hard_interrupts, requests, read_bytes, written_bytes] =
            [hard_ns + soft_ns, interrupts, requests, read_bytes, written_bytes].map(|sum| Amount::exact(sum as f64));
        let traffic = Cost { requests, read_bytes, written_bytes, ..Cost::default() };
        // These requests have been counted on the device above.
        let is_passed_on = match owner {
            Some(owner) => owner.is_kernel && owner.name.starts_with("kworker/loop"),
            None => disk.is_some_and(|disk| self.disks.is_slave(disk)),
        };
        self.seen.bill(key(owner, INTERRUPTS, disk), &Cost { interrupts, hard_interrupts, ..Cost::default() });
        match disk.filter(|_| is_passed_on) {
            Some(disk) => self.seen.rows.add(Key::of_disk(disk.into()), &traffic),
            None => self.seen.bill(key(owner, INTERRUPTS, disk), &traffic),
        }
        for (layer, root, ns) in
            [(KernelLayer::Hardirq, HARDIRQ_FRAME, hard_ns), (KernelLayer::Softirq, SOFTIRQ_FRAME, soft_ns)]
        {
            self.seen.layers_ns.add(layer, ns);
            self.seen.stacks.add(format!("{root};{}", stacks::frame(disk.unwrap_or("no disk"))), ns);
        }
    }

    /// A handler that leaves its completions to a soft interrupt or another CPU is shared among its disks' requests.
    fn accounts(&mut self) {
        let observed = self.observed;
        let mut shares = vec![(0.0, 0.0); observed.accounts.len()];
        for (label, line) in &observed.lines {
            let served = self.disks.of_line(label);
            let weight = |(_, disk, account): &(_, std::sync::Arc<str>, Account)| {
                if served.iter().any(|own| **own == **disk) { account.requests as f64 } else { 0.0 }
            };
            let all: f64 = observed.accounts.iter().map(weight).sum();
            for ((ns, count), part) in
                shares.iter_mut().zip(observed.accounts.iter().map(|own| weight(own) / all.max(1.0)))
            {
                *ns += part * line.hard_ns.saturating_sub(line.billed_ns) as f64;
                *count += part * line.count as f64;
            }
        }
        for ((owner, disk, account), (ns, count)) in observed.accounts.iter().zip(shares) {
            let account = Account { hard_ns: account.hard_ns + ns as u64, ..*account };
            self.account(owner.as_deref(), Some(disk), account, count.round() as u64);
        }
        if let soft_ns @ 1.. = observed.totals.unbilled_soft_ns {
            self.account(None, None, Account { soft_ns, ..zerocopy::FromZeros::new_zeroed() }, 0);
        }
    }
}

pub fn attribute(observed: &Observed, filter: &Filter, disks: &mut Disks) -> Slice {
    disks.advance(observed.length_ns, observed.accounts.iter().map(|(_, disk, _)| &**disk));
    let seen = Slice {
        length_ns: observed.length_ns,
        period_ns: observed.sample_ns,
        lost: observed.lost(),
        own_cpu_ns: observed.totals.hooks_ns + observed.totals.samples_ns,
        ..Slice::default()
    };
    let mut bills = Bills { seen, observed, filter, disks };
    bills.accounts();
    for sample in observed.samples.iter().filter(|sample| !sample.in_softirq && is_io(sample)) {
        if bills.admits(sample.owner.as_deref()) {
            bills.sample(sample);
        }
    }
    bills.seen
}
