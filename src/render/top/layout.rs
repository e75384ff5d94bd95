//! Where each panel goes. That depends on the terminal and the hardware, and not on the load, so that nothing jumps.

use ratatui::layout::Rect;

/// From these widths on there is a third graph, and the owners stand beside the other tables.
const THREE_GRAPHS: u16 = 120;
const TWO_COLUMNS: u16 = 160;
/// A legend, and the two ends of an axis.
const FEWEST_GRAPH_ROWS: u16 = 3;

/// The rows that three of the panels could fill.
pub struct Needs {
    pub bars: usize,
    pub cpus: usize,
    pub disks: usize,
}

/// Each includes its frame, and shares an edge with its neighbours.
pub struct Panels {
    pub systat: Rect,
    pub cost: Rect,
    pub throughput: Rect,
    pub history: Option<Rect>,
    pub cpus: Rect,
    pub interrupts: Rect,
    pub disks: Rect,
    pub owners: Rect,
    /// All that lies below the first panel, which an opened owner takes.
    pub body: Rect,
    pub keys: Rect,
}

/// A panel with `rows` inside it, and what lies below.
pub fn cut_top(area: Rect, rows: u16) -> (Rect, Rect) {
    (Rect { height: rows + 2, ..area }, Rect { y: area.y + rows + 1, height: area.height - rows - 1, ..area })
}

/// The first of `parts` equal panels, and what lies to its right.
fn cut_left(area: Rect, parts: u16) -> (Rect, Rect) {
    let step = (area.width - 1) / parts;
    (Rect { width: step + 1, ..area }, Rect { x: area.x + step, width: area.width - step, ..area })
}

/// The rows inside `panels` that are stacked in `area`.
fn rows_in(area: Rect, panels: u16) -> u16 {
    area.height - panels - 1
}

fn up_to(wanted: usize, most: u16) -> u16 {
    wanted.min(most.into()).max(1) as u16
}

impl Panels {
    /// `area` is at least 80 × 24.
    pub fn new(area: Rect, needs: &Needs) -> Self {
        let keys = Rect { y: area.bottom() - 1, height: 1, ..area };
        let (systat, body) = cut_top(Rect { height: area.height - 1, ..area }, needs.bars as u16);
        let is_wide = area.width >= TWO_COLUMNS;
        // Where the panels are stacked, the owners get about half of the rows.
        let graph_rows =
            if is_wide { rows_in(body, 2) / 2 } else { (rows_in(body, 4) * 3 / 10).max(FEWEST_GRAPH_ROWS) };
        let (graphs, rest) = cut_top(body, graph_rows);
        let has_history = area.width >= THREE_GRAPHS;
        let (cost, graphs) = cut_left(graphs, if has_history { 3 } else { 2 });
        let (throughput, history) = cut_left(graphs, if has_history { 2 } else { 1 });
        let (cpus, interrupts, disks, owners);
        if is_wide {
            let (left, below);
            (left, owners) = cut_left(rest, 2);
            (cpus, below) = cut_top(left, up_to(needs.cpus, rows_in(left, 3) / 2));
            (disks, interrupts) = cut_top(below, up_to(needs.disks, rows_in(below, 2) / 2));
        } else {
            let rows = rows_in(rest, 3);
            let (middle, below) = cut_top(rest, (rows / 4).max(1));
            (cpus, interrupts) = cut_left(middle, 2);
            (disks, owners) = cut_top(below, up_to(needs.disks, rows_in(below, 2) / 4));
        }
        Self {
            systat,
            cost,
            throughput,
            history: has_history.then_some(history),
            cpus,
            interrupts,
            disks,
            owners,
            body,
            keys,
        }
    }

    pub fn all(&self) -> impl Iterator<Item = Rect> {
        let always = [self.systat, self.cost, self.throughput, self.cpus, self.interrupts, self.disks, self.owners];
        always.into_iter().chain(self.history)
    }
}
