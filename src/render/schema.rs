//! The files in `schema/` are generated from the types.

use std::path::Path;

use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, Schema};

use super::json::{ComparisonDocument, Document, DryRun};
use crate::model::activity::Activity;
use crate::model::doctor::Diagnosis;
use crate::model::status::{History, Latest};

fn schema_of<T: JsonSchema>(title: &str) -> Schema {
    let mut schema = SchemaSettings::draft2020_12().for_serialize().into_generator().into_root_schema_for::<T>();
    schema.insert("title".into(), title.into());
    schema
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
