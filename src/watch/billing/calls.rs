//! Scales the calls that the bursts met up to the time that they stand for.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::{Bills, Payer, doings_of};
use crate::model::doings::Doings;
use crate::model::watch::cost::{Amount, Cost};
use crate::model::watch::rows::{self, Name};
use crate::trace::{Deed, Errand, Target, Touch};
use crate::watch::classify::{Habit, Place, Shares, Stored};

/// The hooks are never taken to have slowed a CPU's threads by more than this share.
const MOST_SLOWDOWN: f64 = 0.75;

/// With fewer calls in a burst, a thread is hardly slowed.
const FEWEST_TALLIED: u64 = 200;
/// Beyond these ratios of its tally to its bursts, a thread works in spurts, and only the time gives a fair scale.
const STEADY: std::ops::Range<f64> = 0.7..1.4;

/// Calls, syncs, bytes read and bytes written.
type Counts = [f64; 4];

/// The sum over the bursts, with a variance from how they differ. One burst says nothing of that.
fn over_bursts(counts: impl ExactSizeIterator<Item = f64> + Clone, weights: &[f64]) -> Amount {
    let bursts = counts.len() as f64;
    let sum: f64 = counts.clone().sum();
    if bursts < 2.0 {
        return Amount::sample(sum);
    }
    let squares: f64 = counts.zip(weights).map(|(count, weight)| (count - sum * weight).powi(2)).sum();
    Amount(sum, squares * bursts / (bursts - 1.0))
}

/// What one owner asked of one file, in each burst.
struct Asked {
    payer: Payer,
    place: Arc<Stored>,
    bursts: Vec<Counts>,
}

impl Bills<'_> {
    fn places_of_call(&mut self, touch: &Touch) -> Shares {
        let classifier = &mut self.biller.classifier;
        let habit = match (&touch.target, touch.deed) {
            (Target::Unknown, Deed::Close) => Habit::Opens,
            (Target::Unknown, Deed::Open | Deed::LookUp | Deed::Other) => Habit::LooksUp,
            (Target::Unknown, Deed::Unmap | Deed::Sync) => Habit::Maps,
            (target, _) => return vec![(classifier.places.of_target(target), 1.0)],
        };
        let is_possible = |place: &Place| touch.deed != Deed::Sync || *place != Place::Anonymous;
        touch.owner.as_ref().map(|owner| classifier.shares(habit, owner, is_possible)).unwrap_or_default()
    }

    /// Each place, with what was asked of it.
    fn counts_of(&mut self, touch: &Touch) -> Vec<(Place, Counts)> {
        let count = touch.count as f64;
        let bytes = touch.bytes as f64;
        let counts = match touch.deed {
            Deed::Read | Deed::Copy => [count, 0.0, bytes, 0.0],
            Deed::Write => [count, 0.0, 0.0, bytes],
            Deed::Sync => [count, count, 0.0, 0.0],
            _ => [count, 0.0, 0.0, 0.0],
        };
        let places = self.places_of_call(touch).into_iter();
        let mut all = Vec::from_iter(places.map(|(place, share)| (place, counts.map(|count| count * share))));
        if touch.deed == Deed::Copy {
            // A copy is one call.
            let calls = if all.iter().any(|(source, _)| source.is_storage()) { 0.0 } else { count };
            all.push((self.biller.classifier.places.of_target(&touch.destination), [calls, 0.0, 0.0, bytes]));
        }
        all
    }

    /// A busy thread's reads and writes since the burst before, over those in this one. That holds whatever the hooks cost.
    fn scale_by_tally(&self, touch: &Touch) -> Option<f64> {
        let &[first, last] = self.observed.events.tallies.get(&(touch.burst, touch.thread))?;
        let before = self.biller.tallies.get(&(touch.burst - 1, touch.thread))?;
        let in_burst = last.checked_sub(first).filter(|&count| count >= FEWEST_TALLIED)?;
        Some(first.checked_sub(*before)? as f64 / in_burst as f64)
    }

    pub(super) fn faults(&mut self) {
        for touch in self.observed.events.touches.iter().filter(|touch| touch.deed == Deed::Fault) {
            let Place::Storage(place) = self.biller.classifier.places.of_target(&touch.target) else { continue };
            let payer =
                self.biller.payer(&Errand { owner: touch.owner.clone(), ..Errand::default() }, &place, "unknown");
            if payer.is_admitted && touch.bytes > 0 {
                let disks = self.disks_of(&place);
                let count = touch.bytes as f64;
                let faults = Amount(count, count * count / touch.count as f64);
                self.bill(&payer, &place, &disks, doings_of(touch.deed), &Cost { faults, ..Cost::default() });
            }
        }
    }

    pub(super) fn calls(&mut self) {
        let observed = self.observed;
        let bursts_ns: u64 = observed.bursts.iter().map(|burst| burst.length_ns).sum();
        self.seen.counted_ns = observed.bursts.iter().map(|burst| burst.stands_for_ns).sum();
        let tallies = observed.events.tallies.iter();
        self.biller.tallies.extend(tallies.map(|(&touched, &[first, _])| (touched, first)));
        let mut rows = BTreeMap::<(rows::Owner, Option<Name>, Doings), Asked>::new();
        for touch in observed.events.touches.iter().filter(|touch| !matches!(touch.deed, Deed::Fault | Deed::Exit)) {
            let Some(index) = observed.bursts.iter().position(|burst| burst.number == touch.burst) else { continue };
            let burst = &observed.bursts[index];
            let slowdown = observed.burst_costs_ns.get(touch.cpu).map_or(0.0, |ns| ns / bursts_ns as f64);
            let scale = burst.stands_for_ns as f64 / burst.length_ns as f64 / (1.0 - slowdown.min(MOST_SLOWDOWN));
            let is_steady = |exact: &f64| STEADY.contains(&(exact / scale));
            let scale = self.scale_by_tally(touch).filter(is_steady).unwrap_or(scale);
            for (place, counts @ [.., written_bytes]) in self.counts_of(touch) {
                if written_bytes > 0.0 {
                    self.biller.note_writer(&place, touch.deed, touch.owner.as_ref());
                }
                let Place::Storage(place) = place else { continue };
                let payer =
                    self.biller.payer(&Errand { owner: touch.owner.clone(), ..Errand::default() }, &place, "unknown");
                let bursts = vec![Counts::default(); observed.bursts.len()];
                let key = (payer.names.clone(), place.file.clone(), doings_of(touch.deed));
                let row = rows.entry(key).or_insert(Asked { payer, place, bursts });
                row.bursts[index] = std::array::from_fn(|at| row.bursts[index][at] + scale * counts[at]);
            }
        }
        if let Some(newest) = observed.bursts.last() {
            self.biller.tallies.retain(|&(burst, _), _| burst == newest.number);
        }
        let counted_ns = self.seen.counted_ns as f64;
        let weights = Vec::from_iter(observed.bursts.iter().map(|burst| burst.stands_for_ns as f64 / counted_ns));
        for ((.., doings), Asked { payer, place, bursts }) in rows.into_iter().filter(|(_, row)| row.payer.is_admitted)
        {
            let [calls, syncs, asked_read_bytes, asked_written_bytes] =
                std::array::from_fn(|at| over_bursts(bursts.iter().map(|counts| counts[at]), &weights));
            let disks = self.disks_of(&place);
            self.bill(
                &payer,
                &place,
                &disks,
                doings,
                &Cost { calls, syncs, asked_read_bytes, asked_written_bytes, ..Cost::default() },
            );
        }
    }
}
