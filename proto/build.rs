//! Generates the contract's code with protox, so that a build needs no protoc.

use std::{env, error::Error, fs, path::PathBuf};

use prost::Message;

const FILES: [&str; 7] = [
    "legwork/memory/v1/memory.proto",
    "legwork/task/v1/agent.proto",
    "legwork/task/v1/channel.proto",
    "legwork/task/v1/owner.proto",
    "legwork/task/v1/run.proto",
    "legwork/task/v1/system.proto",
    "legwork/task/v1/task.proto",
];

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=legwork");
    let descriptors = protox::compile(FILES, ["."])?;
    fs::write(PathBuf::from(env::var("OUT_DIR")?).join("descriptors.bin"), descriptors.encode_to_vec())?;
    let mut config = tonic_prost_build::Config::new();
    config.enable_type_names();
    tonic_prost_build::configure().compile_fds_with_config(descriptors, config)?;
    Ok(())
}
