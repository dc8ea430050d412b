//! Finds the line that a fault's place stands on.

use super::yaml;
use redfarm_common::config::{Fault, Place, Segment};
use serde::de::{self, Deserialize, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_saphyr::Spanned;
use std::{fmt, path::Path};

pub struct Locator {
    file: String,
    outline: Outline,
    /// For a converted config: places in it, each with the place in the file that it came from.
    pub origins: Vec<(Place, Place)>,
}

impl Locator {
    pub fn new(path: &Path, source: &str) -> Self {
        // JSON that is not also YAML goes without lines.
        let outline = serde_saphyr::from_str_with_options(source, yaml::options()).unwrap_or_default();
        Self { file: path.display().to_string(), outline, origins: Vec::new() }
    }

    /// `file:line: place: message`, with the line of as much of the place as the file has.
    pub fn describe(&self, fault: &Fault) -> String {
        let origin = self.origins.iter().find(|(converted, _)| fault.place.0.starts_with(&converted.0));
        let place = origin.map_or(&fault.place, |(_, original)| original);
        let (mut outline, mut line) = (&self.outline, 1);
        for segment in &place.0 {
            let Some((_, found, inner)) = outline.0.iter().find(|(known, ..)| known == segment) else { break };
            (outline, line) = (inner, *found);
        }
        format!("{}:{line}: {}", self.file, place.fault(&fault.message))
    }

    pub fn error(&self, fault: &Fault) -> anyhow::Error {
        anyhow::Error::msg(self.describe(fault))
    }
}

/// The keys or items of a value, each with its line.
#[derive(Default)]
struct Outline(Vec<(Segment, u64, Outline)>);

impl<'de> Deserialize<'de> for Outline {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Self::default())
    }
}

macro_rules! scalars {
    ($($visit:ident($($kind:ty)?)),*) => {$(
        fn $visit<E: de::Error>(self $(, _: $kind)?) -> Result<Self, E> {
            Ok(self)
        }
    )*};
}

impl<'de> Visitor<'de> for Outline {
    type Value = Self;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("any value")
    }

    scalars!(
        visit_unit(),
        visit_none(),
        visit_bool(bool),
        visit_i64(i64),
        visit_u64(u64),
        visit_i128(i128),
        visit_u128(u128),
        visit_f64(f64),
        visit_str(&str)
    );

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut items: A) -> Result<Self, A::Error> {
        while let Some(item) = items.next_element::<Spanned<Self>>()? {
            self.0.push((Segment::Index(self.0.len()), item.referenced.line(), item.value));
        }
        Ok(self)
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some((key, value)) = map.next_entry::<Spanned<String>, Self>()? {
            self.0.push((Segment::Key(key.value), key.referenced.line(), value));
        }
        Ok(self)
    }
}
