//! From a cost to its rates. Their intervals are those of sampling: the time that was watched is all that is asked about.

use strum::VariantArray;

use crate::model::watch::Slice;
use crate::model::watch::cost::{Amount, Cost};
use crate::model::watch::rows::By;
use crate::model::watch::summary::{Method, Rates};
use crate::model::{Estimate, KernelLayer, LayerCost};

/// With fewer, a cost for each request means nothing.
const FEWEST_REQUESTS: f64 = 20.0;

/// The 95 % score interval of a count of samples, which is above zero at its top even where nothing was sampled.
pub fn sampled_ns(time: Amount, period_ns: u64) -> Estimate {
    let value = time.sum();
    let period = period_ns as f64;
    let middle = value + 2.0 * period;
    let reach = 2.0 * (time.variance() + period * period).sqrt();
    Estimate { value, low: (middle - reach).max(0.0).min(value), high: middle + reach }
}

fn exact(amount: Amount) -> Estimate {
    Estimate { value: amount.sum(), low: amount.sum(), high: amount.sum() }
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
            return [sampled(cost.cpu()), sampled(cost.own), exact(cost.interrupts), sampled(cost.workers)].map(Some);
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
        let times = self.times(cost, table);
        let [cores, own, interrupts, workers] = times.map(|ns| Some(ns?.times(self.per_ns())));
        let per_s = |amount: Amount| amount.sum() * self.per_ns() * 1e9;
        let has_requests = self.method == Method::Traced || table.map_or(!self.is_narrow, |by| by == By::Disk);
        Rates {
            cores,
            own,
            interrupts,
            workers,
            us_per_io: times[0].filter(|_| has_requests).and_then(|ns| us_per_request(ns, cost)),
            ios_per_s: has_requests.then(|| per_s(cost.requests)),
            read_bytes_per_s: per_s(cost.read_bytes),
            written_bytes_per_s: per_s(cost.written_bytes),
        }
    }

    pub fn layers(&self) -> Vec<LayerCost> {
        let total = &self.seen.total;
        let sampled = total.own.plus(total.workers);
        let layer = |name: KernelLayer| {
            let ns = self.seen.layers_ns.ns(Some(name)) as f64;
            let time = Amount(ns, sampled.variance() * ns / sampled.sum().max(1.0));
            let ns = if name.is_interrupt() { exact(time) } else { sampled_ns(time, self.seen.period_ns) };
            LayerCost { name, cores: Some(ns.times(self.per_ns())), us_per_io: us_per_request(ns, total) }
        };
        KernelLayer::VARIANTS.iter().copied().map(layer).collect()
    }
}
