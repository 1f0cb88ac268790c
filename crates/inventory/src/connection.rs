//! How a host is reached, from Ansible's connection variables.

use std::fmt;

use kst_core::Diagnostic;
use kst_core::value::Value;
use kst_data::Node;

use super::address::{Address, Login, is_user, parse_port};
use super::roster::Host;

#[derive(Clone, PartialEq, Eq)]
pub struct Connection {
    pub transport: Transport,
    pub escalate: bool,
    /// Whom to become, if not root.
    pub sudo_user: Option<String>,
    pub uses_doas: bool,
    pub sudo_password: Option<String>,
    pub password: Option<String>,
    pub passphrase: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Transport {
    Local,
    /// `options` are arguments for ssh, to go before `destination`, which never starts with a dash.
    Ssh {
        destination: String,
        options: Vec<String>,
    },
}

impl fmt::Debug for Connection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Connection")
            .field("transport", &self.transport)
            .field("escalate", &self.escalate)
            .finish_non_exhaustive()
    }
}

// Where a setting has several spellings, the first wins, as in Ansible.
const HOST: &[&str] = &["ansible_ssh_host", "ansible_host"];
const PORT: &[&str] = &["ansible_ssh_port", "ansible_port"];
const USER: &[&str] = &["ansible_ssh_user", "ansible_user"];
const KEY_FILE: &[&str] = &["ansible_ssh_private_key_file", "ansible_private_key_file"];
const ARGUMENTS: [&str; 3] = [
    "ansible_ssh_args",
    "ansible_ssh_common_args",
    "ansible_ssh_extra_args",
];
const BECOME: &[&str] = &["ansible_become", "ansible_sudo"];
const BECOME_USER: &[&str] = &["ansible_sudo_user", "ansible_become_user"];
const BECOME_PASSWORD: &[&str] = &[
    "ansible_sudo_pass",
    "ansible_sudo_password",
    "ansible_become_pass",
    "ansible_become_password",
];
const BECOME_METHOD: &[&str] = &["ansible_become_method"];
const PASSWORD: &[&str] = &[
    "ansible_ssh_password",
    "ansible_ssh_pass",
    "ansible_password",
];
const PASSPHRASE: &[&str] = &[
    "ansible_ssh_private_key_passphrase",
    "ansible_private_key_passphrase",
];
const CONNECTION: &[&str] = &["ansible_connection"];

pub const VARIABLES: [&[&str]; 12] = [
    HOST,
    PORT,
    USER,
    KEY_FILE,
    &ARGUMENTS,
    BECOME,
    BECOME_USER,
    BECOME_PASSWORD,
    BECOME_METHOD,
    PASSWORD,
    PASSPHRASE,
    CONNECTION,
];

/// A host with its variables.
pub struct Settings<'a> {
    pub host: &'a Host,
    pub vars: Node,
}

