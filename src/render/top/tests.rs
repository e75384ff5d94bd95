use ratatui::style::Color;

use super::*;
use crate::analysis::watch::tests::record;
use crate::analysis::{analyse, tests::mixed};
use crate::measure::sim::World;
use crate::model::activity::{DiskRate, InterruptRate, LiveLoad};
use crate::model::figures::Estimate;
use crate::model::report::CpuSplit;
use crate::model::units::MIB;
use crate::model::watch::rows::By;
use crate::model::watch::summary::{Label, Method};
use crate::model::workload::Workload;

const FULL: Look = Look { unicode: true, colour: true };
const ASCII: Look = Look { unicode: false, colour: false };

fn disk(name: &str, read_mib: f64, written_mib: f64) -> DiskRate {
    DiskRate {
        name: name.into(),
        read_bytes_per_s: read_mib * MIB as f64,
        written_bytes_per_s: written_mib * MIB as f64,
        reads_per_s: read_mib * 128.0,
        writes_per_s: written_mib * 128.0,
        bytes_per_io: Some(8192.0),
        busy_percent: (read_mib + written_mib).min(100.0),
    }
}

/// A database whose load rises and falls. Its partition repeats the disk's traffic.
fn interval(rng: &mut fastrand::Rng, second: u64, cpus: usize, method: Method) -> Interval {
    let load = 100 + 20 * (second % 40).abs_diff(20) + rng.u64(..40);
    let split = |sys: f64, intr: f64, user: f64| CpuSplit {
        sys,
        intr,
        user,
        idle: 100.0 - sys - intr - user,
        ..CpuSplit::default()
    };
    let each = Vec::from_iter((0..cpus).map(|cpu| match cpu % 64 {
        1 => split(5.0, load as f64 / 7.0, 1.0),
        0..24 => split(rng.u8(..20).into(), 1.0, rng.u8(..70).into()),
        _ => split(rng.u8(..7).into(), 0.0, 0.0),
    }));
    let mean = |part: fn(&CpuSplit) -> f64| each.iter().map(part).sum::<f64>() / cpus as f64;
    let line = |label: &str, name: &str, per_s, cpus: Vec<usize>, disks: &[&str]| {
        let disks = disks.iter().map(|&disk| disk.into()).collect();
        InterruptRate { label: label.into(), name: name.into(), per_s, cpus, disks }
    };
    let (read, written) = (load as f64 / 12.0, if second % 10 < 2 { 12.0 } else { 0.5 });
    let activity = Activity {
        interval_s: 1.0,
        cpu: (cpus > 0).then(|| split(mean(|cpu| cpu.sys), mean(|cpu| cpu.intr), mean(|cpu| cpu.user))),
        cpus: each.iter().copied().map(Some).enumerate().collect(),
        interrupts: vec![
            line("24", "eth0", 310.0, vec![0], &[]),
            line("36", "nvme0q1", 5100.0, vec![1], &["nvme0n1"]),
            line("37", "nvme0q2", 0.0, vec![], &["nvme0n1"]),
            line("LOC", "Local timer interrupts", 250.0 * cpus as f64, (0..cpus).collect(), &[]),
        ],
        disks: vec![disk("nvme0n1", read, written), disk("nvme0n1p2", read, written), disk("sda", 0.0, 2.0)],
        watch: crate::analysis::watch::analyse(&record(method, load)).watch().cloned(),
    };
    let seen = record(method, load).seen.into();
    Interval { activity, hogs_percent: 0.0, physical_disks: vec!["nvme0n1".into(), "sda".into()], seen }
}

fn watching(cpus: usize, method: Method) -> Scene {
    let (mut scene, mut rng) = (Scene::default(), fastrand::Rng::with_seed(1995));
    (0..80).for_each(|second| scene.push(interval(&mut rng, second, cpus, method)));
    scene
}

/// With the reads and the hogs on, and so without the tracer.
fn measuring(cpus: usize) -> Scene {
    let mut scene = watching(cpus, Method::Traced);
    (scene.latest.activity.watch, scene.latest.hogs_percent) = (None, 41.0);
    let (result, warning) =
        (analyse(&World::with(mixed()).record(0)).points.pop(), Some("A long warning. ".repeat(12)));
    let workload = Workload { target: "/data".into(), ..Workload::default() };
    Scene { experiment: Some(LiveLoad { workload, reads: true, hogs: true, result, warning }), ..scene }
}

fn cells(scene: &Scene, controls: &mut Controls, look: Look, (width, height): (u16, u16)) -> Buffer {
    screen(scene, controls, look, Rect::new(0, 0, width, height))
}

fn text(buffer: &Buffer) -> String {
    let line = |row: Rect| String::from_iter(row.positions().map(|at| buffer[at].symbol())).trim_end().to_owned();
    Vec::from_iter(buffer.area.rows().map(line)).join("\n")
}

