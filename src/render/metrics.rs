//! The daemon's state in Prometheus's text format. What is unknown has no series.

use itertools::Itertools;
use prometheus::{CounterVec, GaugeVec, Opts, Registry, TextEncoder};

use super::format::clean;
use crate::model::finding::Finding;
use crate::model::probe::Probe;
use crate::model::status::{DiskStatus, Latest, Totals, TracedStatus};
use crate::model::watch::cgroups::PodContainer;
use crate::model::watch::summary::IoCpu;

/// Each family is declared with its labels, and gives a function that adds a series to it.
#[derive(Default)]
struct Families(Registry);

fn options(name: &str, help: &str) -> Opts {
    Opts::new(name, help).namespace("iotoll")
}

impl Families {
    /// Names that are alike once cleaned add up.
    fn counter<const N: usize>(&self, name: &str, help: &str, labels: [&str; N]) -> impl Fn([&str; N], f64) + use<N> {
        let family = CounterVec::new(options(name, help), &labels).expect("its names are valid");
        self.0.register(Box::new(family.clone())).expect("it is declared once");
        move |values, total| {
            // Noise can leave a measured sum below zero, which no counter can hold.
            if total >= 0.0 {
                family.with_label_values(&values.map(clean)).inc_by(total);
            }
        }
    }

    fn gauge<const N: usize>(&self, name: &str, help: &str, labels: [&str; N]) -> impl Fn([&str; N], f64) + use<N> {
        let family = GaugeVec::new(options(name, help), &labels).expect("its names are valid");
        self.0.register(Box::new(family.clone())).expect("it is declared once");
        move |values, value| family.with_label_values(&values.map(clean)).set(value)
    }

    /// A gauge without labels.
    fn single(&self, name: &str, help: &str, value: f64) {
        self.gauge(name, help, [])([], value);
    }
}

fn add_health(all: &Families, latest: &Latest) {
    let health = &latest.health;
    all.gauge("build_info", "The version of iotoll.", ["version"])([env!("CARGO_PKG_VERSION")], 1.0);
    all.single("last_sample_timestamp_seconds", "When the machine was last sampled.", latest.time_s as f64);
    all.single("disks_left_out", "Disks beyond the limit, which have no series.", latest.disks_left_out as f64);
    all.single("history_up", "Whether the history can be written.", health.history_error.is_none().into());
    all.single("history_size_bytes", "The size of the history's files.", health.history_size_bytes as f64);
    let is_reloaded = health.reload_error.is_none();
    all.single("config_last_reload_successful", "Whether the last reload took effect.", is_reloaded.into());
    if latest.traced.is_some() || health.trace_error.is_some() {
        all.single("tracing_up", "Whether the tracer runs, unless it is turned off.", latest.traced.is_some().into());
    }
    let period = all.gauge("sample_period_seconds", "How often each source is read.", ["source"]);
    for (source, &period_s) in &health.sample_periods_s {
        period([source], period_s as f64);
    }
}

fn add_samples(all: &Families, latest: &Latest) {
    let help = "The time of all CPUs, as the kernel accounts it. Here idle is without iowait.";
    let cpu = all.counter("cpu_seconds_total", help, ["mode"]);
    for (mode, &seconds) in &latest.cpu_s {
        cpu([mode], seconds);
    }
    let counter = |name, help| all.counter(name, help, ["disk"]);
    let reads = counter("disk_reads_total", "Reads completed.");
    let writes = counter("disk_writes_total", "Writes completed.");
    let read_bytes = counter("disk_read_bytes_total", "Bytes read.");
    let written_bytes = counter("disk_written_bytes_total", "Bytes written.");
    let busy = counter("disk_busy_seconds_total", "Time with requests in flight.");
    let interrupts = counter("disk_interrupts_total", "Interrupts of the disk's controller, which others may share.");
    for DiskStatus { rate, totals, .. } in &latest.disks {
        let disk = [rate.name.as_str()];
        reads(disk, totals.reads);
        writes(disk, totals.writes);
        read_bytes(disk, totals.read_bytes);
        written_bytes(disk, totals.written_bytes);
        busy(disk, totals.busy_s);
        if let Some(count) = totals.interrupts {
            interrupts(disk, count);
        }
    }
}

