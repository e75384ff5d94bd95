//! Saved results.

mod destination;
mod saved;

pub use destination::Destination;
pub use saved::open;
