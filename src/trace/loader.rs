//! Loads the programs into the kernel, or says what is missing.

use aya::programs::{BtfTracePoint, PerfEvent};
use aya::{Btf, Ebpf, EbpfLoader};
use rustix::thread::CapabilitySet;
use zerocopy::IntoBytes;

use super::calls;
use super::layout::Settings;
use crate::host::Host;
use crate::model::trace::Untraceable;
use crate::model::watch::CgroupId;

pub const OBJECT: &[u8] = aya::include_bytes_aligned!("bpf/tracer.bpf.o");
pub const SAMPLER: &str = "take_sample";
pub const FAULT_SAMPLER: &str = "take_fault";
/// Each is named after its tracepoint. An exit comes before its entry, so that no interrupt is left open.
const INTERRUPT_HOOKS: [&str; 4] = ["irq_handler_exit", "irq_handler_entry", "softirq_exit", "softirq_entry"];
const REQUEST_HOOKS: [&str; 2] = ["block_rq_complete", "block_getrq"];
/// A watch does without any of these that the kernel cannot run.
const OWNER_HOOKS: [&str; 4] =
    ["block_bio_frontmerge", "workqueue_queue_work", "writeback_single_inode_start", "sched_process_exit"];
pub const CALL_HOOK: &str = "sys_exit";
pub const RING_HOOK: &str = "io_uring_complete";
pub const PACKET_HOOKS: [&str; 2] = ["netif_receive_skb", "tcp_probe"];

/// What is to be traced.
#[derive(Clone, Copy, Debug)]
pub enum Scope {
    /// All that the CPUs do beside iotoll's own load.
    Load,
    /// The machine's I/O and its owners. Descendants of the process and of the cgroup are marked.
    Machine { pid: Option<i32>, cgroup: Option<CgroupId> },
}

impl Scope {
    /// Those that stay on.
    pub fn hooks(self) -> Vec<&'static str> {
        match self {
            Self::Load => INTERRUPT_HOOKS.into(),
            Self::Machine { .. } => [&INTERRUPT_HOOKS[..], &REQUEST_HOOKS, &OWNER_HOOKS].concat(),
        }
    }

    fn settings(self, host: &Host) -> Settings {
        let (watches, ancestor, cgroup) = match self {
            Self::Load => (0, std::process::id().into(), None),
            Self::Machine { pid, cgroup } => (1, pid.unwrap_or(0) as u64, cgroup),
        };
        Settings {
            watches,
            pid_namespace: host.pid_namespace().unwrap_or(0),
            own_pid: std::process::id().into(),
            ancestor,
            hierarchy: cgroup.map_or(u64::MAX, |cgroup| cgroup.hierarchy.into()),
            cgroup: cgroup.map_or(0, |cgroup| cgroup.inode),
            has_cgroup_v1: host.has_cgroup_v1().into(),
            direct_flags: (libc::O_DIRECT | libc::O_DSYNC) as u64,
            calls: *calls::TABLE,
        }
    }

    /// The sizes of the maps that depend on the scope.
    fn sizes(self, host: &Host) -> Vec<(&'static str, u32)> {
        match self {
            Self::Load => vec![("events", 8 << 20), ("accounts", 1), ("submissions", 1), ("queued_work", 1)],
            Self::Machine { .. } => {
                vec![("events", (host.online_cpus().len().max(32) as u32).next_power_of_two() << 16)]
            }
        }
    }
}

/// The verifier's log can run to megabytes. Its reason comes last, but for its statistics.
pub fn refused(error: impl Into<anyhow::Error>) -> Untraceable {
    let text = match error.into().downcast() {
        Ok(known) => return known,
        Err(error) => format!("{error:#}"),
    };
    let (error, log) = text.split_once(" Verifier output: ").unwrap_or((&text, ""));
    let is_statistic =
        |line: &str| ["processed ", "verification time", "stack depth"].iter().any(|own| line.starts_with(own));
    let reason = log.lines().take_while(|line| !is_statistic(line)).last();
    Untraceable::Refused(
        Vec::from_iter(error.lines().next().into_iter().chain(reason)).join(" ").chars().take(300).collect(),
    )
}

