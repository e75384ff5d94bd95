//! From a cost to its rates. Their intervals are those of sampling: the time that was watched is all that is asked about.

use strum::VariantArray;

use crate::analysis::estimates::divide;
pub use crate::analysis::estimates::sampled_ns;
use crate::model::figures::Estimate;
use crate::model::layers::KernelLayer;
use crate::model::trace::LayerCost;
use crate::model::watch::Slice;
use crate::model::watch::cost::{Amount, Cost};
use crate::model::watch::rows::By;
use crate::model::watch::summary::{KernelTime, Method, Rates};

/// With fewer, a cost for each request or call means nothing.
const FEWEST_REQUESTS: f64 = 20.0;

fn exact(amount: Amount) -> Estimate {
    Estimate { value: amount.sum(), low: amount.sum(), high: amount.sum() }
}

pub fn within_its_variance(amount: Amount) -> Estimate {
    let estimate = exact(amount).widened(2.0 * amount.variance().sqrt());
    Estimate { low: estimate.low.max(0.0), ..estimate }
}

fn us_per_request(ns: Estimate, cost: &Cost) -> Option<Estimate> {
    let requests = cost.requests.sum();
    (requests >= FEWEST_REQUESTS).then(|| ns.times(1e-3 / requests))
}

pub struct Meter<'a> {
    pub seen: &'a Slice,
    pub method: Method,
    pub is_narrow: bool,
}

impl Meter<'_> {
    fn per_ns(&self) -> f64 {
        1.0 / self.seen.length_ns.max(1) as f64
    }

    /// In nanoseconds: all, own, interrupts and workers.
    fn times(&self, cost: &Cost, table: Option<By>) -> [Option<Estimate>; 4] {
        if self.method == Method::Traced {
            let sampled = |time| sampled_ns(time, self.seen.period_ns);
            return [
                sampled(cost.cpu()),
                sampled(cost.own),
                within_its_variance(cost.interrupts),
                sampled(cost.workers),
            ]
            .map(Some);
        }
        let bound = |is_known: bool, time| is_known.then(|| Estimate { low: 0.0, ..exact(time) });
        let has_time = table != Some(By::Disk);
        let has_workers = matches!(table, None | Some(By::Unowned)) && !self.is_narrow;
        let has_interrupts = has_workers && self.seen.total.interrupts.sum() > 0.0;
        [
            bound(has_time, cost.cpu()),
            bound(has_time, cost.own),
            bound(has_interrupts, cost.interrupts),
            bound(has_workers, cost.workers),
        ]
    }

    /// Of a row in `table`, or else of the total.
    pub fn rates(&self, cost: &Cost, table: Option<By>) -> Rates {
        let times = if self.seen.length_ns > 0 { self.times(cost, table) } else { [None; 4] };
        let [cores, own, interrupts, workers] = times.map(|ns| Some(ns?.times(self.per_ns())));
        let per_s = |amount: Amount| amount.sum() * self.per_ns() * 1e9;
        let has_requests = self.method == Method::Traced || table.map_or(!self.is_narrow, |by| by == By::Disk);
        let is_traced = self.method == Method::Traced;
        let for_requests_ns =
            if is_traced { Some(sampled_ns(cost.for_requests, self.seen.period_ns)) } else { times[0] };
        // Its own time shows that it made calls, so the bursts have missed a few long ones.
        let were_missed = cost.own.sum() > 0.0 && cost.calls.sum() == 0.0 && cost.faults.sum() == 0.0;
        let asked = |amount: Amount| divide(amount.sum() * 1e9, self.seen.counted_ns as f64).filter(|_| !were_missed);
        let calls_per_s = asked(cost.calls);
        let us_per_call =
            cores.zip(calls_per_s).filter(|_| cost.calls.sum() >= FEWEST_REQUESTS).map(|(cores, per_s)| {
                let us = cores.times(1e6 / per_s);
                us.widened(us.value * within_its_variance(cost.calls).margin() / cost.calls.sum())
            });
        Rates {
            calls_per_s,
            syncs_per_s: asked(cost.syncs),
            asked_read_bytes_per_s: asked(cost.asked_read_bytes),
            asked_written_bytes_per_s: asked(cost.asked_written_bytes),
            us_per_call,
            cores,
            own,
            interrupts,
            workers,
            us_per_io: for_requests_ns.filter(|_| has_requests).and_then(|ns| us_per_request(ns, cost)),
            ios_per_s: has_requests.then(|| per_s(cost.requests)),
            read_bytes_per_s: per_s(cost.read_bytes),
            written_bytes_per_s: per_s(cost.written_bytes),
        }
    }

    pub fn kernel(&self) -> KernelTime {
        let Some(other) = self.seen.other else { return KernelTime::default() };
        let cores = |time| Some(sampled_ns(time, self.seen.period_ns).times(self.per_ns()));
        let all = self.seen.total.cpu().plus(other.not_io).plus(other.undecided);
        let all = Amount(all.sum() - other.servers_user.sum(), all.variance());
        KernelTime { cores: cores(all), not_io: cores(other.not_io), undecided: cores(other.undecided) }
    }

    pub fn layers(&self) -> Vec<LayerCost> {
        let total = &self.seen.total;
        let sampled = total.own.plus(total.workers);
        let layer = |name: KernelLayer| {
            let [all_ns, for_requests_ns] = [&self.seen.layers_ns, &self.seen.layers_for_requests_ns].map(|times| {
                let ns = times.ns(Some(name)) as f64;
                let time = Amount(ns, sampled.variance() * ns / sampled.sum().max(1.0));
                if name.is_interrupt() { exact(time) } else { sampled_ns(time, self.seen.period_ns) }
            });
            LayerCost {
                name,
                cores: Some(all_ns.times(self.per_ns())),
                us_per_io: us_per_request(for_requests_ns, total),
            }
        };
        KernelLayer::VARIANTS.iter().copied().map(layer).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn calls_that_no_burst_met_are_unknown_and_not_zero() {
        let seen = Slice { length_ns: 1_000_000_000, counted_ns: 1_000_000_000, ..Slice::default() };
        let meter = Meter { seen: &seen, method: Method::Traced, is_narrow: false };
        let writer = Cost::from_parts_s([0.1, 0.0, 0.0]);
        let mapper = Cost { faults: Amount::exact(50.0), ..writer };
        let flusher = Cost::from_parts_s([0.0, 0.0, 0.1]);
        let calls = [writer, mapper, flusher].map(|cost| meter.rates(&cost, None).calls_per_s);
        assert_eq!(calls, [None, Some(0.0), Some(0.0)]);
    }
}
