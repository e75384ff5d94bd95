//! Bills the disks' requests, and the interrupts that completed them.

use zerocopy::FromZeros;

use super::Bills;
use crate::model::doings::Doing;
use crate::model::layers::{HARDIRQ_FRAME, KernelLayer, SOFTIRQ_FRAME};
use crate::model::stacks;
use crate::model::watch::cost::{Amount, Cost};
use crate::model::watch::rows::{Key, Name};
use crate::trace::{Account, Errand};
use crate::watch::classify::{Habit, Place, Shares};

/// A name for what has no owner at all.
const INTERRUPTS: &str = "interrupts";

impl Bills<'_> {
    /// A ring's direct requests show no file, so they are shared among those that their owner's rings use.
    fn places_of(&mut self, errand: &Errand, disk: Option<&Name>) -> Shares {
        let place = self.biller.classifier.places.of_target(&errand.target);
        let on_rings = match &errand.owner {
            Some(owner) if disk.is_some() && !place.is_storage() => {
                self.biller.classifier.shares(Habit::Rings, owner, Place::is_storage)
            }
            _ => Vec::new(),
        };
        if on_rings.is_empty() { vec![(place, 1.0)] } else { on_rings }
    }

    /// Such requests have been counted on the device above.
    fn is_passed_on(&self, errand: &Errand, disk: &Name) -> bool {
        match &errand.owner {
            Some(owner) => owner.is_kernel && owner.name().starts_with("kworker/loop"),
            None => self.biller.disks.is_slave(disk),
        }
    }

    fn account(&mut self, errand: &Errand, disk: Option<&Name>, account: &Account, hard_interrupts: f64) {
        let exact = |sum: u64| Amount::exact(sum as f64);
        let time = exact(account.hard_ns + account.soft_ns);
        let mut cost = Cost {
            interrupts: time,
            for_requests: time,
            hard_interrupts: Amount::exact(hard_interrupts),
            ended_processes: exact(account.ended_processes),
            ..Cost::default()
        };
        let traffic = Cost {
            requests: exact(account.requests),
            read_bytes: exact(account.read_bytes),
            written_bytes: exact(account.written_bytes),
            adjacent_reads: exact(account.adjacent_reads),
            ..Cost::default()
        };
        let passed_on_to = disk.filter(|disk| self.is_passed_on(errand, disk));
        if passed_on_to.is_none() {
            cost += &traffic;
        }
        for (place, share) in self.places_of(errand, disk) {
            let place = if let Place::Storage(stored) = place { stored } else { Default::default() };
            let payer = self.biller.payer(errand, &place, INTERRUPTS);
            if !payer.is_admitted {
                return;
            }
            self.bill(
                &payer,
                &place,
                disk.map_or(&[], std::slice::from_ref),
                Doing::Request.into(),
                &cost.share(share),
            );
        }
        if let Some(disk) = passed_on_to {
            self.seen.rows.add(Key::of_disk(disk.clone()), &traffic);
        }
        let parts = [
            (KernelLayer::Hardirq, HARDIRQ_FRAME, account.hard_ns),
            (KernelLayer::Softirq, SOFTIRQ_FRAME, account.soft_ns),
        ];
        for (layer, root, ns) in parts.into_iter().filter(|&(.., ns)| ns > 0) {
            self.seen.layers_ns.add(layer, ns);
            self.seen.layers_for_requests_ns.add(layer, ns);
            self.seen.stacks.add(format!("{root};{}", stacks::frame(disk.map_or("no disk", |disk| disk))), ns);
        }
    }

    /// A handler that leaves its completions to a soft interrupt or another CPU is shared among its disks' requests.
    pub(super) fn requests(&mut self) {
        let observed = self.observed;
        // For each account: the handlers' time, and their number.
        let mut shares = vec![(0.0, 0.0); observed.accounts.len()];
        for (label, line) in &observed.lines {
            let served = self.biller.disks.of_line(label);
            let all: u64 = served.iter().filter_map(|disk| self.requests.get(disk)).sum();
            for ((ns, count), (_, disk, account)) in shares.iter_mut().zip(&observed.accounts) {
                if all > 0 && disk.as_ref().is_some_and(|disk| served.contains(disk)) {
                    let part = account.requests as f64 / all as f64;
                    *ns += part * line.hard_ns.saturating_sub(line.billed_ns) as f64;
                    *count += part * line.count as f64;
                }
            }
        }
        let mut billed_ns = 0;
        for ((errand, disk, account), (ns, count)) in observed.accounts.iter().zip(shares) {
            let account = Account { hard_ns: account.hard_ns + ns as u64, ..*account };
            billed_ns += account.hard_ns;
            self.account(errand, disk.as_ref(), &account, count);
        }
        if let soft_ns @ 1.. = observed.totals.unbilled_soft_ns {
            self.account(&Errand::default(), None, &Account { soft_ns, ..Account::new_zeroed() }, 0.0);
        }
        if !self.biller.filter.is_narrow() {
            let other_devices_ns = observed.totals.hard_ns.saturating_sub(billed_ns);
            self.other.not_io = self.other.not_io.plus(Amount::exact(other_devices_ns as f64));
        }
    }
}
