//! What a machine lets iotoll see.

use serde::Serialize;

use super::machine::MachineFacts;
use super::target::TargetFacts;

#[derive(Clone, Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Diagnosis {
    #[cfg_attr(test, schemars(extend("const" = super::report::FORMAT)))]
    pub format: &'static str,
    #[cfg_attr(test, schemars(extend("const" = super::report::FORMAT_VERSION)))]
    pub version: u32,
    #[cfg_attr(test, schemars(extend("const" = "doctor")))]
    pub kind: &'static str,
    pub checks: Vec<Check>,
    pub target: Option<TargetFacts>,
    pub machine: MachineFacts,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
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
