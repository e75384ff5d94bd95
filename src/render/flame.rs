//! Traced stacks as a flame graph, coloured by layer, and in folded form. The graph has no script, so that it can
//! stand in a page that allows none.

use std::io::{self, Write};

use maud::{Markup, html};
use strum::VariantArray;

use super::format::{clean, cut_with};
use super::palette::{Category, NO_LAYER};
use crate::model::layers::{KernelLayer, Rule};
use crate::model::report::Report;
use crate::model::stacks;

const WIDTH: f64 = 1200.0;
const ROW: f64 = 17.0;
const HEADING: f64 = 48.0;
/// Of the monospace font.
const CHARACTER: f64 = 6.7;
const NARROWEST: f64 = 0.4;
const DEEPEST: usize = 128;
/// The first frame of every stack, by which iotoll knows its own files.
const ROOT: &str = "iotoll";
const FINDING: &str = "finding: ";

fn colour(layer: Option<KernelLayer>) -> &'static str {
    layer.map_or(NO_LAYER, |layer| Category::Layer(layer).colour())
}

struct Stack {
    frames: Vec<String>,
    /// How many of them name the run, the point and the thread.
    names: usize,
    ns: u64,
}

/// If `is_by_finding`, the stacks of each finding stand on a frame with its code.
fn stacks(report: &Report, is_by_finding: bool) -> Vec<Stack> {
    let findings = report.findings().filter(|_| is_by_finding).unwrap_or_default();
    let mut all = Vec::new();
    for (index, point) in report.points.iter().enumerate() {
        let findings = findings.iter().filter(|it| it.point.unwrap_or(0) == index);
        let above = Vec::from_iter(
            [ROOT.to_owned()].into_iter().chain((report.points.len() > 1).then(|| clean(&stacks::frame(&point.name)))),
        );
        for (stack, &ns) in point.stacks.0.iter().filter(|&(_, &ns)| ns > 0) {
            let finding = findings.clone().find(|finding| finding.stacks.contains(stack));
            let above = Vec::from_iter(above.iter().cloned().chain(finding.map(|it| format!("{FINDING}{}", it.code))));
            let frames = Vec::from_iter(above.iter().cloned().chain(stack.split(';').take(DEEPEST).map(clean)));
            all.push(Stack {
                names: above.len() + usize::from(stacks::root(&frames[above.len()]).is_none()),
                frames,
                ns,
            });
        }
    }
    all.sort_by(|a, b| a.frames.cmp(&b.frames));
    all
}

struct Frame<'a> {
    name: &'a str,
    depth: usize,
    start_ns: u64,
    ns: u64,
    layer: Option<KernelLayer>,
}

/// Adds the frames at `depth` and above, of stacks that agree below it. `rules` are those of the frames below.
fn lay_out<'a>(
    stacks: &'a [Stack],
    depth: usize,
    mut start_ns: u64,
    least_ns: f64,
    rules: &[Option<Rule>],
    out: &mut Vec<Frame<'a>>,
) {
    for alike in stacks.chunk_by(|a, b| a.frames.get(depth) == b.frames.get(depth)) {
        let ns: u64 = alike.iter().map(|stack| stack.ns).sum();
        if let Some(name) = alike[0].frames.get(depth).filter(|_| ns as f64 >= least_ns) {
            let rules = Vec::from_iter(
                (depth >= alike[0].names).then(|| Rule::of(name)).into_iter().chain(rules.iter().copied()),
            );
            let layer = (!rules.is_empty()).then(|| KernelLayer::of_stack(rules.iter().copied()));
            out.push(Frame { name, depth, start_ns, ns, layer });
            lay_out(alike, depth + 1, start_ns, least_ns, &rules, out);
        }
        start_ns += ns;
    }
}

fn label(name: &str, width: f64) -> String {
    match ((width - 4.0) / CHARACTER) as usize {
        ..3 => String::new(),
        room => cut_with("…", name, room),
    }
}

