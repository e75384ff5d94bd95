//! What a load cost, and where the cost went.

pub mod basis;
pub mod idle;
pub mod ledger;
mod named_threads;
pub mod precision;
mod shown;
#[cfg(test)]
pub mod tests;
pub mod work;
