//! What some I/O cost, and how much of it there was.

use std::iter::Sum;
use std::ops::AddAssign;

use serde::{Deserialize, Serialize};

/// A sum, and its variance if it comes from samples.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Amount(pub f64, pub f64);

impl Amount {
    pub fn exact(sum: f64) -> Self {
        Self(sum, 0.0)
    }

    /// One sample that stands for `weight`.
    pub fn sample(weight: f64) -> Self {
        Self(weight, weight * weight)
    }

    pub fn sum(self) -> f64 {
        self.0
    }

    pub fn variance(self) -> f64 {
        self.1
    }

    pub fn plus(self, more: Self) -> Self {
        Self(self.0 + more.0, self.1 + more.1)
    }

    fn is_zero(&self) -> bool {
        self.0 == 0.0
    }
}

/// Of an owner, an object or the machine. Times are in nanoseconds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default)]
pub struct Cost {
    #[serde(skip_serializing_if = "Amount::is_zero")]
    pub own: Amount,
    #[serde(skip_serializing_if = "Amount::is_zero")]
    pub interrupts: Amount,
    #[serde(skip_serializing_if = "Amount::is_zero")]
    pub workers: Amount,
    /// The part of `own` and `workers` below the file system.
    #[serde(skip_serializing_if = "Amount::is_zero")]
    pub device: Amount,
    #[serde(skip_serializing_if = "Amount::is_zero")]
    pub hard_interrupts: Amount,
    #[serde(skip_serializing_if = "Amount::is_zero")]
    pub requests: Amount,
    #[serde(skip_serializing_if = "Amount::is_zero")]
    pub read_bytes: Amount,
    #[serde(skip_serializing_if = "Amount::is_zero")]
    pub written_bytes: Amount,
    /// The part of all three that led to disk requests.
    #[serde(skip_serializing_if = "Amount::is_zero")]
    pub for_requests: Amount,
    /// These four are over the time that the bursts stand for.
    #[serde(skip_serializing_if = "Amount::is_zero")]
    pub calls: Amount,
    #[serde(skip_serializing_if = "Amount::is_zero")]
    pub syncs: Amount,
    #[serde(skip_serializing_if = "Amount::is_zero")]
    pub asked_read_bytes: Amount,
    #[serde(skip_serializing_if = "Amount::is_zero")]
    pub asked_written_bytes: Amount,
    #[serde(skip_serializing_if = "Amount::is_zero")]
    pub ended_processes: Amount,
    /// Requests of up to 16 KiB that read on from where the last one ended.
    #[serde(skip_serializing_if = "Amount::is_zero")]
    pub adjacent_reads: Amount,
    /// Page faults in files.
    #[serde(skip_serializing_if = "Amount::is_zero")]
    pub faults: Amount,
}

impl Cost {
    fn combine(&self, other: &Self, join: impl Fn(Amount, Amount) -> Amount) -> Self {
        Self {
            own: join(self.own, other.own),
            interrupts: join(self.interrupts, other.interrupts),
            workers: join(self.workers, other.workers),
            device: join(self.device, other.device),
            hard_interrupts: join(self.hard_interrupts, other.hard_interrupts),
            requests: join(self.requests, other.requests),
            read_bytes: join(self.read_bytes, other.read_bytes),
            written_bytes: join(self.written_bytes, other.written_bytes),
            for_requests: join(self.for_requests, other.for_requests),
            calls: join(self.calls, other.calls),
            syncs: join(self.syncs, other.syncs),
            asked_read_bytes: join(self.asked_read_bytes, other.asked_read_bytes),
            asked_written_bytes: join(self.asked_written_bytes, other.asked_written_bytes),
            ended_processes: join(self.ended_processes, other.ended_processes),
            adjacent_reads: join(self.adjacent_reads, other.adjacent_reads),
            faults: join(self.faults, other.faults),
        }
    }

    /// What is left without a part of it. What rounding leaves is nothing.
    pub fn less(&self, part: &Self) -> Self {
        let less = |whole: f64, part: f64| if whole - part > whole * 1e-9 { whole - part } else { 0.0 };
        self.combine(part, |whole, part| Amount(less(whole.0, part.0), less(whole.1, part.1)))
    }

    /// The shares of a cost add up to it, and so do their variances.
    pub fn share(&self, share: f64) -> Self {
        self.combine(self, |whole, _| Amount(whole.0 * share, whole.1 * share))
    }

    /// The three parts together.
    pub fn cpu(&self) -> Amount {
        self.own.plus(self.interrupts).plus(self.workers)
    }

    pub fn from_parts_s(parts_s: [f64; 3]) -> Self {
        let [own, interrupts, workers] = parts_s.map(|seconds| Amount::exact(seconds * 1e9));
        Self { own, interrupts, workers, ..Self::default() }
    }

    /// Each with its name.
    pub fn parts_s(&self) -> [(&'static str, f64); 3] {
        let parts = [("own", self.own), ("interrupts", self.interrupts), ("workers", self.workers)];
        parts.map(|(name, ns)| (name, ns.sum() / 1e9))
    }

    pub fn cpu_s(&self) -> f64 {
        self.cpu().sum() / 1e9
    }

    pub fn bytes(&self) -> f64 {
        self.read_bytes.sum() + self.written_bytes.sum()
    }

    /// Processes that only ended or faulted are in rows too.
    pub fn is_nothing(&self) -> bool {
        Self { ended_processes: Amount::default(), faults: Amount::default(), ..*self } == Self::default()
    }

    /// With so many nanoseconds for the entry and exit of each hard interrupt.
    pub(super) fn add_entry_and_exit(&mut self, price: Amount) {
        let count = self.hard_interrupts.sum();
        let time = Amount(count * price.sum(), count * count * price.variance());
        self.interrupts = self.interrupts.plus(time);
        self.for_requests = self.for_requests.plus(time);
    }

    /// Tables are sorted by this.
    pub fn rank(&self) -> (u64, u64) {
        (self.cpu().sum() as u64, self.bytes() as u64)
    }
}

impl AddAssign<&Self> for Cost {
    fn add_assign(&mut self, more: &Self) {
        *self = self.combine(more, Amount::plus);
    }
}

impl<'a> Sum<&'a Self> for Cost {
    fn sum<I: Iterator<Item = &'a Self>>(costs: I) -> Self {
        costs.fold(Self::default(), |sum, cost| sum.combine(cost, Amount::plus))
    }
}
