//! Saved results.

mod destination;

pub use destination::Destination;
