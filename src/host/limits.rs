//! Which limit a process has run into. The kernel gives one error number for several.

use procfs::LoadAverage;
use procfs::process::{LimitValue, Limits, Status};

use super::Host;
use crate::model::units::{KIB, MIB, show_size};

/// The stack of a thread.
const THREAD_BYTES: u64 = 2 * MIB;

impl Host {
    fn threads_of(&self, uid: u32) -> u64 {
        let all = self.pids().into_iter().filter_map(|pid| self.parse::<Status>(format!("/proc/{pid}/status")));
        all.filter(|status| status.ruid == uid).map(|status| status.threads).sum()
    }

    pub fn limit_behind(&self, errno: i32) -> Option<String> {
        let (limits, own): (Limits, Status) = (self.parse("/proc/self/limits")?, self.parse("/proc/self/status")?);
        let soft = |limit: procfs::process::Limit| match limit.soft_limit {
            LimitValue::Value(value) => Some(value),
            LimitValue::Unlimited => None,
        };
        // Each with how many more threads it has room for.
        let in_memory = |name: &str, limit: Option<u64>, used_kib: Option<u64>| {
            let room = limit?.saturating_sub(used_kib? * KIB) / THREAD_BYTES;
            Some((room, format!("{name} of {}", show_size(limit?))))
        };
        let mut found = Vec::from_iter(in_memory("ulimit -v", soft(limits.max_address_space), own.vmsize));
        found.extend(in_memory("ulimit -d", soft(limits.max_data_size), own.vmdata));
        match errno {
            libc::EMFILE => return Some(format!("ulimit -n of {} open files", soft(limits.max_open_files)?)),
            libc::ENFILE => return Some("the fs.file-max sysctl".to_owned()),
            libc::ENOMEM => {}
            libc::EAGAIN => {
                let counted = |name: String, limit: u64, used: u64| {
                    (limit.saturating_sub(used), format!("{name} of {limit} threads"))
                };
                let per_user = soft(limits.max_processes).filter(|_| own.ruid != 0);
                found.extend(per_user.map(|limit| counted("ulimit -u".into(), limit, self.threads_of(own.ruid))));
                let groups = self.task_limits().into_iter();
                found.extend(
                    groups.map(|(group, limit, used)| counted(format!("the cgroup {group}'s pids.max"), limit, used)),
                );
                let all = self.parse::<LoadAverage>("/proc/loadavg").map_or(0, |load| load.max.into());
                for name in ["threads-max", "pid_max"] {
                    let limit = self.read(format!("/proc/sys/kernel/{name}")).and_then(|text| text.parse().ok());
                    found.extend(limit.map(|limit| counted(format!("the kernel.{name} sysctl"), limit, all)));
                }
            }
            _ => return None,
        }
        found.into_iter().min().map(|(_, name)| name)
    }
}
