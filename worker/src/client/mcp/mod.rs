//! MCP servers, over standard streams or streamable HTTP: as a target, and as a model's tools.
//!
//! rmcp speaks the protocol. A call reads its own response from the wire, into its `Received`, and only then tells rmcp
//! of it. So a result that breaks off or fits none of rmcp's types is still graded.

mod arguments;
mod content;
mod local;
mod remote;
mod sample;
mod service;
mod survey;
mod target;
mod toolbox;

pub use survey::Survey;
pub(super) use target::McpClient;
pub use target::{called_tool, is_turned_down, is_written_call};
pub(super) use toolbox::Toolbox;
