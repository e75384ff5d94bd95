//! What each target's probes have shown.

use std::collections::VecDeque;

use strum::VariantArray;

use super::shift;
use crate::model::probe::{Probe, ProbeOutcome, Shift};
use crate::model::settings::{ProbePlan, ProbePoint};
use crate::model::status::{ProbeCount, TargetStatus};

/// For each target.
pub const PROBES_KEPT: usize = 200;

#[derive(Default)]
struct TargetProbes {
    status: TargetStatus,
    planned: Vec<ProbePoint>,
    /// Since the last shift, oldest first.
    sound: VecDeque<Probe>,
}

#[derive(Default)]
pub struct ProbeResults {
    /// After a boot, a disk's name may be another's and the kernel a new one, so only this boot's probes speak for now.
    boot_id: Option<String>,
    targets: Vec<TargetProbes>,
}

impl ProbeResults {
    pub fn new(boot_id: Option<String>) -> Self {
        Self { boot_id, ..Self::default() }
    }

    pub fn configure(&mut self, plans: &[ProbePlan]) {
        let mut old = std::mem::take(&mut self.targets);
        for plan in plans {
            let counts = ProbeOutcome::VARIANTS.iter().flat_map(|&outcome| {
                outcome.reasons().iter().map(move |&reason| ProbeCount { outcome, reason, count: 0 })
            });
            let status = TargetStatus { target: plan.name(), counts: counts.collect(), ..TargetStatus::default() };
            let kept = old.iter().position(|known| known.status.target == status.target).map(|at| old.swap_remove(at));
            let known = kept.unwrap_or(TargetProbes { status, ..TargetProbes::default() });
            self.targets.push(TargetProbes { planned: plan.points.clone(), ..known });
        }
    }

    fn probes_of(&mut self, target: &str) -> Option<&mut TargetProbes> {
        self.targets.iter_mut().find(|known| known.status.target == target)
    }

    /// As last found, in this boot.
    pub fn disk_of(&mut self, target: &str) -> Option<String> {
        let finding = self.probes_of(target)?.sound.back()?.result.clone()?;
        finding.disk.filter(|_| finding.boot_id == self.boot_id)
    }

    /// The shift that a new probe would complete.
    pub fn shift_with(&mut self, probe: &Probe) -> Option<Shift> {
        probe.sound()?;
        shift::detect(&self.probes_of(&probe.target)?.sound.iter().chain([probe]).collect::<Vec<_>>())
    }

    pub fn add(&mut self, probe: Probe, shift: Option<Shift>) {
        let Some(TargetProbes { status, .. }) = self.probes_of(&probe.target) else { return };
        let counts =
            status.counts.iter_mut().filter(|count| (count.outcome, count.reason) == (probe.outcome, probe.reason));
        counts.for_each(|count| count.count += 1);
        status.hog_s += probe.hog_s;
        status.shifts += u64::from(shift.is_some());
        self.restore(&probe.target.clone(), vec![probe], shift);
    }

    /// Takes in probes, oldest first, without counting them.
    pub fn restore(&mut self, target: &str, probes: Vec<Probe>, shift: Option<Shift>) {
        let Some(TargetProbes { status, sound, .. }) = self.probes_of(target) else { return };
        status.last_probe = probes.last().cloned().or(status.last_probe.take());
        sound.extend(probes.into_iter().filter(|probe| probe.sound().is_some()));
        let outdated = shift.as_ref().and_then(|shift| sound.iter().rposition(|probe| probe.time_s < shift.time_s));
        sound.drain(..outdated.map_or(0, |last| last + 1).max(sound.len().saturating_sub(PROBES_KEPT)));
        status.last_shift = shift.or(status.last_shift.take());
    }

    pub fn statuses(&self) -> Vec<TargetStatus> {
        let status = |TargetProbes { status, planned, sound }: &TargetProbes| {
            let newest = planned.iter().filter_map(|&point| sound.iter().rfind(|probe| probe.point == point));
            TargetStatus { points: newest.cloned().collect(), ..status.clone() }
        };
        self.targets.iter().map(status).collect()
    }
}

#[cfg(test)]
pub mod tests {
    use super::*;
    use crate::model::figures::Estimate;
    use crate::model::probe::{Finding, PriceSource};

    pub const POINTS: [ProbePoint; 2] =
        [ProbePoint { bs: 4096, rate_iops: 1000 }, ProbePoint { bs: 65_536, rate_iops: 1000 }];

