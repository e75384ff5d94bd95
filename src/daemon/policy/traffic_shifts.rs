//! Looks for shifts in what a disk's own traffic costs. Only the layers below the file system count, since cache hits
//! change the cost of those above without any request.

use std::collections::BTreeMap;

use super::shift::{Reading, in_a_row};
use crate::analysis::watch::sampled_ns;
use crate::model::units::SECOND_NS;
use crate::model::{Estimate, Shift, Spent, Watched};

/// Each reading is of so long a stretch, with at least so many requests.
const STRETCH_NS: u64 = 300 * SECOND_NS;
const FEWEST_REQUESTS: u64 = 10_000;
/// For each disk: a day's.
const READINGS_KEPT: usize = 288;
const MAX_DISKS: usize = 64;

/// The mean size and the rate in half octaves, and the writes' share in quarters.
type Kind = [i32; 3];

fn kind(spent: &Spent) -> Kind {
    let (bytes, half_octaves) =
        ((spent.read_bytes + spent.written_bytes).max(1) as f64, |value: f64| (2.0 * value.log2()).round() as i32);
    [
        half_octaves(bytes / spent.requests as f64),
        half_octaves(spent.requests as f64),
        (4.0 * spent.written_bytes as f64 / bytes).round() as i32,
    ]
}

#[derive(Default)]
pub struct TrafficShifts {
    stretch: Watched,
    readings: BTreeMap<String, Vec<Reading<Kind>>>,
}

impl TrafficShifts {
    pub fn take_in(&mut self, seen: &Watched, time_s: i64) -> Vec<Shift> {
        let Watched { length_ns, period_ns, .. } = *seen;
        self.stretch.add(&Watched { length_ns, period_ns, disks: seen.disks.clone(), ..Watched::default() });
        if self.stretch.length_ns < STRETCH_NS {
            return Vec::new();
        }
        let (stretch, time_s) = (std::mem::take(&mut self.stretch), time_s - (STRETCH_NS / SECOND_NS) as i64);
        self.readings.retain(|_, readings| readings.last().is_some_and(|last| time_s - last.time_s < 7 * 86_400));
        let busy = stretch.disks.ranked().into_iter().filter(|(_, spent)| spent.requests >= FEWEST_REQUESTS);
        let judged = busy.take(MAX_DISKS).filter_map(|(disk, spent)| {
            let ns = sampled_ns(spent.device, stretch.period_ns).plus(&Estimate::new(spent.interrupts_ns as f64, 0.0)?);
            let readings = self.readings.entry(disk.clone()).or_default();
            readings.drain(..readings.len().saturating_sub(READINGS_KEPT));
            readings.push(Reading { kind: kind(spent), time_s, cost: ns.times(1e-3 / spent.requests as f64) });
            let shift = in_a_row(readings, disk)?;
            readings.retain(|reading| reading.time_s >= shift.time_s);
            Some(Shift { in_traffic: true, ..shift })
        });
        judged.collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Sampled;

    /// Four hours of `sda`. After two, each request is `bytes` long, and costs `device_us` and `above_us`.
    fn shifts(bytes: u64, device_us: u64, above_us: u64) -> Vec<(i64, f64)> {
        let (mut shifts, mut rng) = (TrafficShifts::default(), fastrand::Rng::with_seed(1));
        let found = (1..=48).flat_map(|stretch| {
            let (bytes, device_us, above_us) = if stretch > 24 { (bytes, device_us, above_us) } else { (4096, 20, 5) };
            let time = |us: u64| Sampled { ns: us * 1_000_000_000, ms_squared: 0.0 };
            let mut seen = Watched { length_ns: STRETCH_NS, ..Watched::default() };
            let (own, device, interrupts_ns) = (time(device_us + above_us), time(device_us), rng.u64(..2_000_000_000));
            seen.disks.add(
                "sda",
                &Spent {
                    own,
                    device,
                    interrupts_ns,
                    requests: 1_000_000,
                    read_bytes: 1_000_000 * bytes,
                    ..Spent::default()
                },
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
