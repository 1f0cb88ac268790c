//! The command line.

use std::path::PathBuf;

/// The name that stands for every comparison with other tools.
pub const PEERS: &str = "peers";

const USAGE: &str = "usage: tests/run bench [--cap SECONDS | --no-cap] [--peers PEER,… | --no-peers] [--first-run] \
                     [--plot FILE] [NAME…]";

#[derive(Default)]
pub struct Options {
    /// Empty for all.
    names: Vec<String>,
    /// In seconds, for the cases whose own cap is lower.
    pub cap: u64,
    /// None for all.
    pub peers: Option<Vec<String>>,
    /// Spares the peers all but their first runs.
    pub first_run: bool,
    pub plot: Option<PathBuf>,
}

impl Options {
    pub fn parse(
        arguments: &[String],
        known: &[&str],
        peers: &[String],
    ) -> Result<Options, String> {
        let (mut options, mut arguments) = (Options::default(), arguments.iter());
        while let Some(argument) = arguments.next() {
            match argument.as_str() {
                "--cap" => {
                    let seconds = arguments.next().and_then(|seconds| seconds.parse().ok());
                    options.cap = seconds.ok_or("--cap needs a number of seconds")?;
                }
                "--no-cap" => options.cap = u64::MAX,
                "--no-peers" => options.peers = Some(Vec::new()),
                "--peers" => {
                    let chosen = arguments
                        .next()
                        .ok_or("--peers needs names, with commas between them")?;
                    if let Some(other) = chosen
                        .split(',')
                        .find(|name| !peers.iter().any(|peer| peer == name))
                    {
                        return Err(format!(
                            "there is no peer {other}; there are {}",
                            peers.join(", ")
                        ));
                    }
                    options.peers = Some(chosen.split(',').map(String::from).collect());
                }
                "--first-run" => options.first_run = true,
                "--plot" => {
                    options.plot = Some(arguments.next().ok_or("--plot needs a file")?.into())
                }
                name if known.contains(&name) => options.names.push(name.into()),
                other => {
                    return Err(format!(
                        "there is no benchmark {other}; there are {}\n{USAGE}",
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

    pub fn wants_peer(&self, name: &str) -> bool {
        self.peers
            .as_ref()
            .is_none_or(|peers| peers.iter().any(|chosen| chosen == name))
    }

    pub fn wants_case(&self, name: &str) -> bool {
        self.wants(PEERS) || self.wants(name)
    }
}
