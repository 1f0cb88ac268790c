//! The command line.

use std::path::PathBuf;

/// The name that stands for every comparison with other tools.
pub const PEERS: &str = "peers";

#[derive(Default)]
pub struct Options {
    /// Empty for all.
    names: Vec<String>,
    /// In seconds, for the cases whose own cap is lower.
    pub cap: u64,
    pub no_peers: bool,
    pub plot: Option<PathBuf>,
}

impl Options {
    pub fn parse(arguments: &[String], known: &[&str]) -> Result<Options, String> {
        let (mut options, mut arguments) = (Options::default(), arguments.iter());
        while let Some(argument) = arguments.next() {
            match argument.as_str() {
                "--cap" => {
                    let seconds = arguments.next().and_then(|seconds| seconds.parse().ok());
                    options.cap = seconds.ok_or("--cap needs a number of seconds")?;
                }
                "--no-cap" => options.cap = u64::MAX,
                "--no-peers" => options.no_peers = true,
                "--plot" => {
                    options.plot = Some(arguments.next().ok_or("--plot needs a file")?.into())
                }
                name if known.contains(&name) => options.names.push(name.into()),
                other => {
                    let usage = "usage: tests/run bench [--cap SECONDS | --no-cap] [--no-peers] [--plot FILE] [NAME…]";
                    return Err(format!(
                        "there is no benchmark {other}; there are {}\n{usage}",
                        known.join(", ")
                    ));
                }
            }
        }
        Ok(options)
    }

    pub fn wants(&self, name: &str) -> bool {
        self.names.is_empty() || self.names.iter().any(|chosen| chosen == name)
    }

    pub fn wants_case(&self, name: &str) -> bool {
        self.wants(PEERS) || self.wants(name)
    }
}
