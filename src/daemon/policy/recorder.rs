//! Cuts the traced seconds into the steps that the history keeps, and finds the spikes among them.

use std::sync::Arc;

use super::usual_cost::UsualCost;
use crate::analysis::watch::rates::sampled_ns;
use crate::analysis::watch::spike;
use crate::model::past::{Machine, STEP_S, Spike, Step};
use crate::model::stretch::Stretch;
use crate::model::watch::Slice;

/// A spike has at least so many expensive seconds, and ends after so many cheap ones in a row.
const FEWEST_HIGH_S: u32 = 2;
const CALM_S: u32 = 3;
/// The start of a spike is kept in short steps.
const SHORT_STEP_S: i64 = 2;
const SHORT_STEPS_FOR_S: i64 = 60;
/// A cost that stays for so long is the usual one.
const LONGEST_SPIKE_S: i64 = 300;
/// Only so much of a spike counts as a rise, or one long spike would hide the next ones.
const RISE_S: u32 = 10;
/// If the clock is further from where the last second ended, it was set, or the daemon stood still.
const JITTER_S: i64 = 2;

/// A spike, or what may become one.
struct Rise {
    since_s: i64,
    usual_cores: f64,
    /// It lasts while the cost is above this.
    calm_cores: f64,
    high_s: u32,
    calm_s: u32,
    /// Of its closed steps.
    seen: Slice,
    /// As it was when findings were last looked for.
    explained: Option<Spike>,
}

impl Rise {
    /// Findings are looked for again only once it has lasted half as long again, or has another owner.
    fn describe(&mut self, until_s: i64) -> Spike {
        let mut spike = spike::describe(&self.seen, Stretch { since_s: self.since_s, until_s }, self.usual_cores);
        let still_holds = |earlier: &&Spike| {
            let has_same_owner = earlier.program == spike.program && earlier.cgroup == spike.cgroup;
            has_same_owner && 2 * spike.stretch.length_s() < 3 * earlier.stretch.length_s()
        };
        if let Some(earlier) = self.explained.as_ref().filter(still_holds) {
            spike.finding = earlier.finding.clone();
        } else {
            spike.finding = spike::first_finding(&self.seen);
            self.explained = Some(spike.clone());
        }
        spike
    }

    /// Otherwise the next seconds decide whether the open step is a part of a spike.
    fn is_spike_now(&self) -> bool {
        self.high_s >= FEWEST_HIGH_S && self.calm_s == 0
    }
}

#[derive(Default)]
pub struct Recorder {
    machine: Arc<Machine>,
    usual: UsualCost,
    rise: Option<Rise>,
    /// Where the open step lies, and what it holds.
    open: Stretch,
    seen: Slice,
    closed: Vec<Step>,
}

impl Recorder {
    pub fn new(machine: Machine) -> Self {
        Self { machine: machine.into(), ..Self::default() }
    }

    pub fn is_in_a_spike(&self) -> bool {
        self.rise.is_some()
    }

    /// Ends the open step early.
    pub fn close(&mut self) {
        if self.seen.length_ns == 0 || self.open.length_s() <= 0 {
            return;
        }
        let stretch = self.open;
        self.open.since_s = stretch.until_s;
        let seen = std::mem::take(&mut self.seen);
        let spike = self.rise.as_mut().filter(|rise| rise.is_spike_now()).map(|rise| {
            rise.seen.add(&seen);
            rise.describe(stretch.until_s)
        });
        self.closed.push(Step { stretch, machine: self.machine.clone(), seen, spike });
    }

    /// Those that were closed since this was last called.
    pub fn take_steps(&mut self) -> Vec<Step> {
        std::mem::take(&mut self.closed)
    }

    /// Closes the open step where a spike begins or ends.
    fn judge(&mut self, seen: &Slice, was_probed: bool) {
        let cores = sampled_ns(seen.total.cpu(), seen.period_ns).times(1.0 / seen.length_ns as f64);
        let Some(rise) = &mut self.rise else {
            match self.usual.limit() {
                // The daemon's own reads are neither usual nor a spike.
                _ if was_probed => {}
                Some(limit) if cores.low > limit => {
                    self.close();
                    self.rise = Some(Rise {
                        since_s: self.open.since_s,
                        usual_cores: self.usual.cores,
                        calm_cores: (self.usual.cores + limit) / 2.0,
                        high_s: 1,
                        calm_s: 0,
                        seen: Slice::default(),
                        explained: None,
                    });
                    self.usual.note_rise(cores.value);
                }
                _ => self.usual.note_usual(cores.value),
            }
            return;
        };
        if rise.high_s < RISE_S {
            self.usual.note_rise(cores.value);
        }
        if self.open.until_s - rise.since_s >= LONGEST_SPIKE_S {
            self.close();
            self.rise = None;
            self.usual = UsualCost::default();
        } else if cores.value > rise.calm_cores {
            rise.high_s += 1;
            rise.calm_s = 0;
        } else {
            if rise.is_spike_now() {
                self.close();
            }
            self.rise.take_if(|rise| {
                rise.calm_s += 1;
                rise.high_s < FEWEST_HIGH_S || rise.calm_s >= CALM_S
            });
        }
    }

