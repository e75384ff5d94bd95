use strum::IntoEnumIterator;

use super::rates::sampled_ns;
use super::{analyse, summarise};
use crate::analysis::compare;
use crate::model::RECORD_VERSION;
use crate::model::comparison::{Direction, Metric};
use crate::model::experiment::Ending;
use crate::model::figures::Estimate;
use crate::model::layers::KernelLayer;
use crate::model::record::Record;
use crate::model::trace::Untraceable;
use crate::model::units::SECOND_NS;
use crate::model::watch::cost::{Amount, Cost};
use crate::model::watch::rows::{By, Cgroup, Key, Mount, Object, Owner};
use crate::model::watch::summary::{Method, Rates};
use crate::model::watch::{OtherTime, Slice, WatchRecord};

fn samples(count: u64) -> Amount {
    (0..count).fold(Amount::default(), |sum, _| sum.plus(Amount::sample(2.5e6)))
}

/// Ten seconds of a database with 50 000 requests and `own_samples` of 2.5 ms, and of its journal.
pub fn record(method: Method, own_samples: u64) -> WatchRecord {
    let db = Cost {
        own: samples(own_samples),
        interrupts: Amount::exact(0.25e9),
        hard_interrupts: Amount::exact(50_000.0),
        requests: Amount::exact(50_000.0),
        read_bytes: Amount::exact(50_000.0 * 8192.0),
        for_requests: samples(own_samples).plus(Amount::exact(0.25e9)),
        calls: Amount(80_000.0, 4e6),
        syncs: Amount::exact(500.0),
        asked_read_bytes: Amount::exact(79_500.0 * 8192.0),
        ..Cost::default()
    };
    let journal = Cost {
        workers: samples(20),
        for_requests: samples(20),
        requests: Amount::exact(1000.0),
        written_bytes: Amount::exact(f64::from(4 << 20)),
        ..Cost::default()
    };
    let owner = Owner {
        cgroup: Some(Cgroup::Path("/system.slice/db.service".into())),
        program: Some("db <writer>".into()),
        pid: Some(812),
        thread: Some("db: checkpointer".into()),
    };
    let disk = Object { disk: Some("nvme0n1".into()), ..Object::default() };
    let mount = Some(Mount { path: "/srv".into(), fs_type: "ext4".into(), volume: None });
    let table = Object { mount, file: Some("/srv/db/orders.tbl".into()), ..disk.clone() };
    let mut seen = Slice { length_ns: 10 * SECOND_NS, period_ns: 2_500_000, ..Slice::default() };
    seen.bill(Key { owner, object: table, ..Key::default() }, &db);
    seen.bill(Key { owner: Owner::unowned("jbd2/nvme0n1p2-8"), object: disk, ..Key::default() }, &journal);
    seen.names.insert("/system.slice/db.service".into(), "db.service".into());
    seen.layers_ns.add(KernelLayer::Driver, db.own.sum() as u64);
    seen.layers_ns.add(KernelLayer::Filesystem, journal.workers.sum() as u64);
    seen.layers_ns.add(KernelLayer::Hardirq, db.interrupts.sum() as u64);
    seen.layers_for_requests_ns = seen.layers_ns.clone();
    if method == Method::Traced {
        seen.counted_ns = seen.length_ns;
        seen.other = Some(OtherTime { not_io: samples(60), undecided: samples(4), ..OtherTime::default() });
    }
    WatchRecord {
        version: RECORD_VERSION,
        iotoll_version: env!("CARGO_PKG_VERSION").to_owned(),
        command_line: vec!["iotoll".into(), "watch".into()],
        started: "2001-02-03T04:05:06Z".into(),
        machine: Default::default(),
        cpus: vec![0, 1],
        settings: Default::default(),
        seed: own_samples,
        ending: Ending::Complete,
        untraced: (method == Method::Counters).then_some(Untraceable::Privilege),
        only: None,
        has_ended: false,
        recalled: None,
        seen,
    }
}

