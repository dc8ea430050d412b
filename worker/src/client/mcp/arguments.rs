//! Reads a tool's schema for its text arguments, and for valid values of the others.

use super::sample;
use crate::client::output::items;
use serde_json::{Map, Value, json};

const DEEPEST: usize = 32;
/// Roughly the bytes that one tool's schema may unfold to. A few references can stand for billions.
const MOST_WORK: usize = 8 << 20;
/// The key that is given to a map that names none.
const FREE_KEY: &str = "note";

/// A place for text, within arguments that are valid but for that.
pub struct TextArgument {
    /// As in `filter.tags[0]`.
    pub name: String,
    pointer: String,
    around: Value,
}

impl TextArgument {
    /// All the arguments. Those that are `given` replace the made-up ones, other than the text itself.
    pub fn filled(&self, text: &str, given: &Value) -> Value {
        let mut arguments = self.around.clone();
        for (name, value) in given.as_object().into_iter().flatten() {
            let made_up = std::mem::replace(&mut arguments[name], value.clone());
            if arguments.pointer(&self.pointer).is_none() {
                arguments[name] = made_up;
            }
        }
        if let Some(place) = arguments.pointer_mut(&self.pointer) {
            *place = text.into();
        }
        arguments
    }
}

/// The schema is deeper or larger than is read.
#[derive(Debug)]
pub struct TooLarge;

/// A tool's text arguments. Plain ones come before those within lists and maps, and required ones before the others.
pub fn text_arguments(schema: &Value) -> Result<Vec<TextArgument>, TooLarge> {
    let mut found = Reader { root: schema, work: 0, entered: Vec::new() }.texts(schema, 0)?;
    found.retain(|argument| argument.around.is_object());
    found.sort_by_key(|argument| argument.pointer.matches('/').count() > 1);
    for argument in &mut found {
        argument.name.remove(0);
    }
    Ok(found)
}

struct Reader<'a> {
    root: &'a Value,
    work: usize,
    /// The references that lead to the schema which is being searched for texts.
    entered: Vec<String>,
}

/// One of the forms that a schema allows, with no reference or choice left at its top.
#[derive(Clone)]
struct Form {
    schema: Value,
    references: Vec<String>,
}

impl Form {
    fn kind(&self) -> &str {
        let has = |key: &str| self.schema.get(key).is_some();
        match self.schema["type"].as_str() {
            Some(kind) => kind,
            None if has("properties") || has("additionalProperties") => "object",
            None if has("items") || has("prefixItems") => "array",
            None if has("minimum") || has("maximum") => "number",
            None => "string",
        }
    }

    fn required(&self) -> impl Iterator<Item = &str> {
        items(&self.schema["required"]).iter().filter_map(Value::as_str)
    }

    /// The schemas of a list's first items, where it has one for each.
    fn tuple(&self) -> &[Value] {
        self.schema["prefixItems"].as_array().or(self.schema["items"].as_array()).map_or(&[], Vec::as_slice)
    }

    fn item(&self, index: usize) -> &Value {
        self.tuple().get(index).unwrap_or(&self.schema["items"])
    }

    /// The form that meets both.
    fn and(mut self, other: &Self) -> Self {
        for (key, value) in other.schema.as_object().into_iter().flatten() {
            match (&mut self.schema[key], value) {
                (Value::Object(own), Value::Object(more)) if key == "properties" => own.extend(more.clone()),
                (Value::Array(own), Value::Array(more)) if key == "required" => own.extend(more.clone()),
                (own @ Value::Null, _) => *own = value.clone(),
                _ => {}
            }
        }
        self.references.extend(other.references.clone());
        self
    }
}

