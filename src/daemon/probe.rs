//! One probe, in a process of its own: a device that hangs then holds up nothing else.

use std::collections::BTreeMap;
use std::io::{self, Read, Write};
use std::path::Path;

use anyhow::{Context, Result, bail};
use serde::{Deserialize, Serialize};

use super::policy::guard::{self, Site};
use crate::analysis;
use crate::commands::runner::collect;
use crate::commands::session::Session;
use crate::commands::setup::Resources;
use crate::host::Host;
use crate::load::{self, Stop};
use crate::model::Cpu;
use crate::model::experiment::Experiment;
use crate::model::hogs::HogFacts;
use crate::model::kinds::HogKind;
use crate::model::plan::{Output, Plan, Stream, Work};
use crate::model::probe::{Finding, Footprint, Obstacle, Pressure, Reason};
use crate::model::settings::{Limits, ProbePoint};
use crate::model::shape::RateLimit;
use crate::model::target::DeviceStack;
use crate::model::units::{MIB, show_cpus, show_micros};
use crate::model::workload::{Rw, Workload};
use crate::sys::sched;

pub const SUBCOMMAND: &str = "__probe";
const PROBE_FILE: &str = "iotoll-probe.dat";
const PROBE_FILE_BYTES: u64 = 64 * MIB;
/// Enough to reach the rate on a network disk, and too few to crowd any queue.
const MAX_IN_FLIGHT: u64 = 8;

#[derive(Serialize, Deserialize)]
pub struct Request {
    pub point: ProbePoint,
    pub runtime_ns: u64,
    pub also: Vec<Cpu>,
    /// Where the target was found before, in this boot.
    pub known_disk: Option<String>,
    pub pressure: Pressure,
    pub limits: Limits,
}

#[derive(Serialize, Deserialize)]
pub struct Measured {
    pub finding: Finding,
    pub doubt: Option<String>,
    pub record: Experiment,
}

/// Each is a line of JSON on standard output.
#[derive(Serialize, Deserialize)]
pub enum Answer {
    Began(Footprint),
    Ended(Result<Box<Measured>, Obstacle>),
}

fn send(answer: &Answer) -> Result<()> {
    Ok(writeln!(io::stdout(), "{}", serde_json::to_string(answer)?)?)
}

/// The CPUs of the lines that carry the device's traffic, as opposed to those for its administration.
fn queue_cpus(host: &Host, device: &DeviceStack) -> Vec<Cpu> {
    let table = host.interrupts().unwrap_or_default();
    let count = |label: &str| table.by_cpu(|row| row.label == label).values().sum::<u64>();
    let most: u64 = device.interrupts.iter().map(|line| count(&line.label)).max().unwrap_or(0);
    device
        .interrupts
        .iter()
        .filter(|line| count(&line.label) * 100 >= most)
        .flat_map(|line| line.affinity.clone())
        .collect()
}

/// What may explain a shift.
fn conditions(host: &Host, device: &DeviceStack, record: &Experiment) -> BTreeMap<String, String> {
    let affinity: Vec<String> = device.interrupts.iter().map(|line| show_cpus(&line.affinity)).collect();
    let schedulers: Vec<String> = device.layers.iter().filter_map(|layer| host.io_scheduler(&layer.name)).collect();
    let all = [
        ("disk", device.disks.join(" ")),
        ("kernel", record.machine.kernel.clone().unwrap_or_default()),
        ("interrupt affinity", affinity.join(" ")),
        ("scheduler", schedulers.join(" ")),
    ];
    all.into_iter().filter(|(_, value)| !value.is_empty()).map(|(what, value)| (what.to_owned(), value)).collect()
}

fn ensure_probe_file(host: &Host, target: &Path, left_disk: Option<String>, stop: &Stop) -> Result<()> {
    let path = target.join(PROBE_FILE);
    match path.symlink_metadata() {
        Ok(found) if found.is_file() => {}
        Ok(_) => bail!("{} is not a regular file; remove it", path.display()),
        Err(_) if host.is_in_memory(target) => bail!("{} is in memory; name a directory on a disk", target.display()),
        Err(_) if let Some(disk) = left_disk => {
            bail!(
                "{} is no longer on {disk}, and its probe file is gone; mount it, or name its new place",
                target.display()
            )
        }
        Err(_) => load::keep_scratch(&path, PROBE_FILE_BYTES, stop)?,
    }
    Ok(())
}