/// For after sampling has failed: only some kernels heed the setting.
pub fn is_too_paranoid(host: &Host) -> bool {
    let is_admin = rustix::thread::capabilities(None).is_ok_and(|own| own.effective.contains(CapabilitySet::SYS_ADMIN));
    host.restricts_perf_events() && !is_admin
}

fn obstacle(host: &Host, capabilities: CapabilitySet) -> Option<Untraceable> {
    let has = |one| capabilities.intersects(one | CapabilitySet::SYS_ADMIN);
    match () {
        _ if host.kernel_version().is_some_and(|version| version < (5, 15)) => Some(Untraceable::OldKernel),
        _ if !has(CapabilitySet::BPF) || !has(CapabilitySet::PERFMON) => Some(Untraceable::Privilege),
        _ if host.is_locked_down() => Some(Untraceable::Lockdown),
        _ => None,
    }
}

/// Nothing is pinned, so all of it goes when this process's descriptors close. Also returns the programs that this
/// kernel cannot run, and that a watch can do without.
pub fn load(host: &Host, scope: Scope) -> Result<(Ebpf, Vec<&'static str>), Untraceable> {
    obstacle(host, rustix::thread::capabilities(None).map_err(refused)?.effective).map_or(Ok(()), Err)?;
    // A new loader has a copy of the kernel's BTF, which must go before another is read.
    let mut loader = EbpfLoader::new();
    loader.btf(None);
    let (btf, settings) = (Btf::from_sys_fs().map_err(|_| Untraceable::NoBtf)?, scope.settings(host));
    loader.btf(Some(&btf)).override_global("settings", settings.as_bytes(), true);
    for (map, size) in scope.sizes(host) {
        loader.map_max_entries(map, size);
    }
    let mut ebpf = loader.load(OBJECT).map_err(refused)?;
    program::<PerfEvent>(&mut ebpf, SAMPLER).load().map_err(refused)?;
    let mut hooks = scope.hooks();
    let mut missing = Vec::new();
    if matches!(scope, Scope::Machine { .. }) {
        hooks.extend([CALL_HOOK, RING_HOOK].into_iter().chain(PACKET_HOOKS));
        missing.extend(program::<PerfEvent>(&mut ebpf, FAULT_SAMPLER).load().err().map(|_| FAULT_SAMPLER));
    }
    for name in hooks {
        match program::<BtfTracePoint>(&mut ebpf, name).load(name, &btf) {
            Err(error) if INTERRUPT_HOOKS.contains(&name) || REQUEST_HOOKS.contains(&name) => {
                return Err(refused(error));
            }
            Err(_) => missing.push(name),
            Ok(()) => {}
        }
    }
    Ok((ebpf, missing))
}

pub fn program<'a, T>(ebpf: &'a mut Ebpf, name: &str) -> &'a mut T
where
    &'a mut T: TryFrom<&'a mut aya::programs::Program>,
{
    ebpf.program_mut(name).and_then(|program| program.try_into().ok()).expect("the object has this program")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::host::fixture::host;

    #[test]
    fn a_refusal_has_the_verifiers_reason() {
        let log =
            "It failed. Verifier output: func#0 @0\n0: r0 = r1\nR1 is unbounded\nverification time 9 usec\n: EINVAL";
        assert_eq!(refused(anyhow::anyhow!(log)), Untraceable::Refused("It failed. R1 is unbounded".to_owned()));
    }

    #[test]
    fn what_is_missing_is_named() {
        let found = |release, lockdown, capabilities| {
            let files = [("/proc/sys/kernel/osrelease", release), ("/sys/kernel/security/lockdown", lockdown)];
            obstacle(&host(&files).1, capabilities)
        };
        let (both, open) = (CapabilitySet::BPF | CapabilitySet::PERFMON, "none [integrity] confidentiality");
        assert_eq!(found("5.15.0-91-generic", open, both), None);
        assert_eq!(found("6.1.0", open, CapabilitySet::SYS_ADMIN), None);
        assert_eq!(found("5.10.0-28-amd64", open, both), Some(Untraceable::OldKernel));
        assert_eq!(found("6.1.0", open, CapabilitySet::BPF), Some(Untraceable::Privilege));
        assert_eq!(found("6.1.0", "none integrity [confidentiality]", both), Some(Untraceable::Lockdown));
    }
}