fn add_costs(all: &Families, totals: &Totals) {
    let help = "Traced CPU time of I/O. The disk other has what is for no disk.";
    let by_disk = all.counter("io_cpu_seconds_total", help, ["disk", "part"]);
    let help = "The same by cgroup, with unowned and other.";
    let by_cgroup = all.counter("cgroup_io_cpu_seconds_total", help, ["cgroup", "part"]);
    for (family, table) in [(by_disk, &totals.cpu.disks), (by_cgroup, &totals.cpu.cgroups)] {
        for (name, cost) in table {
            cost.parts_s().into_iter().for_each(|(part, seconds)| family([name, part], seconds));
        }
    }
    let help = "The same by container, for pods alone. The pod other, in no namespace, has the rest of those.";
    let by_pod = all.counter("pod_io_cpu_seconds_total", help, ["namespace", "pod", "container", "part"]);
    for (name, cost) in &totals.pods {
        let rest = PodContainer { pod: IoCpu::OTHER, ..PodContainer::default() };
        let PodContainer { namespace, pod, container } = name.as_deref().and_then(PodContainer::named).unwrap_or(rest);
        cost.parts_s().into_iter().for_each(|(part, seconds)| by_pod([namespace, pod, container, part], seconds));
    }
    let help = "The same by mount and PersistentVolume. The mount other has what is for no file.";
    let by_mount = all.counter("mount_io_cpu_seconds_total", help, ["mount", "volume", "part"]);
    for (mount, cost) in &totals.mounts {
        let path = mount.as_ref().map_or(IoCpu::OTHER, |mount| &mount.path);
        let volume = mount.as_ref().and_then(|mount| mount.volume.as_deref()).unwrap_or_default();
        cost.parts_s().into_iter().for_each(|(part, seconds)| by_mount([path, volume, part], seconds));
    }
}

fn add_findings(all: &Families, findings: &[Finding]) {
    let help = "The CPU that a cause accounts for, over the last 30 to 60 seconds.";
    let names = ["code", "cgroup", "namespace", "pod", "container", "volume"];
    let finding_cores = all.gauge("finding_cores", help, names);
    let labels = |finding: &Finding| {
        let in_pod = finding.cgroup_name.as_deref().and_then(PodContainer::named).unwrap_or_default();
        let cgroup = finding.cgroup.as_deref().unwrap_or_default();
        let volume = finding.volume.as_deref().unwrap_or_default();
        [&finding.code.to_string(), cgroup, in_pod.namespace, in_pod.pod, in_pod.container, volume].map(clean)
    };
    let cores = findings.iter().map(|finding| (labels(finding), finding.cores.value));
    for (labels, cores) in cores.into_grouping_map().sum() {
        finding_cores(labels.each_ref().map(String::as_str), cores);
    }
}

fn add_traced(all: &Families, traced: &TracedStatus) {
    add_costs(all, &traced.totals);
    add_findings(all, &traced.findings);
    let help = "Its interrupts' entry and exit, which are also in the part interrupts.";
    let entry_exit = all.counter("disk_entry_exit_cpu_seconds_total", help, ["disk"]);
    for (disk, &seconds) in &traced.entry_exit_s {
        entry_exit([disk], seconds);
    }
    let lost =
        all.counter("trace_lost_total", "What the tracer could not keep: samples, updates or seconds.", ["what"]);
    lost(["samples"], traced.lost.samples as f64);
    lost(["updates"], traced.lost.updates as f64);
    lost(["seconds"], traced.lost.time_ns as f64 / 1e9);
    if let Some(us) = traced.entry_exit_us {
        let help = "The CPU time of one interrupt's entry and exit, as a hog timed it.";
        all.single("interrupt_entry_exit_seconds", help, us.value / 1e6);
    }
}

