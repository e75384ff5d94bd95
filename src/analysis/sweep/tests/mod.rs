pub mod advice;
pub mod curves;
pub mod latency;
