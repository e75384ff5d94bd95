//! From a report to what users see. Text carries ANSI styles, which the output stream drops where they do not belong.

mod bar;
mod brief;
pub mod compare;
pub mod csv;
pub mod doctor;
pub mod document;
mod findings;
pub mod flame;
mod format;
mod fs;
mod headline;
pub mod history;
pub mod job;
pub mod json;
mod latency;
mod layers;
mod ledger;
mod measure;
pub mod metrics;
pub mod pages;
mod palette;
mod parts;
pub mod progress;
mod recalled;
mod result;
mod run;
#[cfg(test)]
mod schema;
mod selftest;
mod settings;
mod sweep;
mod target;
#[cfg(test)]
mod tests;
pub mod top;
mod versus;
pub mod warnings;
mod watch;

pub use self::format::clean;
pub use self::result::text;

/// One cleaned and wrapped paragraph.
pub fn paragraph(text: &str) -> String {
    let mut page = document::Document::default();
    page.wrapped(format::PLAIN, text);
    page.text()
}
