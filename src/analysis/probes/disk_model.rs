//! The price of a disk's reads at any size and rate near those that were measured.
//!
//! A line through all measurements gives the cost by size. That cost also depends on the rate, so the line is scaled
//! to fit the measurements whose rate is near that of the traffic.

use crate::analysis::compare::pooled;
use crate::analysis::sweep::cost_model::{MODEL_ERROR, weighted_fit};
use crate::model::{Coverage, Estimate, Finding};
use crate::stats::{Line, mean};

/// A measurement speaks for traffic from half to twice its own. No rate is exact, so without the slack there would be
/// a gap between two that are four times apart.
const REACH: f64 = 2.0 * 1.02;
/// Sizes closer together than this show nothing about the cost of a byte.
const SAME_SIZE: f64 = 1.25;
/// The scatter between separate runs.
const RUN_SPREAD: f64 = 0.08;
/// A run whose interval is this many times the usual met a burst of other work.
const NOISY_RUN: f64 = 4.0;
/// How far a measurement may mislead at its own size and rate, and for each factor of e away from them.
const OWN_ERROR: f64 = 0.05;
const RATE_ERROR: f64 = 0.15;
const SIZE_ERROR: f64 = 0.1;

/// One size and rate, in the requests that the kernel counts.
#[derive(Clone, Copy, Debug)]
pub struct Cell {
    bytes: f64,
    per_s: f64,
    us: Estimate,
    pub time_s: i64,
}

impl Cell {
    /// From runs of one workload, each with its time.
    pub fn of(bs: u64, runs: &[(&Finding, i64)]) -> Option<Self> {
        let mean_of = |part: fn(&Finding) -> f64| mean(&runs.iter().map(|(run, _)| part(run)).collect::<Vec<_>>());
        let requests = mean_of(|run| run.requests_per_io).filter(|&requests| requests > 0.0)?;
        let mut costs: Vec<Estimate> = runs.iter().map(|(run, _)| run.us_per_io).collect::<Option<_>>()?;
        let mut margins: Vec<f64> = costs.iter().map(Estimate::margin).collect();
        margins.sort_by(f64::total_cmp);
        costs.retain(|cost| cost.margin() <= NOISY_RUN * margins[(margins.len() - 1) / 2]);
        Some(Self {
            bytes: bs as f64 / requests,
            per_s: mean_of(|run| run.iops).filter(|&iops| iops > 0.0)? * requests,
            us: pooled(&costs, RUN_SPREAD)?.times(1.0 / requests),
            time_s: runs.iter().map(|&(_, time_s)| time_s).max()?,
        })
    }
}

#[derive(Clone, Debug)]
pub struct DiskModel {
    cells: Vec<Cell>,
    /// In µs by bytes. It is above zero at every size.
    line: Line,
    sizes: (f64, f64),
    bytes_per_s: (f64, f64),
}

fn extremes(values: impl Iterator<Item = f64>) -> (f64, f64) {
    values.fold((f64::INFINITY, 0.0), |(least, most), value| (least.min(value), most.max(value)))
}

fn reaches((least, most): (f64, f64), factor: f64, value: f64) -> bool {
    (least / factor..=most * factor).contains(&value)
}

impl DiskModel {
    pub fn fit(cells: Vec<Cell>) -> Option<Self> {
        let sizes = extremes(cells.iter().map(|cell| cell.bytes));
        let level = mean(&cells.iter().map(|cell| cell.us.value).collect::<Vec<_>>()).filter(|&us| us > 0.0)?;
        let fitted = weighted_fit(&cells.iter().map(|cell| (cell.bytes, cell.us)).collect::<Vec<_>>());
        let line = match fitted.filter(|(line, _)| sizes.1 > sizes.0 * SAME_SIZE && line.slope > 0.0) {
            Some((line, _)) => Line { intercept: line.intercept.max(0.0), ..line },
            None => Line { intercept: level, slope: 0.0 },
        };
        let bytes_per_s = extremes(cells.iter().map(|cell| cell.bytes * cell.per_s));
        Some(Self { cells, line, sizes, bytes_per_s })
    }

    /// Of the newest measurement.
    pub fn time_s(&self) -> i64 {
        self.cells.iter().map(|cell| cell.time_s).max().unwrap_or(0)
    }

