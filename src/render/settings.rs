//! The machine's settings, as a result recorded them.

use itertools::Itertools;

use super::document::{Document, Table};
use crate::model::report::Report;

pub fn write(page: &mut Document, report: &Report) {
    let names = report.points.iter().flat_map(|point| point.settings.keys()).sorted().dedup();
    let values = |name: &String| {
        let each = || report.points.iter().filter_map(|point| Some((&point.name, point.settings.get(name)?)));
        match each().map(|(_, value)| value).all_equal() {
            true => each().take(1).map(|(_, value)| value).join(""),
            false => each().map(|(point, value)| format!("{value} in {point}")).join("; "),
        }
    };
    let rows = Vec::from_iter(names.map(|name| [name.clone(), values(name).replace(',', ", ").replace(",  ", ", ")]));
    if !rows.is_empty() {
        page.gap();
        page.table(Table::new("=<", ["Setting", "Value"]).with(rows));
    }
}
