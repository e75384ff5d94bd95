//! A program written against a release keeps working. `tests/fixtures/interface-v1` has what the first one offered.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::support::*;

fn kept(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(name)
}

/// Each line has arguments, a colon, and what they offered.
fn offers(name: &str) -> Vec<(String, String)> {
    let list = std::fs::read_to_string(kept("tests/fixtures/interface-v1").join(name)).unwrap();
    list.lines().map(|line| line.split_once(": ").unwrap()).map(|(a, b)| (a.to_owned(), b.to_owned())).collect()
}

#[test]
fn every_command_has_its_flags() {
    let place = Place::new();
    for (command, flags) in offers("flags.txt") {
        let help = text(&place.run(&format!("{command} --help")).stdout);
        let listed = help.lines().filter(|line| line.trim_start().starts_with('-'));
        let now = BTreeSet::from_iter(listed.flat_map(|line| line.split([' ', ',', '['])));
        assert_eq!(flags.split(' ').find(|flag| !now.contains(flag)), None, "iotoll {command}");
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

#[test]
fn every_field_keeps_its_name_its_type_and_its_values() {
    for name in ["result", "compare", "doctor", "top", "latest", "history"] {
        let [released, now] = ["tests/fixtures/interface-v1", "schema"].map(|directory| {
            let (schema, mut found) = (read_json(&kept(&format!("{directory}/{name}.schema.json"))), BTreeSet::new());
            collect(&schema, &schema, "", &mut found);
            found
        });
        assert!(released.len() > 20, "{name}");
        assert_eq!(Vec::from_iter(released.difference(&now)), [""; 0], "{name}");
    }
}
