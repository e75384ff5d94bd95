//! The screen of `iotoll top`, and its plain form. Both are ASCII.

mod panels;

use super::bar::{self, Bar, RULER};
use super::format::{STRONG, WARNING, count, paint};
use super::ledger::verdict;
use crate::model::units::show_size;
use crate::model::{Activity, Experiment, View};

const HELP: [&str; 14] = [
    "q, Ctrl-C   quit",
    "p, space    pause the display; sampling goes on",
    "?           this help",
    "",
    "With a TARGET:",
    "r           start or stop the reads",
    "h           start or stop the hogs. With both on, reads alternate with quiet",
    "            windows, and the true toll appears",
    "b, B        halve or double the block size",
    "d, D        halve or double the depth",
    "s           save the result so far",
    "",
    "Bars: = Sys, + Intr, > User, - Nice, # steal. In the true bar: = I/O threads,",
    "+ interrupts, * other threads, # hypervisor, ~ slowdown, ? unexplained.",
];

/// Text from outside, as printable ASCII that fits `width`.
fn fit(text: &str, width: usize) -> String {
    let text = text.replace('±', "+/-").replace('µ', "u");
    text.chars().map(|c| if c.is_ascii() && !c.is_control() { c } else { '?' }).take(width).collect()
}

/// The three classic lines.
pub fn classic(activity: &Activity) -> [String; 3] {
    match &activity.cpu {
        Some(split) => [bar::figures(split), RULER.to_owned(), Bar::systat(split).painted()],
        None => ["no CPU times".to_owned(), RULER.to_owned(), String::new()],
    }
}

fn title(view: &View) -> String {
    let state = |on: bool| if on { "ON" } else { "off" };
    let experiment = view.experiment.as_ref().map_or(String::new(), |Experiment { workload, reads, hogs, .. }| {
        let (bs, depth) = (show_size(workload.bs), workload.iodepth);
        format!("  reads {}  hogs {}  {bs} depth {depth}  {}", state(*reads), state(*hogs), workload.target)
    });
    format!("iotoll top{}{experiment}", if view.paused { "  PAUSED" } else { "" })
}

fn toll_lines(experiment: &Experiment, width: usize) -> Vec<String> {
    let Some((point, toll)) = experiment.result.as_ref().and_then(|point| Some((point, point.toll.as_ref()?))) else {
        return Vec::new();
    };
    let cpus = point.involved_cpus.len();
    let mut lines = vec![
        Bar::accounted(toll, cpus).captioned("accounted"),
        Bar::toll(toll, cpus).captioned("true"),
        paint(
            STRONG,
            &fit(&format!("True overhead: {}, {}", verdict(point, toll), count(point.rounds, "round")), width),
        ),
    ];
    lines.extend(experiment.warning.iter().map(|warning| paint(WARNING, &fit(&format!("! {warning}"), width))));
    lines
}

/// Exactly `height` lines, none wider than `width`.
pub fn screen(view: &View, width: usize, height: usize) -> Vec<String> {
    if width < 80 || height < 24 {
        return vec![fit("iotoll top needs 80x24. q quits.", width)];
    }
    let mut lines = vec![paint(STRONG, &fit(&title(view), width))];
    lines.extend(classic(&view.activity));
    lines.extend(view.experiment.iter().flat_map(|experiment| toll_lines(experiment, width)));
    if view.help {
        lines.push(String::new());
        lines.extend(HELP.map(str::to_owned));
    } else {
        // Each panel takes up to its share of what is left, and the history takes the rest.
        type Panel = fn(&Activity, usize, usize) -> Vec<String>;
        for (panel, sharers) in
            [(panels::cpus as Panel, 3), (panels::disks, 3), (panels::owners, 2), (panels::interrupts, 2)]
        {
            lines.extend(panel(&view.activity, width, (height - 1 - lines.len()) / sharers));
        }
        lines.extend(panels::history(&view.history, width, (height - 1 - lines.len()).min(12)));
    }
    lines.resize(height - 1, String::new());
    let keys = if view.experiment.is_some() { "r reads  h hogs  b/B size  d/D depth  s save  " } else { "" };
    lines.push(match view.message.as_str() {
        "" => format!("{keys}p pause  ? help  q quit"),
        message => paint(WARNING, &fit(message, width - 1)),
    });
    lines
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::analysis::{analyse, tests::mixed};
    use crate::measure::sim::World;
    use crate::model::{CpuSplit, DiskRate, InterruptRate};

    fn view(cpus: usize) -> View {
        let split = |step: usize| {
            Some(CpuSplit { sys: 3.0, intr: (step % 80) as f64, idle: (97 - step % 80) as f64, ..CpuSplit::default() })
        };
        let (label, name) = ("36".to_owned(), "virtio1-req.0 é\x1b".to_owned());
        let disk = DiskRate {
            name: "nvme0n1".into(),
            read_bytes_per_s: 5e8,
            written_bytes_per_s: 0.0,
            reads_per_s: 477.0,
            writes_per_s: 0.0,
            bytes_per_io: Some(1_048_576.0),
            busy_percent: 91.0,
        };
        let activity = Activity {
            interval_s: 1.0,
            cpu: split(20),
            cpus: (0..cpus).map(|cpu| (cpu, split(cpu * 7))).collect(),
            interrupts: vec![
                InterruptRate { label, name, per_s: 477.0, cpus: vec![1], disks: vec!["vda".into()] };
                cpus
            ],
            disks: vec![disk; cpus / 2],
            watch: analyse(&crate::analysis::watch::tests::record(crate::model::Method::Traced, 400)).watch,
        };
        let result = analyse(&World::with(mixed()).record(0)).points.pop();
        let experiment = Some(Experiment { reads: true, hogs: true, result, ..Experiment::default() });
        View { activity, history: (0..300).map(split).collect(), experiment, ..View::default() }
    }

    fn plain(view: &View, width: usize, height: usize) -> Vec<String> {
        screen(view, width, height)
            .iter()
            .map(|line| anstream::adapter::strip_str(line).to_string().trim_end().to_owned())
            .collect()
    }

    #[test]
    fn the_smallest_screen() {
        insta::assert_snapshot!([2, 512].map(|cpus| plain(&view(cpus), 80, 24).join("\n")).join("\n\n"));
    }

    #[test]
    fn every_screen_is_filled_with_ascii_and_never_overflows() {
        for view in [0, 1, 9, 64, 4096].map(view).into_iter().chain([View { help: true, ..view(2) }]) {
            for (width, height) in [(80, 24), (81, 25), (133, 40), (400, 120)] {
                let lines = plain(&view, width, height);
                assert!(
                    lines.len() == height && lines.iter().all(|line| line.is_ascii() && line.len() <= width),
                    "{lines:#?}"
                );
            }
        }
    }
}
