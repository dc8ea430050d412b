//! Printing that outlives its reader. One that has seen enough, such as `head`, must neither stop a command nor change
//! its exit code.

use redfarm::Notice;
use redfarm_common::text::inert;
use std::io::{self, Write};

/// Takes the place of the standard macro, which panics if it cannot write.
macro_rules! eprint {
    ($($text:tt)*) => {{
        std::io::Write::write_fmt(&mut std::io::stderr(), format_args!($($text)*)).ok();
    }};
}

/// As `eprint!`.
macro_rules! eprintln {
    ($($text:tt)*) => {
        eprint!("{}\n", format_args!($($text)*))
    };
}

pub fn notice(notice: Notice) {
    match notice {
        Notice::Note(text) => eprintln!("note: {text}"),
        Notice::Warning(text) => eprintln!("warning: {text}"),
    }
}

/// Prints an error with its causes.
pub fn error(error: &anyhow::Error) {
    let describe = |cause: &(dyn std::error::Error + 'static)| match cause.downcast_ref::<tonic::Status>() {
        Some(status) => status.message().to_owned(),
        None => cause.to_string(),
    };
    let mut causes: Vec<_> = error.chain().map(describe).collect();
    causes.dedup();
    eprintln!("error: {}", causes.join(": ").lines().map(inert).collect::<Vec<_>>().join("\n"));
}

/// Standard output. What is written after its reader has gone is dropped.
pub fn stdout() -> impl Write {
    Stdout(io::stdout())
}

struct Stdout(io::Stdout);

fn unless_closed<T>(result: io::Result<T>, dropped: T) -> io::Result<T> {
    result.or_else(|error| if error.kind() == io::ErrorKind::BrokenPipe { Ok(dropped) } else { Err(error) })
}

impl Write for Stdout {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        unless_closed(self.0.write(bytes), bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        unless_closed(self.0.flush(), ())
    }
}
