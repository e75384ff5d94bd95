//! A stream of requests.

mod json;

use serde::{Deserialize, Serialize};
use strum::{Display, EnumString, IntoStaticStr, VariantArray};

use super::Cpu;
use super::kinds::HogKind;
use super::shape::{BlockSizes, Distribution, FileSet, Fresh, RateLimit, Rates, Stint, SyncFlag, Think};
use super::units::{MIB, show_micros, show_size};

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
#[serde(remote = "Self")]
#[cfg_attr(test, derive(schemars::JsonSchema), schemars(rename = "Workload", transform = json::arrange_schema))]
pub struct Workload {
    pub target: String,
    pub rw: Rw,
    /// The mean, where sizes vary.
    pub bs: u64,
    pub iodepth: u32,
    pub ioengine: EngineKind,
    pub numjobs: u32,
    #[serde(skip)]
    pub rate: Option<RateLimit>,
    pub size: Option<u64>,
    pub buffered: bool,
    pub hog: HogKind,
    pub io_cpus: Option<Vec<Cpu>>,
    /// The percentage of reads, for `rw` and `randrw`.
    pub rwmixread: u8,
    pub fdatasync: Option<u64>,
    pub sqpoll: bool,
    pub iopoll: bool,
    /// For reads and for writes, where not all requests have `bs`. That is then their mean.
    pub sizes: Option<[BlockSizes; 2]>,
    /// What random offsets are multiples of, if not the smallest size.
    pub blockalign: Option<u64>,
    /// Where the region of `size` bytes begins.
    pub offset: u64,
    pub distribution: Option<Distribution>,
    pub poisson: bool,
    pub think: Option<Think>,
    pub fsync: Option<u64>,
    pub end_fsync: bool,
    /// O_SYNC or O_DSYNC.
    pub sync: Option<SyncFlag>,
    pub compress_percent: u8,
    pub dedupe_percent: u8,
    /// Random offsets visit each block once before any is repeated.
    pub random_map: bool,
    /// The file's cached pages are dropped before each pass over it.
    pub invalidate: bool,
    /// The kernel is told whether access will be sequential or random.
    pub fadvise: bool,
    /// Each pass writes a file that holds no data at first, rather than overwrite one.
    pub fresh: Option<Fresh>,
    /// Only the first pass does.
    pub fresh_once: bool,
    /// Where each job has more than one file. They share `size`.
    pub files: Option<FileSet>,
    /// Where the jobs of its group do not all start and end together.
    pub stint: Option<Stint>,
    /// io_uring goes without registered buffers.
    pub unregistered_buffers: bool,
    /// io_uring goes without registered files.
    pub unregistered_files: bool,
    /// The most requests that one system call submits, if that is fewer than the depth.
    pub iodepth_batch: Option<u32>,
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
            rate: None,
            size: None,
            buffered: false,
            hog: HogKind::Count,
            io_cpus: None,
            rwmixread: 50,
            fdatasync: None,
            sqpoll: false,
            iopoll: false,
            sizes: None,
            blockalign: None,
            offset: 0,
            distribution: None,
            poisson: false,
            think: None,
            fsync: None,
            end_fsync: false,
            sync: None,
            compress_percent: 0,
            dedupe_percent: 0,
            random_map: false,
            invalidate: false,
            fadvise: false,
            fresh: None,
            fresh_once: false,
            files: None,
            stint: None,
            unregistered_buffers: false,
            unregistered_files: false,
            iodepth_batch: None,
            setup: None,
        }
    }
}

impl Workload {
    fn rates(&self) -> Option<Rates> {
        if let Some(RateLimit::Each(rates)) = self.rate { Some(rates) } else { None }
    }

    /// Of its requests.
    pub fn read_share(&self) -> f64 {
        let by_rates = self.rates().and_then(|rates| Some(rates.reads? / rates.total()?));
        let by_mix = if self.rw.is_mixed() { f64::from(self.rwmixread) / 100.0 } else { f64::from(self.rw.reads()) };
        by_rates.unwrap_or(by_mix)
    }

    /// Over all jobs, if both directions are paced.
    pub fn requests_per_s(&self) -> Option<f64> {
        match self.rate? {
            RateLimit::RequestsPerS(requests) => Some(requests as f64),
            RateLimit::BytesPerS(bytes) => Some(bytes as f64 / self.bs as f64),
            RateLimit::Each(rates) => rates.total(),
        }
    }

