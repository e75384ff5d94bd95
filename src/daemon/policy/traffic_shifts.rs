//! Looks for shifts in what a disk's own traffic costs. Only the layers below the file system count, since cache hits
//! change the cost of those above without any request.

use std::collections::BTreeMap;

use super::shift::{Reading, in_a_row};
use crate::analysis::watch::rates::sampled_ns;
use crate::model::probe::Shift;
use crate::model::units::SECOND_NS;
use crate::model::watch::Slice;
use crate::model::watch::cost::Cost;
use crate::model::watch::rows::{Key, top};

/// Each reading is of so long a stretch, with at least so many requests.
const STRETCH_NS: u64 = 300 * SECOND_NS;
const FEWEST_REQUESTS: f64 = 10_000.0;
/// For each disk: a day's.
const READINGS_KEPT: usize = 288;
const MAX_DISKS: usize = 64;

/// The mean size and the rate in half octaves, and the writes' share in quarters.
type Kind = [i32; 3];

fn kind(cost: &Cost) -> Kind {
    let bytes = cost.bytes().max(1.0);
    let requests = cost.requests.sum();
    let half_octaves = |value: f64| (2.0 * value.log2()).round() as i32;
    [half_octaves(bytes / requests), half_octaves(requests), (4.0 * cost.written_bytes.sum() / bytes).round() as i32]
}

#[derive(Default)]
pub struct TrafficShifts {
    stretch: Slice,
    readings: BTreeMap<String, Vec<Reading<Kind>>>,
}

impl TrafficShifts {
    pub fn take_in(&mut self, seen: &Slice, time_s: i64) -> Vec<Shift> {
        let disks = seen.rows.grouped(|key| Some(Key::of_disk(key.object.disk.clone()?)));
        let rows = Vec::from_iter(disks).into();
        self.stretch.add(&Slice { length_ns: seen.length_ns, period_ns: seen.period_ns, rows, ..Slice::default() });
        if self.stretch.length_ns < STRETCH_NS {
            return Vec::new();
        }
        let (stretch, time_s) = (std::mem::take(&mut self.stretch), time_s - (STRETCH_NS / SECOND_NS) as i64);
        self.readings.retain(|_, readings| readings.last().is_some_and(|last| time_s - last.time_s < 7 * 86_400));
        let disks = top(stretch.rows.grouped(|key| key.object.disk.clone()), MAX_DISKS);
        let busy = disks.into_iter().filter(|(_, cost)| cost.requests.sum() >= FEWEST_REQUESTS);
        let judged = busy.filter_map(|(disk, cost)| {
            let ns = sampled_ns(cost.device.plus(cost.interrupts), stretch.period_ns);
            let readings = self.readings.entry(disk.to_string()).or_default();
            readings.drain(..readings.len().saturating_sub(READINGS_KEPT));
            readings.push(Reading { kind: kind(&cost), time_s, cost: ns.times(1e-3 / cost.requests.sum()) });
            let shift = in_a_row(readings, &disk)?;
            readings.retain(|reading| reading.time_s >= shift.time_s);
            Some(Shift { in_traffic: true, ..shift })
        });
        judged.collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::watch::cost::Amount;

    /// Four hours of `sda`. After two, each request is `bytes` long, and costs `device_us` and `above_us`.
    fn shifts(bytes: u64, device_us: u64, above_us: u64) -> Vec<(i64, f64)> {
        let (mut shifts, mut rng) = (TrafficShifts::default(), fastrand::Rng::with_seed(1));
        let found = (1..=48).flat_map(|stretch| {
            let (bytes, device_us, above_us) = if stretch > 24 { (bytes, device_us, above_us) } else { (4096, 20, 5) };
            let [own, device, interrupts, requests, read_bytes] = [
                (device_us + above_us) * SECOND_NS,
                device_us * SECOND_NS,
                rng.u64(..2 * SECOND_NS),
                1_000_000,
                1_000_000 * bytes,
            ]
            .map(|sum| Amount::exact(sum as f64));
            let mut seen = Slice { length_ns: STRETCH_NS, ..Slice::default() };
            seen.bill(
                Key::of_disk("sda".into()),
                &Cost { own, device, interrupts, requests, read_bytes, ..Cost::default() },
            );
            shifts.take_in(&seen, stretch * 300)
        });
        found.map(|shift| (shift.time_s, (shift.ratio * 10.0).round() / 10.0)).collect()
    }

    #[test]
    fn a_costlier_driver_is_one_shift_and_other_traffic_or_more_cache_hits_are_none() {
        assert_eq!(shifts(4096, 30, 5), [(7200, 1.5)]);
        assert_eq!([shifts(4096, 20, 5), shifts(65_536, 60, 5), shifts(4096, 20, 50)], [[], [], []]);
    }
}
