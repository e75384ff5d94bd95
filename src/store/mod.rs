//! Saved results, and the daemon's history.

mod destination;
pub mod history;
mod occupant;
mod saved;

pub use destination::Destination;
pub use occupant::Form;
#[cfg(test)]
pub use saved::parse;
pub use saved::{decode, open};
