//! A type's JSON shape, as one line for each field and each variant.

use schemars::JsonSchema;
use serde_json::Value;
use std::collections::BTreeSet;

pub fn outline<T: JsonSchema>() -> BTreeSet<String> {
    let mut lines = BTreeSet::new();
    for (name, schema) in schemars::schema_for!(T).as_value()["$defs"].as_object().unwrap() {
        describe(name, schema, &mut lines);
    }
    lines
}

fn items<'a>(schema: &'a Value, key: &str) -> &'a [Value] {
    schema[key].as_array().map_or(&[], Vec::as_slice)
}

fn describe(path: &str, schema: &Value, lines: &mut BTreeSet<String>) {
    let before = lines.len();
    for variant in [items(schema, "oneOf"), items(schema, "anyOf")].concat() {
        let mut fields = variant["properties"].as_object().into_iter().flatten();
        let tag = fields.find_map(|(_, field)| field["const"].as_str());
        describe(&tag.map_or(path.to_owned(), |tag| format!("{path}({tag})")), &variant, lines);
    }
    for (name, field) in schema["properties"].as_object().into_iter().flatten() {
        describe(&format!("{path}.{name}"), field, lines);
    }
    for (at, item) in items(schema, "prefixItems").iter().enumerate() {
        describe(&format!("{path}[{at}]"), item, lines);
    }
    for (key, mark) in [("items", "[]"), ("additionalProperties", "{}")] {
        if schema[key].is_object() {
            describe(&format!("{path}{mark}"), &schema[key], lines);
        }
    }
    lines.extend(
        items(schema, "enum").iter().chain(schema.get("const")).map(|value| format!("{path} = {value}")),
    );
    if let Some(name) = schema["$ref"].as_str() {
        lines.insert(format!("{path}: {}", name.trim_start_matches("#/$defs/")));
    }
    let is_leaf = lines.len() == before;
    for kind in items(schema, "type").iter().chain(schema.get("type")).filter_map(Value::as_str) {
        if kind == "null" {
            lines.insert(format!("{path}: null"));
        } else if is_leaf {
            lines.insert(format!("{path}: {}", schema["format"].as_str().unwrap_or(kind)));
        }
    }
}
