//! A bar for each CPU, or a heat map where those do not fit.

use ratatui::layout::Rect;
use ratatui::text::{Line, Span};

use super::look::{Canvas, FAINT, Look, bar, colour_of, inside};
use crate::model::Cpu;
use crate::model::activity::Activity;
use crate::model::report::CpuSplit;
use crate::render::bar::Bar;
use crate::render::format::count;

/// A CPU's number and its percentage, around its bar.
const LABELS: usize = 11;
const SHORTEST_BAR: usize = 8;
/// The number of the first CPU in a row of the heat map.
const ROW_LABEL: usize = 5;

type Load = (Cpu, Option<CpuSplit>);

fn busy(split: &CpuSplit) -> f64 {
    (100.0 - split.idle).max(0.0)
}

fn meter(&(cpu, split): &Load, width: usize) -> impl Iterator<Item = Span<'static>> {
    let segments = Vec::from_iter(split.iter().flat_map(Bar::segments));
    let percent = split.map_or("?".to_owned(), |split| format!("{:.0}%", busy(&split)));
    let (open, close) = (Span::styled(format!("{cpu:>3} ["), FAINT), Span::styled("]", FAINT));
    [open].into_iter().chain(bar(&segments, width - LABELS)).chain([close, format!("{percent:>4} ").into()])
}

/// The busiest of `cpus`. Its shade says how busy that is, and its colour with what most.
fn heat(cpus: &[Load], width: usize, look: Look) -> Span<'static> {
    let Some(split) = cpus.iter().filter_map(|(_, split)| *split).max_by(|a, b| busy(a).total_cmp(&busy(b))) else {
        return Span::styled("?".repeat(width), FAINT);
    };
    let level = [5.0, 25.0, 50.0, 75.0].into_iter().filter(|&least| busy(&split) >= least).count();
    let shade = look.either(["·", "░", "▒", "▓", "█"], [".", ":", "o", "O", "@"])[level].repeat(width);
    let largest = Bar::segments(&split).into_iter().max_by(|a, b| a.1.total_cmp(&b.1)).filter(|_| level > 0);
    Span::styled(shade, largest.map_or(FAINT, |(symbol, _)| colour_of(symbol).into()))
}

pub fn draw(canvas: &mut Canvas, panel: Rect, activity: &Activity) {
    let (area, look) = (inside(panel), canvas.look);
    let (width, rows) = (usize::from(area.width), usize::from(area.height));
    let all = Vec::from_iter(activity.cpus.iter().map(|(&cpu, &split)| (cpu, split)));
    let across = all.len().div_ceil(rows).max(1);
    if width / across >= LABELS + SHORTEST_BAR {
        canvas.title(panel, "CPUs", "");
        let line = |row: &[Load]| row.iter().flat_map(|load| meter(load, width / across)).collect();
        return canvas.lines(area, all.chunks(across).map(line));
    }
    // Rows hold a multiple of eight cells, so that a CPU can be found by counting.
    let room = width - ROW_LABEL;
    let group = all.len().div_ceil(rows * (room / 8 * 8));
    let across = all.len().div_ceil(group * rows).next_multiple_of(8);
    let name = count(all.len(), "CPU");
    let title = if group > 1 { format!("{name}, max of {group}") } else { name };
    canvas.title(panel, &title, look.either("0 ·░▒▓█ 100%", "0 .:oO@ 100%"));
    let line = |row: &[Load]| {
        let cells = row.chunks(group).map(|cpus| heat(cpus, room / across, look));
        Line::from_iter([Span::styled(format!("{:>4} ", row[0].0), FAINT)].into_iter().chain(cells))
    };
    canvas.lines(area, all.chunks(across * group).map(line));
}
