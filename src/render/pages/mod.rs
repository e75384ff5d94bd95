//! The documents that have pictures.

mod past;
mod plots;
mod result;
mod status;
mod stretch;
#[cfg(test)]
mod tests;

pub use self::result::build as of_result;
pub use self::status::build as of_status;
pub use self::stretch::build as of_stretch;
