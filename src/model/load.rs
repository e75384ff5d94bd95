//! The kinds of load that a point can measure, and the flat fields that the JSON has for them.

use serde::{Deserialize, Serialize, Serializer};

use super::kinds::{KnownLoad, Phase};
use super::study::Axis;
use super::target::TargetFacts;
use super::workload::{EngineKind, Workload};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(into = "RecordedLoad", try_from = "RecordedLoad")]
pub enum Load {
    Stream(Requests),
    /// `limit_ns` stops one that would not end by itself.
    Phase {
        phase: Phase,
        requests: Requests,
        limit_ns: Option<u64>,
    },
    /// Jobs that run at once. `disks` is the first one's target, with the devices of all.
    Group {
        jobs: Vec<Job>,
        disks: TargetFacts,
    },
    /// Nothing says which disks it will use, so these are all of them.
    Command {
        disks: TargetFacts,
    },
    Known(KnownLoad),
}

/// The I/O of iotoll's own workers.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Requests {
    pub workload: Workload,
    pub target: TargetFacts,
    /// `None` for plain system calls, and where no engine could be had.
    pub engine: Option<EngineFacts>,
}

impl Default for Load {
    fn default() -> Self {
        Self::Known(KnownLoad::None)
    }
}

impl Load {
    fn requests(&self) -> Option<&Requests> {
        match self {
            Self::Stream(requests) | Self::Phase { requests, .. } => Some(requests),
            Self::Group { jobs, .. } if jobs.len() == 1 => Some(&jobs[0].requests),
            Self::Group { .. } | Self::Command { .. } | Self::Known(_) => None,
        }
    }

    pub fn jobs(&self) -> &[Job] {
        if let Self::Group { jobs, .. } = self { jobs } else { &[] }
    }

    /// Of each of a group's jobs, or the only one.
    pub fn workloads(&self) -> impl Iterator<Item = &Workload> {
        let jobs = self.jobs().iter().map(|job| &job.requests.workload);
        self.workload().filter(|_| self.jobs().is_empty()).into_iter().chain(jobs)
    }

    /// Over all of its workloads, if all are paced.
    pub fn requests_per_s(&self) -> Option<f64> {
        self.workloads().next().and(self.workloads().map(Workload::requests_per_s).sum())
    }

    /// `None` for several jobs, which have one each.
    pub fn workload(&self) -> Option<&Workload> {
        Some(&self.requests()?.workload)
    }

    pub fn engine(&self) -> Option<&EngineFacts> {
        self.requests()?.engine.as_ref()
    }

    pub fn target(&self) -> Option<&TargetFacts> {
        match self {
            Self::Command { disks } | Self::Group { disks, .. } => Some(disks),
            _ => Some(&self.requests()?.target),
        }
    }

    pub fn phase(&self) -> Option<Phase> {
        if let Self::Phase { phase, .. } = self { Some(*phase) } else { None }
    }

    pub fn limit_ns(&self) -> Option<u64> {
        if let Self::Phase { limit_ns, .. } = self { *limit_ns } else { None }
    }

    /// Its place on an axis, and what it has in common with the other loads along that.
    pub fn split(&self, axis: Axis) -> Option<(u64, Workload)> {
        let mut shared = Workload { size: None, ..self.workload()?.clone() };
        let position = match axis {
            Axis::Bs => std::mem::take(&mut shared.bs),
            Axis::Iodepth => std::mem::take(&mut shared.iodepth).into(),
            Axis::Numjobs => std::mem::take(&mut shared.numjobs).into(),
        };
        // `auto` changes engine with depth, and that is still one series.
        if axis == Axis::Iodepth && self.engine().is_some_and(|engine| engine.automatic) {
            shared.ioengine = EngineKind::Auto;
        }
        Some((position, shared))
    }

    pub fn is_command(&self) -> bool {
        matches!(self, Self::Command { .. })
    }

