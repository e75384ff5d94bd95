//! Starts the hogs where they yield to the most work, and finds out whether they do.

use std::time::Duration;

use anyhow::Result;

use crate::host::{CpuGroup, HogPlace, Host};
use crate::load::Stop;
use crate::load::hog::{Duty, Group, Hogs, Setup};
use crate::model::Cpu;
use crate::model::hogs::{Gap, HogFacts};

const GAPS_TIME: Duration = Duration::from_millis(100);
const IDLE_SCOPE: &str = "sudo systemd-run --scope --slice=-.slice -p CPUWeight=idle iotoll \
                          (CPUWeight=1 before systemd 252)";

/// Why hogs in `group` would take time from other people's work, if they would, and what would mend that.
fn cannot_yield(host: &Host, setup: &Setup, group: &CpuGroup, is_root_user: bool) -> Option<(String, &'static str)> {
    if let Some(error) = &setup.idle_class_error {
        return Some((format!("they could not enter SCHED_IDLE ({error})"), "run iotoll outside this sandbox"));
    } else if group.is_root() {
        let error = setup.autogroup_error.as_ref().filter(|_| host.autogroups_enabled())?;
        return Some((format!("they could not lower their session's weight ({error})"), IDLE_SCOPE));
    }
    let reason = format!("they yield only within the cgroup {}", group.competes_as()?);
    Some(match group.limit() {
        _ if !group.sees_root() => (reason, "run iotoll on the host, or spare some CPUs with --cpus"),
        Some(limit) => (format!("{reason}, and must not leave the {limit}"), IDLE_SCOPE),
        None => (reason, if is_root_user { IDLE_SCOPE } else { "sudo iotoll" }),
    })
}

fn place(host: &Host, cpus: &[Cpu], duty: Duty, stop: &Stop) -> Result<(Hogs, HogFacts)> {
    let (own, uid) = (host.cpu_group(), rustix::process::geteuid());
    let spawn = |group| Hogs::spawn(cpus, duty, group, stop);
    let place = own.place_for_hogs(uid.as_raw());
    let (hogs, setup) = match &place {
        HogPlace::Stay => spawn(Group::Own),
        HogPlace::Root(list) => spawn(Group::Existing(list)),
        HogPlace::UserScope => {
            spawn(Group::UserScope("idle")).or_else(|_| spawn(Group::UserScope("1"))).or_else(|_| spawn(Group::Own))
        }
    }?;
    let group = if place == HogPlace::Stay { own.clone() } else { host.cpu_group_of(hogs.pid()) };
    let (cannot_yield, remedy) = cannot_yield(host, &setup, &group, uid.is_root()).unzip();
    let facts = HogFacts {
        calibration: setup.calibration,
        cannot_yield,
        remedy: remedy.map(str::to_owned),
        moved_to: group.path().filter(|path| Some(path) != own.path().as_ref()),
        ..HogFacts::default()
    };
    Ok((hogs, facts))
}

/// The hogs are parked when this returns.
pub fn start(host: &Host, cpus: &[Cpu], working_set: Option<u64>, stop: &Stop) -> Result<(Hogs, HogFacts)> {
    let (mut hogs, facts) = place(host, cpus, working_set.map_or(Duty::Count, Duty::Walk), stop)?;
    let wakeups = Some(hogs.try_wakeups(cpus)?);
    Ok((hogs, HogFacts { working_set_bytes: working_set, wakeups, ..facts }))
}

/// Runs hogs for a moment, for a watch. There are no gaps where they would not yield, or cannot start.
pub fn time_gaps(cpus: &[Cpu]) -> Vec<Gap> {
    match place(&Host::real(), cpus, Duty::TimeGaps, &Stop::default()) {
        Ok((hogs, facts)) if facts.cannot_yield.is_none() => hogs.time_gaps(GAPS_TIME).unwrap_or_default(),
        _ => Vec::new(),
    }
}
