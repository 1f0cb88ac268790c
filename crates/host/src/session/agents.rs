//! The agents that kst can upload: those built into it, and those in a directory.

use std::borrow::Cow;
use std::path::PathBuf;
use std::sync::{Arc, LazyLock, OnceLock};
use std::{fs, io};

use kst_agent::convention::{PROTOCOL_MARK, agent_name};
use memchr::memmem;

/// Each program with its processor, as Rust names it.
const PROGRAMS: &[(&str, &[u8])] = &include!(concat!(env!("OUT_DIR"), "/agents.rs"));
/// The processors that a directory may have agents for.
const PROCESSORS: [&str; 2] = ["x86_64", "aarch64"];

static BUILT_IN: LazyLock<Vec<Offer>> = LazyLock::new(|| {
    let offer = |&(processor, program): &(_, &'static [u8])| Offer {
        processor,
        agent: Ok(Agent::new(program.into())),
    };
    PROGRAMS.iter().map(offer).collect()
});

pub struct Agent {
    /// Of its file on a host.
    pub name: String,
    pub program: Cow<'static, [u8]>,
}

impl Agent {
    fn new(program: Cow<'static, [u8]>) -> Self {
        Self {
            name: agent_name(&program),
            program,
        }
    }
}

/// What a host with this processor gets: an agent, or the reason why the one for it cannot be used.
pub struct Offer {
    processor: &'static str,
    pub agent: Result<Agent, String>,
}

impl Offer {
    /// What `uname -m` starts with on such a host.
    pub fn machine(&self) -> &'static str {
        match self.processor {
            "x86" => "i",
            "powerpc64" => "ppc64",
            same => same,
        }
    }
}

/// Holds files named `kst-agent-PROCESSOR`, for the processors that have no built-in agent. It is read once.
#[derive(Clone, Default)]
pub struct AgentDirectory {
    path: Option<PathBuf>,
    offers: Arc<OnceLock<Vec<Offer>>>,
}

impl AgentDirectory {
    pub fn new(path: Option<PathBuf>) -> Self {
        Self {
            path,
            offers: Arc::default(),
        }
    }

    /// Together with the built-in ones.
    pub(super) fn offers(&self) -> impl Iterator<Item = &Offer> {
        let read_all = || {
            let is_lacking = |wanted: &&str| PROGRAMS.iter().all(|(built, _)| built != wanted);
            let lacking = PROCESSORS.into_iter().filter(is_lacking);
            lacking.filter_map(|it| self.read(it)).collect()
        };
        BUILT_IN.iter().chain(self.offers.get_or_init(read_all))
    }

    fn read(&self, processor: &'static str) -> Option<Offer> {
        let path = self.path.as_ref()?.join(format!("kst-agent-{processor}"));
        let agent = match fs::read(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return None,
            Err(error) => Err(format!("cannot read {}: {error}", path.display())),
            Ok(program) if memmem::find(&program, &PROTOCOL_MARK).is_none() => Err(format!(
                "{} is not an agent for this version of kst",
                path.display()
            )),
            Ok(program) => Ok(Agent::new(program.into())),
        };
        Some(Offer { processor, agent })
    }
}

impl std::fmt::Debug for AgentDirectory {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.path.fmt(f)
    }
}
