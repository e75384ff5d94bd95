//! The table of who causes I/O, or of what it goes to, in any grouping.

use super::table::{Table, Value};
use super::tables::{costs, number, whole};
use crate::model::units::MIB;
use crate::model::watch::rows::By;
use crate::model::watch::summary::{Label, Method, Row, Watch};
use crate::render::watch::is_shown;

const FIGURES: [&str; 7] = ["own", "intr", "workers", "MiB/s", "IO/s", "% CPU", "µs/IO"];
const SORTED_BY: &str = "% CPU";

pub fn name(label: &Label) -> String {
    match label {
        Label::Process { name, title, .. } => title.as_ref().unwrap_or(name).to_string(),
        Label::Program { name, count } if *count > 1 => format!("{name} x{count}"),
        Label::Thread { program, name } if !name.starts_with(&**program) => format!("{program}: {name}"),
        Label::Mount { volume: Some(volume), .. } => volume.to_string(),
        Label::File { path, .. } | Label::Mount { path, .. } => path.to_string(),
        Label::Program { name, .. }
        | Label::Thread { name, .. }
        | Label::Cgroup { name, .. }
        | Label::Named { name } => name.to_string(),
    }
}

/// `filter` is in lower case.
fn is_wanted(label: &Label, filter: &str) -> bool {
    let also = match label {
        Label::Process { pid, name, .. } => format!("{pid} {name}"),
        Label::Cgroup { path, .. } => path.to_string(),
        _ => String::new(),
    };
    [name(label), also].iter().any(|text| text.to_lowercase().contains(filter))
}

fn cells(Row { label, rates }: &Row, by: By, method: Method) -> Vec<Value> {
    let mut cells = vec![Value::Name(name(label))];
    if by == By::Process {
        cells.push(match label {
            Label::Process { pid, .. } => whole(Some((*pid).into())),
            _ => Value::Number("unowned".to_owned(), None),
        });
    }
    let [cores, own, interrupts, workers, each] = costs(rates, method);
    let traffic = number(Some((rates.read_bytes_per_s + rates.written_bytes_per_s) / MIB as f64));
    cells.extend([own, interrupts, workers, traffic, whole(rates.ios_per_s), cores, each]);
    cells
}

/// With what each row is about. The kernel's work for nobody stands beside the processes, and beside the cgroups.
pub fn table(watch: Option<&Watch>, by: By, filter: &str, when_empty: &'static str) -> (Table, Vec<(By, Label)>) {
    let mut headings = match by {
        By::Process => vec!["Owners", "PID"],
        By::Program | By::Unowned => vec!["Programs"],
        By::Thread => vec!["Threads"],
        By::Cgroup => vec!["Cgroups"],
        By::File => vec!["Files"],
        By::Mount => vec!["Mounts"],
        By::Disk => vec!["Disks"],
    };
    headings.extend(FIGURES);
    let usual = headings.iter().position(|&heading| heading == SORTED_BY).unwrap_or(0);
    let mut table = Table { headings, usual, rows: Vec::new(), when_empty, has_cursor: false };
    let mut labels = Vec::new();
    let Some(watch) = watch else { return (table, labels) };
    let filter = filter.to_lowercase();
    let lists = if matches!(by, By::Process | By::Cgroup) { vec![by, By::Unowned] } else { vec![by] };
    for list in lists {
        for row in watch.tables[list].iter().filter(|row| is_shown(&row.rates) && is_wanted(&row.label, &filter)) {
            table.rows.push(cells(row, by, watch.method));
            labels.push((list, row.label.clone()));
        }
    }
    (table, labels)
}