    #[cfg(test)]
    pub fn requests_mut(&mut self) -> &mut Requests {
        if let Self::Stream(requests) = self { requests } else { panic!("{self:?} is no stream") }
    }

    pub(super) fn as_reported<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let RecordedLoad { workload, phase, target, engine, .. } = self.clone().into();
        ReportedLoad { workload, phase, target, engine }.serialize(serializer)
    }
}

#[derive(Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub(super) struct RecordedLoad {
    workload: Option<Workload>,
    target: Option<TargetFacts>,
    engine: Option<EngineFacts>,
    known: Option<KnownLoad>,
    /// The kind of file-system phase that it is.
    phase: Option<Phase>,
    /// When to stop a phase that would not end by itself.
    limit_ns: Option<u64>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    jobs: Vec<Job>,
}

impl From<Load> for RecordedLoad {
    fn from(load: Load) -> Self {
        Self {
            workload: load.workload().cloned(),
            target: load.target().cloned(),
            engine: load.engine().cloned(),
            known: if let Load::Known(known) = load { Some(known) } else { None },
            phase: load.phase(),
            limit_ns: load.limit_ns(),
            jobs: load.jobs().to_vec(),
        }
    }
}

impl TryFrom<RecordedLoad> for Load {
    type Error = &'static str;

    fn try_from(
        RecordedLoad { workload, target, engine, known, phase, limit_ns, jobs }: RecordedLoad,
    ) -> Result<Self, Self::Error> {
        Ok(match (workload, target, known, phase) {
            (_, Some(disks), None, None) if !jobs.is_empty() => Self::Group { jobs, disks },
            (Some(workload), Some(target), None, None) => Self::Stream(Requests { workload, target, engine }),
            (Some(workload), Some(target), None, Some(phase)) => {
                Self::Phase { phase, requests: Requests { workload, target, engine }, limit_ns }
            }
            (None, Some(disks), None, None) => Self::Command { disks },
            (None, None, Some(known), None) => Self::Known(known),
            _ => return Err("a point's fields describe no kind of load"),
        })
    }
}

#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub(super) struct ReportedLoad {
    #[serde(serialize_with = "workload_or_nulls")]
    #[cfg_attr(test, schemars(schema_with = "workload_or_nulls_schema"))]
    workload: Option<Workload>,
    phase: Option<Phase>,
    target: Option<TargetFacts>,
    engine: Option<EngineFacts>,
}

/// A command has no workload that iotoll knows of. These fields are still there, so that every point reads alike.
const NULL_WORKLOAD: [&str; 10] =
    ["target", "rw", "bs", "iodepth", "ioengine", "numjobs", "rate_iops", "size", "buffered", "hog"];

fn workload_or_nulls<S: Serializer>(workload: &Option<Workload>, serializer: S) -> Result<S::Ok, S::Error> {
    match workload {
        Some(workload) => workload.serialize(serializer),
        None => serializer.collect_map(NULL_WORKLOAD.map(|field| (field, ()))),
    }
}

#[cfg(test)]
fn workload_or_nulls_schema(generator: &mut schemars::SchemaGenerator) -> schemars::Schema {
    let nulls = std::collections::BTreeMap::from(NULL_WORKLOAD.map(|field| (field, generator.subschema_for::<()>())));
    schemars::json_schema!({
        "description": "All null for a command, for several jobs, and for a load of the self-test.",
        "anyOf": [
            generator.subschema_for::<Workload>(),
            { "type": "object", "properties": nulls, "required": NULL_WORKLOAD },
        ],
    })
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct EngineFacts {
    /// Whether `auto` chose it.
    pub automatic: bool,
    /// The optional kernel features in use.
    pub features: Vec<String>,
    pub fallback: Option<Fallback>,
}

/// The engine that `auto` wanted, and why it could not have it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Fallback {
    pub wanted: EngineKind,
    pub reason: String,
}

/// One of a group's jobs, as it ran.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Job {
    pub name: String,
    #[serde(flatten)]
    pub requests: Requests,
}
