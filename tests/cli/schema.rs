//! Real output fits the files in `schema/`.

use std::path::Path;

use itertools::Itertools;
use serde_json::{Value, json};

use crate::support::*;

fn has_type(value: &Value, name: &Value) -> bool {
    match name.as_str().unwrap() {
        "null" => value.is_null(),
        "boolean" => value.is_boolean(),
        "integer" => value.is_u64() || value.is_i64(),
        "number" => value.is_number(),
        "string" => value.is_string(),
        "array" => value.is_array(),
        "object" => value.is_object(),
        other => panic!("{other} is no type"),
    }
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice)
}

/// Returns the names of the fields that the schema describes.
fn check_rules(root: &Value, schema: &Value, value: &Value) -> Result<Vec<String>, String> {
    let mut described = Vec::new();
    for (keyword, rule) in schema.as_object().unwrap() {
        let fits = match keyword.as_str() {
            "$schema" | "$defs" | "title" | "description" | "format" | "default" | "additionalProperties" => true,
            "$ref" => {
                described.extend(check_rules(root, root.pointer(&rule.as_str().unwrap()[1..]).unwrap(), value)?);
                true
            }
            "type" => list(rule).iter().any(|name| has_type(value, name)),
            "const" => value == rule,
            "enum" => list(rule).contains(value),
            "minimum" => value.as_f64().is_none_or(|number| Some(number) >= rule.as_f64()),
            "maximum" => value.as_f64().is_none_or(|number| Some(number) <= rule.as_f64()),
            "minItems" => value.as_array().is_none_or(|items| Some(items.len() as u64) >= rule.as_u64()),
            "maxItems" => value.as_array().is_none_or(|items| Some(items.len() as u64) <= rule.as_u64()),
            "anyOf" | "oneOf" => {
                let choices = list(rule).iter().map(|choice| check_rules(root, choice, value));
                let (fitting, misfits): (Vec<_>, Vec<_>) = choices.partition_result();
                if fitting.is_empty() {
                    return Err(misfits.join("; or "));
                }
                described.extend(fitting.concat());
                keyword == "anyOf" || fitting.len() == 1
            }
            "required" => list(rule).iter().all(|name| value.get(name.as_str().unwrap()).is_some()),
            "items" => {
                value.as_array().into_iter().flatten().try_for_each(|item| check(root, rule, item)).map(|()| true)?
            }
            "prefixItems" => {
                let mut pairs = list(rule).iter().zip(value.as_array().into_iter().flatten());
                pairs.try_for_each(|(rule, item)| check(root, rule, item)).map(|()| true)?
            }
            // With the fields, below.
            "properties" | "patternProperties" => true,
            other => panic!("this test does not know the keyword {other}"),
        };
        if !fits {
            return Err(format!("{:.80} does not fit {keyword} {rule}", value.to_string()));
        }
    }
    for (name, field) in value.as_object().into_iter().flatten() {
        let by_number = schema["patternProperties"].get(r"^\d+$").filter(|_| name.parse::<u64>().is_ok());
        let by_any_name = schema.get("additionalProperties").filter(|rule| rule.is_object());
        if let Some(rule) = schema["properties"].get(name).or(by_number).or(by_any_name) {
            check(root, rule, field).map_err(|misfit| format!("{name}: {misfit}"))?;
            described.push(name.clone());
        }
    }
    Ok(described)
}

/// Stricter than a validator, which would let pass a field that the schema does not mention.
fn check(root: &Value, schema: &Value, value: &Value) -> Result<(), String> {
    let described = check_rules(root, schema, value)?;
    let mut names = value.as_object().into_iter().flatten().map(|(name, _)| name);
    names
        .find(|name| !described.contains(name))
        .map_or(Ok(()), |name| Err(format!("{name} is unknown, or does not fit")))
}

pub fn misfit(name: &str, value: &Value) -> Option<String> {
    let schema = read_json(&Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("schema/{name}.schema.json")));
    check(&schema, &schema, value).err()
}

#[test]
fn every_kind_of_result_fits() {
    let place = Place::new();
    assert_eq!(misfit("result", &place.json("data --runtime 500ms")), None);
    for name in place.with_saved_results() {
        assert_eq!(misfit("result", &place.json(&format!("report {name}"))), None, "{name}");
    }
}

#[test]
fn results_of_earlier_releases_fit_once_they_are_printed_again() {
    let place = Place::new();
    for name in place.with_saved_results() {
        assert_eq!(misfit("result", &place.json(&format!("report {name}"))), None, "{name}");
    }
}

#[test]
fn the_other_commands_fit() {
    let place = Place::new();
    place.with_saved_results();
    let commands = [
        ("doctor", "doctor data"),
        ("top", "top --interval 50ms --count 1"),
        ("compare", "compare sweep.json sweep.json"),
        ("compare", "compare run.json run-interleave.json"),
    ];
    for (name, arguments) in commands {
        assert_eq!(misfit(name, &place.json(arguments)), None, "{arguments}");
    }
}

#[test]
fn a_wrong_result_does_not_fit() {
    let place = Place::new();
    place.with_saved_results();
    let (result, estimate) = (place.json("report measure.json"), "/points/0/toll/total");
    let mistakes = [
        ("/version", json!(2)),
        ("/kind", json!("guess")),
        ("/record/windows/0/length_ns", json!(-1)),
        (estimate, json!(0.5)),
        (estimate, json!({"value": 0.5, "low": 0.4})),
        (estimate, json!({"value": 0.5, "low": 0.4, "high": 0.6, "median": 0.5})),
    ];
    for (pointer, mistake) in mistakes {
        let mut result = result.clone();
        *result.pointer_mut(pointer).unwrap() = mistake.clone();
        assert!(misfit("result", &result).is_some(), "{pointer}: {mistake}");
    }
}
