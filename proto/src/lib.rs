//! Legwork's gRPC contract and the code generated from it.

pub mod client;
pub mod json;
pub mod time;

/// `legwork.task.v1`
#[allow(clippy::module_inception, reason = "prost names a module after each message")]
pub mod task {
    tonic::include_proto!("legwork.task.v1");

    impl run::State {
        /// Whether the run has ended, for good.
        pub fn is_final(self) -> bool {
            matches!(self, Self::Succeeded | Self::Failed | Self::Cancelled)
        }
    }
}

/// `legwork.memory.v1`
#[allow(clippy::module_inception, reason = "prost names a module after each message")]
pub mod memory {
    tonic::include_proto!("legwork.memory.v1");
}

/// The encoded `FileDescriptorSet` of the whole contract.
pub const DESCRIPTORS: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/descriptors.bin"));

/// The largest message that a server decodes.
pub const MAX_MESSAGE_BYTES: usize = 64 << 20;

/// The metadata that names the owner on the memory service's own port.
pub const OWNER_HEADER: &str = "legwork-owner";
/// The metadata that names the caller's span, as W3C Trace Context defines it.
pub const TRACE_HEADER: &str = "traceparent";
