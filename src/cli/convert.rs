//! `kst convert`.

use std::io::Write;
use std::path::{Path, PathBuf};

use clap::Args;
use kst_convert::{Converted, Inputs, Known, relative};
use kst_core::{Diagnostic, counted};
use kst_eval::Fleet;
use kst_inventory::{AnsibleConfig, DEFAULT_NAMES};

use super::check::Offline;
use super::context::Context;
use super::exit::Exit;
use super::flags::Globals;
use super::refusal::{self, Refusal};
use crate::manifest::{self, Manifest};
use crate::report::to_stdout;

#[derive(Args)]
pub struct Convert {
    /// An Ansible playbook
    #[arg(value_name = "PLAYBOOK")]
    playbook: PathBuf,

    /// The directory for the new project; no file in it is overwritten
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
}

impl Convert {
    pub fn run(self, context: &Context) -> Result<Exit, Refusal> {
        let directory = self.playbook.parent().unwrap_or(Path::new(""));
        let places = [
            std::env::var_os("ANSIBLE_CONFIG").map(PathBuf::from),
            Some("ansible.cfg".into()),
            Some(directory.join("ansible.cfg")),
        ];
        let config_path = places.into_iter().flatten().find(|path| path.is_file());
        let config = config_path
            .as_ref()
            .map(|path| AnsibleConfig::read(path, &context.sources))
            .transpose()?
            .unwrap_or_default();
        let mut inventories = context.globals.inventory.clone();
        if inventories.is_empty() && config.inventory().is_empty() {
            let names =
                DEFAULT_NAMES
                    .into_iter()
                    .chain(["hosts", "hosts.ini", "hosts.yml", "hosts.yaml"]);
            inventories.extend(
                names
                    .map(|name| directory.join(name))
                    .find(|path| path.exists()),
            );
        }

        let mut globals = context.globals.clone();
        globals.inventory.clone_from(&inventories);
        globals.follow_ansible(&config, directory);
        let keyring = globals.keyring();
        let inputs = Inputs {
            playbook: &self.playbook,
            roles_path: search_path("ANSIBLE_ROLES_PATH", config.roles_path(), "roles"),
            collections_path: search_path(
                "ANSIBLE_COLLECTIONS_PATH",
                config.collections_path(),
                "collections",
            ),
            sources: &context.sources,
            keyring: &keyring,
        };
        let mut converted = kst_convert::convert(&inputs, &self.out, &known(globals, context)?)?;
        let manifest = self.manifest(
            &converted,
            &context.globals,
            &inventories,
            config_path.as_deref(),
        );
        converted.files.push((manifest::NAME.into(), manifest));
        self.write(&converted.files)?;
        refusal::show(&converted.findings, &context.sources);
        self.check(&converted, &context.globals)
    }

    fn manifest(
        &self,
        converted: &Converted,
        globals: &Globals,
        inventories: &[PathBuf],
        config: Option<&Path>,
    ) -> String {
        let path = |path: &Path| toml::Value::from(relative(path, &self.out));
        let mut settings = toml::Table::new();
        for (key, paths) in [
            ("inventory", inventories),
            ("vault_password_file", &globals.vault_password_file),
        ] {
            settings.extend((!paths.is_empty()).then(|| {
                (
                    key.into(),
                    Vec::from_iter(paths.iter().map(|it| path(it))).into(),
                )
            }));
        }
        settings.extend(
            globals
                .ssh_config
                .as_deref()
                .map(|it| ("ssh_config".into(), path(it))),
        );
        settings
            .extend((converted.needs_root || globals.sudo).then(|| ("sudo".into(), true.into())));
        let mut data = toml::Table::from_iter([("rules".into(), "ansible".into())]);
        data.insert(
            "directory".into(),
            path(self.playbook.parent().unwrap_or(Path::new(""))),
        );
        data.extend(config.map(|it| ("config".into(), path(it))));
        data.extend(
            converted
                .remote_user
                .clone()
                .map(|it| ("remote_user".into(), it.into())),
        );
        settings.insert("data".into(), data.into());
        settings.to_string()
    }

