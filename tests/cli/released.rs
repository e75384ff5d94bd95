//! What a release offered is still there, or is named in the changelog. `tests/fixtures/interface-*` list it.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::support::*;

const RELEASES: [&str; 2] = ["tests/fixtures/interface-v1", "tests/fixtures/interface-v2"];

fn kept(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(name)
}

/// The names in backquotes under the changelog's headings "Removed".
fn removed() -> Vec<String> {
    let changelog = std::fs::read_to_string(kept("CHANGELOG.md")).unwrap();
    let sections = changelog.split("\n#").filter(|section| section.starts_with("## Removed"));
    // A table's first column has what is gone, and its second what to use instead.
    let cells = sections.flat_map(str::lines).filter_map(|row| row.split('|').nth(1));
    cells.flat_map(|cell| cell.split('`').skip(1).step_by(2)).map(str::to_owned).collect()
}

/// Each line has arguments, a colon, and what they offered.
fn offers(name: &str) -> Vec<(String, String)> {
    let list = RELEASES.map(|release| std::fs::read_to_string(kept(release).join(name)).unwrap()).concat();
    list.lines().map(|line| line.split_once(": ").unwrap()).map(|(a, b)| (a.to_owned(), b.to_owned())).collect()
}

#[test]
fn every_command_has_its_flags() {
    let removed = removed();
    let place = Place::new();
    for (command, flags) in offers("flags.txt") {
        let help = text(&place.run(&format!("{command} --help")).stdout);
        let listed = help.lines().filter(|line| line.trim_start().starts_with('-'));
        let now = BTreeSet::from_iter(listed.flat_map(|line| line.split([' ', ',', '['])));
        let is_removed = |flag: &str| removed.iter().any(|name| name == format!("{command} {flag}").trim());
        assert_eq!(flags.split(' ').find(|flag| !now.contains(flag) && !is_removed(flag)), None, "iotoll {command}");
    }
}

#[test]
fn columns_keep_their_places() {
    let place = Place::new();
    place.with_saved_results();
    std::fs::copy(kept("tests/fixtures/daemon-v1/history.sqlite"), place.path("history.sqlite")).unwrap();
    for (arguments, heading) in offers("columns.txt") {
        let table = text(&place.run(&arguments).stdout);
        assert!(table.strip_prefix(&heading).is_some_and(|rest| rest.starts_with([',', '\n'])), "{arguments}: {table}");
    }
}

/// Adds each field's path with each type and named value that it can have, other than null.
fn collect(root: &Value, schema: &Value, path: &str, found: &mut BTreeSet<String>) {
    for (keyword, rule) in schema.as_object().into_iter().flatten() {
        let each = rule.as_array().map_or(std::slice::from_ref(rule), Vec::as_slice);
        match keyword.as_str() {
            "$ref" => collect(root, root.pointer(&rule.as_str().unwrap()[1..]).unwrap(), path, found),
            "anyOf" | "oneOf" => each.iter().for_each(|choice| collect(root, choice, path, found)),
            "items" | "additionalProperties" => collect(root, rule, &format!("{path}[]"), found),
            "properties" | "patternProperties" => rule
                .as_object()
                .unwrap()
                .iter()
                .for_each(|(name, field)| collect(root, field, &format!("{path}.{name}"), found)),
            "type" | "enum" | "const" => {
                found.extend(each.iter().filter(|&value| value != "null").map(|value| format!("{path} {value}")))
            }
            _ => {}
        }
    }
}

fn fields(directory: &str, name: &str) -> BTreeSet<String> {
    let schema = read_json(&kept(&format!("{directory}/{name}.schema.json")));
    let mut found = BTreeSet::new();
    collect(&schema, &schema, name, &mut found);
    found
}

/// The changelog names a field by its schema and path, as in `latest.disks[].estimate`. That covers all within it.
/// The record has a version of its own, and its fields are not documented.
#[test]
fn every_field_keeps_its_name_its_type_and_its_values() {
    let removed = removed();
    let is_removed = |field: &str| {
        removed.iter().any(|name| field.strip_prefix(name).is_some_and(|rest| rest.starts_with([' ', '.', '['])))
    };
    let in_both = ["result", "compare", "doctor", "top", "latest", "history"].into_iter();
    let schemas = in_both.flat_map(|name| RELEASES.map(|release| (release, name)));
    for (release, name) in schemas.chain([(RELEASES[1], "dry-run")]) {
        let released = fields(release, name);
        assert!(released.len() > 20, "{name}");
        let now = fields("schema", name);
        assert_eq!(
            Vec::from_iter(
                released.difference(&now).filter(|field| !is_removed(field) && !field.starts_with("result.record."))
            ),
            [""; 0],
            "{release}"
        );
    }
}
