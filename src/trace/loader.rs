//! Loads the programs into the kernel, or says what is missing.

use aya::programs::{BtfTracePoint, PerfEvent};
use aya::{Btf, Ebpf, EbpfLoader, Endianness};
use rustix::io::Errno;
use rustix::thread::CapabilitySet;
use zerocopy::IntoBytes;

use super::calls;
use super::layout::Settings;
use crate::host::Host;
use crate::model::blind_spots::BlindSpot;
use crate::model::trace::Untraceable;
use crate::model::watch::CgroupId;

pub const OBJECT: &[u8] = aya::include_bytes_aligned!("bpf/tracer.bpf.o");
pub const SAMPLER: &str = "take_sample";
pub const FAULT_SAMPLER: &str = "take_fault";
/// Each is named after its tracepoint. An exit comes before its entry, so that no interrupt is left open.
const INTERRUPT_HOOKS: [&str; 4] = ["irq_handler_exit", "irq_handler_entry", "softirq_exit", "softirq_entry"];
const REQUEST_HOOKS: [&str; 2] = ["block_rq_complete", "block_getrq"];
/// Only where soft interrupts can be preempted.
const SWITCH_HOOK: &str = "sched_switch";
const OWNER_HOOKS: [&str; 4] =
    ["block_bio_frontmerge", "workqueue_queue_work", "writeback_single_inode_start", "sched_process_exit"];
pub const CALL_HOOK: &str = "sys_exit";
pub const RING_HOOK: &str = "io_uring_complete";
pub const PACKET_HOOKS: [&str; 2] = ["netif_receive_skb", "tcp_probe"];

/// The first of the kernel's own releases that has all that the other programs need.
const OLDEST_KERNEL: (u8, u8) = (5, 15);
/// Before this, a low limit on locked memory gave the same error as a ban on BPF.
const FREE_OF_MEMLOCK: (u8, u8) = (5, 11);

/// What a watch cannot see without a program. `None` for one that it cannot do without.
pub fn blind_spot(program: &str) -> Option<BlindSpot> {
    Some(match program {
        CALL_HOOK => BlindSpot::Calls,
        FAULT_SAMPLER => BlindSpot::Faults,
        RING_HOOK => BlindSpot::Rings,
        "netif_receive_skb" | "tcp_probe" => BlindSpot::Packets,
        "workqueue_queue_work" => BlindSpot::QueuedWork,
        "writeback_single_inode_start" => BlindSpot::Writeback,
        "block_bio_frontmerge" => BlindSpot::FrontMerges,
        "sched_process_exit" => BlindSpot::ShortProcesses,
        _ => return None,
    })
}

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
    pub fn hooks(self, host: &Host) -> Vec<&'static str> {
        let mut hooks = Vec::new();
        if host.is_realtime() {
            hooks.push(SWITCH_HOOK);
        }
        hooks.extend(INTERRUPT_HOOKS);
        if matches!(self, Self::Machine { .. }) {
            hooks.extend(REQUEST_HOOKS.into_iter().chain(OWNER_HOOKS));
        }
        hooks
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
        _ if !has(CapabilitySet::BPF) || !has(CapabilitySet::PERFMON) => Some(Untraceable::Privilege),
        _ if host.is_locked_down() => Some(Untraceable::Lockdown),
        _ => None,
    }
}

/// A version can only explain a failure, and not foretell one: RHEL 9 says 5.14, and has the BPF of far later kernels.
fn explain(host: &Host, error: anyhow::Error) -> Untraceable {
    let errno = error.chain().find_map(|cause| Errno::from_io_error(cause.downcast_ref()?));
    let enough = if errno == Some(Errno::PERM) { FREE_OF_MEMLOCK } else { OLDEST_KERNEL };
    match refused(error) {
        Untraceable::Refused(_) if host.kernel_version().is_some_and(|own| own < enough) => Untraceable::OldKernel,
        why => why,
    }
}

fn load_programs(host: &Host, scope: Scope) -> anyhow::Result<(Ebpf, Vec<&'static str>)> {
    // A new loader has a copy of the kernel's BTF, which must go before another is read.
    let mut loader = EbpfLoader::new();
    loader.btf(None);
    let btf = Btf::parse_file(host.kernel_types(), Endianness::default()).map_err(|_| Untraceable::NoBtf)?;
    let settings = scope.settings(host);
    loader.btf(Some(&btf)).override_global("settings", settings.as_bytes(), true);
    for (map, size) in scope.sizes(host) {
        loader.map_max_entries(map, size);
    }
    let mut ebpf = loader.load(OBJECT)?;
    let mut names = vec![SAMPLER];
    names.extend(scope.hooks(host));
    if matches!(scope, Scope::Machine { .. }) {
        names.extend([FAULT_SAMPLER, CALL_HOOK, RING_HOOK].into_iter().chain(PACKET_HOOKS));
    }
    let mut missing = Vec::new();
    for name in names {
        let loaded = match name {
            SAMPLER | FAULT_SAMPLER => program::<PerfEvent>(&mut ebpf, name).load(),
            _ => program::<BtfTracePoint>(&mut ebpf, name).load(name, &btf),
        };
        match loaded {
            Err(_) if blind_spot(name).is_some() => missing.push(name),
            loaded => loaded?,
        }
    }
    Ok((ebpf, missing))
}

