//! Compiles `kst-agent` as a static program, into `OUT_DIR`.
//!
//! Cargo cannot link one program of a package statically, and drops nested manifests when it packages. So the manifest
//! is generated here and built by a second cargo. If that fails the file is left empty, and kst uses its shell back end.

use std::error::Error;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, io};

const MAIN: &str = "src/host/agent/main.rs";

/// All that `MAIN` includes.
const SOURCES: [&str; 13] = [
    "src/base/facts.rs",
    "src/base/mutex.rs",
    "src/base/path.rs",
    "src/host/agent",
    "src/host/convention.rs",
    "src/host/fingerprint.rs",
    "src/host/janitor.rs",
    "src/host/janitor.sh",
    "src/host/mounts.rs",
    "src/host/native",
    "src/host/primitive.rs",
    "src/host/survey.rs",
    "src/host/wire.rs",
];

/// The versions come from kst's own lock file.
const MANIFEST: &str = r#"
[package]
name = "kst-agent"
edition = "2024"

[workspace]

[dependencies]
highway = "1"
libc = "0.2"
postcard = { version = "1", default-features = false, features = ["use-std"] }
rustix = { version = "1", features = ["event", "fs", "process", "system"] }
serde = { version = "1", features = ["derive"] }
serde_bytes = "0.11"
sha2 = { version = "0.11", default-features = false }

[profile.release]
opt-level = 3
panic = "abort"
strip = true

[[bin]]
name = "kst-agent"
"#;

pub fn build() {
    for source in SOURCES {
        println!("cargo::rerun-if-changed={source}");
    }
    let out = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets OUT_DIR"));
    let embedded = out.join("kst-agent");
    fs::write(&embedded, []).expect("OUT_DIR is writable");
    if env::var("CARGO_CFG_TARGET_OS").is_ok_and(|os| os == "linux")
        && let Err(error) = compile(&workspace(&out), &embedded)
    {
        println!("cargo::warning=the agent could not be built, so kst will use its slower shell back end:");
        error.to_string().lines().for_each(|line| println!("cargo::warning={line}"));
    }
}

/// Beside the profiles of the target directory, so that check, clippy and every build share one agent.
fn workspace(out: &Path) -> PathBuf {
    let builds = out.ancestors().take(4).find(|directory| directory.ends_with("build"));
    let shared = builds.and_then(|builds| Some(builds.parent()?.parent()?.join("kst-agent")));
    shared.filter(|shared| fs::create_dir_all(shared).is_ok()).unwrap_or_else(|| out.join("workspace"))
}

fn compile(workspace: &Path, embedded: &Path) -> Result<(), Box<dyn Error>> {
    let (package, target) = (PathBuf::from(env::var("CARGO_MANIFEST_DIR")?), env::var("TARGET")?);
    fs::create_dir_all(workspace)?;
    let turn = File::create(workspace.join("turn"))?;
    turn.lock()?;
    let main = package.join(MAIN).display().to_string().replace('\\', r"\\").replace('"', "\\\"");
    fs::write(workspace.join("Cargo.toml"), format!("{MANIFEST}path = \"{main}\"\n"))?;

    // `cargo install` ignores the lock file, so then the cache may only have other versions.
    let (own_lock, lock) = (package.join("Cargo.lock"), workspace.join("Cargo.lock"));
    let attempts = [(Some(&own_lock), Some("--offline")), (None, Some("--offline")), (Some(&own_lock), None)];
    let mut complaint = String::new();
    for (pinned, network) in attempts {
        let _ = fs::remove_file(&lock);
        if let Some(Ok(pinned)) = pinned.map(fs::read) {
            fs::write(&lock, pinned)?;
        }
        let output = cargo(workspace, &target)?.args(network).output()?;
        if output.status.success() {
            fs::copy(workspace.join("target").join(&target).join("release/kst-agent"), embedded)?;
            return Ok(());
        }
        complaint = String::from_utf8_lossy(&output.stderr).into_owned();
    }
    Err(complaint.into())
}

fn cargo(workspace: &Path, target: &str) -> io::Result<Command> {
    let mut cargo = Command::new(env::var_os("CARGO").ok_or(io::ErrorKind::NotFound)?);
    cargo.args(["build", "--quiet", "--release", "--target", target, "--manifest-path"]);
    cargo.arg(workspace.join("Cargo.toml"));
    // The outer build's directories are locked, and its flags (clippy, coverage, target-cpu) are not for other machines.
    for (name, _) in env::vars_os() {
        if name.to_str().is_some_and(|name| name.starts_with("CARGO_PROFILE_") || name == "RUSTC_WORKSPACE_WRAPPER") {
            cargo.env_remove(name);
        }
    }
    cargo.env("CARGO_TARGET_DIR", workspace.join("target")).env("CARGO_BUILD_BUILD_DIR", workspace.join("target"));
    cargo.env("CARGO_ENCODED_RUSTFLAGS", "-Ctarget-feature=+crt-static");
    Ok(cargo)
}
