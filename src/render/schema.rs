//! The files in `schema/` are generated from the types.

use std::path::Path;

use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, Schema};
use serde_json::Value;

use super::json::{ComparisonDocument, Document, DryRun};
use crate::model::doctor::Diagnosis;
use crate::model::{Activity, History, Latest};

fn schema_of<T: JsonSchema>(title: &str) -> Schema {
    let mut schema = SchemaSettings::draft2020_12().for_serialize().into_generator().into_root_schema_for::<T>();
    schema.insert("title".into(), title.into());
    schema
}

/// A schema must be true of the files that the first release wrote, so only what those all had is required.
fn require_no_more(schema: &mut Value, released: &Value) {
    if let Some((required, before)) =
        schema.get_mut("required").and_then(Value::as_array_mut).zip(released.get("required"))
    {
        required.retain(|name| before.as_array().is_some_and(|before| before.contains(name)));
    }
    for (name, definition) in schema.get_mut("$defs").and_then(Value::as_object_mut).into_iter().flatten() {
        require_no_more(definition, &released["$defs"][name]);
    }
}

#[test]
fn the_kept_schemas_are_up_to_date() {
    let schemas = [
        ("result", schema_of::<Document<'_>>("A result of iotoll, from --json or --save")),
        ("compare", schema_of::<ComparisonDocument<'_>>("iotoll compare --json")),
        ("dry-run", schema_of::<DryRun<'_>>("iotoll job --dry-run --json")),
        ("doctor", schema_of::<Diagnosis>("iotoll doctor --json")),
        ("latest", schema_of::<Latest>("/api/v1/latest of iotoll daemon")),
        ("history", schema_of::<History>("iotoll history --json")),
        ("top", schema_of::<Activity>("One line of iotoll top --json")),
    ];
    for (name, schema) in schemas {
        let released =
            Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("tests/fixtures/interface-v1/{name}.schema.json"));
        let released = std::fs::read(released).map_or(Value::Null, |bytes| serde_json::from_slice(&bytes).unwrap());
        let (mut schema, mut released) = (schema.to_value(), released);
        // The earliest results of version 1 have it only in their record.
        released
            .get_mut("required")
            .and_then(Value::as_array_mut)
            .into_iter()
            .for_each(|all| all.retain(|name| name != "started"));
        if name == "result" {
            require_no_more(&mut schema, &released);
        }
        let schema = Schema::try_from(schema).unwrap();
        let path = Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("schema/{name}.schema.json"));
        // Doc comments are the descriptions, and they speak Rust.
        let text = serde_json::to_string_pretty(&schema).unwrap().replace("`None`", "Null") + "\n";
        if std::env::var_os("UPDATE_SCHEMA").is_some() {
            std::fs::write(&path, &text).unwrap();
        }
        let is_current = std::fs::read_to_string(&path).is_ok_and(|kept| kept == text);
        assert!(is_current, "{} is out of date; run `UPDATE_SCHEMA=1 cargo test --lib schema`", path.display());
    }
}