    /// The nearest whole number to that.
    pub fn rate_iops(&self) -> Option<u64> {
        self.requests_per_s().map(|per_s| (per_s.round() as u64).max(1))
    }

    /// If only one direction is paced: whether that is the writes, and its requests a second.
    pub fn one_way_rate(&self) -> Option<(bool, f64)> {
        let Rates { reads, writes } = self.rates()?;
        Some((writes.is_some(), reads.xor(writes)?))
    }

    /// Also sets the mix that they settle.
    pub fn set_rates(&mut self, rates: Rates) {
        self.rate = Some(RateLimit::Each(rates));
        let percent = 100.0 * self.read_share();
        if self.rw.is_mixed() {
            self.rwmixread = percent.round() as u8;
        }
        if let Some(total) =
            rates.total().filter(|total| total.fract() == 0.0 && (percent - percent.round()).abs() < 1e-9)
        {
            self.rate = Some(RateLimit::RequestsPerS(total as u64));
        }
    }

    /// For reads and for writes.
    pub fn sizes(&self) -> [BlockSizes; 2] {
        self.sizes.clone().unwrap_or_else(|| [self.bs; 2].map(BlockSizes::fixed))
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
        self.sizes = Some(sizes).filter(|sizes| sizes.iter().flat_map(BlockSizes::listed).any(|bs| bs != self.bs));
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
        self.iodepth as usize * (1 + usize::from(self.has_own_data()))
    }

    /// The bytes of all requests that can be in flight at once.
    pub fn buffer_bytes(&self) -> u64 {
        self.largest_bs() * self.buffer_slots() as u64 * u64::from(self.numjobs)
    }

    /// Whether requests leave work for a last flush to do.
    pub fn defers_work(&self) -> bool {
        self.rw.writes() && (self.buffered || self.end_fsync)
    }

    /// Whether it is meant to leave its queue short.
    pub fn is_paced(&self) -> bool {
        self.rate.is_some() || self.think.is_some()
    }

    /// Whether its files are emptied for each pass.
    pub fn renews_files(&self) -> bool {
        self.fresh.is_some() && !self.fresh_once
    }

    /// Whether what is written must not be replaced by what a read brought.
    pub fn has_own_data(&self) -> bool {
        self.compress_percent > 0 || self.dedupe_percent > 0
    }

    /// What sets this apart from plain I/O, in words. Workloads that differ in any of them are unlike work.
    pub fn aspects(&self) -> Vec<String> {
        let flag = |is_on: bool, words: &str| is_on.then(|| words.to_owned());
        let aspects = [
            self.sizes.as_ref().map(|[reads, writes]| match reads == writes {
                true => format!("sizes {reads}"),
                false => format!("reads of {reads}, writes of {writes}"),
            }),
            self.blockalign.map(|bytes| format!("aligned to {}", show_size(bytes))),
            self.distribution.as_ref().map(Distribution::to_string),
            self.one_way_rate()
                .map(|(write, per_s)| format!("{per_s:.0} {} a second", if write { "writes" } else { "reads" })),
            self.iodepth_batch.map(|most| format!("submitted {most} at a time")),
            flag(self.poisson, "Poisson arrivals"),
            self.think
                .map(|Think { ns, blocks }| format!("a pause of {} every {blocks}", show_micros(ns as f64 / 1e3))),
            self.fsync.map(|writes| format!("fsync every {writes}")),
            flag(self.end_fsync, "a last fsync"),
            self.sync.map(|flag| format!("O_{}", flag.into_str().to_uppercase())),
            flag(self.compress_percent > 0, &format!("{}% compressible", self.compress_percent)),
            flag(self.dedupe_percent > 0, &format!("{}% duplicates", self.dedupe_percent)),
            self.fresh.map(|fresh| fresh.words().to_owned() + if self.fresh_once { " at first" } else { "" }),
            self.files.map(|files| format!("{} files", files.count)),
            self.stint.as_ref().map(Stint::to_string),
        ];
        aspects.into_iter().flatten().collect()
    }

    /// Whether both ask for the same I/O, by whatever means and on whichever target.
    pub fn is_same_work(&self, other: &Self) -> bool {
        let work = |w: &Self| (w.rw, w.read_share(), w.bs, w.buffered, w.rate_iops(), w.fdatasync, w.aspects());
        work(self) == work(other)
    }

    pub fn name(&self) -> String {
        format!("{} {}", self.rw, show_size(self.bs))
    }
}
