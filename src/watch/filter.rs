//! The process or cgroup that a watch is narrowed to.

use anyhow::{Context, Result, ensure};

use crate::host::{Cgroup, Host, Process};
use crate::model::machine::Lack;
use crate::model::watch::Narrowing;
use crate::trace::Scope;

#[derive(Clone, Debug, Default)]
pub struct Filter {
    pub process: Option<Process>,
    pub cgroup: Option<Cgroup>,
}

/// The advice for a cgroup that was not found.
fn hidden_or(host: &Host, advice: &str) -> String {
    let lacks = host.lacks().into_iter().filter(|&lack| lack != Lack::PidNamespace);
    match Vec::from_iter(lacks.map(Lack::remedy)).join(" and ") {
        missing if missing.is_empty() => advice.to_owned(),
        missing => format!("this container lacks {missing}"),
    }
}

impl Filter {
    pub fn find(host: &Host, Narrowing { pid, cgroup, unit }: &Narrowing) -> Result<Self> {
        let process = |&pid: &i32| {
            let found = host.process(pid).with_context(|| format!("there is no process {pid}; `ps -e` lists them"))?;
            ensure!(
                !found.is_kernel,
                "process {pid} is the kernel's thread {}; a watch without --pid names those",
                found.name
            );
            Ok(found)
        };
        let by_path = |path: &String| {
            host.find_cgroup(path).or_else(|| host.find_named(path)).with_context(|| {
                let advice = "give a name that `--by cgroup` lists, or a path as in /proc/PID/cgroup";
                format!("there is no cgroup {path}; {}", hidden_or(host, advice))
            })
        };
        let by_unit = |name: &String| {
            let alike = match host.find_unit(name) {
                Ok(cgroup) => return Ok(cgroup),
                Err(alike) => alike,
            };
            host.find_named(name).with_context(|| match &alike[..alike.len().min(5)] {
                [] => format!("no unit {name} is running; {}", hidden_or(host, "`systemctl` lists those that are")),
                alike => format!("no unit {name} is running; try {}", alike.join(" or ")),
            })
        };
        let cgroup = cgroup.as_ref().map(by_path).or(unit.as_ref().map(by_unit)).transpose()?;
        Ok(Self { process: pid.as_ref().map(process).transpose()?, cgroup })
    }

    pub fn is_narrow(&self) -> bool {
        self.process.is_some() || self.cgroup.is_some()
    }

    /// `None` for the whole machine.
    pub fn words(&self) -> Option<String> {
        let process = self.process.iter().map(|process| format!("process {} ({})", process.pid, process.name));
        let cgroup = self.cgroup.iter().map(|cgroup| format!("cgroup {}", cgroup.name));
        let all = Vec::from_iter(process.chain(cgroup));
        self.is_narrow().then(|| all.join(" in "))
    }

    pub fn has_ended(&self, host: &Host) -> bool {
        let is_gone = |process: &Process| host.process(process.pid).is_none_or(|now| now.started != process.started);
        self.process.as_ref().is_some_and(is_gone) || self.cgroup.as_ref().is_some_and(|cgroup| !cgroup.exists())
    }

    /// Given whether something descends from the process, and from the cgroup.
    pub fn admits(&self, is_of_process: bool, is_of_cgroup: bool) -> bool {
        (self.process.is_none() || is_of_process) && (self.cgroup.is_none() || is_of_cgroup)
    }

    pub fn scope(&self) -> Scope {
        Scope::Machine {
            pid: self.process.as_ref().map(|process| process.pid),
            cgroup: self.cgroup.as_ref().map(|cgroup| cgroup.id),
        }
    }
}
