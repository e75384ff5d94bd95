//! The settings that change what I/O costs. iotoll records them, and changes none.

use std::collections::BTreeSet;
use std::path::Path;

use itertools::Itertools;
use procfs::process::MountInfo;

use super::{Host, list};
use crate::model::machine::Tuning;
use crate::model::target::{InterruptLine, TargetFacts, TargetKind};

const QUEUE: [&str; 11] = [
    "scheduler",
    "nr_requests",
    "rq_affinity",
    "nomerges",
    "read_ahead_kb",
    "max_sectors_kb",
    "write_cache",
    "wbt_lat_usec",
    "io_poll",
    "iostats",
    "add_random",
];
const MOST_MOUNTS: usize = 16;

/// The kernel lists all choices, with the current one in brackets.
fn chosen(text: &str) -> &str {
    text.split_once('[').and_then(|(_, rest)| rest.split_once(']')).map_or(text, |(current, _)| current)
}

/// One value if all owners agree, and otherwise each owner's.
fn joined(values: Vec<(&str, String)>) -> Option<String> {
    match values.iter().map(|(_, value)| value).all_equal() {
        true => values.into_iter().next().map(|(_, value)| value),
        false => Some(values.iter().map(|(owner, value)| format!("{owner} {value}")).join(", ")),
    }
}

/// Without those that may hold a server's secrets or an overlay's long paths.
fn options(mount: &MountInfo) -> String {
    let all = mount.mount_options.iter().chain(&mount.super_options);
    let kept = all.filter(|(name, _)| !["dir", "pass", "secret", "user"].iter().any(|part| name.contains(part)));
    let words = kept.map(|(name, value)| value.as_ref().map_or(name.clone(), |value| format!("{name}={value}")));
    BTreeSet::from_iter(words).into_iter().join(",")
}

impl Host {
    /// Of a target's devices and mount, or else of all disks.
    pub fn tuning(&self, target: Option<&TargetFacts>) -> Tuning {
        let target = target.filter(|target| target.kind != TargetKind::AllDisks);
        let device = target.map_or_else(|| self.all_disks(), |target| target.device.clone());
        let queue = QUEUE.map(|setting| {
            let read = |name| self.read(format!("/sys/block/{name}/queue/{setting}"));
            let each = device.layers.iter().filter_map(|at| Some((&*at.name, chosen(&read(&at.name)?).to_owned())));
            (format!("queue/{setting}"), joined(each.collect()))
        });
        let affinity = |line: &InterruptLine| self.read(format!("/proc/irq/{}/smp_affinity_list", line.label));
        let affinities = device.interrupts.iter().filter_map(affinity).dedup().join(" ");
        let policies = "/sys/devices/system/cpu/cpufreq";
        let governors = list(&self.path(policies)).into_iter();
        let governors = governors.filter_map(|name| self.read(format!("{policies}/{name}/scaling_governor")));
        let others = [
            ("interrupts' CPUs", Some(affinities)),
            ("mount options", self.mount_options(target)),
            ("governor", Some(BTreeSet::from_iter(governors).into_iter().join(", "))),
        ];
        let all = queue.into_iter().chain(others.map(|(name, value)| (name.to_owned(), value)));
        all.filter_map(|(name, value)| Some((name, value.filter(|value| !value.is_empty())?))).collect()
    }

    /// Those of one disk that findings name.
    pub fn queue_settings(&self, disk: &str) -> Tuning {
        let read = |setting| {
            let text = self.read(format!("/sys/block/{}/queue/{setting}", super::disks::sysfs_name(disk)))?;
            Some((format!("queue/{setting}"), chosen(&text).to_owned()))
        };
        ["scheduler", "read_ahead_kb", "nomerges"].into_iter().filter_map(read).collect()
    }

    /// From the table of mounts alone, so that a dead file system cannot hang iotoll.
    pub fn options_of_mount(&self, point: &str) -> Option<String> {
        let mut mounts = ["1", "self"].into_iter().flat_map(|process| self.mounts_of(process).into_iter().rev());
        mounts.find(|mount| mount.mount_point == Path::new(point)).as_ref().map(options)
    }

    fn mount_options(&self, target: Option<&TargetFacts>) -> Option<String> {
        if let Some(target) = target {
            target.filesystem.as_ref()?;
            return Some(options(&self.mount_of(&Path::new(&target.path).canonicalize().ok()?)?));
        }
        let mounts = self.mounts();
        let is_on_disk =
            |mount: &&MountInfo| mount.mount_source.as_ref().is_some_and(|source| source.starts_with("/dev/"));
        let writable = mounts.iter().filter(is_on_disk).filter(|mount| mount.mount_options.contains_key("rw"));
        let each = writable.dedup_by(|a, b| a.majmin == b.majmin).take(MOST_MOUNTS);
        joined(each.filter_map(|mount| Some((mount.mount_point.to_str()?, options(mount)))).collect())
    }

    pub(super) fn mitigations(&self) -> Tuning {
        let directory = "/sys/devices/system/cpu/vulnerabilities";
        let all = list(&self.path(directory)).into_iter();
        let states = all.filter_map(|name| self.read(format!("{directory}/{name}")).map(|state| (name, state)));
        states.filter(|(_, state)| state != "Not affected").collect()
    }
}

#[cfg(test)]
mod tests {
    use crate::model::target::{Layer, LayerKind};
    use crate::model::workload::Workload;

    #[test]
    fn settings_are_read_for_each_layer_and_secrets_are_not() {
        let (_root, host) = crate::host::fixture::host(&[
            ("/sys/block/vda/queue/scheduler", "none [mq-deadline] bfq\n"),
            ("/sys/block/vda/queue/rq_affinity", "1\n"),
            ("/sys/block/dm-0/queue/rq_affinity", "0\n"),
            ("/proc/irq/36/smp_affinity_list", "0-1\n"),
            ("/sys/devices/system/cpu/cpufreq/policy0/scaling_governor", "powersave\n"),
            ("/sys/devices/system/cpu/vulnerabilities/meltdown", "Mitigation: PTI\n"),
            ("/sys/devices/system/cpu/vulnerabilities/mds", "Not affected\n"),
            ("/proc/self/mountinfo", "1 0 8:1 / / rw,noatime - cifs //a/b rw,cache=none,username=u\n"),
        ]);
        let mut target = crate::measure::sim::stream(Workload::default()).load.target().cloned().unwrap();
        target.device.layers.push(Layer { name: "dm-0".into(), kind: LayerKind::Disk, depth: 0 });
        target.path = "/".into();
        let found = Vec::from_iter(host.tuning(Some(&target)).iter().map(|(name, value)| format!("{name}: {value}")));
        let wanted = [
            "governor: powersave",
            "interrupts' CPUs: 0-1",
            "mount options: cache=none,noatime,rw",
            "queue/rq_affinity: vda 1, dm-0 0",
            "queue/scheduler: mq-deadline",
        ];
        assert_eq!(found, wanted);
        assert_eq!(host.mitigations(), [("meltdown".into(), "Mitigation: PTI".into())].into());
    }
}
