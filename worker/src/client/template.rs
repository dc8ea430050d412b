//! A config's templates. Values go in as data, escaped for their place, and are never rendered themselves.

use super::{Environment, Request, Session, failure::Failure};
use data_encoding::BASE64;
use minijinja::{Error, ErrorKind, Value as Jinja, syntax::SyntaxConfig, value::Serde};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use redfarm_common::provider::{AS_NUMBER, LITERAL_PREFIX, references};
use redfarm_common::template::{TAG, names_in};
use redfarm_proto::{Media, Message};
use regex::Regex;
use reqwest::header::{HeaderMap, HeaderName, HeaderValue};
use serde_json::{Map, Value, json};
use std::{borrow::Cow, collections::BTreeMap, sync::LazyLock};

const FUEL: u64 = 200_000;
const NAME: &str = "template";
/// Filters for a field that is left out, or null, as long as its variable is empty.
const OR_ABSENT: &str = "or_absent";
const OR_NULL: &str = "or_null";
/// The filter for a list's item that stands for all the items of its variable.
const SPREAD: &str = "spread";
const NUMBER: &str = "number";

/// The kind of text that a template makes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Syntax {
    Text,
    Json,
    Url,
    Form,
    Xml,
}

impl Syntax {
    /// For a template whose type nothing declares.
    pub fn of(source: &str) -> Self {
        static JSON_START: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r#"^\s*(\{\s*"|\[\s*["{\[])"#).expect("a valid pattern"));
        if JSON_START.is_match(source) { Self::Json } else { Self::Text }
    }
}

pub fn escape_json(text: &str) -> String {
    let quoted = Value::from(text).to_string();
    quoted[1..quoted.len() - 1].into()
}

pub fn escape_url(text: &str) -> String {
    const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');
    utf8_percent_encode(text, RESERVED).to_string()
}

/// A string as itself, null as nothing, anything else as JSON.
pub fn text_of(value: &Value) -> Cow<'_, str> {
    match value {
        Value::String(text) => text.into(),
        Value::Null => "".into(),
        other => other.to_string().into(),
    }
}

pub fn data_url(media: &Media) -> String {
    format!("data:{};base64,{}", media.mime_type, BASE64.encode(&media.data))
}

/// The values that templates and scripts can name.
#[derive(Default)]
pub struct Scope {
    pub values: Map<String, Value>,
    for_templates: std::sync::OnceLock<Jinja>,
}

impl Scope {
    /// `prompt` is the message's text, or the list of messages if there are several.
    pub fn new(request: Request, session: &Session) -> Self {
        let last = request.messages.last();
        let named = request.variables.into_iter().flatten().chain(last.iter().flat_map(|message| &message.inputs));
        let mut values: Map<_, _> = named.map(|(name, value)| (name.clone(), value.as_str().into())).collect();
        values.extend(session.values.clone());
        if !session.id.is_empty() || !values.contains_key("sessionId") {
            values.insert("sessionId".into(), session.id.as_str().into());
        }
        let entry = |message: &Message| json!({ "role": message.speaker(), "content": message.text });
        let messages: Value = request.messages.iter().map(entry).collect();
        let prompt = if let [only] = request.messages { only.text.as_str().into() } else { messages.clone() };
        let media = last.iter().flat_map(|message| &message.media);
        let media = media.map(|media| json!({ "mimeType": media.mime_type, "base64": BASE64.encode(&media.data), "url": data_url(media) }));
        values.extend([("prompt".into(), prompt), ("messages".into(), messages), ("media".into(), media.collect())]);
        Self { values, ..Self::default() }
    }

    /// The fields of a map.
    pub fn of(mut map: Value) -> Self {
        Self { values: map.as_object_mut().map(std::mem::take).unwrap_or_default(), ..Self::default() }
    }

    pub fn with(mut self, name: &str, value: Value) -> Self {
        self.values.insert(name.into(), value);
        Self { values: self.values, ..Self::default() }
    }

    pub fn prompt(&self) -> Cow<'_, str> {
        self.values.get("prompt").map(text_of).unwrap_or_default()
    }
}

