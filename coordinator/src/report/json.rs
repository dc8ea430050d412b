//! JSON that is safe to print: it reads back exactly, yet holds no character that acts on a terminal.

use redfarm_common::text::split_at_active;
use serde::Serialize;
use std::io::{Result, Write};

pub fn write_line(out: &mut dyn Write, value: &impl Serialize) -> Result<()> {
    write(out, &serde_json::to_string(value)?)
}

pub fn write_pretty(out: &mut dyn Write, value: &impl Serialize) -> Result<()> {
    write(out, &serde_json::to_string_pretty(value)?)
}

/// serde escapes only what JSON demands. What it leaves can stand only inside a string.
fn write(out: &mut dyn Write, json: &str) -> Result<()> {
    for (plain, active) in split_at_active(json) {
        out.write_all(plain.as_bytes())?;
        match active {
            Some('\n') | None => writeln!(out)?,
            Some(active) => {
                active.encode_utf16(&mut [0; 2]).iter().try_for_each(|unit| write!(out, "\\u{unit:04x}"))?
            }
        }
    }
    Ok(())
}
