//! What the daemon's probes found.

pub mod finding;
mod price;
