//! Which probe comes next, and when.

use std::collections::BTreeMap;

use fastrand::Rng;

use crate::model::Cpu;
use crate::model::probe::{Probe, ProbeOutcome};
use crate::model::settings::{ProbePlan, ProbePoint};
use crate::model::units::SECOND_NS;

/// The share of the time for which hogs may run, over all targets that have no interval of their own.
pub const HOG_SHARE: f64 = 0.01;
/// So that a fleet started at once does not probe shared storage in step.
const JITTER: f64 = 0.2;
/// Long enough for the samples that the limits are judged by.
const FIRST_WAIT_NS: u64 = 2 * SECOND_NS;
/// It doubles with each failure in a row, up to about an hour.
const RETRY_NS: u64 = 60 * SECOND_NS;
const MAX_DOUBLINGS: u32 = 6;
/// A rate that the disk did not reach keeps it wholly busy, so for this long it gets half of what it did reach.
const TOO_FAST_NS: u64 = 86_400 * SECOND_NS;

pub struct Job {
    pub plan: ProbePlan,
    pub point: ProbePoint,
    /// The point's, unless the disk is too slow for that.
    pub rate_iops: u64,
    /// CPUs that need a hog besides the worker's.
    pub also: Vec<Cpu>,
}

struct Entry {
    plan: ProbePlan,
    due_ns: u64,
    last_point: Option<ProbePoint>,
    /// Each with the rate that it gets instead, and until when.
    too_fast: BTreeMap<ProbePoint, (u64, u64)>,
    failures: u32,
    also: Vec<Cpu>,
}

pub struct Timetable {
    entries: Vec<Entry>,
    /// When the hogs' time so far will have been paid off.
    paid_at_ns: u64,
    rng: Rng,
}

impl Timetable {
    pub fn new(seed: u64) -> Self {
        Self { entries: Vec::new(), paid_at_ns: 0, rng: Rng::with_seed(seed) }
    }

    /// A plan that is unchanged keeps its place. Returns the targets of the others.
    pub fn set_plans(&mut self, plans: &[ProbePlan], now_ns: u64) -> Vec<String> {
        let mut old = std::mem::take(&mut self.entries);
        let changed =
            plans.iter().filter(|&plan| old.iter().all(|entry| entry.plan != *plan)).map(ProbePlan::name).collect();
        for plan in plans {
            let kept = old.iter().position(|entry| entry.plan == *plan).map(|at| old.swap_remove(at));
            let due_ns = now_ns + FIRST_WAIT_NS + self.rng.u64(..SECOND_NS);
            let fresh = || Entry {
                plan: plan.clone(),
                due_ns,
                last_point: None,
                too_fast: BTreeMap::new(),
                failures: 0,
                also: Vec::new(),
            };
            self.entries.push(kept.unwrap_or_else(fresh));
        }
        changed
    }

    /// The job to start now, or else how long to wait.
    pub fn next(&self, now_ns: u64) -> Result<Job, u64> {
        let start_ns =
            |entry: &Entry| entry.due_ns.max(if entry.plan.every_ns.is_none() { self.paid_at_ns } else { 0 });
        let entry = self.entries.iter().min_by_key(|entry| (start_ns(entry), entry.due_ns)).ok_or(u64::MAX)?;
        if start_ns(entry) > now_ns {
            return Err(start_ns(entry) - now_ns);
        }
        let points = &entry.plan.points;
        let turn = points.iter().position(|&point| Some(point) == entry.last_point).map_or(0, |last| last + 1);
        let point = points[turn % points.len()];
        let lowered = entry.too_fast.get(&point).filter(|&&(_, until_ns)| now_ns < until_ns);
        let rate_iops = lowered.map_or(point.rate_iops, |&(rate_iops, _)| rate_iops);
        Ok(Job { plan: entry.plan.clone(), point, rate_iops, also: entry.also.clone() })
    }

