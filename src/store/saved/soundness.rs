//! What the analysis relies on in a record, and the types do not ensure.

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use crate::model::experiment::{Experiment, Window};
use crate::model::record::Record;

/// While all of a record's counters together stay below this, no sum of some of them can overflow.
const MAX_SUM: f64 = (1u64 << 62) as f64;

/// The sum of every number, without its sign. Going through JSON covers counters that are added later.
fn magnitude(value: &Value) -> f64 {
    match value {
        Value::Array(items) => items.iter().map(magnitude).sum(),
        Value::Object(fields) => fields.values().map(magnitude).sum(),
        _ => value.as_f64().map_or(0.0, f64::abs),
    }
}

pub fn check(record: &Record) -> Result<()> {
    let Record::Watch(watch) = record else { return record.experiment().map_or(Ok(()), check_experiment) };
    let seen = &watch.seen;
    let counts = json!([
        seen.length_ns,
        seen.period_ns,
        seen.names_forgotten,
        seen.layers_ns,
        seen.layers_for_requests_ns,
        seen.stacks,
        seen.lost
    ]);
    ensure!(magnitude(&counts) < MAX_SUM, "a count is too large");
    Ok(())
}

fn check_experiment(record: &Experiment) -> Result<()> {
    ensure!(!record.points.is_empty() && !record.cpus.is_empty(), "it has no points or no CPUs");
    ensure!(record.cpus.is_sorted_by(|a, b| a < b), "its CPUs are not in order");
    ensure!(record.points.iter().all(|point| point.load.workloads().all(|w| w.bs > 0)), "a block size is 0");
    let mut rivals = record.retest.iter().flat_map(|retest| [retest.rivals.first, retest.rivals.rival]);
    ensure!(rivals.all(|point| point < record.points.len()), "its retest is of no point");
    let latencies = record.points.iter().map(|point| {
        json!([point.loaded_latency, point.alone_latency, point.stacks, point.loaded_sums, point.alone_sums])
    });
    let mut sum: f64 = latencies
        .chain([json!([json!(record.fs), json!(record.tracing), json!(record.retest)])])
        .map(|counts| magnitude(&counts))
        .sum();
    for (index, window) in record.windows.iter().enumerate() {
        ensure!(window.point < record.points.len(), "window {index} belongs to no point");
        ensure!(window.length_ns > 0, "window {index} has no length");
        ensure!(window.cpus.is_sorted_by(|a, b| a.cpu < b.cpu), "the CPUs of window {index} are not in order");
        // Starts are never added up, and those of a long run could pass the limit.
        sum += magnitude(&json!(Window { start_ns: 0, ..window.clone() }));
        ensure!(sum + (window.start_ns as f64) < MAX_SUM, "a count is too large, in or before window {index}");
    }
    ensure!(sum < MAX_SUM, "a count is too large");
    Ok(())
}
