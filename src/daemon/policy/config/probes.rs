//! From the probes that were asked for to their plans.

use std::path::PathBuf;

use super::values::{BlockSize, Every, Rate, Runtime};
use super::{Settings, file};
use crate::model::settings::{ProbePlan, ProbePoint};
use crate::model::units::{KIB, MIB};

const SIZES: [u64; 3] = [4 * KIB, 32 * KIB, 256 * KIB];
const RATES: [u64; 3] = [250, 1000, 4000];
/// No probe reads faster, unless both its size and its rate were asked for.
const GENTLE_BYTES_PER_S: u64 = 64 * MIB;
/// These two bound the metrics' series.
const MAX_TARGETS: usize = 16;
const MAX_POINTS: usize = 16;

#[derive(Clone, Debug, Default, serde::Deserialize)]
#[serde(deny_unknown_fields, expecting = "a [[probe]] table")]
pub struct ProbeOptions {
    #[serde(deserialize_with = "file::path")]
    pub target: PathBuf,
    pub every: Option<Every>,
    pub runtime: Option<Runtime>,
    pub bs: Option<Vec<BlockSize>>,
    pub rate_iops: Option<Vec<Rate>>,
    /// Where its table starts, if it is from the file.
    #[serde(skip)]
    pub line: Option<usize>,
}

impl ProbeOptions {
    pub fn of(target: PathBuf) -> Self {
        Self { target, ..Self::default() }
    }
}

fn points(sizes: Option<&Vec<BlockSize>>, rates: Option<&Vec<Rate>>) -> Vec<ProbePoint> {
    let (own_sizes, own_rates) = (sizes.is_some(), rates.is_some());
    let sizes = sizes.map_or(SIZES.into(), |sizes| Vec::from_iter(sizes.iter().map(|size| size.0)));
    let rates = rates.map_or(RATES.into(), |rates| Vec::from_iter(rates.iter().map(|rate| rate.0)));
    let mut points = Vec::new();
    for (turn, &rate_iops) in rates.iter().enumerate() {
        for &bs in &sizes {
            match (own_sizes, own_rates) {
                _ if bs * rate_iops <= GENTLE_BYTES_PER_S => points.push(ProbePoint { bs, rate_iops }),
                // A size or a rate that was asked for is never left out.
                (true, false) if turn == 0 => points.push(ProbePoint { bs, rate_iops: GENTLE_BYTES_PER_S / bs }),
                (_, true) if own_sizes || bs == SIZES[0] => points.push(ProbePoint { bs, rate_iops }),
                _ => {}
            }
        }
    }
    let mut seen = std::collections::BTreeSet::new();
    points.retain(|&point| seen.insert(point));
    points
}

pub fn plans(settings: &Settings) -> Result<Vec<ProbePlan>, String> {
    let mut probes: Vec<ProbePlan> = Vec::new();
    for ProbeOptions { target, every, runtime, bs, rate_iops, line } in &settings.probe {
        let plan = ProbePlan {
            target: target.clone(),
            every_ns: every.as_ref().or(settings.probe_every.as_ref()).map(|every| every.0),
            runtime_ns: runtime.as_ref().unwrap_or(&settings.probe_runtime).0,
            points: points(
                bs.as_ref().or(settings.probe_bs.as_ref()),
                rate_iops.as_ref().or(settings.probe_rate_iops.as_ref()),
            ),
        };
        let mistake = match plan.points.len() {
            _ if probes.iter().any(|other| other.target == plan.target || other.name() == plan.name()) => {
                "`target` is given twice".to_owned()
            }
            _ if probes.len() == MAX_TARGETS => format!("there can be at most {MAX_TARGETS} targets"),
            _ if plan.every_ns.is_some_and(|ns| ns < plan.runtime_ns) => {
                let key = if every.is_some() { "every" } else { "probe_every" };
                format!(
                    "`{key}` is shorter than the runtime of {}s; raise the one or lower the other",
                    plan.runtime_ns as f64 / 1e9
                )
            }
            count if !(1..=MAX_POINTS).contains(&count) => {
                format!("`bs` and `rate_iops` make {count} pairs, and there must be 1 to {MAX_POINTS}")
            }
            _ => {
                probes.push(plan);
                continue;
            }
        };
        let place = line.map_or("--probe".to_owned(), |line| format!("line {line}, key `probe`"));
        return Err(format!("{place}: for {}, {mistake}", plan.name()));
    }
    Ok(probes)
}