    fn write(&self, files: &[(PathBuf, String)]) -> Result<(), Diagnostic> {
        let files = Vec::from_iter(files.iter().map(|(path, text)| (self.out.join(path), text)));
        if let Some((path, _)) = files
            .iter()
            .find(|(path, _)| path.symlink_metadata().is_ok())
        {
            return Err(
                Diagnostic::error(format!("{} exists already", path.display()))
                    .help("name another directory with `--out`"),
            );
        }
        files.iter().try_for_each(|(path, text)| {
            let written = std::fs::create_dir_all(path.parent().unwrap_or(&self.out))
                .and_then(|()| std::fs::File::create_new(path)?.write_all(text.as_bytes()));
            written.map_err(|error| {
                Diagnostic::error(format!("cannot write {}: {error}", path.display()))
            })
        })
    }

    /// Does what `kst check` does in the new project.
    fn check(&self, converted: &Converted, globals: &Globals) -> Result<Exit, Refusal> {
        let mut context = Context::new(globals.clone());
        context.globals.file = Some(self.out.join("site.kst"));
        context.manifest = Manifest::read(&self.out, &context.sources)?;
        context
            .manifest
            .iter()
            .for_each(|it| context.globals.take_defaults(it));
        let mut errors = match (Offline {
            targets: Vec::new(),
            facts: None,
        })
        .compile(&context)
        {
            Ok((compiled, _)) => compiled
                .diagnostics
                .into_iter()
                .chain(compiled.unsettled)
                .collect(),
            Err(Refusal::Invalid(diagnostics)) => diagnostics,
            Err(other) => return Err(other),
        };
        errors.retain(Diagnostic::is_error);
        let is_settled = errors.is_empty();
        errors.retain(|it| !it.message.starts_with(kst_eval::UNSETTLED));
        refusal::show(&errors, &context.sources);
        let left = counted(converted.findings.len(), "place");
        let next = match (is_settled, converted.findings.is_empty()) {
            (true, true) => "Run `kst plan all` there. On a host that Ansible has converged, it should be empty.".to_owned(),
            (true, false) => format!("No host reaches the {left} marked with `todo`, as the variables are now. Run `kst plan all` there."),
            (false, true) => "`kst check` fails there until the errors above are settled.".to_owned(),
            (false, false) => format!("`kst check` fails there until a person has settled the {left} marked with `todo`."),
        };
        to_stdout(&format!(
            "Wrote {} to {}.\n{next}\n",
            counted(converted.files.len(), "file"),
            self.out.display()
        ));
        Ok(if is_settled {
            Exit::Done
        } else {
            Exit::Pending
        })
    }
}

/// The environment goes before `ansible.cfg`, and that before Ansible's own directories.
fn search_path(variable: &str, configured: Vec<PathBuf>, name: &str) -> Vec<PathBuf> {
    let usual = [
        std::env::home_dir().unwrap_or_default().join(".ansible"),
        "/usr/share/ansible".into(),
        "/etc/ansible".into(),
    ];
    match std::env::var_os(variable) {
        Some(paths) => std::env::split_paths(&paths).collect(),
        None if configured.is_empty() => usual.map(|it| it.join(name)).into(),
        None => configured,
    }
}

fn known(globals: Globals, context: &Context) -> Result<Known, Refusal> {
    let inventory = kst_inventory::Inventory::load(
        &globals.inventory_options(None),
        &context.sources,
        &globals.keyring(),
    )?;
    let kinds = kst_kinds::builtin();
    Ok(Known {
        groups: inventory.groups().keys().map(ToString::to_string).collect(),
        hosts: inventory
            .members()
            .keys()
            .map(ToString::to_string)
            .collect(),
        kinds: kinds
            .schemas()
            .keys()
            .copied()
            .chain(kst_eval::prelude())
            .map(str::to_owned)
            .collect(),
    })
}