    /// A sound probe of `disk`, which is on `sda`.
    pub fn probe(time_s: i64, point: ProbePoint, us: f64) -> Probe {
        let finding = Finding {
            disk: Some("sda".into()),
            cpus: vec![0],
            iops: point.rate_iops as f64,
            rate_reached: true,
            requests_per_io: Some(1.0),
            us_per_io: Estimate::new(us, us / 10.0),
            price_source: Some(PriceSource::Parts),
            conditions: [("kernel".into(), "6.1".into()), ("scheduler".into(), "none".into())].into(),
            ..Finding::default()
        };
        let (target, outcome) = ("disk".to_owned(), ProbeOutcome::Done);
        Probe {
            id: None,
            time_s,
            target,
            point,
            outcome,
            reason: None,
            message: None,
            hog_s: 5.0,
            result: Some(finding),
        }
    }

    pub fn plans() -> [ProbePlan; 1] {
        [ProbePlan { target: "disk".into(), every_ns: None, runtime_ns: 1, points: POINTS.into() }]
    }

    /// Feeds probes that cost 50 and 100 µs times `factor`, with a scatter of 6 %. Returns the shifts.
    fn feed(results: &mut ProbeResults, count: i64, factor: impl Fn(i64) -> f64) -> Vec<Shift> {
        let mut rng = fastrand::Rng::with_seed(1);
        results.configure(&plans());
        let shifts = (0..count).filter_map(|turn| {
            let noise = 0.06 * ((0..12).map(|_| rng.f64()).sum::<f64>() - 6.0);
            let us = 50.0 * (1 + turn % 2) as f64 * factor(turn) * (1.0 + noise);
            let mut probe = probe(turn * 600, POINTS[turn as usize % 2], us);
            if turn >= 29 {
                probe.result.as_mut().unwrap().conditions.insert("kernel".into(), "6.12".into());
            }
            let shift = results.shift_with(&probe);
            results.add(probe, shift.clone());
            shift
        });
        shifts.collect()
    }

    #[test]
    fn a_lasting_shift_is_recorded_once_with_what_changed() {
        for factor in [1.5, 0.6] {
            let mut results = ProbeResults::default();
            let shifts = feed(&mut results, 36, |turn| if turn < 30 { 1.0 } else { factor });
            let [shift] = &shifts[..] else { panic!("{shifts:?}") };
            assert!(shift.time_s == 30 * 600 && (shift.ratio / factor - 1.0).abs() < 0.1, "{shift:?}");
            assert!(shift.to_string().ends_with("; kernel changed from 6.1 to 6.12"), "{shift}");
        }
    }

    #[test]
    fn neither_another_way_of_measuring_nor_a_lowered_rate_is_a_shift() {
        let unlike: [fn(&mut Finding); 2] = [|old| old.price_source = None, |old| old.iops *= 1.5];
        for make_unlike in unlike {
            let mut results = ProbeResults::default();
            results.configure(&plans());
            for turn in 0..24 {
                let mut probe = probe(turn, POINTS[0], if turn < 20 { 90.0 } else { 50.0 } + (turn % 2) as f64);
                probe.result.iter_mut().filter(|_| turn < 20).for_each(make_unlike);
                assert_eq!(results.shift_with(&probe), None);
                results.add(probe, None);
            }
        }
    }

    #[test]
    fn a_shift_in_one_size_alone_is_noticed() {
        let shifts = feed(&mut ProbeResults::default(), 40, |turn| if turn >= 30 && turn % 2 == 1 { 1.5 } else { 1.0 });
        assert_eq!(shifts.iter().map(|shift| shift.time_s / 600).collect::<Vec<_>>(), [31]);
    }

    #[test]
    fn a_year_of_noise_and_spikes_is_no_shift_and_takes_no_more_memory() {
        let mut results = ProbeResults::default();
        assert_eq!(feed(&mut results, 365 * 144, |turn| if turn % 1000 == 999 { 2.0 } else { 1.0 }), []);
        assert_eq!((results.targets[0].sound.len(), results.statuses()[0].points.len()), (PROBES_KEPT, 2));
    }

    #[test]
    fn neither_another_boot_nor_a_doubtful_probe_says_where_a_target_is() {
        let doubtful = Probe { outcome: ProbeOutcome::Doubtful, ..probe(0, POINTS[0], 50.0) };
        for (boot_id, probe, disk) in [
            (Some("new".into()), probe(0, POINTS[0], 50.0), None),
            (None, doubtful, None),
            (None, probe(0, POINTS[0], 50.0), Some("sda")),
        ] {
            let mut results = ProbeResults::new(boot_id);
            results.configure(&plans());
            results.add(probe, None);
            assert_eq!(results.disk_of("disk").as_deref(), disk);
        }
    }
}
