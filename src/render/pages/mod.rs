//! The documents that have pictures.

mod plots;
mod result;
mod status;
#[cfg(test)]
mod tests;

pub use self::result::build as of_result;
pub use self::status::build as of_status;
