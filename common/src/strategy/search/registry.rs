//! Finds a search by its name, and holds one of any type.

use super::{AnySearch, SEARCHES};
use serde_json::{Map, Value};

/// What is known of a search before it has options.
pub struct SearchKind {
    pub name: &'static str,
    pub multi_turn: bool,
    pub cannot_replay: Option<&'static str>,
    pub(super) read: fn(Value) -> serde_json::Result<AnySearch>,
    pub(super) defaults: fn() -> Value,
    pub(super) schema: fn() -> schemars::Schema,
}

impl SearchKind {
    pub fn named(name: &str) -> Option<&'static Self> {
        SEARCHES.iter().find(|kind| kind.name == name)
    }

    pub fn names() -> impl Iterator<Item = &'static str> {
        SEARCHES.iter().map(|kind| kind.name)
    }

    /// Fails on an option that the search does not have.
    pub fn with_options(&self, options: Map<String, Value>) -> Result<AnySearch, String> {
        (self.read)(options.into()).map_err(|error| format!("the `{}` search: {error}", self.name))
    }

    pub fn default_options(&self) -> Map<String, Value> {
        match (self.defaults)() {
            Value::Object(options) => options,
            _ => Map::new(),
        }
    }

    /// The least and most of a number, if its field states them.
    pub fn range(&self, option: &str) -> Option<[u64; 2]> {
        let schema = (self.schema)();
        let field = &schema.as_value()["properties"][option];
        Some([field["minimum"].as_u64()?, field["maximum"].as_u64()?])
    }
}

/// Declares each search's module, and lists it in `SEARCHES` and `AnySearch`. An enum, unlike a trait object, lets a
/// search call the worker with no allocation.
macro_rules! searches {
    ($($name:literal => $module:ident::$search:ident,)*) => {
        $(mod $module;)*

        static SEARCHES: &[SearchKind] = &[$(SearchKind {
            name: $name,
            multi_turn: <$module::$search>::MULTI_TURN,
            cannot_replay: <$module::$search>::CANNOT_REPLAY,
            read: |options| serde_json::from_value(options).map(AnySearch::$search),
            defaults: || serde_json::json!(<$module::$search>::default()),
            schema: || schemars::schema_for!($module::$search),
        }),*];

        /// One of the searches, with its options.
        #[derive(Clone, Debug)]
        pub enum AnySearch {
            $($search($module::$search)),*
        }

        impl AnySearch {
            /// See [`Search::most_calls`].
            pub fn most_calls(&self) -> SearchCalls {
                match self {
                    $(Self::$search(search) => search.most_calls()),*
                }
            }

            /// See [`Search::run`].
            pub fn run<'a, A: Attack>(
                &'a self,
                attack: &'a A,
            ) -> futures::future::BoxFuture<'a, Result<StopReason, A::Error>> {
                match self {
                    $(Self::$search(search) => Box::pin(search.run(attack))),*
                }
            }
        }
    };
}

pub(super) use searches;
