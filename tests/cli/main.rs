//! The binary on the real machine. These tests check counts and identities, never times or costs.

mod bad_input;
mod cgroups;
mod daemon;
mod formats;
mod fs;
mod job;
mod lifecycle;
mod limits;
mod manual;
mod measure;
mod outputs;
mod released;
mod repeats;
mod run;
mod saved;
mod schema;
mod setups;
mod skipping;
mod stalls;
mod support;
mod sweep;
mod top;
mod trace;
mod versus;
mod watch;
