//! The top panel: systat's figures, ruler and bar, and under them what the hogs have measured.

use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::{Line, Span};

use super::look::{Canvas, FAINT, Look, NOTICE, STRONG, bar, colour_of, inside};
use super::scene::Scene;
use crate::model::activity::LiveLoad;
use crate::model::units::show_size;
use crate::render::bar::{Bar, figures, toll_parts};
use crate::render::format::count;
use crate::render::headline;

/// Beside the ruler: its last tick, a gap, and "100% = 1024 CPUs".
const CAPTION: usize = 18;

fn ruler(cells: usize, cpus: usize) -> Line<'static> {
    let ticks = format!("|{}", " ".repeat(cells / 10 - 1)).repeat(10);
    let scale = if cpus > 0 { format!(" 100% = {}", count(cpus, "CPU")) } else { String::new() };
    Line::from_iter([Span::raw(ticks + "|"), Span::styled(scale, FAINT)])
}

fn captioned(percents: &[(char, f64)], cells: usize, caption: &str) -> Line<'static> {
    Line::from_iter(bar(percents, cells).into_iter().chain([format!("  {caption}").into()]))
}

/// Each figure has the colour of its part of the bar, and so is its legend.
fn coloured_figures(scene: &Scene) -> Line<'static> {
    let Some(split) = &scene.latest.activity.cpu else {
        return if scene.history.is_empty() { "Waiting for the first interval" } else { "no CPU times" }.into();
    };
    let names = [("Sys", '='), ("Intr", '+'), ("User", '>'), ("Nice", '-'), ("Stl", '#')];
    let mut line = Line::from_iter(figures(split).split_inclusive(' ').map(|word| {
        let part = names.iter().find(|(name, _)| word.trim_end().ends_with(name));
        Span::styled(word.to_owned(), part.map_or(Style::new(), |&(_, symbol)| colour_of(symbol).into()))
    }));
    if scene.latest.hogs_percent > 0.0 {
        line.push_span(Span::styled(format!("  {:.0}% hogs, in Idle", scene.latest.hogs_percent), FAINT));
    }
    line
}

fn toll_lines(scene: &Scene, look: Look, cells: usize, area: Rect) -> Vec<Line<'static>> {
    let (Some(experiment), width) = (&scene.experiment, usize::from(area.width - 2)) else { return Vec::new() };
    let Some((point, toll)) = scene.toll().filter(|(point, _)| point.rounds >= 2) else {
        let waiting = ["", "", "True overhead: waiting for two complete rounds"].map(Line::from);
        return if experiment.reads && experiment.hogs { waiting.into() } else { Vec::new() };
    };
    let cpus = point.involved_cpus.len();
    // A bar has no margin, so it would state an unresolved figure with confidence.
    let is_resolved = toll.headline().is_some_and(|cores| cores.is_positive());
    let parts = Vec::from_iter(toll_parts(toll, cpus).into_iter().filter(|_| is_resolved));
    let answer = format!("True overhead: {}, {}", headline::short(point, toll), count(point.rounds, "round"));
    let mut answer = Line::from(Span::styled(look.fit(&answer, width), STRONG));
    let drawn = parts.iter().filter(|&&(.., percent)| percent > 0.0);
    let legend =
        Line::from_iter(drawn.map(|&(symbol, name, _)| Span::styled(format!("  {symbol} {name}"), colour_of(symbol))));
    if answer.width() + legend.width() <= width {
        answer.extend(legend);
    }
    // On a large machine these bars cover only the CPUs that the reads involve, so they need a ruler of their own.
    let mut lines = Vec::from_iter((cpus != scene.latest.activity.cpus.len()).then(|| ruler(cells, cpus)));
    lines.extend([
        match toll.shown {
            Some(cores) => captioned(&[('=', cores.value * 100.0 / cpus as f64)], cells, "what top shows"),
            None => captioned(&[], cells, "what top shows: ?"),
        },
        captioned(
            &Vec::from_iter(parts.iter().map(|&(symbol, _, percent)| (symbol, percent))),
            cells,
            if is_resolved { "true" } else { "true: ?" },
        ),
        answer,
    ]);
    if let Some(warning) = &experiment.warning {
        let (text, most) = (look.text(&format!("! {warning}")), if area.height >= 30 { 2 } else { 1 });
        let wrapped = textwrap::wrap(&text, width);
        let (whole, rest) = wrapped.split_at(wrapped.len().min(most) - 1);
        let texts = whole.iter().map(|line| line.to_string()).chain([look.fit(&rest.join(" "), width)]);
        lines.extend(texts.map(|text| Line::styled(text, NOTICE)));
    }
    lines
}

/// The first finding; and its cure, where the screen has room.
fn finding_lines(scene: &Scene, look: Look, area: Rect) -> Vec<Line<'static>> {
    let width = usize::from(area.width - 2);
    let findings = scene.latest.activity.watch.iter().flat_map(|watch| watch.findings.iter().flatten());
    let Some(finding) = findings.min_by_key(|finding| finding.cure.is_none()) else { return Vec::new() };
    let mut lines = Vec::new();
    for (label, text, style) in [("Why", Some(&finding.message), NOTICE), ("Cure", finding.cure.as_ref(), Style::new())]
    {
        let Some(text) = text.filter(|_| lines.is_empty() || area.height >= 30) else { break };
        let text = look.text(&format!("{label}: {text}"));
        let wrapped = textwrap::wrap(&text, width);
        lines.push(Line::styled(wrapped[0].to_string(), style));
        if wrapped.len() > 1 {
            lines.push(Line::styled(look.fit(&wrapped[1..].join(" "), width), style));
        }
    }
    lines
}

/// What the panel holds on a screen of this `area`.
pub fn lines(scene: &Scene, look: Look, area: Rect) -> Vec<Line<'static>> {
    let (activity, cells) = (&scene.latest.activity, (usize::from(area.width - 2) - CAPTION) / 10 * 10);
    let segments = Vec::from_iter(activity.cpu.iter().flat_map(Bar::segments));
    let mut lines = vec![coloured_figures(scene), ruler(cells, activity.cpus.len()), bar(&segments, cells).into()];
    lines.extend(toll_lines(scene, look, cells, area));
    // The smallest screen has no room for both.
    if scene.experiment.is_none() {
        lines.extend(finding_lines(scene, look, area));
    }
    lines
}

pub fn draw(canvas: &mut Canvas, panel: Rect, scene: &Scene, paused: bool, lines: Vec<Line>) {
    let state = |on: bool| if on { "ON" } else { "off" };
    let experiment = scene.experiment.as_ref().map_or(String::new(), |LiveLoad { workload, reads, hogs, .. }| {
        let (bs, depth) = (show_size(workload.bs), workload.iodepth);
        format!("  reads {}  hogs {}  {bs} depth {depth}  {}", state(*reads), state(*hogs), workload.target)
    });
    canvas.title(panel, &format!("iotoll top{}{experiment}", if paused { "  PAUSED" } else { "" }), "");
    canvas.lines(inside(panel), lines);
}
