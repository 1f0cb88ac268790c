//! The flags that several commands share.

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use clap::{ArgAction, Args};
use kst_core::Diagnostic;
use kst_data::{KeyFiles, Keyring};
use kst_engine::{DEFAULT_PARALLEL, Share};
use kst_host::{AgentDirectory, BackEnd};
use kst_inventory::{AnsibleConfig, AnsibleRules};

use crate::manifest::Manifest;

pub const DEFAULT_ENTRIES: [&str; 2] = ["site.kst", "states/site.kst"];
const PROJECT: &str = "Project";
const ACCESS: &str = "Access";

#[derive(Debug, Clone, Args)]
pub struct Globals {
    /// The entry file [default: site.kst, then states/site.kst]
    #[arg(short, long, global = true, value_name = "FILE", help_heading = PROJECT)]
    pub file: Option<PathBuf>,

    /// An inventory file, directory or script [default: inventory.ini, .yaml, .yml or inventory/ beside the entry file]
    #[arg(short, long, global = true, value_name = "PATH", help_heading = PROJECT)]
    pub inventory: Vec<PathBuf>,

    /// Override vars.KEY
    #[arg(long, global = true, value_name = "KEY=VALUE", help_heading = PROJECT)]
    pub set: Vec<String>,

    /// A file with age identities [default: $KST_AGE_IDENTITY, then ~/.config/kst/age-identity.txt]
    #[arg(long, global = true, value_name = "FILE", help_heading = PROJECT)]
    pub age_identity: Vec<PathBuf>,

    /// A file with an Ansible Vault password [default: $ANSIBLE_VAULT_PASSWORD_FILE]
    #[arg(long, global = true, value_name = "FILE", help_heading = PROJECT)]
    pub vault_password_file: Vec<PathBuf>,

    /// Work as root, through sudo
    #[arg(long, global = true, help_heading = ACCESS)]
    pub sudo: bool,

    /// Do without sudo, although kst.toml asks for it
    #[arg(long, global = true, conflicts_with_all = ["sudo", "ask_sudo_password", "sudo_user", "doas"], help_heading = ACCESS)]
    no_sudo: bool,

    /// As --sudo, but work as this account
    #[arg(long, global = true, value_name = "USER", help_heading = ACCESS)]
    pub sudo_user: Option<String>,

    /// As --sudo, but through doas
    #[arg(long, global = true, conflicts_with = "ask_sudo_password", help_heading = ACCESS)]
    pub doas: bool,

    /// Ask once for the password of the SSH logins, or for the passphrase of their key
    #[arg(long, global = true, help_heading = ACCESS)]
    pub ask_password: bool,

    /// As --sudo, asking for the password; without a terminal it is read from standard input
    #[arg(long, global = true, help_heading = ACCESS)]
    pub ask_sudo_password: bool,

    /// Fail whatever would take a private key off its host
    #[arg(long, global = true, help_heading = ACCESS)]
    pub keys_stay: bool,

    /// Use this in place of ~/.ssh/config
    #[arg(long, global = true, value_name = "FILE", help_heading = ACCESS)]
    pub ssh_config: Option<PathBuf>,

    /// Where kst keeps its records on a host [default: /var/lib/kst for root, else $XDG_STATE_HOME/kst]
    #[arg(long, global = true, env = "KST_STATE_DIR", value_name = "DIR", help_heading = ACCESS)]
    pub state_dir: Option<PathBuf>,

    /// What runs on a host: auto, agent or shell
    #[arg(long, global = true, env = "KST_BACK_END", default_value = "auto", value_name = "KIND", help_heading = ACCESS)]
    pub back_end: BackEnd,

    /// A directory with agents for other processors [default: ../lib/kst, seen from this program]
    #[arg(long, global = true, env = "KST_AGENTS", value_name = "DIR", help_heading = ACCESS)]
    agents: Option<PathBuf>,

    /// How many hosts to work on at a time
    #[arg(short, long, global = true, default_value = "64", value_name = "N", help_heading = ACCESS)]
    pub jobs: NonZeroUsize,

    /// How many jobs run side by side on each host; with 1, resources converge strictly in the order of the plan
    #[arg(long, global = true, default_value_t = DEFAULT_PARALLEL, value_name = "N", help_heading = ACCESS)]
    pub parallel: NonZeroUsize,

