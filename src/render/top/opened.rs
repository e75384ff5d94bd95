//! An owner that was opened: its findings, files and threads, in place of the other panels.

use ratatui::layout::Rect;
use ratatui::text::Line;

use super::controls::{Controls, Opened, Subject};
use super::layout::cut_top;
use super::look::{Canvas, FAINT, NOTICE, PLAIN, inside};
use super::owners;
use crate::model::watch::rows::By;
use crate::model::watch::summary::Label;
use crate::render::watch;

/// The tables keep so many rows, however much there is to say.
const TABLE_ROWS: u16 = 4;

fn name(label: &Label) -> String {
    match label {
        Label::Process { pid, .. } => format!("{} {pid}", owners::name(label)),
        _ => owners::name(label),
    }
}

fn findings(opened: &Opened, canvas: &Canvas, width: u16) -> Vec<Line<'static>> {
    let Some(all) = opened.watch.as_ref().and_then(|watch| watch.findings.as_ref()) else {
        return vec![Line::styled(" Findings need the tracer", FAINT)];
    };
    let mut lines = Vec::new();
    for finding in all {
        for (text, style) in [(Some(&finding.message), NOTICE), (finding.cure.as_ref(), PLAIN)] {
            let Some(text) = text.map(|text| canvas.look.text(text)) else { continue };
            let wrapped = textwrap::wrap(&text, usize::from(width - 4));
            lines.extend(wrapped.iter().map(|line| Line::styled(format!(" {line}"), style)));
        }
    }
    if lines.is_empty() {
        lines.push(Line::styled(" No findings", FAINT));
    }
    lines
}

pub fn draw(canvas: &mut Canvas, above: Rect, area: Rect, opened: &Opened, controls: &mut Controls) {
    let lines = findings(opened, canvas, area.width);
    let most_lines = area.height.saturating_sub(4 + TABLE_ROWS).max(1);
    let (head, below) = cut_top(area, most_lines.min(lines.len() as u16));
    let (files, threads) = cut_top(below, (below.height - 2) / 2);
    canvas.frames([above, head, files, threads]);
    let cost = opened.watch.as_ref().and_then(watch::amount).map(|amount| format!(": {amount} of one CPU"));
    let title = format!("{}{}", name(&opened.label), cost.unwrap_or_default());
    canvas.title(head, &title, "");
    canvas.lines(inside(head), lines);
    for (subject, by, panel) in [(Subject::Files, By::File, files), (Subject::Threads, By::Thread, threads)] {
        let is_selected = controls.selected == subject;
        let (table, _) = owners::table(opened.watch.as_ref(), by, "", "None in the last few seconds");
        table.draw(canvas, panel, controls.order(subject), is_selected);
    }
}