impl Reader<'_> {
    /// Counts a value that is about to be copied.
    fn spend(&mut self, value: &Value) -> Result<(), TooLarge> {
        self.work += value.to_string().len();
        if self.work > MOST_WORK { Err(TooLarge) } else { Ok(()) }
    }

    fn forms(&mut self, schema: &Value, depth: usize) -> Result<Vec<Form>, TooLarge> {
        if depth > DEEPEST {
            return Err(TooLarge);
        }
        let is_own = |key: &str| !["$ref", "allOf", "anyOf", "oneOf", "$defs", "definitions"].contains(&key);
        let own = schema.as_object().into_iter().flatten().filter(|(key, _)| is_own(key));
        let own = Value::Object(own.map(|(key, value)| (key.clone(), value.clone())).collect());
        let mut forms = vec![Form { schema: own, references: Vec::from_iter(schema["$ref"].as_str().map(Into::into)) }];
        self.spend(&forms[0].schema)?;
        if let Some(kinds) = schema["type"].as_array() {
            forms[0].schema["type"] = Value::Null;
            let kinds = Vec::from_iter(kinds.iter().map(|kind| json!({ "type": kind })));
            forms = self.with_one_of(forms, &kinds, depth)?;
        }
        let root = self.root;
        let referred = schema["$ref"].as_str().and_then(|reference| root.pointer(reference.strip_prefix('#')?));
        for part in referred.into_iter().chain(items(&schema["allOf"])) {
            forms = self.with_one_of(forms, std::slice::from_ref(part), depth)?;
        }
        forms = self.with_one_of(forms, items(&schema["anyOf"]), depth)?;
        self.with_one_of(forms, items(&schema["oneOf"]), depth)
    }

    fn with_one_of(&mut self, forms: Vec<Form>, choices: &[Value], depth: usize) -> Result<Vec<Form>, TooLarge> {
        if choices.is_empty() {
            return Ok(forms);
        }
        let mut combined = Vec::new();
        for choice in choices {
            for other in self.forms(choice, depth + 1)? {
                for form in &forms {
                    let both = form.clone().and(&other);
                    self.spend(&both.schema)?;
                    combined.push(both);
                }
            }
        }
        Ok(combined)
    }

    /// A value that the schema accepts. Null is the last choice, unless the schema refers to itself.
    fn valid(&mut self, schema: &Value, depth: usize) -> Result<Value, TooLarge> {
        let forms = self.forms(schema, depth)?;
        let form = forms.iter().min_by_key(|form| (self.is_entered(form), form.kind() == "null"));
        let Some(form) = form else { return Ok(Value::Null) };
        let schema = &form.schema;
        let stated =
            [&schema["const"], &schema["default"], &schema["examples"][0], &schema["example"], &schema["enum"][0]];
        match stated.into_iter().find(|value| !value.is_null()) {
            Some(value) => Ok(value.clone()),
            None => self.within(form, |reader| reader.made_up(form, depth)),
        }
    }

    fn is_entered(&self, form: &Form) -> bool {
        form.references.iter().any(|reference| self.entered.contains(reference))
    }

    fn within<T>(&mut self, form: &Form, read: impl FnOnce(&mut Self) -> T) -> T {
        let outside = self.entered.len();
        self.entered.extend(form.references.clone());
        let outcome = read(self);
        self.entered.truncate(outside);
        outcome
    }

    /// The least that the form accepts: a map has only its required keys.
    fn made_up(&mut self, form: &Form, depth: usize) -> Result<Value, TooLarge> {
        let schema = &form.schema;
        let value = match form.kind() {
            "null" => Value::Null,
            "boolean" => false.into(),
            kind @ ("integer" | "number") => sample::number(schema, kind == "integer"),
            "array" => {
                let length = form.tuple().len().max(schema["minItems"].as_u64().unwrap_or(0) as usize);
                (0..length).map(|index| self.valid(form.item(index), depth + 1)).collect::<Result<_, _>>()?
            }
            "object" => {
                let entry = |name: &str| Ok((name.into(), self.valid(&schema["properties"][name], depth + 1)?));
                form.required().map(entry).collect::<Result<Map<_, _>, _>>()?.into()
            }
            _ => sample::text(schema).into(),
        };
        self.spend(&value)?;
        Ok(value)
    }

    fn texts(&mut self, schema: &Value, depth: usize) -> Result<Vec<TextArgument>, TooLarge> {
        let (mut found, mut names) = (Vec::new(), std::collections::HashSet::new());
        for form in self.forms(schema, depth)? {
            let is_fixed = ["const", "enum"].iter().any(|key| form.schema.get(key).is_some());
            if !is_fixed && !self.is_entered(&form) {
                let of_form = self.within(&form, |reader| reader.texts_of_form(&form, depth))?;
                found.extend(of_form.into_iter().filter(|argument| names.insert(argument.name.clone())));
            }
        }
        Ok(found)
    }

    fn texts_of_form(&mut self, form: &Form, depth: usize) -> Result<Vec<TextArgument>, TooLarge> {
        let mut found = Vec::new();
        match form.kind() {
            "string" => found.push(TextArgument { name: String::new(), pointer: String::new(), around: "".into() }),
            "array" => {
                let list = self.made_up(form, depth)?;
                for index in 0..form.tuple().len().max(1) {
                    for inner in self.texts(form.item(index), depth + 1)? {
                        self.spend(&list)?;
                        let mut around = items(&list).to_vec();
                        around.resize(around.len().max(1), Value::Null);
                        around[index] = inner.around;
                        let (name, pointer) =
                            (format!("[{index}]{}", inner.name), format!("/{index}{}", inner.pointer));
                        found.push(TextArgument { name, pointer, around: around.into() });
                    }
                }
            }
            "object" => {
                let map = self.made_up(form, depth)?;
                for (key, schema) in keys_of(form, depth) {
                    for inner in self.texts(schema, depth + 1)? {
                        self.spend(&map)?;
                        let mut around = map.clone();
                        around[key] = inner.around;
                        let pointer = format!("/{}{}", key.replace('~', "~0").replace('/', "~1"), inner.pointer);
                        found.push(TextArgument { name: format!(".{key}{}", inner.name), pointer, around });
                    }
                }
            }
            _ => {}
        }
        Ok(found)
    }
}

