//! The daemon on a simulated node with 250 pods, and 20,000 short ones a day.

use std::collections::{BTreeSet, VecDeque};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use super::samples::monitor;
use crate::model::status::Scraper;
use crate::model::units::SECOND_NS;
use crate::model::watch::Slice;
use crate::model::watch::cost::Cost;
use crate::model::watch::rows::{Cgroup, Key, Mount};

const PODS: u32 = 250;
const SHORT_PODS_A_DAY: u32 = 20_000;
const DAY_S: u32 = 86_400;
const SHORT_POD_S: u32 = 10;
const SCRAPE_S: u32 = 30;

/// Each pod has a volume of its own.
fn bill(seen: &mut Slice, pod: u32, seconds: f64) {
    let path = format!("/kubepods/pod{pod}/{pod:064x}");
    seen.names.insert(path.as_str().into(), format!("shop/app-{pod}/main").into());
    let mut key = Key::of_disk("nvme0n1".into());
    key.owner.cgroup = Some(Cgroup::Path(path.into()));
    key.object.mount =
        Some(Mount { path: "/".into(), fs_type: "xfs".into(), volume: Some(format!("pv-{pod}").into()) });
    seen.bill(key, &Cost::from_parts_s([seconds, 0.0, 0.0]));
}

/// Returns the most series in one scrape, and how many there were in all. The nth pod costs a CPU over 2n, and a short
/// one from 0.1% to 10% of a CPU.
fn series_in(length_s: u32) -> (usize, usize) {
    let mut rng = fastrand::Rng::with_seed(1);
    let mut monitor = monitor();
    let mut short_pods = VecDeque::new();
    let mut started = 0;
    let mut spent_s = 0.0;
    let mut most = 0;
    // Their hashes take little of the memory that is measured.
    let mut all = BTreeSet::new();
    for second in 1..=length_s {
        if u64::from(started) * u64::from(DAY_S) < u64::from(second) * u64::from(SHORT_PODS_A_DAY) {
            started += 1;
            short_pods.push_back((PODS + started, second + SHORT_POD_S, 1e-3 * 100f64.powf(rng.f64())));
        }
        short_pods.retain(|&(_, end, _)| second < end);
        let mut seen = Slice { length_ns: SECOND_NS, ..Slice::default() };
        (1..=PODS).for_each(|pod| bill(&mut seen, pod, 0.5 / f64::from(pod)));
        short_pods.iter().for_each(|&(pod, _, seconds)| bill(&mut seen, pod, seconds));
        spent_s += seen.total.cpu_s();
        monitor.take_in_traced(&seen, second.into());
        if second % SCRAPE_S == 0 {
            let latest = monitor.scrape(Scraper::Client { name: "prometheus".to_owned(), is_prometheus: true });
            let text = crate::render::metrics::text(&latest);
            let samples = text.lines().filter(|line| !line.starts_with('#'));
            let hash = |series: &str| BuildHasherDefault::<DefaultHasher>::default().hash_one(series) as u32;
            let series = Vec::from_iter(samples.filter_map(|line| Some(hash(line.rsplit_once(' ')?.0))));
            most = most.max(series.len());
            all.extend(series);
        }
    }
    let pods = monitor.latest(false).traced.unwrap().totals.pods;
    let dearest_s = pods[&Some("shop/app-1/main".into())].cpu_s();
    assert!((dearest_s - 0.5 * f64::from(length_s)).abs() < 1e-3, "{dearest_s}");
    assert!(pods.values().map(Cost::cpu_s).sum::<f64>() <= spent_s + 1e-3);
    // Three parts of 64 cgroups, pods and mounts with their rests, and a few others.
    assert!((3 * 3 * 65..3 * 3 * 65 + 50).contains(&most), "{most}");
    (most, all.len())
}

#[test]
fn a_crowded_node_has_a_bounded_number_of_series() {
    let (most, all) = series_in(240);
    assert!(all > most, "short pods took no series");
}

#[test]
#[ignore = "a benchmark, which bench/daemon.py runs"]
fn a_day_on_a_crowded_node() {
    let peak_kib = || procfs::process::Process::myself().unwrap().status().unwrap().vmhwm.unwrap();
    for hours in [2, 24] {
        let (most, all) = series_in(hours * 3600);
        println!("{}", serde_json::json!({ "hours": hours, "most": most, "all": all, "peak_kib": peak_kib() }));
    }
}
