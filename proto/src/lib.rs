//! The gRPC API, the queue messages and the types of the record.

mod format_1;
mod observation;
mod omissions;
mod proof;
mod record;

pub use observation::Seen;

#[allow(clippy::large_enum_variant)]
mod generated {
    tonic::include_proto!("redfarm.v1");
}

pub use generated::*;

/// For gRPC reflection.
pub const DESCRIPTORS: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/descriptors.bin"));
