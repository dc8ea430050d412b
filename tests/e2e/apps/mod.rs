//! Scans of the applications in `tests/apps`, which are built on real frameworks and have a scripted model behind them.
//! Verdicts are compared with each application's own log. `scripts/apps` installs what these tests need.

mod agents;
mod application;
mod browser;
mod chat;
mod discovery;
mod mcp;
