//! What a machine lets iotoll see.

use serde::Serialize;

use super::{MachineFacts, TargetFacts};

#[derive(Clone, Debug, Serialize)]
pub struct Diagnosis {
    pub format: &'static str,
    pub version: u32,
    pub kind: &'static str,
    pub checks: Vec<Check>,
    pub target: Option<TargetFacts>,
    pub machine: MachineFacts,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Check {
    pub name: &'static str,
    pub ok: bool,
    pub finding: String,
    pub remedy: Option<String>,
}

impl Check {
    pub fn ok(name: &'static str, finding: impl Into<String>) -> Self {
        Self { name, ok: true, finding: finding.into(), remedy: None }
    }

    pub fn limited(name: &'static str, finding: impl Into<String>, remedy: impl Into<String>) -> Self {
        Self { name, ok: false, finding: finding.into(), remedy: Some(remedy.into()) }
    }
}