fn shown(scene: &Scene, look: Look, size: (u16, u16)) -> String {
    text(&cells(scene, &mut Controls::default(), look, size))
}

#[test]
fn the_smallest_screen() {
    insta::assert_snapshot!(shown(&watching(4, Method::Traced), FULL, (80, 24)));
}

#[test]
fn ascii_without_privilege() {
    insta::assert_snapshot!(shown(&watching(256, Method::Counters), ASCII, (80, 24)));
}

#[test]
fn a_measurement() {
    insta::assert_snapshot!(shown(&measuring(2), FULL, (120, 36)));
}

#[test]
fn a_large_screen_with_256_cpus() {
    insta::assert_snapshot!(shown(&watching(256, Method::Traced), FULL, (180, 50)));
}

#[test]
fn an_unresolved_overhead_has_no_bar_and_an_unknown_one_no_graph() {
    let drawn = |headline: Option<Estimate>| {
        let mut scene = measuring(2);
        let point = scene.experiment.as_mut().and_then(|experiment| experiment.result.as_mut());
        let toll = point.and_then(|point| point.toll.as_mut()).unwrap();
        (toll.total, toll.taken) = (headline, headline);
        let has_bar =
            shown(&scene, ASCII, (80, 24)).lines().any(|line| line.starts_with("|=") && line.contains("true"));
        (has_bar, graphs::cost(&scene, FULL).columns.flatten().count() > 0)
    };
    let headlines = [Estimate::new(0.4, 0.1), Estimate::new(0.4, 0.5), None];
    assert_eq!(headlines.map(drawn), [(true, true), (false, true), (false, false)]);
}

#[test]
fn the_help() {
    let mut controls = Controls::default();
    controls.help = true;
    insta::assert_snapshot!(text(&cells(&Scene::default(), &mut controls, FULL, (80, 24))));
}

#[test]
fn the_frame_fills_every_size_and_nothing_breaks_it() {
    let scenes = [0, 1, 9, 4096].map(|cpus| watching(cpus, Method::Counters));
    for scene in scenes.into_iter().chain([measuring(64), Scene::default()]) {
        for width in [80, 81, 119, 120, 159, 160, 401] {
            for height in [24, 25, 29, 30, 121] {
                let screen = shown(&scene, ASCII, (width, height));
                let is_framed = |line: &str| {
                    line.len() == usize::from(width) && line.starts_with(['|', '+']) && line.ends_with(['|', '+'])
                };
                assert_eq!(
                    screen.lines().take_while(|line| is_framed(line)).count() + 1,
                    usize::from(height),
                    "{screen}"
                );
                assert!(screen.is_ascii() && screen.ends_with("q quit"), "{screen}");
            }
        }
    }
}

#[test]
fn a_smaller_terminal_is_told_so() {
    let scene = Scene::default();
    assert_eq!(shown(&scene, FULL, (79, 24)).trim_end(), "iotoll top needs 80x24, and has 79x24. q quits.");
    assert_eq!(shown(&scene, FULL, (1, 1)), "i");
}

#[test]
fn names_cannot_drive_the_terminal() {
    let name = "é\x1b[2J\u{9b}\u{202e}\n\x07";
    let mut scene = watching(2, Method::Traced);
    let activity = &mut scene.latest.activity;
    (activity.disks[0].name, activity.interrupts[1].name) = (name.into(), name.into());
    let watch = activity.watch.as_mut().unwrap();
    for by in [By::Process, By::Unowned] {
        watch.tables.0.get_mut(&by).unwrap()[0].label = Label::Named { name: name.into() };
    }
    scene.experiment =
        Some(LiveLoad { workload: Workload { target: name.into(), ..Workload::default() }, ..LiveLoad::default() });
    for (look, harmless) in [(FULL, "é?[2J????"), (ASCII, "??[2J????")] {
        let mut controls = Controls::default();
        controls.message = name.into();
        assert_eq!(text(&cells(&scene, &mut controls, look, (120, 36))).matches(harmless).count(), 6);
    }
}

#[test]
fn categories_keep_their_colours_unless_there_are_none() {
    let scene = watching(4, Method::Traced);
    let colours = |look| {
        let buffer = cells(&scene, &mut Controls::default(), look, (120, 36));
        let bar = ["=", "+", ">"]
            .map(|symbol| (1..119).map(|x| &buffer[(x, 3)]).find(|cell| cell.symbol() == symbol).unwrap().fg);
        (bar, buffer.content.iter().any(|cell| (cell.fg, cell.bg) != (Color::Reset, Color::Reset)))
    };
    assert_eq!(colours(FULL), ([4, 1, 2].map(Color::Indexed), true));
    assert_eq!(colours(Look { colour: false, ..FULL }), ([Color::Reset; 3], false));
}