pub fn draw(report: &Report) -> Markup {
    let (stacks, mut frames) = (stacks(report, true), Vec::new());
    let all_ns = stacks.iter().map(|stack| stack.ns).sum::<u64>().max(1) as f64;
    lay_out(&stacks, 0, 0, all_ns * NARROWEST / WIDTH, &[], &mut frames);
    let height = HEADING + ROW * frames.iter().map(|frame| frame.depth + 1).max().unwrap_or(0) as f64;
    let at = |ns: u64| (ns as f64 / all_ns * WIDTH * 10.0).round() / 10.0;
    let title = format!("iotoll {}: CPU time by kernel stack", report.kind);
    html! {
        svg.flame xmlns="http://www.w3.org/2000/svg" viewBox={ "0 0 " (WIDTH) " " (height) } font-family="monospace" font-size="11" role="img" {
            title { (title) }
            rect width=(WIDTH) height=(height) fill="#fff" {}
            text x="4" y="15" font-size="13" { (title) @if frames.is_empty() { " (nothing was sampled)" } }
            @for (index, &layer) in KernelLayer::VARIANTS.iter().enumerate() {
                rect x=(4 + 98 * index) y="25" width="12" height="12" fill=(colour(Some(layer))) {}
                text x=(20 + 98 * index) y="35" { (layer) }
            }
            @for frame in &frames { g {
                @let (x, y, width) = (at(frame.start_ns), height - ROW * (frame.depth + 1) as f64, at(frame.ns));
                @let (outline, thickness) = if frame.name.starts_with(FINDING) { ("#000", "1.5") } else { ("#fff", "0.3") };
                title {
                    (frame.name) (format!(": {:.1}%, {:.1} ms", 100.0 * frame.ns as f64 / all_ns, frame.ns as f64 / 1e6))
                    @if let Some(layer) = frame.layer { ", " (layer) }
                }
                rect x=(x) y=(y) width=(width) height=(ROW - 1.0) fill=(colour(frame.layer)) stroke=(outline) stroke-width=(thickness) {}
                text x=(format!("{:.1}", x + 3.0)) y=(y + 12.0) { (label(frame.name, width)) }
            } }
        }
    }
}

/// A line for each stack, with its time in microseconds.
pub fn write_folded(out: &mut dyn Write, report: &Report) -> io::Result<()> {
    let mut lasting = stacks(report, false).into_iter().filter(|stack| stack.ns >= 500);
    lasting.try_for_each(|stack| writeln!(out, "{} {}", stack.frames.join(";"), (stack.ns + 500) / 1000))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::analysis::{analyse, tests::mixed};
    use crate::measure::sim::World;

    #[test]
    fn frames_have_their_width_and_layer_and_names_stay_text() {
        let mut report = analyse(&World::with(mixed()).record(0));
        let stacks = [
            ("<b>&\u{1};vfs_read;filemap_read;memcpy", 3000),
            ("ext4_fan;[user]", 1000),
            ("[softirq];bio_endio", 4000),
        ];
        report.points[0].stacks.0 = stacks.map(|(stack, ns)| (stack.to_owned(), ns)).into();
        let svg = draw(&report).into_string();
        for title in [
            "&lt;b&gt;&amp;?: 37.5%, 0.0 ms<",
            "memcpy: 37.5%, 0.0 ms, page_cache<",
            "ext4_fan: 12.5%, 0.0 ms<",
            "bio_endio: 50.0%, 0.0 ms, softirq<",
        ] {
            assert!(svg.contains(title), "{title} in {svg}");
        }
        assert!(svg.contains(r#"<rect x="450" y="82" width="600""#) && !svg.contains("<b>"), "{svg}");
        let mut folded = Vec::new();
        write_folded(&mut folded, &report).unwrap();
        let lines =
            "iotoll;<b>&?;vfs_read;filemap_read;memcpy 3\niotoll;[softirq];bio_endio 4\niotoll;ext4_fan;[user] 1\n";
        assert_eq!(String::from_utf8(folded).unwrap(), lines);
    }
}
