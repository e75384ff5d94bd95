//! Draws one of a number of places, evenly or with a skew.

use fastrand::Rng;

use crate::model::shape::Distribution;

/// Odd, and so one-to-one modulo any power of two.
const MIXER: u64 = 0x9e37_79b9_7f4a_7c15;
/// fio sums no more of Zipf's series than this, and the skew on a large disk follows from that.
const MOST_ZIPF_TERMS: u64 = 10_000_000;

enum Law {
    Uniform,
    /// A permutation, computed from a counter. It takes no memory, however large the disk.
    EachOnce {
        counter: u64,
    },
    /// By the method of Gray and others (SIGMOD 1994), which fio uses too.
    Zipf {
        theta: f64,
        zeta: f64,
        second: f64,
        eta: f64,
    },
    Pareto {
        power: f64,
    },
    /// Where each zone's share of the requests ends, and its places.
    Zoned(Vec<(f64, std::ops::Range<u64>)>),
}

pub struct Offsets {
    places: u64,
    law: Law,
    key: u64,
}

/// The sum of the first `count` terms of 1 / n^theta. Beyond the first thousand, an integral is exact to nine digits.
fn zeta(count: u64, theta: f64) -> f64 {
    let summed = count.min(1000);
    let integral = |end: u64| (end as f64 + 0.5).powf(1.0 - theta) / (1.0 - theta);
    (1..=summed).map(|n| (n as f64).powf(-theta)).sum::<f64>() + integral(count) - integral(summed)
}

impl Offsets {
    pub fn new(places: u64, distribution: Option<&Distribution>, each_once: bool, rng: &mut Rng) -> Self {
        let law = match distribution {
            None if each_once => Law::EachOnce { counter: 0 },
            None => Law::Uniform,
            Some(&Distribution::Zipf(theta)) => {
                let (zeta, second) = (zeta(places.min(MOST_ZIPF_TERMS), theta), zeta(2, theta));
                let eta = (1.0 - (2.0 / places as f64).powf(1.0 - theta)) / (1.0 - second / zeta);
                Law::Zipf { theta, zeta, second, eta }
            }
            Some(Distribution::Pareto(share)) => Law::Pareto { power: share.ln() / (1.0 - share).ln() },
            Some(Distribution::Zoned(zones)) => {
                let place = |share: f64| ((share * places as f64).round() as u64).min(places);
                let zones = zones.iter().scan((0.0, 0.0), |(asked, held), zone| {
                    let first = place(*held).min(places - 1);
                    (*asked, *held) = (*asked + zone.0, *held + zone.1);
                    Some((*asked, first..place(*held).max(first + 1)))
                });
                Law::Zoned(zones.collect())
            }
        };
        Self { places, law, key: rng.u64(..) }
    }

    /// The hottest blocks lie all over the file, and not at its start.
    fn scattered(&self, rank: u64) -> u64 {
        rank.wrapping_mul(MIXER).wrapping_add(self.key) % self.places
    }

    #[inline]
    pub fn draw(&mut self, rng: &mut Rng) -> u64 {
        if let Law::Uniform = self.law { rng.u64(..self.places) } else { self.draw_by_law(rng) }
    }

    fn draw_by_law(&mut self, rng: &mut Rng) -> u64 {
        let (places, chance) = (self.places, rng.f64());
        match &mut self.law {
            Law::Uniform => rng.u64(..places),
            Law::EachOnce { counter } => loop {
                let mask = places.next_power_of_two() - 1;
                // Each pass has an order of its own.
                let key = self.key.wrapping_add((*counter & !mask).wrapping_mul(MIXER).rotate_left(32));
                let place = [key, key >> 21, key >> 42].into_iter().fold(*counter, |value, key| {
                    let value = value.wrapping_add(key).wrapping_mul(MIXER) & mask;
                    value ^ value >> (mask.count_ones() / 2 + 1)
                });
                *counter += 1;
                if place < places {
                    break place;
                }
            },
            &mut Law::Zipf { theta, zeta, second, eta } => self.scattered(match chance * zeta {
                ..1.0 => 0,
                mass if mass < second => 1,
                _ => (places as f64 * (eta * chance - eta + 1.0).powf(1.0 / (1.0 - theta))) as u64,
            }),
            &mut Law::Pareto { power } => self.scattered((places as f64 * chance.powf(power)) as u64),
            Law::Zoned(zones) => {
                rng.u64(zones[zones.partition_point(|zone| zone.0 <= chance).min(zones.len() - 1)].1.clone())
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn counts(places: u64, distribution: &str, each_once: bool, draws: u64) -> Vec<u64> {
        let (mut rng, mut counts) = (Rng::with_seed(1), vec![0; places as usize]);
        let mut offsets =
            Offsets::new(places, Distribution::parse(distribution).unwrap().as_ref(), each_once, &mut rng);
        (0..draws).for_each(|_| counts[offsets.draw(&mut rng) as usize] += 1);
        counts
    }

    #[test]
    fn a_map_visits_each_place_once_in_each_pass() {
        for places in [1, 2, 3, 1000, 4096] {
            assert_eq!(counts(places, "random", true, 3 * places), vec![3; places as usize]);
        }
    }

    #[test]
    fn the_hottest_places_get_their_share() {
        let percent = |distribution, hottest: usize| {
            let mut counts = counts(16_384, distribution, false, 400_000);
            counts.sort_unstable_by(|a, b| b.cmp(a));
            (counts[..hottest].iter().sum::<u64>() + 2000) / 4000
        };
        // 1 / zeta(16384, 1.2) is 0.205.
        assert_eq!([percent("zipf:1.2", 1), percent("pareto:0.2", 3277)], [21, 80]);
    }

    #[test]
    fn zones_lie_in_their_order_and_fit_any_file() {
        let counts_of = counts(100, "zoned:50/5:30/15:20/80", false, 100_000);
        assert_eq!([0..5, 5..20, 20..100].map(|zone| (counts_of[zone].iter().sum::<u64>() + 500) / 1000), [50, 30, 20]);
        for distribution in ["zoned:50/0:50/100", "zipf:0.5", "zipf:100", "pareto:0.999999"] {
            assert_eq!([1, 2].map(|places| counts(places, distribution, false, 99).iter().sum::<u64>()), [99; 2]);
        }
    }
}