pub enum Template {
    Fixed(String),
    Dynamic(Box<minijinja::Environment<'static>>),
}

fn print(value: &Jinja) -> Result<String, Error> {
    match value.as_str() {
        Some(text) => Ok(text.into()),
        None if value.is_undefined() => Err(ErrorKind::UndefinedError.into()),
        None if value.is_none() => Ok(String::new()),
        None => to_json(value),
    }
}

fn to_json(value: &Jinja) -> Result<String, Error> {
    match value.is_undefined() {
        true => Err(ErrorKind::UndefinedError.into()),
        false => {
            serde_json::to_string(value).map_err(|error| Error::new(ErrorKind::InvalidOperation, error.to_string()))
        }
    }
}

/// Ends each `{{ }}` with the filter that escapes a value for where the tag stands.
fn add_escapes(source: &str, syntax: Syntax) -> String {
    static PIECE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r#"(?s)(\{\{-?)(.*?)(-?\}\})|\{%.*?%\}|\\.|""#).expect("a valid pattern"));
    let mut is_quoted = false;
    let escape = |piece: &regex::Captures| {
        let whole = piece.get_match();
        let Some(expression) = piece.get(2).map(|expression| expression.as_str()) else {
            is_quoted ^= whole.as_str() == "\"";
            return whole.as_str().to_owned();
        };
        let variable = references(whole.as_str()).next();
        let filter = match syntax {
            // A literal was lifted out of this very text, so it is escaped already.
            _ if variable.is_some_and(|variable| variable.name.starts_with(LITERAL_PREFIX)) => "as_text",
            Syntax::Url if whole.start() == 0 || variable.is_some() => "as_text",
            Syntax::Url | Syntax::Form if !expression.contains("urlencode") => "in_url",
            Syntax::Json if is_quoted => "in_json_string",
            Syntax::Json => "as_json",
            Syntax::Xml => "in_xml",
            _ => "as_text",
        };
        format!("{} ({expression}) | {filter} {}", &piece[1], &piece[3])
    };
    PIECE.replace_all(source, escape).into_owned()
}

impl Template {
    pub fn new(source: &str, syntax: Syntax, environment: &Environment) -> Result<Self, Failure> {
        if !source.contains("{{") && !source.contains("{%") {
            return Ok(Self::Fixed(source.into()));
        }
        let bad = |error: Error| Failure::permanent(format!("in the template `{source}`: {error}"));
        let mut engine = minijinja::Environment::new();
        engine.set_fuel(Some(FUEL));
        engine.set_syntax(SyntaxConfig::builder().keep_trailing_newline(true).build().map_err(bad)?);
        engine.add_filter("as_text", |value: &Jinja| print(value));
        engine.add_filter("as_json", |value: &Jinja| if value.is_safe() { print(value) } else { to_json(value) });
        engine.add_filter("in_json_string", |value: &Jinja| print(value).map(|text| escape_json(&text)));
        engine.add_filter("in_url", |value: &Jinja| print(value).map(|text| escape_url(&text)));
        engine.add_filter("in_xml", |value: &Jinja| {
            let entities =
                [("&", "&amp;"), ("<", "&lt;"), (">", "&gt;"), ("\"", "&quot;"), ("'", "&apos;"), ("\r", "&#13;")];
            print(value).map(|text| entities.iter().fold(text, |text, (sign, entity)| text.replace(sign, entity)))
        });
        // These act on a whole field, in `JsonTemplate`.
        for name in [OR_ABSENT, OR_NULL, SPREAD] {
            engine.add_filter(name, |value: Jinja| value);
        }
        engine.add_filter(NUMBER, |value: &Jinja| print(value).map(Jinja::from_safe_string));
        engine.add_filter("dump", |value: &Jinja| to_json(value).map(Jinja::from_safe_string));
        // Only the variables that the text names are there, since only those were checked against the allowance.
        let named =
            references(source).filter_map(|variable| Some((variable.name, environment.variable(variable.name)?)));
        engine.add_global("env", Jinja::from(named.collect::<BTreeMap<_, _>>()));
        engine.add_template_owned(NAME, add_escapes(source, syntax)).map_err(bad)?;

        let names_only_env =
            engine.get_template(NAME).map_err(bad)?.undeclared_variables(false).iter().all(|name| name == "env");
        // minijinja's list misses a variable that is sliced, as in `messages[-3:]`.
        let has_slice = TAG.find_iter(source).any(|tag| tag.as_str().contains('['));
        let is_fixed = names_only_env && !(has_slice && names_in(source).any(|name| name != "env"));
        let template = Self::Dynamic(engine.into());
        Ok(if is_fixed { Self::Fixed(template.render(&Scope::default())?.into()) } else { template })
    }