fn add_probe_counts(all: &Families, latest: &Latest) {
    let probes = all.counter("probes_total", "Probes, by how they ended.", ["target", "outcome", "reason"]);
    let hog_time = all.counter("probe_hog_seconds_total", "Time for which probes ran their hogs.", ["target"]);
    for status in &latest.targets {
        hog_time([&status.target], status.hog_s);
        for count in &status.counts {
            probes([&status.target, count.outcome.into_str(), count.reason.map_or("", Into::into)], count.count as f64);
        }
    }
}

fn add_probe_costs(all: &Families, latest: &Latest) {
    let gauge = |name, help| all.gauge(name, help, ["target", "bs", "rate_iops"]);
    let cost = gauge("probe_cpu_per_io_seconds", "Measured CPU time of one read, less steal and pacing.");
    let low = gauge("probe_cpu_per_io_low_seconds", "The lower end of that time's 95% interval.");
    let high = gauge("probe_cpu_per_io_high_seconds", "The upper end of that time's 95% interval.");
    let steal = gauge("probe_steal_cores", "Steal that the probe's reads added.");
    let rate = gauge("probe_reads_per_second", "The rate that the probe reached.");
    let time = gauge("probe_timestamp_seconds", "When this size and rate was last measured.");
    for probe @ Probe { target, point, .. } in latest.targets.iter().flat_map(|status| &status.points) {
        let Some((finding, us)) = probe.sound() else { continue };
        let labels: [&str; 3] = [target, &point.bs.to_string(), &point.rate_iops.to_string()];
        let seconds = us.times(1e-6);
        cost(labels, seconds.value);
        low(labels, seconds.low);
        high(labels, seconds.high);
        rate(labels, finding.iops);
        time(labels, probe.time_s as f64);
        if let Some(cores) = finding.steal {
            steal(labels, cores.value);
        }
    }
}

/// A disk's own traffic has shifts as a probe's target does.
fn add_shifts(all: &Families, latest: &Latest) {
    let count = all.counter("cost_shifts_total", "Lasting changes in CPU per I/O.", ["target"]);
    let ratio = all.gauge("cost_shift_ratio", "CPU per I/O after the last shift, over that before.", ["target"]);
    for status in &latest.targets {
        count([&status.target], status.shifts as f64);
        status.last_shift.iter().for_each(|shift| ratio([&shift.target], shift.ratio));
    }
    if let Some(traced) = &latest.traced {
        traced.shifts.iter().for_each(|(disk, &shifts)| count([disk], shifts as f64));
        traced.last_shifts.iter().for_each(|shift| ratio([&shift.target], shift.ratio));
    }
}

pub fn text(latest: &Latest) -> String {
    let all = Families::default();
    add_health(&all, latest);
    add_samples(&all, latest);
    add_probe_counts(&all, latest);
    add_probe_costs(&all, latest);
    add_shifts(&all, latest);
    if let Some(traced) = &latest.traced {
        add_traced(&all, traced);
    }
    let mut families = all.0.gather();
    // Away from Kubernetes, a finding needs none of its labels.
    for family in families.iter_mut().filter(|family| family.name() == "iotoll_finding_cores") {
        for metric in family.mut_metric() {
            let mut labels = metric.take_label();
            labels.retain(|label| !label.value().is_empty() || label.name() == "cgroup");
            metric.set_label(labels);
        }
    }
    TextEncoder::new().encode_to_string(&families).expect("every family that is gathered has a series")
}

#[cfg(test)]
mod tests {
    use itertools::Itertools;

    use crate::daemon::policy::samples::{POINTS, activity, monitor, probe, traced};
    use crate::model::figures::Estimate;

    #[test]
    fn traced_costs() {
        let mut monitor = monitor();
        traced(&mut monitor, 160);
        let text = super::text(&monitor.latest(true));
        let lines = text.lines().filter(|line| ["io_cpu", "tracing", "shifts"].iter().any(|word| line.contains(word)));
        insta::assert_snapshot!(Vec::from_iter(lines).join("\n"));
    }

