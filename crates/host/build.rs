//! Compiles `kst-agent` as a static program for each processor that the toolchain can, and lists the results in
//! `OUT_DIR/agents.rs`.
//!
//! Cargo cannot build a dependency as a program, so a second cargo does. A host without an agent gets the shell back end.

use std::collections::BTreeMap;
use std::error::Error;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

fn main() {
    for source in ["../agent", "../base", "../keys"] {
        println!("cargo::rerun-if-changed={source}");
    }
    let out = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets OUT_DIR"));
    let mut list = String::new();
    for (processor, target) in targets() {
        let embedded = out.join(format!("kst-agent-{processor}"));
        match compile(&target, &target_directory(&out), &embedded) {
            Ok(()) => list += &format!("({processor:?}, include_bytes!({embedded:?})),"),
            Err(error) => {
                println!("cargo::warning=the agent for {processor} could not be built:");
                for line in error.to_string().lines() {
                    println!("cargo::warning={line}");
                }
            }
        }
    }
    fs::write(out.join("agents.rs"), format!("[{list}]")).expect("OUT_DIR is writable");
}

/// By processor: the target of kst itself if that is Linux, and those of the other two whose library is installed.
fn targets() -> BTreeMap<String, String> {
    let variable = |name| env::var(name).expect("cargo sets it");
    let mut targets = BTreeMap::new();
    for processor in ["x86_64", "aarch64"] {
        let mut candidates = ["gnu", "musl"]
            .into_iter()
            .map(|library| format!("{processor}-unknown-linux-{library}"));
        let target = candidates.find(|target| is_installed(&variable("RUSTC"), target));
        targets.extend(target.map(|target| (processor.to_owned(), target)));
    }
    if variable("CARGO_CFG_TARGET_OS") == "linux" {
        targets.insert(variable("CARGO_CFG_TARGET_ARCH"), variable("TARGET"));
    }
    targets
}

fn is_installed(rustc: &str, target: &str) -> bool {
    let asked = Command::new(rustc)
        .args(["--print", "target-libdir", "--target", target])
        .output();
    asked.is_ok_and(|output| Path::new(String::from_utf8_lossy(&output.stdout).trim()).is_dir())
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

fn compile(target: &str, directory: &Path, embedded: &Path) -> Result<(), Box<dyn Error>> {
    let mut cargo = Command::new(env::var("CARGO")?);
    cargo.args([
        "build",
        "--quiet",
        "--package",
        "kst-agent",
        "--profile",
        "agent",
        "--target",
        target,
    ]);
    // Debian's name for the cross linker. Rust's own linker will do for musl, whose C library comes with the target.
    let variable = format!(
        "CARGO_TARGET_{}_LINKER",
        target.to_uppercase().replace('-', "_")
    );
    if target != env::var("TARGET")? && env::var_os(&variable).is_none() {
        match target.strip_suffix("-unknown-linux-gnu") {
            Some(processor) => cargo.env(variable, format!("{processor}-linux-gnu-gcc")),
            None => cargo.env(variable, "rust-lld"),
        };
    }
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