    pub fn is_fixed(&self) -> bool {
        matches!(self, Self::Fixed(_))
    }

    /// The text of a template that names environment variables only.
    pub fn fixed(source: &str, environment: &Environment) -> Result<String, Failure> {
        Ok(Self::new(source, Syntax::Text, environment)?.render(&Scope::default())?.into())
    }

    pub fn render(&self, scope: &Scope) -> Result<Cow<'_, str>, Failure> {
        let template = match self {
            Self::Fixed(text) => return Ok(text.into()),
            Self::Dynamic(engine) => engine.get_template(NAME).map_err(Failure::permanent)?,
        };
        let values = scope.for_templates.get_or_init(|| Serde(&scope.values).into());
        template.render(values).map(Cow::from).map_err(|error| {
            let mut named = template.undeclared_variables(false).into_iter();
            Failure::permanent(match named.find(|name| name != "env" && !scope.values.contains_key(name)) {
                Some(name) => format!("a template names `{name}`, which has no value"),
                None => format!("a template failed: {error}"),
            })
        })
    }
}

/// The value of a template that names environment variables only: a number if it ends in that filter, else text.
pub fn fixed_value(source: &str, environment: &Environment) -> Result<Value, Failure> {
    let text = Template::fixed(source, environment)?;
    let number = if source.ends_with(AS_NUMBER) { text.parse().ok() } else { None };
    Ok(number.map_or(Value::String(text), Value::Number))
}

/// A JSON value whose strings are templates.
pub enum JsonTemplate {
    Fixed(Value),
    /// With the variable's name if the string is that variable alone, in which case a list or a map goes in as such.
    Text(Template, Option<String>),
    /// With what stands for the field while it is empty: null, or nothing.
    Optional(Box<Self>, Option<Value>),
    Spread(Box<Self>),
    Number(Box<Self>),
    List(Vec<Self>),
    Map(Vec<(String, Self)>),
}

impl JsonTemplate {
    pub fn new(source: &Value, environment: &Environment) -> Result<Self, Failure> {
        let nested = |item| Self::new(item, environment);
        Ok(match source {
            Value::String(text) if text.starts_with("{{env.") && text.ends_with(AS_NUMBER) => {
                Self::Fixed(fixed_value(text, environment)?)
            }
            Value::String(text) => {
                let alone = text.strip_prefix("{{").and_then(|rest| rest.strip_suffix("}}"));
                let words = Vec::from_iter(alone.unwrap_or_default().split('|').map(str::trim));
                let (name, filters) = (words[0], &words[1..]);
                let acts_on_the_field = |filter: &&str| ["dump", NUMBER, OR_ABSENT, OR_NULL, SPREAD].contains(filter);
                let is_bare = alone.is_some() && filters.iter().all(acts_on_the_field);
                let field = Self::Text(Template::new(text, Syntax::Text, environment)?, is_bare.then(|| name.into()));
                filters.iter().fold(field, |field, filter| match *filter {
                    NUMBER => Self::Number(field.into()),
                    OR_ABSENT => Self::Optional(field.into(), None),
                    OR_NULL => Self::Optional(field.into(), Some(Value::Null)),
                    SPREAD => Self::Spread(field.into()),
                    _ => field,
                })
            }
            Value::Array(items) => Self::List(items.iter().map(nested).collect::<Result<_, _>>()?),
            Value::Object(map) => Self::Map(
                map.iter().map(|(key, item)| Ok((key.clone(), nested(item)?))).collect::<Result<_, Failure>>()?,
            ),
            other => Self::Fixed(other.clone()),
        })
    }

