//! `iotoll measure`: the toll of one workload.

use anyhow::Result;

use super::session::Session;
use super::streams;
use crate::model::{Kind, Outcome, Output, Plan, Stream};

pub fn run(stream: Stream, plan: Plan, output: Output) -> Result<Outcome> {
    let mut session = Session::new(plan, output, stream.target.as_deref())?;
    let points = streams::prepare(&mut session, &[stream])?;
    session.run(Kind::Measure, points)
}