#[test]
fn the_interval_of_sampling_covers_the_truth() {
    let mut rng = fastrand::Rng::with_seed(1);
    for share in [0.0005, 0.01, 0.1] {
        let covers = (0..1000).filter(|_| {
            let ns = sampled_ns(samples((0..4000).filter(|_| rng.f64() < share).count() as u64), 2_500_000);
            (ns.low..=ns.high).contains(&(share * 1e10))
        });
        assert!((930..=985).contains(&covers.count()), "{share}");
    }
}

#[test]
fn the_parts_add_up_and_counters_give_only_bounds() {
    let total = analyse(&record(Method::Traced, 400)).watch().unwrap().total;
    let values =
        [total.cores, total.own, total.interrupts, total.workers].map(|cores| (cores.unwrap().value * 1e3).round());
    assert_eq!((values, total.us_per_io.map(|us| us.value.round())), ([130.0, 100.0, 25.0, 5.0], Some(25.0)));
    let report = analyse(&record(Method::Counters, 400));
    let [process, disk] = [By::Process, By::Disk].map(|by| report.watch().unwrap().tables[by][0].rates);
    assert_eq!(
        (process.own, process.interrupts, disk.cores),
        (Some(Estimate { value: 0.1, low: 0.0, high: 0.1 }), None, None)
    );
}

#[test]
fn every_table_with_its_rest_adds_up_to_the_total_however_short_it_is() {
    for seed in 0..20 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let mut seen = Slice::default();
        for _ in 0..rng.usize(1..6) {
            let mut slice = Slice { length_ns: SECOND_NS, ..Slice::default() };
            for _ in 0..rng.usize(..900) {
                let mut name =
                    |kinds: u32| (rng.u8(..20) > 0).then(|| format!("/{}/{}", rng.u32(..9), rng.u32(..kinds)).into());
                let mount = name(3).map(|path| Mount { path, fs_type: "xfs".into(), volume: None });
                let object = Object { disk: name(2), mount, file: name(9999) };
                let cgroup = Some(name(9999).map_or(Cgroup::Unowned, Cgroup::Path));
                let owner = Owner { cgroup, program: name(50), thread: name(5), pid: Some(rng.i32(..)) };
                slice.bill(
                    Key { owner, object, ..Key::default() },
                    &Cost { own: samples(rng.u64(1..9)), ..Cost::default() },
                );
            }
            seen.add(&slice);
        }
        let watch = summarise(&seen, Method::Traced, None, rng.usize(1..300));
        let cores = |rates: &Rates| rates.cores.unwrap().value;
        for by in By::iter() {
            let sum = watch.tables[by].iter().map(|row| cores(&row.rates)).sum::<f64>() + cores(&watch.rest[by]);
            let whole = match by {
                By::Cgroup => cores(&watch.total) - cores(&watch.unowned),
                By::Unowned => cores(&watch.unowned),
                _ => cores(&watch.total),
            };
            assert!((sum - whole).abs() < 1e-9, "{seed} {by:?}: {sum} of {whole}");
        }
    }
}

#[test]
fn watches_compare_by_their_cost_for_what_was_asked_and_not_across_methods() {
    let side = |method, samples| [(String::new(), Record::Watch(record(method, samples).into()))];
    let point = compare(&side(Method::Traced, 400), &side(Method::Traced, 1200), 0.08, None).unwrap().points.remove(0);
    assert_eq!(point.cost().map(|cost| (cost.metric, cost.direction)), Some((Metric::UsPerAskedMib, Direction::Worse)));
    assert_eq!(Vec::from_iter(point.layers.unwrap().iter().map(|change| change.name)), [KernelLayer::Driver]);
    let unlike = compare(&side(Method::Traced, 400), &side(Method::Counters, 400), 0.08, None).unwrap_err();
    assert!(unlike.contains("method of watching traced against counters"), "{unlike}");
}
