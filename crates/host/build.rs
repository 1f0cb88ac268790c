//! Compiles `kst-agent` as a static program, into `OUT_DIR`.
//!
//! Cargo cannot build a dependency as a program, so a second cargo does. If that fails the file is left empty, and kst
//! uses its shell back end.

use std::error::Error;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

fn main() {
    for source in ["../agent", "../base"] {
        println!("cargo::rerun-if-changed={source}");
    }
    let out = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets OUT_DIR"));
    let embedded = out.join("kst-agent");
    fs::write(&embedded, []).expect("OUT_DIR is writable");
    if env::var("CARGO_CFG_TARGET_OS").is_ok_and(|os| os == "linux")
        && let Err(error) = compile(&target_directory(&out), &embedded)
    {
        println!(
            "cargo::warning=the agent could not be built, so kst will use its slower shell back end:"
        );
        for line in error.to_string().lines() {
            println!("cargo::warning={line}");
        }
    }
}

/// Beside the profiles of the outer target directory, so that check, clippy and every build share one agent.
fn target_directory(out: &Path) -> PathBuf {
    let builds = out
        .ancestors()
        .take(4)
        .find(|directory| directory.ends_with("build"));
    let outer = builds.and_then(|builds| builds.ancestors().nth(2));
    outer.unwrap_or(out).join("agent-build")
}

fn compile(directory: &Path, embedded: &Path) -> Result<(), Box<dyn Error>> {
    let target = env::var("TARGET")?;
    let mut cargo = Command::new(env::var("CARGO")?);
    cargo.args([
        "build",
        "--quiet",
        "--package",
        "kst-agent",
        "--profile",
        "agent",
        "--target",
        &target,
    ]);
    // The outer build's directories are locked, and its flags (clippy, coverage, target-cpu) are not for other machines.
    for (name, _) in env::vars_os() {
        if name.as_encoded_bytes().starts_with(b"CARGO_PROFILE_") {
            cargo.env_remove(name);
        }
    }
    cargo.env_remove("RUSTC_WORKSPACE_WRAPPER");
    cargo
        .env("CARGO_TARGET_DIR", directory)
        .env("CARGO_BUILD_BUILD_DIR", directory);
    cargo.env("CARGO_ENCODED_RUSTFLAGS", "-Ctarget-feature=+crt-static");
    let output = cargo.output()?;
    if !output.status.success() {
        return Err(String::from_utf8_lossy(&output.stderr).into());
    }
    fs::copy(directory.join(target).join("agent/kst-agent"), embedded)?;
    Ok(())
}
