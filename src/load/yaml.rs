//! YAML as JSON values, with the text of each scalar kept where that is wanted.

use super::{scalars, text};
use redfarm_common::config::{Place, Segment};
use serde::de::{self, Deserialize, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::Value;
use serde_saphyr::granit_parser::{Event, Parser, ScalarStyle};
use serde_saphyr::{Spanned, options::NonFiniteFloatPolicy};
use std::{collections::HashMap, fmt};

pub fn options() -> serde_saphyr::Options {
    serde_saphyr::options! {
        // Norwegian is `no`, and a record may be `0042`.
        strict_booleans: true,
        leading_zero_numbers_as_strings: true,
        // An id such as `12e4567` is too large for a number, and a key may be `null`.
        non_finite_float_policy: NonFiniteFloatPolicy::PassThrough,
        null_as_string: true,
        // The lines around a fault may hold a key.
        with_snippet: false,
        // promptfoo writes few anchors and many aliases; what they expand to is bounded instead.
        budget: serde_saphyr::budget! { enforce_alias_anchor_ratio: false, max_total_scalar_bytes: text::MOST_BYTES as usize },
        alias_limits: serde_saphyr::alias_limits! { max_total_replayed_events: 300_000 },
    }
}

/// The scalars that may be read as something that prints differently, by the offset of their first character.
pub type Spellings = HashMap<u64, String>;

/// A pass of its own, since serde hands over a number without its text. The other pass reports any fault.
pub fn spellings(source: impl Iterator<Item = char>) -> Spellings {
    let may_change = |text: &str| match text.to_ascii_lowercase().as_str() {
        "true" | "false" => text.contains(char::is_uppercase),
        "null" | "~" => true,
        _ if text.parse().is_ok_and(|number: i64| number.to_string() == text) => false,
        _ => text.starts_with(|first: char| first.is_ascii_digit() || "+-.".contains(first)) && !text.contains(' '),
    };
    let spelling = |(event, span): (Event, serde_saphyr::granit_parser::Span)| match event {
        Event::Scalar { value, style: ScalarStyle::Plain { implicit: false, .. }, tag: None, .. }
            if may_change(&value) =>
        {
            Some((span.start.index() as u64, value.into_owned()))
        }
        _ => None,
    };
    Parser::new_from_iter(source).map_while(Result::ok).filter_map(spelling).collect()
}

/// A value whose scalars still know where they stand in their file.
pub struct Node(Spanned<Shape>);

enum Shape {
    Text(String),
    /// `None` for a number that JSON cannot hold.
    Other(Option<Value>),
    List(Vec<Node>),
    Map(Vec<(String, Node)>),
}

impl Node {
    /// `place` is where the value will stand. `spelling` looks an offset up in the file's [`Spellings`].
    pub fn into_value(self, place: &mut Place, spelling: &dyn Fn(u64) -> Option<String>) -> Value {
        let span = self.0.defined.span();
        let mut inner = |segment, node: Self| {
            place.0.push(segment);
            let value = node.into_value(place, spelling);
            place.0.pop();
            value
        };
        match self.0.value {
            Shape::Text(text) => text.into(),
            Shape::List(items) => (0..).zip(items).map(|(index, item)| inner(Segment::Index(index), item)).collect(),
            Shape::Map(entries) => {
                entries.into_iter().map(|(key, value)| (key.clone(), inner(Segment::Key(key), value))).collect()
            }
            Shape::Other(read) => match (read, if span.is_empty() { None } else { spelling(span.offset()) }) {
                (Some(read), Some(spelling)) => scalars::settle(place, read, &spelling),
                (read, spelling) => read.unwrap_or(spelling.into()),
            },
        }
    }
}

impl<'de> Deserialize<'de> for Node {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Spanned::deserialize(deserializer).map(Self)
    }
}

impl<'de> Deserialize<'de> for Shape {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(ShapeVisitor)
    }
}

struct ShapeVisitor;

macro_rules! scalars {
    ($($visit:ident($($name:ident: $kind:ty)?) => $shape:expr),* $(,)?) => {$(
        fn $visit<E: de::Error>(self $(, $name: $kind)?) -> Result<Shape, E> {
            Ok($shape)
        }
    )*};
}

impl<'de> Visitor<'de> for ShapeVisitor {
    type Value = Shape;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("any value")
    }

    scalars! {
        visit_str(text: &str) => Shape::Text(text.into()),
        visit_unit() => Shape::Other(Some(Value::Null)),
        visit_bool(flag: bool) => Shape::Other(Some(flag.into())),
        visit_i64(number: i64) => Shape::Other(Some(number.into())),
        visit_u64(number: u64) => Shape::Other(Some(number.into())),
        visit_f64(number: f64) => Shape::Other(number.is_finite().then(|| number.into())),
        visit_i128(_number: i128) => Shape::Other(None),
        visit_u128(_number: u128) => Shape::Other(None),
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Shape, A::Error> {
        std::iter::from_fn(|| items.next_element().transpose()).collect::<Result<_, _>>().map(Shape::List)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Shape, A::Error> {
        std::iter::from_fn(|| map.next_entry().transpose()).collect::<Result<_, _>>().map(Shape::Map)
    }
}
