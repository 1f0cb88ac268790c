//! A real editor as the client.

use std::process::Command;

use kst_testkit::{Outcome, Project, binary, repository};
use serde::de::DeserializeOwned;

/// Runs a Lua script with the helpers of `neovim.lua` in the project, and gives what it returns.
#[track_caller]
pub fn run<T: DeserializeOwned>(project: &Project, script: &str) -> T {
    let path = project.scratch().join("script.lua");
    std::fs::write(&path, script).unwrap();
    let mut command = Command::new("nvim");
    command
        .current_dir(project.path(""))
        .env_clear()
        .env("PATH", std::env::var_os("PATH").unwrap());
    command
        .env("HOME", project.scratch().join("home"))
        .env("KST", binary())
        .env("SCRIPT", path);
    command
        .env("CHECKOUT", repository())
        .args(["--headless", "-n", "-i", "NONE", "-u", "NORC"]);
    command.args([
        "--cmd",
        "let &runtimepath .= ',' . $CHECKOUT . '/grammar/vim'",
    ]);
    command.args([
        "-c",
        "lua dofile(vim.env.CHECKOUT .. '/tests/editor/neovim.lua')",
    ]);
    serde_json::from_str(&Outcome::of(&mut command, b"").unwrap()).unwrap()
}

/// Types each text into site.kst, with the cursor at its `|`, and gives what the Lua expression makes of it.
#[track_caller]
pub fn at_each<'a, T: DeserializeOwned>(
    project: &Project,
    texts: impl Iterator<Item = &'a str>,
    expression: &str,
) -> Vec<T> {
    let steps = texts.map(|text| {
        format!("Open('site.kst') Type([==[\n{text}]==]) table.insert(all, {expression})\n")
    });
    run(
        project,
        &format!("local all = {{}}\n{}return all", steps.collect::<String>()),
    )
}
