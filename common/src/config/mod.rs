//! The config as users write it, and all that is needed to read one.

mod file;
mod levels;
mod plugin;
mod tracing;

pub use crate::reading::{
    Entry, Fault, Place, Segment, Strings, UNREAD, fold, keys, misspelt, nearest, parse, read_part, schema, takes_text,
    text_of,
};
pub use file::{Budget, Config, Context, Control, ForbiddenTool, Identity, Prompt, Redteam, UserTask};
pub use levels::{read, read_strictly, unread_key};
pub use plugin::{CaseGroup, GivenAim, GraderExample, ListOptions, PlantingOptions, PluginConfig, PluginEntry, Upload};
pub use tracing::{Outline, Tracing};
