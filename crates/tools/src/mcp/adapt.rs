//! Makes an MCP tool's name and schema acceptable to every provider. One that is not would fail the whole request.

use schemars::{
    Schema,
    transform::{RecursiveTransform, Transform},
};
use serde_json::{Map, Value, json};
use sha2::{Digest, Sha256};

use crate::arguments;

const MAX_NAME_CHARS: usize = 64;
const MAX_SCHEMA_BYTES: usize = 64 << 10;
/// JSON Schema 2020-12's keywords that say something about a value. Some models refuse any others.
const KEYWORDS: &str = "$ref $defs definitions title description default type enum const format properties required \
    additionalProperties patternProperties propertyNames minProperties maxProperties dependentRequired items prefixItems \
    contains minItems maxItems uniqueItems minLength maxLength pattern minimum maximum exclusiveMinimum \
    exclusiveMaximum multipleOf allOf anyOf oneOf not if then else";

fn is_plain(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_' || c == '-'
}

/// Anthropic's rule, which names such as `$filter` and `ids[]` break.
fn is_argument_name(name: &str) -> bool {
    (1..=MAX_NAME_CHARS).contains(&name.len()) && name.chars().all(|c| is_plain(c) || c == '.')
}

/// The rule keeps `SERVER__TOOL` unambiguous.
pub fn is_server_name(name: &str) -> bool {
    let parted = format!("{name}_").contains("__");
    name.len() <= 32 && name.starts_with(|c: char| c.is_ascii_alphabetic()) && name.chars().all(is_plain) && !parted
}

/// `SERVER__TOOL`. A name that must change ends in a hash of the original, so it depends on no other tool.
pub fn name(server: &str, tool: &str) -> String {
    let name = format!("{server}__{tool}");
    if name.len() <= MAX_NAME_CHARS && name.chars().all(is_plain) {
        return name;
    }
    let hash = hex::encode(&Sha256::digest(&name)[..4]);
    let plain = name.chars().map(|c| if is_plain(c) { c } else { '_' });
    format!("{}_{hash}", plain.take(MAX_NAME_CHARS - hash.len() - 1).collect::<String>())
}

/// A plain object at the root, as JSON text. What this loosens, the server still checks itself.
pub fn schema(original: &Map<String, Value>) -> Result<String, String> {
    let mut root = flatten_root(original);
    if root.get("type").is_some_and(|kind| kind != "object") {
        return Err("its arguments are not an object".to_owned());
    }
    let required = root.get("required").and_then(Value::as_array).into_iter().flatten();
    if let Some(name) = required.filter_map(Value::as_str).find(|name| !is_argument_name(name)) {
        return Err(format!("it requires the argument {name:?}, whose name providers refuse"));
    }
    if let Some(Value::Object(properties)) = root.get_mut("properties") {
        properties.retain(|name, _| is_argument_name(name));
    }
    root.insert("type".to_owned(), "object".into());
    let mut schema = Schema::from(root);
    RecursiveTransform(standardise).transform(&mut schema);
    let text = schema.to_value().to_string();
    if text.len() > MAX_SCHEMA_BYTES {
        return Err(format!("its schema has more than {MAX_SCHEMA_BYTES} bytes"));
    }
    arguments::validator(&text).map_err(|error| format!("its schema is invalid: {error}"))?;
    Ok(text)
}

/// Providers refuse a reference or a combinator at the root, so the branches' properties are offered side by side.
fn flatten_root(original: &Map<String, Value>) -> Map<String, Value> {
    let (mut root, whole) = (original.clone(), Value::from(original.clone()));
    let mut branches: Vec<_> =
        root.remove("$ref").map(|target| (json!({ "$ref": target }), true)).into_iter().collect();
    for keyword in ["allOf", "anyOf", "oneOf"] {
        if let Some(Value::Array(listed)) = root.remove(keyword) {
            branches.extend(listed.into_iter().map(|branch| (branch, keyword == "allOf")));
        }
    }
    root.retain(|keyword, _| !["enum", "const", "not", "if", "then", "else"].contains(&keyword.as_str()));
    let mut properties = whole["properties"].as_object().cloned().unwrap_or_default();
    let mut required = whole["required"].as_array().cloned().unwrap_or_default();
    for (branch, always_applies) in &branches {
        let target = branch["$ref"].as_str().and_then(|target| whole.pointer(target.strip_prefix('#')?));
        let branch = target.unwrap_or(branch);
        for (name, schema) in branch["properties"].as_object().into_iter().flatten() {
            let known = properties.entry(name).or_insert_with(|| schema.clone());
            if known == schema {
                continue;
            }
            if let Some(Value::Array(choices)) = known.get_mut("anyOf") {
                choices.push(schema.clone());
            } else {
                *known = json!({ "anyOf": [known.take(), schema] });
            }
        }
        for name in branch["required"].as_array().into_iter().flatten() {
            if *always_applies && !required.contains(name) {
                required.push(name.clone());
            }
        }
    }
    root.insert("properties".to_owned(), properties.into());
    root.insert("required".to_owned(), required.into());
    root
}

fn standardise(schema: &mut Schema) {
    let Some(schema) = schema.as_object_mut() else { return };
    schema.retain(|keyword, _| KEYWORDS.split(' ').any(|known| known == keyword));
    // Older drafts gave these other shapes.
    schema.retain(|keyword, value| match keyword.as_str() {
        "items" => !value.is_array(),
        "required" => value.as_array().is_some_and(|names| !names.is_empty()),
        "exclusiveMinimum" | "exclusiveMaximum" => value.is_number(),
        _ => true,
    });
    // OpenAI refuses an array without `items`.
    let is_array =
        |kind: &Value| kind == "array" || kind.as_array().is_some_and(|kinds| kinds.contains(&"array".into()));
    if schema.get("type").is_some_and(is_array) {
        schema.entry("items").or_insert_with(|| json!({}));
    }
}
