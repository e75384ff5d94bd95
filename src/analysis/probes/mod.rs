//! The prices that the daemon keeps of each disk.

pub mod disk_model;
pub mod finding;
mod price;