/// What these hogs would do to other work, and the remedy.
fn harm(hogs: &HogFacts) -> Option<String> {
    match (&hogs.cannot_yield, hogs.wakeup_check()) {
        (Some(why), _) => Some(format!("compete with other work, since {why}; use the systemd unit, or run as root")),
        (None, Some(check)) if !check.ok => {
            Some(format!("keep woken threads waiting for {}; do without probes", show_micros(check.delay_us)))
        }
        _ => None,
    }
}

fn measure(target: &Path, request: Request) -> Result<Measured> {
    let Request { point: ProbePoint { bs, rate_iops }, runtime_ns, also, known_disk, pressure, limits } = request;
    target.metadata().with_context(|| format!("cannot find {}", target.display()))?;
    let (host, stop) = (Host::real(), Stop::default());
    let device = host.device_stack(target);
    let site = Site {
        allowed: host.rank_cpus(&sched::allowed_cpus()?, &device.disks),
        smt_cores: host.smt_cores(),
        queue_cpus: queue_cpus(&host, &device),
        also,
        devices: device.layers.iter().map(|layer| layer.name.clone()).collect(),
    };
    let footprint = guard::place(&site, &pressure, &limits)?;
    let mut cpus = footprint.cpus.clone();
    cpus.sort_unstable();
    let workload = Workload {
        rw: Rw::RandRead,
        bs,
        iodepth: (MIB / bs).clamp(1, MAX_IN_FLIGHT) as u32,
        rate: Some(RateLimit::RequestsPerS(rate_iops)),
        io_cpus: Some(footprint.cpus[..1].to_vec()),
        ..Workload::default()
    };
    let is_directory = target.is_dir();
    let file = if is_directory { target.join(PROBE_FILE) } else { target.to_owned() };
    let work = Work::stream(Stream { target: Some(file), workload });
    let plan = Plan { cpus: Some(cpus), is_probe: true, ..Plan::new(work, HogKind::Count, runtime_ns) };
    let mut session = Session::new(plan, Output::default(), stop.clone())?;
    session.start_hogs()?;
    if let Some(harm) = session.hog_facts().and_then(harm).filter(|_| limits.hogs_must_yield) {
        let message = format!("its hogs would {harm}, or --allow-unyielding-hogs");
        bail!(Obstacle { reason: Reason::CannotYield, message });
    }
    if is_directory {
        ensure_probe_file(&host, target, known_disk.filter(|disk| !site.devices.contains(disk)), &stop)?;
    }
    let points = Resources::default().set_up(&mut session)?;
    let (mut record, schedule, machine) = session.begin(points);
    send(&Answer::Began(footprint))?;
    collect(machine, schedule, &mut record, false)?;
    let (finding, doubt) = analysis::finding(&record, &analysis::analyse(&record), 0);
    let finding = Finding { boot_id: host.boot_id(), conditions: conditions(&host, &device, &record), ..finding };
    Ok(Measured { finding, doubt: doubt.as_ref().map(crate::render::warnings::word_doubt), record })
}

/// The helper's main function. The request is a line on standard input, which then stays open while the daemon lives.
pub fn serve(target: &Path) -> Result<()> {
    let _ = rustix::process::set_parent_process_death_signal(Some(rustix::process::Signal::KILL));
    let _ = rustix::thread::set_name(c"iotoll-probe");
    let mut line = String::new();
    io::stdin().read_line(&mut line)?;
    let request = serde_json::from_str(&line)?;
    // The daemon may have died before the signal was asked for.
    std::thread::spawn(|| {
        let _ = io::stdin().read(&mut [0]);
        std::process::exit(1);
    });
    let as_obstacle = |error: anyhow::Error| {
        let reason = if error.is::<load::Stalled>() { Reason::Hung } else { Reason::Error };
        error.downcast().unwrap_or_else(|error| Obstacle { reason, message: format!("{error:#}") })
    };
    send(&Answer::Ended(measure(target, request).map(Box::new).map_err(as_obstacle)))
}
