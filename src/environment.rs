//! What redfarm takes from the process that it runs in.

use anyhow::{Context, Result};
use redfarm_coordinator::store::Store;
use std::path::PathBuf;

pub use redfarm_common::access::variable;

/// The store that the command uses: `REDFARM_HOME`, or else a folder in the user's data directory.
pub fn store() -> Result<Store> {
    let home = variable("REDFARM_HOME").map(PathBuf::from).or_else(|| Some(dirs::data_dir()?.join("redfarm")));
    let home = home.context("there is no data directory; set REDFARM_HOME")?;
    Store::open(&home).with_context(|| home.display().to_string())
}

/// The working folder.
pub fn here() -> Result<String> {
    Ok(std::env::current_dir().context("cannot tell which folder this is")?.display().to_string())
}

/// Gives TLS its cryptography, unless the program has already chosen some.
pub fn prepare_tls() {
    #[allow(deprecated, reason = "ring lacks post-quantum key exchange, but builds without CMake")]
    rustls::crypto::ring::default_provider().install_default().ok();
}
