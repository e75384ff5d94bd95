mod coverage;
mod ledger;
pub mod runs;
mod writeback;