#[test]
fn tables_are_sorted_and_scrolled_each_by_itself() {
    let (scene, mut controls) = (watching(4, Method::Traced), Controls::default());
    let order = |controls: &mut Controls, names: &[&'static str]| {
        let screen = text(&cells(&scene, controls, FULL, (80, 24)));
        let found =
            std::collections::BTreeMap::from_iter(names.iter().filter_map(|name| Some((screen.find(name)?, *name))));
        Vec::from_iter(found.into_values())
    };
    let (owners, disks) = (["db <", "jbd2"], ["│ nvme0n1 ", "│ nvme0n1p2", "│ sda"]);
    assert_eq!(order(&mut controls, &owners), owners);
    controls.select_column(1);
    assert_eq!(order(&mut controls, &owners), ["jbd2", "db <"]);
    // By PID, which only a process has.
    controls.select_column(2);
    controls.invert();
    assert_eq!((order(&mut controls, &owners), order(&mut controls, &disks)), (owners.into(), disks[..2].into()));
    controls.select_table(-1);
    controls.scroll(9);
    assert_eq!(order(&mut controls, &disks), disks[1..]);
    controls.scroll(-1);
    assert_eq!(order(&mut controls, &disks), disks[..2]);
    controls.invert();
    assert_eq!(order(&mut controls, &disks), [disks[2], disks[0]]);
}

/// As the command does it.
fn open(scene: &Scene, controls: &mut Controls) {
    controls.open();
    let (seen, method) = scene.seen().unwrap();
    let opened = controls.opened.as_mut().unwrap();
    opened.watch = Some(crate::analysis::watch::of_row::summarise(seen, method, opened.by, &opened.label));
}

#[test]
fn an_opened_owner() {
    let (scene, mut controls) = (watching(4, Method::Traced), Controls::default());
    cells(&scene, &mut controls, FULL, (80, 24));
    open(&scene, &mut controls);
    insta::assert_snapshot!(text(&cells(&scene, &mut controls, FULL, (80, 24))));
    // The bars of a measurement leave the least room.
    assert!(text(&cells(&measuring(64), &mut controls, ASCII, (80, 24))).contains("orders.tbl"));
    controls.go_back();
    controls.scroll(5);
    cells(&scene, &mut controls, FULL, (80, 24));
    open(&scene, &mut controls);
    let screen = text(&cells(&scene, &mut controls, FULL, (80, 24)));
    assert!(screen.contains("jbd2/nvme0n1p2-8: 0.5% ± ") && !screen.contains("orders.tbl"), "{screen}");
}

#[test]
fn owners_are_filtered_and_grouped() {
    let (scene, mut controls) = (watching(4, Method::Traced), Controls::default());
    let shown = |controls: &mut Controls| {
        let screen = text(&cells(&scene, controls, FULL, (80, 24)));
        let rows = screen.lines().skip_while(|line| !line.contains("workers  MiB/s"));
        Vec::from_iter(rows.filter_map(|row| row.split_whitespace().nth(1)).take_while(|&word| word != "│")).join(" ")
    };
    let groupings = [(); 6].map(|()| {
        controls.regroup();
        shown(&mut controls)
    });
    let expected = [
        "Programs db jbd2/nvme0n1p2-8",
        "Threads db",
        "Cgroups db.service jbd2/nvme0n1p2-8",
        "Files /srv/db/orders.tbl",
        "Mounts /srv",
        "Owners db jbd2/nvme0n1p2-8",
    ];
    assert_eq!(groupings, expected);
    let filtered = ["JBD", "812", "none"].map(|filter| {
        controls.filter = filter.into();
        shown(&mut controls)
    });
    assert_eq!(filtered, ["Owners jbd2/nvme0n1p2-8", "Owners db", "Owners Nothing"]);
}

#[test]
fn a_disks_traffic_covers_the_seconds_of_its_cost() {
    let (mut scene, mut rng) = (Scene::default(), fastrand::Rng::with_seed(1));
    for second in 0..30 {
        let mut next = interval(&mut rng, second, 2, Method::Traced);
        next.activity.disks = vec![disk("sda", if second < 26 { 20.0 } else { 0.0 }, 0.0)];
        scene.push(next);
    }
    // The cost is of ten seconds, in six of which the disk was read.
    assert_eq!(scene.disks_of_late(), [disk("sda", 12.0, 0.0)]);
}

#[test]
fn throughput_counts_each_byte_once() {
    let disks = vec![disk("dm-0", 8.0, 1.0), disk("sda", 4.0, 1.0), disk("sda1", 4.0, 1.0), disk("sdb", 4.0, 1.0)];
    let traffic = |physical: &[&str]| {
        let (activity, physical_disks) = (
            Activity { disks: disks.clone(), ..Activity::default() },
            physical.iter().map(|&name| name.into()).collect(),
        );
        Interval { activity, physical_disks, ..Interval::default() }
            .traffic()
            .map(|rates| rates.map(|rate| rate / MIB as f64))
    };
    assert_eq!([traffic(&["sda", "sdb"]), traffic(&[]), traffic(&["sdc"])], [Some([8.0, 2.0]), Some([8.0, 1.0]), None]);
}
