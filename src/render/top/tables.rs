//! What the tables show: disks, interrupts, and the owners of I/O.

use super::scene::Scene;
use super::table::{Table, Value};
use crate::model::activity::{DiskRate, InterruptRate};
use crate::model::units::{KIB, MIB, show_cpus, show_number};
use crate::model::watch::rows::By;
use crate::model::watch::summary::{Label, Method, Rates};
use crate::render::format::or_dash;
use crate::render::watch::{figures, is_shown};

fn number(value: Option<f64>) -> Value {
    Value::Number(or_dash(value, show_number), value)
}

fn whole(value: Option<f64>) -> Value {
    Value::Number(or_dash(value, |value| format!("{value:.0}")), value)
}

/// All, own, interrupts, workers, and for each I/O.
fn costs(cost: &Rates, method: Method) -> [Value; 5] {
    let (texts, estimates) =
        (figures(cost, method), [cost.cores, cost.own, cost.interrupts, cost.workers, cost.us_per_io]);
    std::array::from_fn(|index| Value::Number(texts[index].clone(), estimates[index].map(|known| known.value)))
}

pub fn disks(scene: &Scene) -> Table {
    let activity = &scene.latest.activity;
    let row = |disk: &DiskRate| {
        let watched = activity.watch.as_ref().and_then(|watch| {
            let label = Label::Named { name: disk.name.as_str().into() };
            watch.tables[By::Disk].iter().find(|row| row.label == label).map(|row| costs(&row.rates, watch.method))
        });
        let [cores, .., each] = watched.unwrap_or_else(|| costs(&Rates::default(), Method::Traced));
        vec![
            Value::Text(disk.name.clone()),
            number(disk.bytes_per_io.map(|bytes| bytes / KIB as f64)),
            number(Some(disk.read_bytes_per_s / MIB as f64)),
            number(Some(disk.written_bytes_per_s / MIB as f64)),
            whole(Some(disk.busy_percent)),
            whole(Some(disk.reads_per_s + disk.writes_per_s)),
            cores,
            each,
        ]
    };
    Table {
        headings: &["Disks", "KiB/IO", "rMiB/s", "wMiB/s", "% busy", "IO/s", "% CPU", "µs/IO"],
        usual: 5,
        rows: activity.disks.iter().map(row).collect(),
        when_empty: "",
    }
}

pub fn interrupts(scene: &Scene) -> Table {
    let row = |source: &InterruptRate| {
        vec![
            Value::Text(format!("{} {}", source.label, source.name)),
            whole(Some(source.per_s)),
            Value::Text(show_cpus(&source.cpus)),
            Value::Text(source.disks.join(" ")),
        ]
    };
    Table {
        headings: &["Interrupts", "per s", "CPUs", "disk"],
        usual: 1,
        rows: scene.latest.activity.interrupts.iter().filter(|source| source.per_s > 0.0).map(row).collect(),
        when_empty: "",
    }
}

/// Processes, the cgroups that hold them, and the kernel's work for nobody.
pub fn owners(scene: &Scene) -> Table {
    let headings = &["Owners", "PID", "own", "intr", "workers", "MiB/s", "IO/s", "% CPU", "µs/IO"];
    let empty = Table { headings, usual: 7, rows: Vec::new(), when_empty: scene.why_no_costs() };
    let Some(watch) = &scene.latest.activity.watch else { return empty };
    let kind = |name: &str| Value::Number(name.to_owned(), None);
    let rows = [By::Process, By::Cgroup, By::Unowned].into_iter().flat_map(|by| &watch.tables[by]);
    let rows = rows.filter(|row| is_shown(&row.rates)).filter_map(|row| match &row.label {
        Label::Process { pid, name, title } => {
            Some((title.as_ref().unwrap_or(name), whole(Some((*pid).into())), &row.rates))
        }
        Label::Cgroup { path, name } if &**path != "/" => Some((name, kind("cgroup"), &row.rates)),
        Label::Named { name } => Some((name, kind("unowned"), &row.rates)),
        _ => None,
    });
    let rows = rows.map(|(name, id, cost)| {
        let [cores, own, interrupts, workers, each] = costs(cost, watch.method);
        let traffic = number(Some((cost.read_bytes_per_s + cost.written_bytes_per_s) / MIB as f64));
        vec![Value::Name(name.to_string()), id, own, interrupts, workers, traffic, whole(cost.ios_per_s), cores, each]
    });
    Table { rows: rows.collect(), when_empty: "No I/O in the last few seconds", ..empty }
}
