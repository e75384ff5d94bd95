//! Bills the samples of threads, of servers and of the network's soft interrupts.

use std::sync::Arc;

use itertools::Itertools;

use super::{Bills, doings_of};
use crate::model::doings::{Doing, Doings};
use crate::model::layers::{KernelLayer, Sign};
use crate::model::watch::cost::{Amount, Cost};
use crate::model::watch::rows::Name;
use crate::trace::{Channel, Deed, Sample};
use crate::watch::classify::{Place, Stored};

/// A thread in the block layer that names no disk works for the one that has this share of all requests.
const SOLE_DISK_SHARE: f64 = 0.98;
/// The soft interrupts that send and receive packets.
const NETWORK_SOFTIRQS: [u8; 2] = [2, 3];
const NETWORK: &str = "network";
const UNKNOWN: &str = "unknown";

pub fn is_network(sample: &Sample) -> bool {
    sample.softirq.is_some_and(|number| NETWORK_SOFTIRQS.contains(&number))
}

/// Sockets and page tables have no layer, so their work for a file is that of the layer that asked for it.
fn layer_of_io(sample: &Sample) -> KernelLayer {
    match sample.layer() {
        KernelLayer::Other | KernelLayer::Syscall if sample.shows(&[Sign::Mapping]) => KernelLayer::PageCache,
        KernelLayer::Other => {
            KernelLayer::of_stack(sample.rules().map(|rule| rule.filter(|rule| rule.layer != KernelLayer::Other)))
        }
        layer => layer,
    }
}

fn is_below_the_file_system(layer: KernelLayer) -> bool {
    matches!(layer, KernelLayer::Block | KernelLayer::Mapper | KernelLayer::Crypto | KernelLayer::Driver)
}

fn is_in_interrupt(sample: &Sample) -> bool {
    sample.softirq.is_some() || sample.threaded_line().is_some()
}

fn doings(sample: &Sample, serves: Option<Channel>) -> Doings {
    let start = match serves {
        _ if is_in_interrupt(sample) => Doing::Request.into(),
        // A server's own calls are not its clients'.
        Some(Channel::Fuse) => return Doing::Fuse.into(),
        Some(Channel::Scanner) => return Doing::Security.into(),
        _ => doings_of(sample.deed),
    };
    sample.own_frames().iter().fold(start, |all, frame| all.plus(frame.doings))
}