/// Nothing is pinned, so all of it goes when this process's descriptors close. Also returns the programs that this
/// kernel cannot run, and that a watch can do without.
pub fn load(host: &Host, scope: Scope) -> Result<(Ebpf, Vec<&'static str>), Untraceable> {
    obstacle(host, rustix::thread::capabilities(None).map_err(refused)?.effective).map_or(Ok(()), Err)?;
    load_programs(host, scope).map_err(|error| explain(host, error))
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

    const RHEL_9: &str = "5.14.0-570.12.1.el9_6.x86_64";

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
        assert_eq!(found(RHEL_9, open, both), None);
        assert_eq!(found("6.1.0", open, CapabilitySet::BPF), Some(Untraceable::Privilege));
        assert_eq!(found("6.1.0", "none integrity [confidentiality]", both), Some(Untraceable::Lockdown));
    }

    #[test]
    fn the_version_explains_only_what_age_can_cause() {
        let is_for_age = |release, error: anyhow::Error| {
            explain(&host(&[("/proc/sys/kernel/osrelease", release)]).1, error) == Untraceable::OldKernel
        };
        let failed = |errno: Errno| anyhow::Error::new(std::io::Error::from(errno)).context("cannot load");
        let releases = ["5.10.0-28-amd64", RHEL_9, "5.15.0-91-generic"];
        assert_eq!(releases.map(|release| is_for_age(release, failed(Errno::INVAL))), [true, true, false]);
        assert_eq!(releases.map(|release| is_for_age(release, failed(Errno::PERM))), [true, false, false]);
        assert!(!is_for_age(RHEL_9, Untraceable::NoBtf.into()));
    }

    #[test]
    fn only_a_realtime_kernel_has_its_switches_hooked() {
        let versions = ["#1 SMP PREEMPT_RT Debian 6.1.76-1", "#1 SMP PREEMPT_DYNAMIC Debian 6.1.76-1"];
        let hooks = versions.map(|version| Scope::Load.hooks(&host(&[("/proc/sys/kernel/version", version)]).1));
        assert_eq!(hooks.map(|hooks| hooks.contains(&SWITCH_HOOK)), [true, false]);
    }

    /// Loads into the running kernel, as if it had RHEL's version and none of these types.
    fn load_without(types: &[&str]) -> Result<Vec<&'static str>, Untraceable> {
        let mut btf = std::fs::read(Host::real().kernel_types()).unwrap();
        for name in types {
            let text = format!("\0{name}\0");
            let at = btf.windows(text.len()).position(|window| window == text.as_bytes()).unwrap();
            btf[at + 1] = b'X';
        }
        let files = [
            ("/proc/sys/kernel/osrelease", RHEL_9),
            ("/proc/sys/kernel/version", "#1 SMP PREEMPT_RT"),
            ("/sys/kernel/btf/vmlinux", ""),
        ];
        let (_root, host) = host(&files);
        std::fs::write(host.kernel_types(), btf).unwrap();
        load(&host, Scope::Machine { pid: None, cgroup: None }).map(|(_, missing)| missing)
    }

    #[test]
    fn what_a_kernel_lacks_falls_away_unless_nothing_works_without_it() {
        if !load(&Host::real(), Scope::Machine { pid: None, cgroup: None }).is_ok_and(|(_, missing)| missing.is_empty())
        {
            assert!(std::env::var_os("IOTOLL_TEST_ALL").is_none(), "this takes root, and a kernel that lacks nothing");
            return eprintln!("skipped a test of loading, which takes root and a kernel that lacks nothing");
        }
        let missing = load_without(&["io_kiocb", "vm_area_struct", "btf_trace_tcp_probe"]).unwrap();
        let blind_spots = Vec::from_iter(missing.into_iter().filter_map(blind_spot));
        assert_eq!(blind_spots, [BlindSpot::Faults, BlindSpot::Rings, BlindSpot::Packets]);
        assert_eq!(load_without(&["diskseq"]), Err(Untraceable::OldKernel));
    }
}
