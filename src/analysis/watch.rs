//! What watched I/O cost. Its intervals are those of sampling: the time that was watched is all that is asked about.

use std::collections::BTreeMap;

use super::estimates::divide;
use crate::model::{
    CgroupCost, Estimate, IoCost, IoUnit, KernelLayer, LayerCost, Method, Named, NamedCost, PointReport, ProcessCost,
    Record, Rows, Sampled, Spent, Watch, WatchRecord, Watched,
};

/// With fewer, a cost for each request means nothing.
const FEWEST_REQUESTS: u64 = 20;

/// In nanoseconds: the 95 % score interval of a count, which is above zero at its top even where nothing was sampled.
pub fn sampled_ns(time: Sampled, period_ns: u64) -> Estimate {
    let (value, period) = (time.ns as f64, period_ns as f64);
    let reach = 2.0 * (time.ms_squared * 1e12 + period * period).sqrt();
    Estimate { value, low: (value + 2.0 * period - reach).clamp(0.0, value), high: value + 2.0 * period + reach }
}

fn exact(ns: u64) -> Estimate {
    Estimate { value: ns as f64, low: ns as f64, high: ns as f64 }
}

#[derive(Clone, Copy, PartialEq)]
enum Row {
    Total,
    Unowned,
    Disk,
    Owner,
}

struct Costs<'a> {
    seen: &'a Watched,
    method: Method,
    is_narrow: bool,
}

impl Costs<'_> {
    /// In nanoseconds: all, own, interrupts and workers.
    fn times(&self, spent: &Spent, row: Row) -> [Option<Estimate>; 4] {
        if self.method == Method::Traced {
            let sampled = |time| sampled_ns(time, self.seen.period_ns);
            let all = sampled(spent.own.plus(spent.workers)).plus(&exact(spent.interrupts_ns));
            return [all, sampled(spent.own), exact(spent.interrupts_ns), sampled(spent.workers)].map(Some);
        }
        let (bound, is_whole) =
            (|ns| Estimate { low: 0.0, ..exact(ns) }, matches!(row, Row::Total | Row::Unowned) && !self.is_narrow);
        let has_interrupts = is_whole && self.seen.total.interrupts_ns > 0;
        [
            (row != Row::Disk, spent.cpu_ns()),
            (row != Row::Disk, spent.own.ns),
            (has_interrupts, spent.interrupts_ns),
            (is_whole, spent.workers.ns),
        ]
        .map(|(is_known, ns)| is_known.then(|| bound(ns)))
    }

    fn cost(&self, spent: &Spent, row: Row) -> IoCost {
        let (times, per_ns) = (self.times(spent, row), 1.0 / self.seen.length_ns.max(1) as f64);
        let [cores, own, interrupts, workers] = times.map(|ns| Some(ns?.times(per_ns)));
        let has_requests = self.method == Method::Traced || row == Row::Disk || row == Row::Total && !self.is_narrow;
        let [ios_per_s, read_bytes_per_s, written_bytes_per_s] =
            [spent.requests, spent.read_bytes, spent.written_bytes].map(|count| count as f64 * per_ns * 1e9);
        let us_per_io = times[0]
            .filter(|_| has_requests && spent.requests >= FEWEST_REQUESTS)
            .map(|ns| ns.times(1e-3 / spent.requests as f64));
        let ios_per_s = has_requests.then_some(ios_per_s);
        IoCost { cores, own, interrupts, workers, us_per_io, ios_per_s, read_bytes_per_s, written_bytes_per_s }
    }

    fn rows<T>(&self, rows: &Rows, row: Row, make: impl Fn(&str, IoCost) -> T) -> Vec<T> {
        rows.ranked().into_iter().map(|(name, spent)| make(name, self.cost(spent, row))).collect()
    }
}

/// `name` gives what people call a cgroup.
pub fn summarise(seen: &Watched, method: Method, only: Option<String>, name: impl Fn(&str) -> String) -> Watch {
    let costs = Costs { seen, method, is_narrow: only.is_some() };
    let named = |name: &str, cost| NamedCost { name: name.to_owned(), cost };
    let process = |key: &str, cost| {
        let (pid, name) = key.split_once(' ').unwrap_or_default();
        ProcessCost { pid: pid.parse().unwrap_or(0), name: name.to_owned(), cost }
    };
    Watch {
        method,
        elapsed_s: seen.length_ns as f64 / 1e9,
        only,
        total: costs.cost(&seen.total, Row::Total),
        unowned: costs.cost(&seen.unowned, Row::Unowned),
        disks: costs.rows(&seen.disks, Row::Disk, named),
        cgroups: costs.rows(&seen.cgroups, Row::Owner, |path, cost| CgroupCost {
            path: path.to_owned(),
            name: name(path),
            cost,
        }),
        processes: costs.rows(&seen.processes, Row::Owner, process),
        unowned_by_name: costs.rows(&seen.unowned_by_name, Row::Unowned, named),
        rows_dropped: seen.rows_dropped,
        interrupts_per_s: divide(seen.total.interrupts as f64 * 1e9, seen.length_ns as f64)
            .filter(|_| method == Method::Traced),
    }
}

fn layers(seen: &Watched) -> Vec<LayerCost> {
    let sampled = seen.total.own.plus(seen.total.workers);
    let layer = |&name: &KernelLayer| {
        let ns = seen.layers_ns.ns(Some(name));
        let ms_squared = sampled.ms_squared * ns as f64 / sampled.ns.max(1) as f64;
        let ns = if name.is_interrupt() { exact(ns) } else { sampled_ns(Sampled { ns, ms_squared }, seen.period_ns) };
        let us_per_io = (seen.total.requests >= FEWEST_REQUESTS).then(|| ns.times(1e-3 / seen.total.requests as f64));
        LayerCost { name, cores: Some(ns.times(1.0 / seen.length_ns.max(1) as f64)), us_per_io }
    };
    KernelLayer::ALL.iter().map(layer).collect()
}

