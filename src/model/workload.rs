//! A stream of requests.

use serde::{Deserialize, Serialize};
use strum::{Display, EnumString, IntoStaticStr, VariantArray};

use super::units::{MIB, show_size};
use super::{BlockSizes, Cpu, HogKind, Rates, Shape};

#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    Display,
    EnumString,
    IntoStaticStr,
    VariantArray,
)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase", const_into_str)]
pub enum Rw {
    Read,
    RandRead,
    Write,
    RandWrite,
    #[serde(rename = "rw")]
    #[strum(serialize = "rw")]
    Mix,
    #[serde(rename = "randrw")]
    #[strum(serialize = "randrw")]
    RandMix,
}

#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    Display,
    EnumString,
    IntoStaticStr,
    VariantArray,
)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case", const_into_str)]
pub enum EngineKind {
    Auto,
    Psync,
    Libaio,
    IoUring,
}

impl Rw {
    pub fn reads(self) -> bool {
        !matches!(self, Self::Write | Self::RandWrite)
    }

    pub fn writes(self) -> bool {
        !matches!(self, Self::Read | Self::RandRead)
    }

    pub fn is_mixed(self) -> bool {
        self.reads() && self.writes()
    }

    pub fn is_random(self) -> bool {
        matches!(self, Self::RandRead | Self::RandWrite | Self::RandMix)
    }
}

/// A stream of requests. In a record, `target`, `ioengine` and `size` say what was really used.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Workload {
    pub target: String,
    pub rw: Rw,
    /// The mean, where sizes vary.
    pub bs: u64,
    pub iodepth: u32,
    pub ioengine: EngineKind,
    pub numjobs: u32,
    /// Over all jobs.
    pub rate_iops: Option<u64>,
    pub size: Option<u64>,
    pub buffered: bool,
    pub hog: HogKind,
    pub io_cpus: Option<Vec<Cpu>>,
    /// The percentage of reads, for `rw` and `randrw`.
    pub rwmixread: u8,
    pub fdatasync: Option<u64>,
    pub sqpoll: bool,
    pub iopoll: bool,
    #[serde(default, skip_serializing_if = "Shape::is_plain")]
    pub shape: Shape,
    /// The name of the `--setup` that it ran under.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub setup: Option<String>,
}

impl Default for Workload {
    fn default() -> Self {
        Self {
            target: String::new(),
            rw: Rw::Read,
            bs: MIB,
            iodepth: 1,
            ioengine: EngineKind::Auto,
            numjobs: 1,
            rate_iops: None,
            size: None,
            buffered: false,
            hog: HogKind::Count,
            io_cpus: None,
            rwmixread: 50,
            fdatasync: None,
            sqpoll: false,
            iopoll: false,
            shape: Shape::default(),
            setup: None,
        }
    }
}

impl Workload {
    /// Of its requests.
    pub fn read_share(&self) -> f64 {
        let by_rates = self.shape.rates.and_then(|rates| Some(rates.reads? / rates.total()?));
        let by_mix = if self.rw.is_mixed() { f64::from(self.rwmixread) / 100.0 } else { f64::from(self.rw.reads()) };
        by_rates.unwrap_or(by_mix)
    }

    /// Over all jobs, if both directions are paced.
    pub fn requests_per_s(&self) -> Option<f64> {
        self.shape.rates.map_or(self.rate_iops.map(|rate| rate as f64), |rates| rates.total())
    }

    /// Rates for both directions settle the mix as well.
    pub fn set_rates(&mut self, rates: Rates) {
        self.shape.rates = Some(rates);
        let Some(total) = rates.total() else { return };
        let percent = 100.0 * self.read_share();
        self.rate_iops = Some((total.round() as u64).max(1));
        self.rwmixread = if self.rw.is_mixed() { percent.round() as u8 } else { self.rwmixread };
        self.shape.rates.take_if(|_| total.fract() == 0.0 && (percent - percent.round()).abs() < 1e-9);
    }

    /// For reads and for writes.
    pub fn sizes(&self) -> [BlockSizes; 2] {
        self.shape.sizes.clone().unwrap_or_else(|| [self.bs; 2].map(BlockSizes::fixed))
    }

    /// Call this once the mix is settled.
    pub fn set_sizes(&mut self, [reads, writes]: [BlockSizes; 2]) {
        let share = self.read_share();
        self.bs = (share * reads.mean() + (1.0 - share) * writes.mean()).round() as u64;
        let sizes = match share {
            1.0 => [reads.clone(), reads],
            0.0 => [writes.clone(), writes],
            _ => [reads, writes],
        };
        self.shape.sizes =
            Some(sizes).filter(|sizes| sizes.iter().flat_map(BlockSizes::listed).any(|bs| bs != self.bs));
    }

    /// Each request's size is one of these, or a multiple of one that lies between two.
    pub fn all_sizes(&self) -> Vec<u64> {
        self.sizes().iter().flat_map(BlockSizes::listed).collect()
    }

    pub fn largest_bs(&self) -> u64 {
        self.all_sizes().into_iter().max().unwrap_or(self.bs)
    }

    /// Of each job. Data of a chosen kind is written from slots that no read uses.
    pub fn buffer_slots(&self) -> usize {
        self.iodepth as usize * (1 + usize::from(self.shape.has_own_data()))
    }

    /// The bytes of all requests that can be in flight at once.
    pub fn buffer_bytes(&self) -> u64 {
        self.largest_bs() * self.buffer_slots() as u64 * u64::from(self.numjobs)
    }

    /// Whether requests leave work for a last flush to do.
    pub fn defers_work(&self) -> bool {
        self.rw.writes() && (self.buffered || self.shape.end_fsync)
    }

    /// Whether it is meant to leave its queue short.
    pub fn is_paced(&self) -> bool {
        self.rate_iops.is_some() || self.shape.rates.is_some() || self.shape.think.is_some()
    }

    /// Whether its files are emptied for each pass.
    pub fn renews_files(&self) -> bool {
        self.shape.fresh.is_some() && !self.shape.fresh_once
    }

    /// Whether both ask for the same I/O, by whatever means and on whichever target.
    pub fn is_same_work(&self, other: &Self) -> bool {
        let work = |w: &Self| (w.rw, w.read_share(), w.bs, w.buffered, w.rate_iops, w.fdatasync, w.shape.aspects());
        work(self) == work(other)
    }

    pub fn name(&self) -> String {
        format!("{} {}", self.rw, show_size(self.bs))
    }
}
