//! The daemon's state in Prometheus's text format. What is unknown has no series.

use prometheus::TextEncoder;
use prometheus::proto::{Counter, Gauge, LabelPair, Metric, MetricFamily, MetricType};

use crate::model::{DiskStatus, Estimate, Finding, Latest, Named, Probe, TargetStatus, TracedStatus};

type Labels = Vec<(&'static str, String)>;
/// A name without its prefix, its help, and its value.
type Definition<T> = (&'static str, &'static str, fn(&T) -> Option<f64>);

const OF_DAEMON: [Definition<Latest>; 7] = [
    ("last_sample_timestamp_seconds", "When the machine was last sampled.", |all| Some(all.time_s as f64)),
    ("disks_left_out", "Disks beyond the limit, which have no series.", |all| Some(all.disks_left_out as f64)),
    ("tracing_up", "Whether the tracer runs, where it was asked for.", |all| {
        (all.traced.is_some() || all.health.trace_error.is_some()).then(|| all.traced.is_some().into())
    }),
    ("interrupt_entry_exit_seconds", "The CPU time of one interrupt's entry and exit, as a probe priced it.", |all| {
        Some(all.traced.as_ref()?.entry_exit_us?.value / 1e6)
    }),
    ("history_up", "Whether the history can be written.", |all| Some(all.health.history_error.is_none().into())),
    ("history_size_bytes", "The size of the history's files.", |all| Some(all.health.history_size_bytes as f64)),
    ("config_last_reload_successful", "Whether the last reload took effect.", |all| {
        Some(all.health.reload_error.is_none().into())
    }),
];

const OF_DISK: [Definition<DiskStatus>; 13] = [
    ("disk_reads_total", "Reads completed.", |disk| Some(disk.totals.reads)),
    ("disk_writes_total", "Writes completed.", |disk| Some(disk.totals.writes)),
    ("disk_read_bytes_total", "Bytes read.", |disk| Some(disk.totals.read_bytes)),
    ("disk_written_bytes_total", "Bytes written.", |disk| Some(disk.totals.written_bytes)),
    ("disk_busy_seconds_total", "Time with requests in flight.", |disk| Some(disk.totals.busy_s)),
    ("disk_interrupts_total", "Interrupts of the disk's controller, which others may share.", |disk| {
        disk.totals.interrupts
    }),
    ("disk_uncovered_bytes_total", "Traffic that the estimate leaves out.", |disk| Some(disk.totals.uncovered_bytes)),
    ("disk_estimated_cpu_seconds_total", "Estimated CPU time of the covered reads, less steal.", |disk| {
        Some(disk.totals.estimated_cpu_s?.value)
    }),
    ("disk_estimated_cores", "Estimated CPU of the reads now, less steal.", |disk| Some(disk.estimate.cores?.value)),
    ("disk_estimated_low_cores", "The lower end of the estimate's likely range.", |disk| {
        Some(disk.estimate.cores?.low)
    }),
    ("disk_estimated_high_cores", "The upper end of the estimate's likely range.", |disk| {
        Some(disk.estimate.cores?.high)
    }),
    ("disk_estimate_covered", "Whether the estimate covers most of the traffic now.", |disk| {
        Some(disk.estimate.cores.is_some().into())
    }),
    ("disk_model_age_seconds", "The age of the newest measurement behind the estimate.", |disk| {
        Some(disk.estimate.model_age_s? as f64)
    }),
];

const OF_TARGET: [Definition<TargetStatus>; 3] = [
    ("probe_hog_seconds_total", "Time for which probes ran their hogs.", |target| Some(target.hog_s)),
    ("cost_shifts_total", "Lasting changes in CPU per I/O.", |target| Some(target.shifts as f64)),
    ("cost_shift_ratio", "CPU per I/O after the last shift, over that before.", |target| {
        Some(target.last_shift.as_ref()?.ratio)
    }),
];

const OF_PROBE: [Definition<Probe>; 6] = [
    ("probe_cpu_per_io_seconds", "Measured CPU time of one read, less steal and pacing.", |probe| {
        Some(cost_s(probe)?.value)
    }),
    ("probe_cpu_per_io_low_seconds", "The lower end of that time's 95% interval.", |probe| Some(cost_s(probe)?.low)),
    ("probe_cpu_per_io_high_seconds", "The upper end of that time's 95% interval.", |probe| Some(cost_s(probe)?.high)),
    ("probe_steal_cores", "Steal that the probe's reads added.", |probe| Some(finding(probe)?.steal?.value)),
    ("probe_reads_per_second", "The rate that the probe reached.", |probe| Some(finding(probe)?.iops)),
    ("probe_timestamp_seconds", "When this size and rate was last measured.", |probe| Some(probe.time_s as f64)),
];

fn finding(probe: &Probe) -> Option<&Finding> {
    probe.result.as_ref()
}

fn cost_s(probe: &Probe) -> Option<Estimate> {
    Some(finding(probe)?.us_per_io?.times(1e-6))
}

#[derive(Default)]
struct Families(Vec<MetricFamily>);

impl Families {
    fn add(&mut self, name: &str, help: &str, series: impl IntoIterator<Item = (Labels, f64)>) {
        let is_counter = name.ends_with("_total");
        let metrics = series.into_iter().map(|(labels, value)| {
            let pairs = labels.into_iter().map(|(name, value)| {
                let mut pair = LabelPair::default();
                pair.set_name(name.to_owned());
                pair.set_value(value);
                pair
            });
            let (mut metric, mut counter, mut gauge) =
                (Metric::from_label(pairs.collect()), Counter::default(), Gauge::default());
            counter.set_value(value);
            gauge.set_value(value);
            if is_counter {
                metric.set_counter(counter)
            } else {
                metric.set_gauge(gauge)
            }
            metric
        });
        let mut family = MetricFamily::default();
        family.set_name(format!("iotoll_{name}"));
        family.set_help(help.to_owned());
        family.set_field_type(if is_counter { MetricType::COUNTER } else { MetricType::GAUGE });
        family.set_metric(metrics.collect());
        self.0.extend((!family.get_metric().is_empty()).then_some(family));
    }

    fn add_all<'a, T: 'a>(
        &mut self,
        table: &[Definition<T>],
        items: impl Iterator<Item = &'a T> + Clone,
        labels: fn(&T) -> Labels,
    ) {
        for (name, help, value) in table {
            self.add(name, help, items.clone().filter_map(|item| Some((labels(item), value(item)?))));
        }
    }
}

fn add_traced(all: &mut Families, traced: &TracedStatus) {
    let tables = [
        (
            "io_cpu_seconds_total",
            "Traced CPU time of I/O. The disk other has what is for no disk.",
            "disk",
            &traced.cpu.disks,
        ),
        ("cgroup_io_cpu_seconds_total", "The same by cgroup, with unowned and other.", "cgroup", &traced.cpu.cgroups),
    ];
    for (name, help, label, table) in tables {
        let series = table.iter().flat_map(|(own, parts)| {
            parts.named().map(|(part, seconds)| (vec![(label, own.clone()), ("part", part.to_owned())], seconds))
        });
        all.add(name, help, series);
    }
    let entries = traced.entry_exit_s.iter().map(|(disk, &seconds)| (vec![("disk", disk.clone())], seconds));
    all.add(
        "disk_entry_exit_cpu_seconds_total",
        "Its interrupts' entry and exit, which no other figure holds.",
        entries,
    );
}

pub fn text(latest: &Latest) -> String {
    let (mut all, one) = (Families::default(), |name, value: &str| vec![(name, value.to_owned())]);
    all.add("build_info", "The version of iotoll.", [(one("version", env!("CARGO_PKG_VERSION")), 1.0)]);
    all.add_all(&OF_DAEMON, std::iter::once(latest), |_| Vec::new());
    let periods =
        latest.health.sample_periods_s.iter().map(|(source, &period_s)| (one("source", source), period_s as f64));
    all.add("sample_period_seconds", "How often each source is read.", periods);
    let modes = latest.cpu_s.iter().map(|(mode, &seconds)| (one("mode", mode), seconds));
    all.add(
        "cpu_seconds_total",
        "The time of all CPUs, as the kernel accounts it. Here idle is without iowait.",
        modes,
    );
    all.add_all(&OF_DISK, latest.disks.iter(), |disk| vec![("disk", disk.rate.name.clone())]);
    let counts = latest.targets.iter().flat_map(|target| {
        target.counts.iter().map(|count| {
            let (outcome, reason) = (count.outcome.name(), count.reason.map_or("", Named::name));
            (
                [one("target", &target.target), one("outcome", outcome), one("reason", reason)].concat(),
                count.count as f64,
            )
        })
    });
    all.add("probes_total", "Probes, by how they ended.", counts);
    // A disk's own traffic has shifts as a probe's target does.
    let disks = Vec::from_iter(latest.traced.iter().flat_map(|traced| {
        traced.shifts.iter().map(|(disk, &shifts)| {
            let last_shift = traced.last_shifts.iter().find(|shift| shift.target == *disk).cloned();
            TargetStatus { target: disk.clone(), shifts, last_shift, ..TargetStatus::default() }
        })
    }));
    let (of_probes, of_shifts) = OF_TARGET.split_at(1);
    all.add_all(of_probes, latest.targets.iter(), |target| vec![("target", target.target.clone())]);
    all.add_all(of_shifts, latest.targets.iter().chain(&disks), |target| vec![("target", target.target.clone())]);
    latest.traced.iter().for_each(|traced| add_traced(&mut all, traced));
    all.add_all(
        &OF_PROBE,
        latest.targets.iter().flat_map(|target| &target.points),
        |Probe { target, point, .. }| {
            vec![("target", target.clone()), ("bs", point.bs.to_string()), ("rate_iops", point.rate_iops.to_string())]
        },
    );
    TextEncoder::new().encode_to_string(&all.0).expect("every family has a name and a series")
}

#[cfg(test)]
mod tests {
    use crate::daemon::policy::samples::{activity, monitor, traced};

    #[test]
    fn traced_costs() {
        let mut monitor = monitor();
        traced(&mut monitor, 160);
        let text = super::text(&monitor.latest());
        let lines = text.lines().filter(|line| ["io_cpu", "tracing", "shifts"].iter().any(|word| line.contains(word)));
        insta::assert_snapshot!(Vec::from_iter(lines).join("\n"));
    }

    #[test]
    fn a_covered_disk_has_an_estimate_and_another_has_none() {
        let mut monitor = monitor();
        monitor.sample(&activity(&[("sda", 1000.0, 0.0), ("s\"db", 1000.0, 0.0)]), 160);
        let text = super::text(&monitor.latest());
        insta::assert_snapshot!(text.replace(env!("CARGO_PKG_VERSION"), "VERSION"));
    }

    #[test]
    fn every_released_metric_keeps_its_type_and_labels() {
        let mut monitor = monitor();
        monitor.sample(&activity(&[("sda", 1000.0, 0.0)]), 160);
        let shape = |line: &str| match line.split_once(['{', ' ']) {
            Some((name, rest)) if name != "#" => {
                let labels = rest.split(',').filter_map(|pair| Some(format!(" {}", pair.split_once('=')?.0)));
                name.to_owned() + &String::from_iter(labels)
            }
            _ => line.to_owned(),
        };
        let now = Vec::from_iter(super::text(&monitor.latest()).lines().map(shape));
        let mut released = include_str!("../../tests/fixtures/interface-v1/metrics.txt").lines();
        assert_eq!(released.find(|&line| !now.iter().any(|shape| shape == line)), None);
    }
}