/// Also fills in the record's one point, so that a watch can be compared and drawn like any result.
pub fn study(record: &Record, point: &mut PointReport) -> Option<Watch> {
    let WatchRecord { method, only, names, seen, .. } = record.watch.as_ref()?;
    let name = |path: &str| BTreeMap::get(names, path).map_or(path, String::as_str).to_owned();
    let watch = summarise(seen, *method, only.clone(), name);
    let io = &mut point.io;
    (io.unit, io.ops, io.bytes) =
        (IoUnit::DiskRequest, seen.total.requests, seen.total.read_bytes + seen.total.written_bytes);
    (io.iops, io.bytes_per_s) =
        (watch.total.ios_per_s, Some(watch.total.read_bytes_per_s + watch.total.written_bytes_per_s));
    (point.rounds, point.watched) = (1, Some((watch.total, *method)));
    (point.layers, point.stacks) =
        ((*method == Method::Traced).then(|| layers(seen)), record.points[0].stacks.own.clone());
    Some(watch)
}

#[cfg(test)]
pub mod tests {
    use super::*;
    use crate::analysis::{analyse, compare};
    use crate::model::units::SECOND_NS;
    use crate::model::{Direction, Kind, Load, Metric, Point, Tracing, Untraceable};

    /// Ten seconds of a database with 50 000 requests and `own_samples` of 2.5 ms, and of its journal.
    pub fn record(method: Method, own_samples: u64) -> Record {
        let samples = |count: u64| (0..count).fold(Sampled::default(), |sum, _| sum.plus(Sampled::one(2_500_000)));
        let db = Spent {
            own: samples(own_samples),
            interrupts_ns: SECOND_NS / 4,
            interrupts: 50_000,
            requests: 50_000,
            read_bytes: 50_000 * 8192,
            ..Spent::default()
        };
        let journal = Spent { workers: samples(20), requests: 1000, written_bytes: 4 << 20, ..Spent::default() };
        let mut seen = Watched {
            length_ns: 10 * SECOND_NS,
            period_ns: 2_500_000,
            total: db,
            unowned: journal,
            ..Watched::default()
        };
        seen.total.add(&journal);
        seen.disks.add("nvme0n1", &seen.total.clone());
        seen.cgroups.add("/system.slice/db.service", &db);
        seen.processes.add("812 db <writer>", &db);
        seen.unowned_by_name.add("jbd2/nvme0n1p2-8", &journal);
        seen.layers_ns.0 = [
            (KernelLayer::Driver, db.own.ns),
            (KernelLayer::Filesystem, journal.workers.ns),
            (KernelLayer::Hardirq, db.interrupts_ns),
        ]
        .into();
        let names = [("/system.slice/db.service".to_owned(), "db.service".to_owned())].into();
        let point = Point { name: "all I/O".into(), load: Load::Watched, ..Point::default() };
        Record {
            watch: Some(WatchRecord { method, only: None, has_ended: false, names, seen }),
            tracing: (method == Method::Counters).then_some(Tracing::Unavailable(Untraceable::Privilege)),
            ..Record::new(Kind::Watch, "2001-02-03T04:05:06Z".into(), Default::default(), vec![0, 1], vec![point])
        }
    }

    #[test]
    fn the_interval_of_sampling_covers_the_truth() {
        let mut rng = fastrand::Rng::with_seed(1);
        for share in [0.0005, 0.01, 0.1] {
            let covers = (0..1000).filter(|_| {
                let hits = (0..4000)
                    .filter(|_| rng.f64() < share)
                    .fold(Sampled::default(), |sum, _| sum.plus(Sampled::one(1000)));
                let ns = sampled_ns(hits, 1000);
                (ns.low..=ns.high).contains(&(share * 4e6))
            });
            assert!((930..=985).contains(&covers.count()), "{share}");
        }
    }

    #[test]
    fn the_parts_add_up_and_counters_give_only_bounds() {
        let total = analyse(&record(Method::Traced, 400)).watch.unwrap().total;
        let values =
            [total.cores, total.own, total.interrupts, total.workers].map(|cores| (cores.unwrap().value * 1e3).round());
        assert_eq!((values, total.us_per_io.map(|us| us.value.round())), ([130.0, 100.0, 25.0, 5.0], Some(25.0)));
        let watch = analyse(&record(Method::Counters, 400)).watch.unwrap();
        let (process, disk) = (watch.processes[0].cost, watch.disks[0].cost);
        assert_eq!(
            (process.own, process.interrupts, disk.cores),
            (Some(Estimate { value: 0.1, low: 0.0, high: 0.1 }), None, None)
        );
    }

    #[test]
    fn watches_compare_by_their_cost_for_each_request_and_not_across_methods() {
        let side = |method, samples| [(String::new(), record(method, samples))];
        let point =
            compare(&side(Method::Traced, 400), &side(Method::Traced, 1200), 0.08, None).unwrap().points.remove(0);
        assert_eq!(point.cost().map(|cost| (cost.metric, cost.direction)), Some((Metric::UsPerIo, Direction::Worse)));
        assert_eq!(Vec::from_iter(point.layers.unwrap().iter().map(|change| change.name)), [KernelLayer::Driver]);
        let unlike = compare(&side(Method::Traced, 400), &side(Method::Counters, 400), 0.08, None).unwrap_err();
        assert!(unlike.contains("method of watching traced against counters"), "{unlike}");
    }
}