    /// Say what kst connects to, runs and waits for, and what commands print; -vv adds each request [filter: $KST_LOG]
    #[arg(short, long, global = true, action = ArgAction::Count, help_heading = "Logging")]
    pub verbose: u8,

    /// Whether the one target is this machine, and no other host can be reached.
    #[arg(skip)]
    pub is_pull: bool,

    #[arg(skip)]
    ansible: Option<AnsibleRules>,

    /// Made once, so that a program that asks for a password is run once.
    #[arg(skip)]
    keyring: OnceLock<Arc<Keyring>>,
}

impl Globals {
    /// For the flags that are not given.
    pub fn take_defaults(&mut self, manifest: &Manifest) {
        let settings = &manifest.settings;
        for (flag, default) in [
            (&mut self.file, &settings.file),
            (&mut self.ssh_config, &settings.ssh_config),
        ] {
            *flag = flag
                .take()
                .or_else(|| Some(manifest.path(default.as_ref()?)));
        }
        for (flag, default) in [
            (&mut self.inventory, &settings.inventory),
            (&mut self.age_identity, &settings.age_identity),
            (&mut self.vault_password_file, &settings.vault_password_file),
        ] {
            if flag.is_empty() {
                *flag = manifest.paths(default);
            }
        }
        if let Some((config, directory)) = &manifest.ansible {
            self.follow_ansible(config, directory);
        }
        self.keys_stay |= settings.keys_stay;
        self.sudo |= settings.sudo && !self.no_sudo;
    }

    /// `directory` is that of the playbook.
    pub fn follow_ansible(&mut self, config: &AnsibleConfig, directory: &Path) {
        for (flag, default) in [
            (&mut self.inventory, config.inventory()),
            (&mut self.vault_password_file, config.vault_password_file()),
        ] {
            if flag.is_empty() {
                *flag = default;
            }
        }
        let mut rules = config.rules(directory.to_owned());
        rules
            .defaults
            .retain(|(name, _)| !self.no_sudo || *name != "ansible_become");
        self.ansible = Some(rules);
    }

    pub fn find_entry(&self) -> Option<&Path> {
        self.file.as_deref().or_else(|| {
            DEFAULT_ENTRIES
                .into_iter()
                .map(Path::new)
                .find(|path| path.exists())
        })
    }

    pub fn entry(&self) -> Result<&Path, Diagnostic> {
        let missing = || {
            Diagnostic::error("there is no site.kst or states/site.kst here")
                .help("start a project with `kst init`, or name the entry file with `-f FILE`")
        };
        self.find_entry().ok_or_else(missing)
    }

    /// That of the entry file, else the working directory.
    pub fn project_dir(&self) -> &Path {
        self.find_entry()
            .and_then(Path::parent)
            .unwrap_or(Path::new(""))
    }

    pub fn inventory_options(&self, entry: Option<&Path>) -> kst_inventory::Options {
        let project_dir = entry
            .and_then(Path::parent)
            .unwrap_or(Path::new(""))
            .to_owned();
        kst_inventory::Options {
            paths: self.inventory.clone(),
            project_dir,
            sets: self.set.clone(),
            ansible: self.ansible.clone(),
        }
    }

    pub fn agents(&self) -> Result<AgentDirectory, Diagnostic> {
        let Some(given) = &self.agents else {
            let program = std::env::current_exe().ok();
            let prefix = program.as_ref().and_then(|path| path.ancestors().nth(2));
            return Ok(AgentDirectory::new(prefix.map(|it| it.join("lib/kst"))));
        };
        match std::fs::read_dir(given) {
            Ok(_) => Ok(AgentDirectory::new(Some(given.clone()))),
            Err(error) => Err(Diagnostic::error(format!(
                "cannot read the directory of `--agents`: {error}"
            ))),
        }
    }

    pub fn keyring(&self) -> Arc<Keyring> {
        let files = KeyFiles {
            age_identities: self.age_identity.clone(),
            vault_passwords: self.vault_password_file.clone(),
        };
        self.keyring
            .get_or_init(|| Arc::new(Keyring::from_env(files)))
            .clone()
    }
}

pub fn batch_size(text: &str) -> Result<Share, &'static str> {
    match text.parse()? {
        Share::Hosts(0) | Share::Percent(0) => Err("a batch has at least one host"),
        share => Ok(share),
    }
}
