//! Bills what the tracer saw. Each nanosecond of kernel time goes to one row, or is not I/O, or is undecided.

mod calls;
mod requests;
mod samples;
mod settings;
mod writers;

use std::collections::BTreeMap;
use std::sync::Arc;

pub use self::samples::is_network;
use self::settings::SettingsReader;
use self::writers::Writers;
use super::classify::{Classifier, Place, Stored};
use super::disks::Disks;
use super::filter::Filter;
use crate::host::Host;
use crate::model::blind_spots::BlindSpot;
use crate::model::doings::{Doing, Doings};
use crate::model::watch::cost::Cost;
use crate::model::watch::rows::{self, Key, Name, Object};
use crate::model::watch::{OtherTime, Slice};
use crate::trace::{Deed, Errand, Observed, Owner};

/// Storage's share of the packets is over about so many slices.
const PACKET_SLICES: f64 = 5.0;

/// What is remembered from one reading to the next.
pub struct Biller {
    pub disks: Disks,
    filter: Filter,
    classifier: Classifier,
    writers: Writers,
    settings: SettingsReader,
    /// By burst and thread: its reads and writes before that burst. Only the newest burst is kept.
    tallies: BTreeMap<(u64, u64), u64>,
    packets: f64,
    storage_packets: f64,
}

/// One reading on its way into a slice.
struct Bills<'a> {
    biller: &'a mut Biller,
    observed: &'a Observed,
    /// The requests on each disk.
    requests: BTreeMap<Name, u64>,
    seen: Slice,
    other: OtherTime,
}

/// Who pays for an errand.
#[derive(Clone)]
struct Payer {
    names: rows::Owner,
    is_admitted: bool,
}

fn doings_of(deed: Deed) -> Doings {
    Doings::from(match deed {
        Deed::Read => Doing::Read,
        Deed::Write => Doing::Write,
        Deed::Copy => Doing::Copy,
        Deed::Sync => Doing::Sync,
        Deed::Open | Deed::Close | Deed::LookUp => Doing::LookUp,
        Deed::Map | Deed::Fault => Doing::Map,
        Deed::Unmap => Doing::Unmap,
        Deed::Exit => Doing::Exit,
        Deed::None | Deed::Submit | Deed::Wait | Deed::Other => return Doings::default(),
    })
}

impl Biller {
    pub fn new(host: &Host, filter: Filter) -> Self {
        Self {
            disks: Disks::new(host.clone()),
            filter,
            classifier: Classifier::new(host.clone()),
            writers: Writers::default(),
            settings: SettingsReader::new(host.clone()),
            tallies: BTreeMap::new(),
            packets: 0.0,
            storage_packets: 0.0,
        }
    }

    fn note_writer(&mut self, place: &Place, deed: Deed, owner: Option<&Arc<Owner>>) {
        if let (Place::Storage(stored), Deed::Write | Deed::Copy, Some(owner)) = (place, deed, owner) {
            stored.file.iter().chain(&stored.file_below).for_each(|file| self.writers.note(file, owner));
        }
    }

    /// A kernel thread works for the client that queued its work, or else for the writer of its file.
    fn payer(&self, errand: &Errand, place: &Stored, otherwise: &str) -> Payer {
        let Some(owner) = &errand.owner else {
            return Payer { names: rows::Owner::unowned(otherwise), is_admitted: !self.filter.is_narrow() };
        };
        let client = errand.client.as_ref().filter(|client| !client.is_kernel);
        // The flusher may have handed its work on, and knows the cgroup.
        let worker = errand.client.as_ref().filter(|client| client.is_kernel).unwrap_or(owner);
        let writer = || self.writers.of(place.file.as_ref()?, worker);
        let payer = if owner.is_kernel { client.or_else(writer).unwrap_or(worker) } else { owner };
        Payer {
            names: rows::Owner { thread: owner.names.thread.clone(), ..payer.names.clone() },
            is_admitted: self.filter.admits(payer.is_of_process, payer.is_of_cgroup),
        }
    }

    pub fn name_files(&mut self, seen: &mut Slice) {
        self.classifier.places.containers.rename(seen);
    }

    pub fn bill(&mut self, observed: &Observed) -> Slice {
        let mut requests = BTreeMap::new();
        for (_, disk, account) in &observed.accounts {
            if let Some(disk) = disk {
                *requests.entry(disk.clone()).or_default() += account.requests;
            }
        }
        self.disks.advance(observed.length_ns, requests.keys());
        self.classifier.learn(observed);
        self.writers.next_slice();
        let totals = &observed.totals;
        self.packets += totals.packets as f64 - self.packets / PACKET_SLICES;
        self.storage_packets += totals.storage_packets as f64 - self.storage_packets / PACKET_SLICES;

        let mut blind_spots = observed.blind_spots.clone();
        if requests.keys().any(|disk| self.disks.is_on_vmbus(disk)) {
            blind_spots.insert(BlindSpot::HyperVInterrupts);
        }
        let seen = Slice {
            length_ns: observed.length_ns,
            period_ns: observed.sample_ns,
            lost: observed.lost,
            blind_spots,
            own_cpu_ns: totals.hooks_ns + totals.samples_ns + observed.burst_costs_ns.iter().sum::<f64>() as u64,
            ..Slice::default()
        };
        let mut bills = Bills { biller: self, observed, requests, seen, other: OtherTime::default() };
        // Samples come first, since they show where the calls with paths go and who writes which file.
        bills.samples();
        bills.calls();
        bills.faults();
        bills.requests();
        let Bills { seen, other, .. } = bills;
        Slice { other: Some(other), settings: self.settings.read(&seen), ..seen }
    }
}

impl Bills<'_> {
    /// On a file system of several disks, the cost is shared as their requests are.
    fn bill(&mut self, payer: &Payer, place: &Stored, disks: &[Name], doings: Doings, cost: &Cost) {
        let key = |disk| {
            let object = Object { disk, mount: place.mount.clone(), file: place.file.clone() };
            Key { owner: payer.names.clone(), object, doings }
        };
        let weight = |disk: &Name| self.requests.get(disk).map_or(0.0, |&count| count as f64);
        let all: f64 = disks.iter().map(weight).sum();
        for disk in disks {
            let share = if all > 0.0 { weight(disk) / all } else { 1.0 / disks.len() as f64 };
            if share > 0.0 {
                self.seen.bill(key(Some(disk.clone())), &cost.share(share));
            }
        }
        if disks.is_empty() {
            self.seen.bill(key(None), cost);
        }
    }

    fn disks_of(&mut self, place: &Stored) -> Vec<Name> {
        place.device.map(|number| self.biller.disks.of_number(number).to_vec()).unwrap_or_default()
    }
}