    /// The cores that reads cost, and the time of the newest measurement that says so.
    pub fn estimate(&self, per_s: f64, bytes_per_s: f64) -> Result<(Estimate, i64), Coverage> {
        let bytes = bytes_per_s / per_s;
        if !reaches(self.sizes, if self.line.slope > 0.0 { REACH } else { SAME_SIZE }, bytes) {
            return Err(Coverage::SizeNotCovered);
        }
        let near = || self.cells.iter().filter(|cell| reaches((cell.per_s, cell.per_s), REACH, per_s));
        let time_s = near().map(|cell| cell.time_s).max().filter(|_| reaches(self.bytes_per_s, REACH, bytes_per_s));
        let scales = near().map(|cell| {
            let scale = cell.us.times(1.0 / self.line.at(cell.bytes));
            let errors = [
                scale.margin(),
                OWN_ERROR,
                RATE_ERROR * (per_s / cell.per_s).ln(),
                SIZE_ERROR * (bytes / cell.bytes).ln(),
            ];
            (scale.value, 1.0 / errors.iter().map(|error| error * error).sum::<f64>())
        });
        let scales: Vec<(f64, f64)> = scales.collect();
        let weight: f64 = scales.iter().map(|(_, weight)| weight).sum();
        let scale = scales.iter().map(|(scale, weight)| scale * weight).sum::<f64>() / weight;
        let scatter = scales.iter().map(|(own, weight)| (own - scale).powi(2) * weight).sum::<f64>() / weight;
        let margin = (1.0 / weight + 4.0 * scatter).sqrt().hypot(MODEL_ERROR * scale);
        let cores = Estimate::new(scale, margin)
            .filter(|_| scale > 0.0)
            .map(|scale| scale.times(self.line.at(bytes) * per_s / 1e6));
        cores.zip(time_s).ok_or(Coverage::RateNotCovered)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Dearer at low rates, as real machines are.
    fn true_us(bytes: f64, per_s: f64) -> f64 {
        40.0 * (4000.0 / per_s).powf(0.2) + bytes / 4096.0
    }

    fn cell(bs: u64, iops: f64, requests_per_io: f64) -> Cell {
        let us = requests_per_io * true_us(bs as f64 / requests_per_io, iops * requests_per_io);
        let finding = Finding { iops, requests_per_io, us_per_io: Estimate::new(us, us / 10.0), ..Finding::default() };
        Cell::of(bs, &[(&finding, iops as i64)]).unwrap()
    }

    fn model() -> DiskModel {
        let points = [(4, 250.0), (4, 1000.0), (4, 4000.0), (32, 250.0), (32, 1000.0), (256, 250.0)];
        DiskModel::fit(points.map(|(kib, iops)| cell(kib << 10, iops, 1.0)).into()).unwrap()
    }

    #[test]
    fn sizes_and_rates_between_the_measured_ones_are_priced() {
        for (bytes, per_s) in [(16_384.0, 2000.0), (8192.0, 6000.0), (131_072.0, 400.0), (4096.0, 150.0)] {
            let (cores, _) = model().estimate(per_s, per_s * bytes).unwrap();
            let truth = true_us(bytes, per_s) * per_s / 1e6;
            assert!((cores.value / truth - 1.0).abs() < 0.2 && cores.low < truth && truth < cores.high, "{cores:?}");
        }
        assert_eq!(model().estimate(400.0, 400.0 * 4096.0).unwrap().1, 250);
    }

    #[test]
    fn traffic_beyond_twice_or_half_is_not_covered() {
        let coverage = |model: DiskModel, kib: f64, per_s: f64| model.estimate(per_s, per_s * kib * 1024.0).err();
        assert_eq!([8000.0, 125.0].map(|per_s| coverage(model(), 4.0, per_s)), [None; 2]);
        for (kib, per_s) in [(4.0, 8200.0), (4.0, 122.0), (256.0, 1000.0)] {
            assert_eq!(coverage(model(), kib, per_s), Some(Coverage::RateNotCovered));
        }
        assert_eq!(coverage(model(), 525.0, 200.0), Some(Coverage::SizeNotCovered));
        let four_times_apart = DiskModel::fit(vec![cell(4096, 249.0, 1.0), cell(4096, 1003.0, 1.0)]).unwrap();
        assert_eq!(coverage(four_times_apart, 4.0, 500.0), None);
        let one_size = DiskModel::fit(vec![cell(65_536, 1000.0, 1.0)]).unwrap();
        assert_eq!(coverage(one_size, 40.0, 1000.0), Some(Coverage::SizeNotCovered));
    }

    #[test]
    fn one_noisy_run_does_not_move_a_cell() {
        let run = |us, margin| Finding {
            iops: 1.0,
            requests_per_io: 1.0,
            us_per_io: Estimate::new(us, margin),
            ..Finding::default()
        };
        assert_eq!(Cell::of(4096, &[(&run(50.0, 5.0), 0), (&run(900.0, 800.0), 0)]).unwrap().us.value, 50.0);
    }

    #[test]
    fn a_read_that_the_kernel_splits_is_priced_by_its_pieces() {
        let (cores, _) =
            DiskModel::fit(vec![cell(1 << 20, 100.0, 8.0)]).unwrap().estimate(800.0, 100.0 * 1_048_576.0).unwrap();
        assert!((cores.value - true_us(131_072.0, 800.0) * 800e-6).abs() < 1e-9);
    }
}