impl Bills<'_> {
    fn sole_disk(&self) -> Vec<Name> {
        let all = self.requests.values().sum::<u64>().max(1) as f64;
        let sole = self.requests.iter().filter(|&(_, &count)| count as f64 >= SOLE_DISK_SHARE * all);
        sole.map(|(disk, _)| disk.clone()).collect()
    }

    fn disks_of_sample(&mut self, sample: &Sample, place: &Stored, serves: Option<Channel>) -> Vec<Name> {
        let mut disks = self.disks_of(place);
        if let Some(label) = sample.threaded_line() {
            let served = self.biller.disks.of_line(label);
            disks.retain(|disk| served.contains(disk));
            if disks.is_empty() {
                disks = served.to_vec();
            }
        }
        if let Some(thread) = sample.owner().filter(|owner| owner.is_kernel && disks.is_empty()) {
            disks = self.biller.disks.of_thread(thread.name()).to_vec();
        }
        if disks.is_empty() && serves == Some(Channel::Disk) {
            let served = self.requests.keys().filter(|disk| disk.starts_with("nbd") || disk.starts_with("ublk"));
            return served.cloned().exactly_one().into_iter().collect();
        }
        if disks.is_empty() && is_below_the_file_system(sample.layer()) { self.sole_disk() } else { disks }
    }

    /// `share` is the part of it that is I/O.
    fn sample(&mut self, sample: &Sample, place: &Stored, serves: Option<Channel>, share: f64) {
        let payer = self.biller.payer(&sample.errand, place, if is_network(sample) { NETWORK } else { UNKNOWN });
        if !payer.is_admitted {
            return;
        }
        let disks = self.disks_of_sample(sample, place, serves);
        let layer = layer_of_io(sample);
        let is_kernel_thread = sample.owner().is_some_and(|owner| owner.is_kernel);
        let goes_to_disk = place.is_direct || sample.deed == Deed::Sync || sample.shows(&[Sign::Requests]);
        let is_for_requests = !disks.is_empty()
            && (goes_to_disk || is_kernel_thread || serves == Some(Channel::Disk) || is_below_the_file_system(layer));

        let time = Amount::sample(self.observed.sample_ns as f64 * share);
        let mut cost = Cost::default();
        if is_in_interrupt(sample) {
            cost.interrupts = time;
        } else if is_kernel_thread || sample.is_ring_worker || serves.is_some() {
            cost.workers = time;
        } else {
            cost.own = time;
        }
        if is_below_the_file_system(layer) {
            cost.device = time;
        }
        if is_for_requests {
            cost.for_requests = time;
            self.seen.layers_for_requests_ns.add(layer, time.sum() as u64);
        }
        if sample.frames.is_empty() {
            self.other.servers_user = self.other.servers_user.plus(time);
        }
        self.seen.layers_ns.add(layer, time.sum() as u64);
        self.seen.stacks.add(sample.folded(), time.sum() as u64);
        self.bill(&payer, place, &disks, doings(sample, serves), &cost);
    }

    fn place_of(&mut self, sample: &Sample) -> Place {
        if sample.frames.is_empty() {
            Place::Elsewhere
        } else if sample.softirq.is_some() {
            // What the soft interrupt cut into has nothing to do with it.
            let own = sample.rules().flatten().take_while(|rule| rule.layer != KernelLayer::Softirq);
            let is_storage = own.into_iter().any(|rule| rule.sign == Sign::Storage) && !is_network(sample);
            if is_storage { Place::some_storage() } else { Place::Elsewhere }
        } else {
            self.biller.classifier.place(sample)
        }
    }

    pub(super) fn samples(&mut self) {
        let samples = &self.observed.events.samples;
        let places = Vec::from_iter(samples.iter().map(|sample| self.place_of(sample)));
        for (sample, place) in samples.iter().zip(&places).filter(|(sample, _)| sample.deed == Deed::Write) {
            self.biller.note_writer(place, sample.deed, sample.errand.owner.as_ref());
        }
        let mounts = places
            .iter()
            .filter_map(|place| if let Place::Storage(stored) = place { stored.mount.as_ref() } else { None });
        let sole_fuse_mount = mounts.filter(|mount| mount.fs_type.starts_with("fuse")).all_equal_value().ok().cloned();
        let packets_share = (self.biller.storage_packets / self.biller.packets.max(1.0)).min(1.0);

        for (sample, place) in samples.iter().zip(places) {
            let serves = sample.owner().and_then(|owner| self.biller.classifier.serves(owner));
            let (stored, share) = match &place {
                Place::Storage(stored) => (stored.clone(), 1.0),
                _ if serves == Some(Channel::Fuse) => {
                    (Arc::new(Stored { mount: sole_fuse_mount.clone(), ..Stored::default() }), 1.0)
                }
                _ if serves.is_some() => (Arc::default(), 1.0),
                _ if is_network(sample) => (Arc::default(), packets_share),
                _ => (Arc::default(), 0.0),
            };
            if share > 0.0 {
                self.sample(sample, &stored, serves, share);
            }
            let is_admitted = sample.owner().map_or(!self.biller.filter.is_narrow(), |owner| {
                self.biller.filter.admits(owner.is_of_process, owner.is_of_cgroup)
            });
            if share < 1.0 && is_admitted && !sample.frames.is_empty() {
                let sum = if place == Place::Unknown { &mut self.other.undecided } else { &mut self.other.not_io };
                *sum = sum.plus(Amount::sample(self.observed.sample_ns as f64 * (1.0 - share)));
            }
        }
    }
}