    fn is_due(&self) -> bool {
        match &self.rise {
            Some(rise) if !rise.is_spike_now() => false,
            Some(rise) if self.open.since_s - rise.since_s < SHORT_STEPS_FOR_S => self.open.length_s() >= SHORT_STEP_S,
            _ => self.open.since_s / STEP_S != self.open.until_s / STEP_S,
        }
    }

    /// Takes in the second that ended at `time_s`.
    pub fn take_in(&mut self, seen: &Slice, was_probed: bool, time_s: i64) {
        // The time in which the tracer failed becomes a gap.
        if seen.length_ns == 0 {
            return;
        }
        let since_s = time_s - (seen.length_ns as f64 / 1e9).round() as i64;
        if (since_s - self.open.until_s).abs() > JITTER_S {
            self.close();
            self.rise = None;
            self.open = Stretch { since_s, until_s: since_s };
        }
        self.judge(seen, was_probed);
        self.seen.add(seen);
        self.open.until_s = self.open.until_s.max(time_s);
        if self.is_due() {
            self.close();
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;
    use crate::model::units::SECOND_NS;
    use crate::model::watch::cost::{Amount, Cost};
    use crate::model::watch::rows::Key;

    const START_S: i64 = 1_000_000;

    /// Each second is sampled 200 times on two CPUs.
    fn record(seconds: i64, is_probed: bool, cores: impl Fn(i64) -> f64) -> Vec<Step> {
        let mut recorder = Recorder::default();
        let mut rng = fastrand::Rng::with_seed(1);
        for second in 0..seconds {
            let samples = (0..200).filter(|_| rng.f64() < cores(second) / 2.0).count() as f64;
            let mut seen = Slice { length_ns: SECOND_NS, period_ns: 10_000_000, ..Slice::default() };
            seen.bill(Key::default(), &Cost { own: Amount(samples * 1e7, samples * 1e14), ..Cost::default() });
            recorder.take_in(&seen, is_probed && second >= 60, START_S + second + 1);
        }
        recorder.close();
        recorder.take_steps()
    }

    fn spikes(steps: &[Step]) -> Vec<(i64, i64)> {
        let stretches = steps.iter().filter_map(|step| Some(step.spike.as_ref()?.stretch));
        Vec::from_iter(BTreeMap::from_iter(stretches.map(|own| (own.since_s - START_S, own.until_s - START_S))))
    }

    #[test]
    fn a_spike_has_short_steps_of_its_own_and_a_lull_does_not_split_it() {
        let steps = record(100, false, |second| if (63..83).contains(&second) && second != 70 { 1.0 } else { 0.02 });
        assert_eq!(spikes(&steps), [(63, 83)]);
        let ends = Vec::from_iter(steps.iter().map(|step| step.stretch.until_s - START_S));
        assert_eq!(ends, [10, 20, 30, 40, 50, 60, 63, 65, 67, 69, 70, 72, 74, 76, 78, 80, 82, 83, 90, 100]);
        assert!(steps.iter().all(|step| step.seen.length_ns == step.stretch.length_s() as u64 * SECOND_NS));
    }

    #[test]
    fn noise_a_single_second_and_a_probe_are_no_spike() {
        for cores in [0.0, 0.05, 0.2, 1.0] {
            assert_eq!(spikes(&record(7200, false, |_| cores)), [], "{cores}");
        }
        assert_eq!(spikes(&record(100, false, |second| if second == 63 { 1.5 } else { 0.0 })), []);
        assert_eq!(spikes(&record(100, true, |second| if second >= 63 { 1.0 } else { 0.0 })), []);
    }

    #[test]
    fn a_lasting_cost_and_regular_bursts_become_usual() {
        let cores = |second| match second {
            ..60 => 0.0,
            1000..1020 => 1.8,
            _ => 0.6,
        };
        assert_eq!(spikes(&record(1200, false, cores)), [(60, 360), (1000, 1020)]);
        let found = spikes(&record(7200, false, |second| if second % 30 >= 25 { 0.5 } else { 0.0 }));
        assert!(found[0] == (25, 30) && found.iter().all(|&(since_s, _)| since_s < 3600), "{found:?}");
    }

    #[test]
    fn no_step_spans_a_change_of_the_clock() {
        let mut recorder = Recorder::default();
        for time_s in [1001, 1002, 1002, 1004, 5001, 5002, 301] {
            recorder.take_in(&Slice { length_ns: SECOND_NS, ..Slice::default() }, false, time_s);
        }
        recorder.close();
        let steps = recorder.take_steps().into_iter().map(|step| (step.stretch.since_s, step.stretch.until_s));
        assert_eq!(Vec::from_iter(steps), [(1000, 1004), (5000, 5002), (300, 301)]);
    }
}
