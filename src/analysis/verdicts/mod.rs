//! Judgements of one run against a limit or a known truth.

pub mod fs;
pub mod outcome;
pub mod selftest;
#[cfg(test)]
mod tests;
