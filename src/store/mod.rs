//! Saved results, and the daemon's history.

mod destination;
pub mod history;
mod saved;

pub use destination::Destination;
pub use saved::{decode, open};
