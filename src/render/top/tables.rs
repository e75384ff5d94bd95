//! What the tables show: disks and interrupts.

use super::scene::Scene;
use super::table::{Table, Value};
use crate::model::activity::{DiskRate, InterruptRate};
use crate::model::units::{KIB, MIB, show_cpus, show_number};
use crate::model::watch::rows::By;
use crate::model::watch::summary::{Label, Method, Rates};
use crate::render::format::or_dash;
use crate::render::watch::figures;

pub fn number(value: Option<f64>) -> Value {
    Value::Number(or_dash(value, show_number), value)
}

pub fn whole(value: Option<f64>) -> Value {
    Value::Number(or_dash(value, |value| format!("{value:.0}")), value)
}

/// All, own, interrupts, workers, and for each I/O.
pub fn costs(cost: &Rates, method: Method) -> [Value; 5] {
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
        headings: vec!["Disks", "KiB/IO", "rMiB/s", "wMiB/s", "% busy", "IO/s", "% CPU", "µs/IO"],
        usual: 5,
        rows: scene.disks_of_late().iter().map(row).collect(),
        when_empty: "",
        has_cursor: false,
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
        headings: vec!["Interrupts", "per s", "CPUs", "disk"],
        usual: 1,
        rows: scene.latest.activity.interrupts.iter().filter(|source| source.per_s > 0.0).map(row).collect(),
        when_empty: "",
        has_cursor: false,
    }
}
