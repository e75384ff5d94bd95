//! Watches the I/O that is already running, for `watch`, `top` and the daemon: by tracing, or else from counters.

mod billing;
mod classify;
mod counted;
mod disks;
mod entry_exit;
mod feed;
mod filter;
mod pace;
mod pricing;
mod source;
mod steal;
#[cfg(test)]
mod tests;
mod traced;

pub use self::classify::{Classifier, Place};
pub use self::feed::Feed;
pub use self::filter::Filter;
pub use self::pace::Pace;
