//! What the server needs of the daemon.

use std::time::Duration;

use crate::model::past::Wanted;
use crate::model::status::{History, Latest, Lookback, Scraper};
use crate::model::stretch::Stretch;

pub trait Source: Send + Sync {
    fn latest(&self) -> Latest;
    /// As `latest`, but a counter that is new to this scraper has yet to rise.
    fn scrape(&self, scraper: Scraper) -> Latest;
    fn answers_to(&self, host: &str) -> bool;
    fn sample_age(&self) -> Duration;
    /// The last hour and the last week. This may block.
    fn history(&self) -> Result<[History; 2], String>;
    /// The outer error is a failure to read, and the inner one says what was not kept. This may block.
    fn look_back(&self, stretch: Stretch, wanted: Option<Wanted>) -> Result<Result<Lookback, String>, String>;
}
