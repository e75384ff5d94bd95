//! The daemon's page for a stretch of the past.

use super::past;
use crate::model::status::Lookback;
use crate::render::document::timeline::Link;
use crate::render::document::{Block, Document};
use crate::render::format::PLAIN;
use crate::render::history::spikes;
use crate::render::{findings, flame, warnings, watch};

const ROWS: usize = 10;

pub fn build(Lookback { stretch, wanted, report, around, is_private }: &Lookback) -> Document {
    let mut page = Document::titled(format!("iotoll daemon, {stretch}"));
    page.add(report.watch().map(|found| Block::Verdict(watch::verdict(found))));
    page.warnings(warnings::lines(report, |_| true));
    page.add(past::timeline(around, Some(*stretch)));
    findings::write(&mut page, report, usize::MAX);
    if !is_private {
        let text =
            "Programs and files are not served unless `serve_private` is set. To see them, run this on the host:";
        page.wrapped(PLAIN, text);
        page.line(format!("sudo {}", spikes::command(*stretch, wanted.as_ref(), None)));
    }
    if let Some(found) = report.watch() {
        if *is_private {
            watch::write_culprits(&mut page, found, ROWS);
        }
        watch::write_parts(&mut page, found, ROWS);
        watch::write_notes(&mut page, found);
    }
    page.add(report.points.iter().any(|point| !point.stacks.is_empty()).then(|| Block::Svg(flame::draw(report))));
    page.add(past::list_of_spikes(around));
    let back = Link { address: "./".to_owned(), text: "What I/O costs now".to_owned() };
    page.add([Block::Links(vec![(back, String::new())])]);
    page
}