impl Settings<'_> {
    pub fn connection(&self) -> Result<Connection, Diagnostic> {
        let escalate = self.read(BECOME, "true or false", truth)?.unwrap_or(false);
        let (mut sudo_user, mut uses_doas) = (None, None);
        if escalate {
            sudo_user = self.read(BECOME_USER, "a user's name", |user| {
                is_user(user).then(|| user.to_owned())
            })?;
            uses_doas = self.read(BECOME_METHOD, "sudo or doas", |method| {
                match plugin(method) {
                    "sudo" => Some(false),
                    "doas" | "community.general.doas" => Some(true),
                    _ => None,
                }
            })?;
        }
        // One that cannot be read is no mistake as long as a key works, and ssh reports it if none does.
        let login_secret = |names| {
            self.read(names, "a string", |text| Some(text.to_owned()))
                .unwrap_or_default()
        };
        // Without `ansible_become` it only serves `--sudo`, where sudo itself reports a password that is missing.
        let password = self.read(BECOME_PASSWORD, "a string", |text| Some(text.to_owned()));
        let sudo_password = if escalate {
            password?
        } else {
            password.unwrap_or_default()
        };
        let transport = if self.is_local()? {
            Transport::Local
        } else {
            self.ssh()?
        };
        Ok(Connection {
            transport,
            escalate,
            sudo_user: sudo_user.filter(|user| user != "root"),
            uses_doas: uses_doas == Some(true),
            sudo_password,
            password: login_secret(PASSWORD),
            passphrase: login_secret(PASSPHRASE),
        })
    }

    pub fn address(&self) -> Result<Value, Diagnostic> {
        let address = Value::from(match self.find(HOST) {
            None if self.is_this_machine() => "localhost".to_owned(),
            None => self
                .destination()
                .map_or_else(|_| self.host.name.to_string(), |address| address.host),
            Some(_) => self.destination()?.host,
        });
        let is_secret = self
            .find(HOST)
            .is_some_and(|(_, node)| node.value.holds_secret());
        Ok(if is_secret {
            address.into_secret()
        } else {
            address
        })
    }

    fn find<'n>(&self, names: &[&'n str]) -> Option<(&'n str, &Node)> {
        let entries = self.vars.entries()?;
        names.iter().find_map(|name| {
            Some((*name, &entries.get(*name)?.node)).filter(|(_, node)| !node.is_null())
        })
    }

    fn read<T>(
        &self,
        names: &[&str],
        rule: &str,
        parse: impl Fn(&str) -> Option<T>,
    ) -> Result<Option<T>, Diagnostic> {
        let Some((name, node)) = self.find(names) else {
            return Ok(None);
        };
        let parsed = match node.value.exposed() {
            Value::String(text) | Value::Decimal(text) => parse(text),
            Value::Int(number) => parse(&number.to_string()),
            Value::Bool(value) => parse(&value.to_string()),
            Value::Unusable(it) => {
                return Err((*it.error)
                    .clone()
                    .label(node.span, "needed to reach the host"));
            }
            _ => None,
        };
        parsed.map(Some).ok_or_else(|| {
            Diagnostic::error(format!("`{name}` must be {rule}")).label(node.span, "set here")
        })
    }

    /// The target `local`, unless an inventory gives that name to a machine elsewhere.
    fn is_this_machine(&self) -> bool {
        let is_elsewhere = || self.host.is_listed && self.find(HOST).is_some();
        &*self.host.name == "local" && self.host.login == Login::default() && !is_elsewhere()
    }

    fn is_local(&self) -> Result<bool, Diagnostic> {
        if self.is_this_machine() {
            return Ok(true);
        }
        let kind = |name: &str| match plugin(name) {
            "local" => Some(true),
            "ssh" | "smart" | "paramiko" | "paramiko_ssh" => Some(false),
            _ => None,
        };
        let is_local = self
            .read(CONNECTION, "ssh or local", kind)?
            .unwrap_or(false);
        // A default for the inventory must not turn a destination on the command line into this machine.
        let is_this_name = matches!(&*self.host.name, "localhost" | "127.0.0.1" | "::1");
        Ok(
            is_local
                && self.host.login == Login::default()
                && (self.host.is_listed || is_this_name),
        )
    }

    fn destination(&self) -> Result<Address, Diagnostic> {
        let given = self.read(HOST, "a host name or an IP address", Address::parse)?;
        given
            .or_else(|| Address::parse(&self.host.name))
            .ok_or_else(|| {
                Diagnostic::error(format!(
                    "`{}` is no name that ssh can reach",
                    self.host.name
                ))
                .help("give the host an `ansible_host`")
            })
    }

    fn ssh(&self) -> Result<Transport, Diagnostic> {
        let Address {
            host: destination,
            login,
        } = self.destination()?;
        let port = match self.host.login.port.or(login.port) {
            Some(port) => Some(port),
            None => self.read(PORT, "a port from 1 to 65535", parse_port)?,
        };
        let user = match self.host.login.user.clone().or(login.user) {
            Some(user) => Some(user),
            None => self.read(USER, "a user's name", |user| {
                is_user(user).then(|| user.to_owned())
            })?,
        };
        let key = self
            .read(KEY_FILE, "a path", |path| Some(path.to_owned()))?
            .filter(|path| !path.is_empty());
        let flags = [
            ("-p", port.map(|port| port.to_string())),
            ("-l", user),
            ("-i", key),
        ];
        let mut options: Vec<_> = flags
            .into_iter()
            .filter_map(|(flag, value)| Some([flag.to_owned(), value?]))
            .flatten()
            .collect();
        for name in ARGUMENTS {
            let rule = "options for ssh, quoted as in a shell, such as \"-o ProxyJump=bastion\"";
            options.extend(self.read(&[name], rule, ssh_options)?.into_iter().flatten());
        }
        Ok(Transport::Ssh {
            destination,
            options,
        })
    }
}

fn plugin(name: &str) -> &str {
    name.trim_start_matches("ansible.builtin.")
        .trim_start_matches("ansible.legacy.")
}

/// The words that Ansible takes for a bool.
fn truth(word: &str) -> Option<bool> {
    match &*word.to_lowercase() {
        "true" | "yes" | "on" | "y" | "t" | "1" => Some(true),
        "false" | "no" | "off" | "n" | "f" | "0" => Some(false),
        _ => None,
    }
}

/// Refuses a stray word, which ssh would take for the destination. Drops Ansible's connection sharing: kst has its own.
fn ssh_options(text: &str) -> Option<Vec<String>> {
    const TAKE_A_VALUE: &str = "BbcDEeFIiJLlmOoPpQRSWw";
    let (mut words, mut options) = (shlex::split(text)?.into_iter(), Vec::new());
    while let Some(word) = words.next() {
        let letters = word
            .strip_prefix('-')
            .filter(|letters| letters.starts_with(char::is_alphanumeric))?;
        let attached = letters
            .split_once(|c| TAKE_A_VALUE.contains(c))
            .map(|(_, value)| value);
        let separate = if attached == Some("") {
            Some(words.next()?)
        } else {
            None
        };
        let value = separate.as_deref().or(attached).unwrap_or_default();
        if !(word.starts_with("-o") && value.to_lowercase().starts_with("control")) {
            options.extend([word].into_iter().chain(separate));
        }
    }
    Some(options)
}