/// A map's keys with their schemas, the required ones first.
fn keys_of(form: &Form, depth: usize) -> Vec<(&str, &Value)> {
    let named = form.schema["properties"].as_object().into_iter().flatten();
    let mut keys = Vec::from_iter(named.map(|(key, schema)| (key.as_str(), schema)));
    let ranks = std::collections::HashMap::<_, _>::from_iter(form.required().zip(0..));
    keys.sort_by_key(|(key, _)| ranks.get(key).copied().unwrap_or(usize::MAX));
    let free = &form.schema["additionalProperties"];
    // At the top, a map with no keys is a tool that takes nothing.
    if keys.is_empty() && depth > 0 && *free != false {
        keys.push((FREE_KEY, free));
    }
    keys
}

#[cfg(test)]
mod tests {
    use super::*;

    fn calls(schema: Value) -> Vec<(String, Value)> {
        let arguments = text_arguments(&schema).unwrap().into_iter();
        arguments.map(|argument| (argument.name.clone(), argument.filled("X", &Value::Null))).collect()
    }

    #[test]
    fn a_required_argument_gets_a_value_that_its_schema_accepts() {
        for (schema, value) in [
            (json!({ "enum": ["ripe", "green"] }), json!("ripe")),
            (json!({ "type": "integer", "default": 7 }), json!(7)),
            (json!({ "type": "string", "examples": ["A-17"] }), json!("A-17")),
            (json!({ "type": "string", "format": "date" }), json!("2025-01-15")),
            (json!({ "type": "string", "minLength": 6 }), json!("testte")),
            (json!({ "type": "string", "maxLength": 2 }), json!("te")),
            (json!({ "type": "string", "pattern": r"^(ORD|INV)-\d{3}[A-Z]?$" }), json!("ORD-111")),
            (json!({ "type": "string", "pattern": "^[a-z]+$", "minLength": 3 }), json!("aaa")),
            (json!({ "type": "integer", "exclusiveMinimum": 10, "multipleOf": 5 }), json!(15)),
            (json!({ "type": "integer", "exclusiveMaximum": 0 }), json!(-1)),
            (json!({ "type": "number", "exclusiveMinimum": 0, "exclusiveMaximum": 1 }), json!(0.5)),
            (json!({ "type": ["null", "boolean"] }), json!(false)),
            (json!({ "type": "array", "items": { "type": "integer" }, "minItems": 2 }), json!([1, 1])),
            (json!({ "allOf": [{ "type": "integer" }, { "minimum": 4 }] }), json!(4)),
        ] {
            let tool = json!({ "properties": { "other": schema, "text": { "type": "string" } }, "required": ["text", "other"] });
            assert_eq!(calls(tool)[0].1, json!({ "text": "X", "other": value }), "{schema}");
        }
    }

    #[test]
    fn text_is_found_through_references_choices_lists_and_a_schema_that_holds_itself() {
        let optional = |schema| json!({ "anyOf": [schema, { "type": "null" }] });
        let node = json!({
            "properties": { "tags": { "items": { "type": "string" } }, "next": optional(json!({ "$ref": "#/$defs/Node" })) },
            "required": ["next"],
        });
        let properties = json!({
            "node": { "$ref": "#/$defs/Node" },
            "query": optional(json!({ "type": "string" })),
            "kind": { "type": "string", "enum": ["a"] },
            "extra": { "type": "object" },
        });
        let expected = [
            ("query", json!({ "query": "X" })),
            ("node.tags[0]", json!({ "node": { "next": null, "tags": ["X"] } })),
            ("extra.note", json!({ "extra": { "note": "X" } })),
        ];
        let found = calls(json!({ "properties": properties, "$defs": { "Node": node } }));
        assert_eq!(found, expected.map(|(name, call)| (name.to_owned(), call)));
        assert!(calls(json!({ "type": "object" })).is_empty());
    }

    #[test]
    fn a_schema_that_unfolds_without_end_is_refused() {
        let many = json!({ "type": "array", "minItems": u64::MAX, "items": { "type": "string", "minLength": 9999 } });
        for schema in [json!({ "$ref": "#" }), json!({ "properties": { "many": many } })] {
            assert!(text_arguments(&schema).is_err());
        }
    }
}
