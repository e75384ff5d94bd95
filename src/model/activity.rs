//! What the machine did in one interval, by the kernel's own accounting.

use std::collections::BTreeMap;

use serde::{Serialize, Serializer};

use super::Cpu;
use super::finding::Finding;
use super::report::{CpuSplit, PointReport};
use super::watch::summary::Watch;
use super::workload::Workload;

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Activity {
    pub interval_s: f64,
    pub cpu: Option<CpuSplit>,
    /// `None` for a CPU that has just come online, stood still, or whose counters fell.
    pub cpus: BTreeMap<Cpu, Option<CpuSplit>>,
    pub interrupts: Vec<InterruptRate>,
    pub disks: Vec<DiskRate>,
    #[serde(flatten, serialize_with = "with_findings")]
    #[cfg_attr(test, schemars(with = "Watched"))]
    pub watch: Option<Watch>,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
struct Watched<'a> {
    /// What I/O has cost over the last few seconds. A replay has none.
    watch: Option<&'a Watch>,
    /// Of the same time. Null unless it was traced.
    findings: Option<&'a [Finding]>,
}

fn with_findings<S: Serializer>(watch: &Option<Watch>, serializer: S) -> Result<S::Ok, S::Error> {
    let watch = watch.as_ref();
    Watched { watch, findings: watch.and_then(|watch| watch.findings.as_deref()) }.serialize(serializer)
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct InterruptRate {
    pub label: String,
    pub name: String,
    pub per_s: f64,
    /// Those that took any.
    pub cpus: Vec<Cpu>,
    /// Those that it serves.
    pub disks: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct DiskRate {
    pub name: String,
    pub read_bytes_per_s: f64,
    pub written_bytes_per_s: f64,
    pub reads_per_s: f64,
    pub writes_per_s: f64,
    pub bytes_per_io: Option<f64>,
    pub busy_percent: f64,
}

#[derive(Clone, Debug, Default)]
pub struct LiveLoad {
    pub workload: Workload,
    pub reads: bool,
    pub hogs: bool,
    /// So far, while both are on.
    pub result: Option<PointReport>,
    /// The gravest about that result.
    pub warning: Option<String>,
}
