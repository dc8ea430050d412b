mod fault;
mod file;
mod misplaced;
mod plugin;
mod read;

pub use fault::{Fault, Place, Segment, fold, misspelt, nearest};
pub use file::{Budget, Config, Context, Control, ForbiddenTool, Identity, Prompt, Redteam};
pub use plugin::{CaseGroup, GraderExample, ListOptions, PluginConfig, PluginEntry, Upload};
pub use read::{
    Entry, Strings, UNREAD, keys, parse, read, read_part, read_strictly, schema, takes_text, text_of, unread_key,
};
