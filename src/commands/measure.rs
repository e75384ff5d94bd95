//! `iotoll measure`, `sweep` and `latency`: streams of requests, measured in one interleaved run.

use anyhow::Result;

use super::session::Session;
use super::streams;
use crate::model::{Kind, Outcome, Output, Plan, Stream};

pub fn run(kind: Kind, streams: &[Stream], plan: Plan, output: Output) -> Result<Outcome> {
    let mut session = Session::new(plan, output, streams.iter().filter_map(|stream| stream.target.as_deref()))?;
    let points = streams::prepare(&mut session, streams)?;
    session.run(kind, points)
}