    /// Takes in a probe that started `age_ns` ago, which may be before the daemon did.
    pub fn note(&mut self, probe: &Probe, age_ns: u64, now_ns: u64) {
        let Some(entry) = self.entries.iter_mut().find(|entry| entry.plan.name() == probe.target) else { return };
        entry.failures = if probe.outcome == ProbeOutcome::Failed { entry.failures + 1 } else { 0 };
        let jitter = JITTER * self.rng.f64();
        let after = |wait_ns: f64| now_ns + (wait_ns as u64).saturating_sub(age_ns);
        let due_ns = match entry.plan.every_ns {
            Some(every_ns) => after(every_ns as f64 * (1.0 - JITTER / 2.0 + jitter)),
            None => {
                self.paid_at_ns = self.paid_at_ns.max(after(probe.hog_s * 1e9 / HOG_SHARE * (1.0 + jitter)));
                after((RETRY_NS << entry.failures.min(MAX_DOUBLINGS)) as f64 * (1.0 + jitter))
            }
        };
        (entry.due_ns, entry.last_point) = (due_ns.max(entry.due_ns).max(now_ns), Some(probe.point));
        let Some(finding) = &probe.result else { return };
        if !finding.rate_reached {
            entry.too_fast.insert(probe.point, (((finding.iops / 2.0) as u64).max(1), after(TOO_FAST_NS as f64)));
        }
        let stayed_home =
            finding.cpus.len() == 1 && finding.interrupt_cpus.iter().all(|cpu| finding.cpus.contains(cpu));
        let is_spread = !stayed_home && (finding.interrupt_cpus.len() > 1 || finding.cpus.len() == 1);
        entry.also = if is_spread { finding.interrupt_cpus.clone() } else { Vec::new() };
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::daemon::policy::probe_results::tests::probe;

    fn plan(target: &str, every_s: Option<u64>) -> ProbePlan {
        let points = [100, 200, 300].map(|rate_iops| ProbePoint { bs: 4096, rate_iops }).into();
        ProbePlan { target: target.into(), every_ns: every_s.map(|s| s * SECOND_NS), runtime_ns: 5 * SECOND_NS, points }
    }

    /// The start in seconds, target and rate of each probe in a day. The disks reach no rate above `fastest`.
    fn day(plans: &[ProbePlan], fastest: u64) -> Vec<(f64, String, u64)> {
        let (mut timetable, mut now_ns, mut started) = (Timetable::new(1), 0, Vec::new());
        timetable.set_plans(plans, 0);
        while now_ns < 86_400 * SECOND_NS {
            match timetable.next(now_ns) {
                Err(wait_ns) => now_ns += wait_ns,
                Ok(Job { plan, point, rate_iops, .. }) => {
                    started.push((now_ns as f64 / 1e9, plan.name(), rate_iops));
                    let mut done = Probe { target: plan.name(), ..probe(0, point, 50.0) };
                    let finding = done.result.as_mut().unwrap();
                    (finding.iops, finding.rate_reached) = (rate_iops.min(fastest) as f64, rate_iops <= fastest);
                    now_ns += plan.runtime_ns;
                    timetable.note(&done, plan.runtime_ns, now_ns);
                    // A reload must not bring the next probe forward.
                    timetable.set_plans(plans, now_ns);
                }
            }
        }
        started
    }

    fn gaps(started: &[(f64, String, u64)]) -> (f64, f64) {
        let gaps = started.windows(2).map(|pair| pair[1].0 - pair[0].0);
        gaps.fold((f64::MAX, 0.0), |(least, most), gap| (least.min(gap), most.max(gap)))
    }

    #[test]
    fn targets_take_turns_and_share_one_percent_of_the_time() {
        let started = day(&["a", "b", "c"].map(|target| plan(target, None)), 300);
        let (least, most) = gaps(&started);
        assert!((500.0..510.0).contains(&least) && (590.0..600.0).contains(&most), "{least} {most}");
        let of_b: Vec<u64> = started.iter().filter(|probe| probe.1 == "b").map(|probe| probe.2).collect();
        assert!(of_b.len().abs_diff(started.len() / 3) <= 1 && of_b.starts_with(&[100, 200, 300, 100]));
    }

    #[test]
    fn an_interval_that_was_asked_for_is_kept_and_a_rate_out_of_reach_is_lowered() {
        let started = day(&[plan("a", Some(100))], 200);
        let (least, most) = gaps(&started);
        assert!((90.0..91.0).contains(&least) && (109.0..110.0).contains(&most), "{least} {most}");
        assert_eq!(started.iter().filter(|probe| probe.2 == 300).count(), 1);
        assert!(day(&[plan("a", Some(100))], 80)[3..].iter().all(|probe| probe.2 == 40));
    }

    #[test]
    fn a_target_that_fails_is_tried_less_and_less() {
        let (mut timetable, mut waits) = (Timetable::new(1), Vec::new());
        timetable.set_plans(&[plan("disk", None)], 0);
        for _ in 0..9 {
            timetable.note(
                &Probe { outcome: ProbeOutcome::Failed, hog_s: 0.0, ..probe(0, ProbePoint::default(), 1.0) },
                0,
                0,
            );
            waits.push((timetable.next(0).err().unwrap() / RETRY_NS).ilog2());
        }
        assert_eq!(waits, [1, 2, 3, 4, 5, 6, 6, 6, 6]);
    }

    #[test]
    fn a_restart_goes_on_from_the_last_probe_and_its_stray_interrupts() {
        let mut timetable = Timetable::new(1);
        timetable.set_plans(&[plan("disk", None)], 0);
        let mut last = probe(0, ProbePoint { bs: 4096, rate_iops: 200 }, 50.0);
        last.result.as_mut().unwrap().interrupt_cpus = vec![0, 5];
        timetable.note(&last, 400 * SECOND_NS, 0);
        let wait_ns = timetable.next(0).err().unwrap();
        let job = timetable.next(wait_ns).ok().unwrap();
        assert!((100..200).contains(&(wait_ns / SECOND_NS)));
        assert_eq!((job.point.rate_iops, job.also), (300, vec![0, 5]));
    }
}
