mod coverage;
mod ledger;
pub mod runs;
mod slow;
mod writeback;
