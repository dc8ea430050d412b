//! Reads parts of a config into typed values, and says where a fault is. It knows none of the config's types.

mod fault;
mod forms;
mod read;

pub use fault::{Fault, Place, Segment, fold, misspelt, nearest};
pub use forms::{Entry, Strings, text_of};
pub(crate) use forms::{strings, text, texts};
pub(crate) use read::{Reader, UNDER_REDTEAM};
pub use read::{UNREAD, keys, parse, read, read_part, read_strictly, schema, takes_text, unread_key};
