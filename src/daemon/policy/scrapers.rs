//! Which series each reader of the metrics has already seen.

use std::collections::VecDeque;

use crate::model::status::Scraper;

const REMEMBERED: usize = 64;
/// Any reader is taken to come back within so many seconds.
const LONGEST_INTERVAL_S: u64 = 75;

/// Each one's name and the second of its last scrape, the latest first.
#[derive(Default)]
pub struct Scrapers(VecDeque<(String, u64)>);

impl Scrapers {
    /// Notes a scrape in the daemon's `second`. Returns the last second whose new series it may see with their cost.
    pub fn known_until(&mut self, scraper: Scraper, second: u64) -> u64 {
        let Scraper::Client { name, is_prometheus } = scraper else {
            // Nobody knows when the file is read.
            return second.saturating_sub(LONGEST_INTERVAL_S);
        };
        let known = self.0.iter().position(|(own, _)| *own == name).and_then(|at| self.0.remove(at));
        self.0.push_front((name, second));
        self.0.truncate(REMEMBERED);
        match known {
            Some((_, last)) => last,
            // It was there before the daemon started. One that comes later would take all earlier cost for a burst.
            None if is_prometheus && second <= LONGEST_INTERVAL_S => 0,
            None => second,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_scraper_has_its_own_last_scrape() {
        let mut scrapers = Scrapers::default();
        let scrapes = [("prometheus", 10), ("curl", 12), ("prometheus", 25), ("curl", 30), ("prometheus 2", 500)];
        let known = scrapes.map(|(name, second)| {
            let scraper = Scraper::Client { name: name.to_owned(), is_prometheus: name != "curl" };
            scrapers.known_until(scraper, second)
        });
        assert_eq!((known, scrapers.known_until(Scraper::Textfile, 500)), ([0, 12, 10, 12, 500], 425));
    }
}
