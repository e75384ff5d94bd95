//! The documents that have pictures.

mod plots;
mod result;
mod status;

pub use self::result::build as of_result;
pub use self::status::build as of_status;