    #[test]
    fn findings_of_one_code_and_cgroup_add_up() {
        let mut monitor = monitor();
        traced(&mut monitor, 160);
        let mut latest = monitor.latest(true);
        let seen = crate::analysis::findings::tests::recorded("memory_limit");
        let mut finding = crate::analysis::findings::of_slice(&seen, false).remove(0);
        finding.cores.value = 0.25;
        latest.traced.as_mut().unwrap().findings = vec![finding; 2];
        let line = "iotoll_finding_cores{cgroup=\"/iotoll-bench-tight\",code=\"memory_limit\"} 0.5";
        assert!(super::text(&latest).lines().any(|own| own == line));

        let in_pod = &mut latest.traced.as_mut().unwrap().findings[0];
        in_pod.cgroup_name = Some("shop/db-0/main".to_owned());
        in_pod.volume = Some("pv-1".to_owned());
        let end = r#"container="main",namespace="shop",pod="db-0",volume="pv-1"} 0.25"#;
        assert!(super::text(&latest).lines().any(|own| own.ends_with(end)));
    }

    #[test]
    fn samples_and_probes() {
        let mut monitor = monitor();
        monitor.sample(&activity(&[("sda", 1000.0, 0.0), ("s\"db", 1000.0, 0.0)]), 160);
        let text = super::text(&monitor.latest(true));
        insta::assert_snapshot!(text.replace(env!("CARGO_PKG_VERSION"), "VERSION"));
    }

    #[test]
    fn names_lose_control_and_bidirectional_characters_and_stay_one_series() {
        let mut monitor = monitor();
        monitor.sample(&activity(&[("a\u{1b}\r", 1000.0, 0.0), ("a\n\u{202e}", 500.0, 0.0)]), 160);
        let text = super::text(&monitor.latest(true));
        let reads = Vec::from_iter(text.lines().filter(|line| line.starts_with("iotoll_disk_reads_total")));
        assert_eq!(reads, ["iotoll_disk_reads_total{disk=\"a??\"} 3000"]);
    }

    #[test]
    fn every_released_metric_keeps_its_type_and_labels_or_is_in_the_changelog() {
        let mut monitor = monitor();
        let mut probe = probe(150, POINTS[0], 50.0);
        let finding = probe.result.as_mut().unwrap();
        finding.steal = Estimate::new(0.1, 0.0);
        monitor.results.add(probe, None);
        monitor.health.sample_periods_s.insert("stat", 1);
        traced(&mut monitor, 160);
        monitor.sample(&activity(&[("sda", 1000.0, 0.0)]), 170);
        let shape = |line: &str| match line.split_once(['{', ' ']) {
            Some((name, rest)) if name != "#" => {
                let labels = rest.split(',').filter_map(|pair| Some(pair.split_once('=')?.0));
                [name].into_iter().chain(labels.sorted()).join(" ")
            }
            _ => line.to_owned(),
        };
        let now = Vec::from_iter(super::text(&monitor.latest(true)).lines().map(shape));
        let first = include_str!("../../tests/fixtures/interface-v1/metrics.txt");
        let second = include_str!("../../tests/fixtures/interface-v2/metrics.txt");
        let sections = include_str!("../../CHANGELOG.md").split("\n#").filter(|text| text.starts_with("## Removed"));
        let removed = Vec::from_iter(sections.flat_map(str::lines).filter_map(|row| row.split('|').nth(1)));
        for line in first.lines().chain(second.lines()) {
            let mut words = line.trim_start_matches("# TYPE ").split(' ');
            let name = words.next().unwrap();
            let released = if line.starts_with('#') {
                line.to_owned()
            } else {
                [name].into_iter().chain(words.sorted()).join(" ")
            };
            let is_removed = removed.iter().any(|cell| cell.contains(&format!("`{name}`")));
            assert!(now.contains(&released) || is_removed, "{line}");
        }
    }
}
