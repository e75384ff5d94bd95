pub mod curves;
pub mod latency;