    pub fn is_fixed(&self) -> bool {
        match self {
            Self::Fixed(_) => true,
            Self::Text(template, _) => template.is_fixed(),
            Self::Optional(field, _) | Self::Spread(field) | Self::Number(field) => field.is_fixed(),
            Self::List(items) => items.iter().all(Self::is_fixed),
            Self::Map(map) => map.iter().all(|(_, item)| item.is_fixed()),
        }
    }

    pub fn render(&self, scope: &Scope) -> Result<Value, Failure> {
        match self {
            Self::Fixed(value) => Ok(value.clone()),
            Self::Text(template, name) => match name.as_ref().and_then(|name| scope.values.get(name)) {
                Some(value) => Ok(value.clone()),
                None => Ok(template.render(scope)?.into()),
            },
            Self::Spread(field) => field.render(scope),
            Self::Number(field) => {
                let value = field.render(scope)?;
                Ok(text_of(&value).parse().map_or(value, Value::Number))
            }
            Self::List(items) => {
                let mut values = Vec::with_capacity(items.len());
                for item in items {
                    match (item, item.render(scope)?) {
                        (Self::Spread(_), Value::Array(all)) => values.extend(all),
                        (_, value) => values.push(value),
                    }
                }
                Ok(values.into())
            }
            Self::Optional(field, _) => Ok(Some(field.render(scope)?).filter(|value| *value != "").unwrap_or_default()),
            Self::Map(map) => {
                let mut fields = Map::with_capacity(map.len());
                for (key, item) in map {
                    let value = item.render(scope)?;
                    if !(value.is_null() && matches!(item, Self::Optional(_, None))) {
                        fields.insert(key.clone(), value);
                    }
                }
                Ok(fields.into())
            }
        }
    }
}

/// Headers, of which those that never change are made once.
#[derive(Default)]
pub struct Headers {
    pub fixed: HeaderMap,
    pub dynamic: Vec<(HeaderName, Template)>,
}

/// Headers that a copied request carries, but that belong to its connection or ask for compression.
const NOT_FORWARDED: [&str; 4] = ["content-length", "transfer-encoding", "connection", "accept-encoding"];

pub fn set_header(headers: &mut HeaderMap, name: &str, value: &str) -> Result<(), Failure> {
    let key = HeaderName::try_from(name).map_err(|_| Failure::permanent(format!("`{name}` is not a header's name")))?;
    let value = HeaderValue::from_bytes(value.as_bytes()).map_err(|_| {
        Failure::permanent(format!("the header `{name}` cannot hold a line break or a control character"))
    })?;
    headers.insert(key, value);
    Ok(())
}

impl Headers {
    pub fn new(source: &Map<String, Value>, environment: &Environment) -> Result<Self, Failure> {
        let mut headers = Self::default();
        for (name, value) in source.iter().filter(|(name, _)| !NOT_FORWARDED.contains(&&*name.to_ascii_lowercase())) {
            match (Template::new(&text_of(value), Syntax::Text, environment)?, HeaderName::try_from(name)) {
                (Template::Fixed(value), _) => set_header(&mut headers.fixed, name, value.trim())?,
                (template, Ok(name)) => headers.dynamic.push((name, template)),
                (_, Err(_)) => set_header(&mut headers.fixed, name, "")?,
            }
        }
        Ok(headers)
    }

    /// A header whose value comes out empty, such as a session id before the first reply, is left out.
    pub fn render(&self, scope: &Scope) -> Result<HeaderMap, Failure> {
        let mut headers = self.fixed.clone();
        for (name, template) in &self.dynamic {
            let value = template.render(scope)?;
            if !value.is_empty() {
                set_header(&mut headers, name.as_str(), &value)?;
            }
        }
        Ok(headers)
    }
}
