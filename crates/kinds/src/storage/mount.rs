//! `mount`: a mount or a swap area, now and at every boot.

use std::time::Duration;

use kst_core::AbsPath;
use kst_core::catalog::Ensure;
use kst_core::schema::Schema;
use kst_core::value::{Type, Value};
use kst_host::Content;
use kst_resource::managed_file::ManagedFile;
use kst_resource::ownership::Ownership;
use kst_resource::{
    Attributes, Change, Claim, Decision, Footprint, Invalid, Kind, Links, Resource,
    StoredDeclaration, Thing,
};
use kst_world::{Halt, View};

use super::fstab::{self, Entry, Fstab, SWAP};
use super::live::{self, Live};
use super::options::Options;
use super::public::refuse_secrets;

pub const KIND: Kind = Kind {
    schema,
    links,
    build,
    footprint: Footprint::Bounded,
};

fn schema() -> Schema {
    Schema::new(
        "mount",
        "A mount or a swap area, active now and listed in /etc/fstab. An absent one is unmounted and unlisted, and its \
         data stays.",
    )
    .named(Type::Path, "The mount point, which is created if it is missing. For swap, the device or the file.")
    .optional(
        "device",
        Type::String,
        "What to mount: a path, `UUID=…`, `LABEL=…`, a server's share or `tmpfs`. Swap needs none.",
    ).recordable()
    .optional("type", Type::String, "Such as `\"ext4\"`, `\"nfs\"` or `\"swap\"`. A new entry gets `\"auto\"` by default.").recordable()
    .optional("options", Type::list(Type::String), "Such as `[\"noatime\", \"nofail\"]`. A change remounts it.")
    .optional("pass", Type::Int { min: 0, max: 2 }, "The order in which it is checked at boot. A new entry gets 0, which means never.")
    .optional("mounted", Type::Bool, "False unmounts it but keeps its entry.")
}

fn is_swap(attributes: &Attributes) -> bool {
    attributes.known::<String>("type").as_deref() == Some(SWAP)
}

fn links(attributes: &Attributes, links: &mut Links) {
    let mount = Thing::Named("mount", attributes.name().into());
    links.by_name(Claim::Owns, Some(mount.clone()));
    links.by_name(Claim::Contributes, Some(AbsPath::fixed(fstab::PATH)));
    // What is declared at or below the mount point comes after it.
    let (claim, identifying): (_, &[&str]) = match is_swap(attributes) {
        true => (Claim::Uses, &["type", "device"]),
        false => (Claim::Makes, &[]),
    };
    links.by_name(claim, attributes.path().ok());
    links.holds(
        Some(mount),
        StoredDeclaration::removal(attributes, identifying),
    );
    if !attributes.is_secret("device") {
        let thing =
            |name: String| AbsPath::new(&name).map_or(Thing::Named("device", name), Thing::Path);
        links.by_attribute("device", Claim::Uses, attributes.known("device").map(thing));
    }
}

fn build(attributes: &Attributes) -> Result<Box<dyn Resource>, Invalid> {
    refuse_secrets(attributes, &["device", "type", "options"])?;
    let (name, ensure) = (attributes.path()?, attributes.ensure());
    let mounted = ensure == Ensure::Present && attributes.get("mounted")?.unwrap_or(true);
    if name.is_root() && !mounted {
        let error = attributes.invalid_name("/ cannot be unmounted");
        return Err(error
            .help("check that the path is not built from an empty value")
            .into());
    }
    let options = attributes
        .get::<Vec<String>>("options")?
        .map(|options| options.join(","));
    let format = word(attributes, "type")?;
    if options
        .as_ref()
        .is_some_and(|options| options.contains('\0'))
    {
        let error = attributes.invalid("options", "an option has a NUL character");
        return Err(error.help("remove it").into());
    }
    let device = word(attributes, "device")?.map(fstab::without_quotes);
    if device.is_none() && ensure == Ensure::Present && !is_swap(attributes) {
        let error = attributes.invalid_name(format!("{} needs a `device`", attributes.id()));
        return Err(error
            .help("add one, such as `device = \"LABEL=data\"`, or `type = \"swap\"`")
            .into());
    }
    Ok(Box::new(Mount {
        name,
        ensure,
        device,
        format,
        options: options.as_deref().map(Options::parse),
        pass: attributes.get("pass")?,
        mounted,
        fstab: ManagedFile::new(AbsPath::fixed(fstab::PATH), Ownership::default()),
        timeout: attributes.timeout(),
    }))
}

fn word(attributes: &Attributes, name: &str) -> Result<Option<String>, Invalid> {
    match attributes.get::<String>(name)? {
        Some(text) if text.is_empty() || text.starts_with('-') || text.contains('\0') => {
            let error =
                attributes.invalid(name, format!("{text:?} cannot be the `{name}` of a mount"));
            Err(error
                .help("write it as it stands in /etc/fstab, without escapes")
                .into())
        }
        text => Ok(text),
    }
}

struct Mount {
    name: AbsPath,
    ensure: Ensure,
    device: Option<String>,
    format: Option<String>,
    options: Option<Options>,
    pass: Option<i64>,
    mounted: bool,
    fstab: ManagedFile,
    timeout: Option<Duration>,
}

impl Resource for Mount {
    fn decide(&self, view: &View) -> Result<Decision, Halt> {
        let device = self.device.clone().unwrap_or_else(|| self.name.to_string());
        // These share the first round trip.
        _ = (view.mounts(), view.resolve(&self.name));
        _ = live::device(&view.aside(), &device, &self.name);
        let text = self.fstab.read(view)?;
        let table = Fstab::parse(text.as_deref().unwrap_or_default());
        let own = self.own_entries(view, &table, &device)?;
        let saved = own.last().copied();
        let wanted = (self.ensure == Ensure::Present).then(|| self.entry(saved));

        // The kernel has its say first, so that an entry which it refuses cannot stop the next boot.
        let mut decision = Decision::default();
        let live = Live {
            view,
            name: &self.name,
            saved,
            timeout: self.timeout,
        };
        let active = if self.mounted { wanted.as_ref() } else { None };
        let was_active = match self.is_swap() || saved.is_some_and(Entry::is_swap) {
            true => live.swap(&device, active, &mut decision)?,
            false => live.mount(active, &mut decision)?,
        };
        if own != Vec::from_iter(&wanted) {
            let content = Content::bytes(table.replacing(&own, wanted.as_ref()));
            self.fstab
                .write(view, text.as_deref(), content, &mut decision)?;
            live.reload_fstab(&mut decision);
            let mut changes = entry_changes(&own, wanted.as_ref(), was_active);
            let is_reported = |it: &Change| changes.iter().any(|own| own.attribute == it.attribute);
            decision.changes.retain(|change| !is_reported(change));
            changes.append(&mut decision.changes);
            decision.changes = changes;
        }
        Ok(decision)
    }
}

impl Mount {
    fn is_swap(&self) -> bool {
        self.format.as_deref() == Some(SWAP)
    }

    /// Swap has no mount point, so its entry is found by its device, however that is spelt.
    fn own_entries<'t>(
        &self,
        view: &View,
        table: &'t Fstab,
        device: &str,
    ) -> Result<Vec<&'t Entry>, Halt> {
        let real_path = |name: &str| {
            let found = live::device(&view.aside(), name, &self.name)?;
            Ok::<_, Halt>(found.and_then(|found| found.path.clone()))
        };
        let mut own = Vec::new();
        for entry in table.entries() {
            let is_own = if !entry.is_swap() {
                !self.is_swap() && entry.mount_point().as_ref() == Some(&self.name)
            } else if self.is_swap() && entry.device != device {
                let (theirs, ours) = (real_path(&entry.device), real_path(device));
                entry.device == self.name.to_string()
                    || theirs?.is_some_and(|it| ours == Ok(Some(it)))
            } else {
                entry.device == device && (self.is_swap() || self.device.is_none())
            };
            own.extend(is_own.then_some(entry));
        }
        Ok(own)
    }

    /// What is not declared stays as it is in the `saved` entry.
    fn entry(&self, saved: Option<&Entry>) -> Entry {
        let base = saved.cloned().unwrap_or_else(|| Entry {
            device: self.name.to_string(),
            point: if self.is_swap() {
                "none".into()
            } else {
                self.name.to_string()
            },
            format: "auto".into(),
            options: Options::default(),
            dump: "0".into(),
            pass: 0,
        });
        Entry {
            device: self.device.clone().unwrap_or(base.device),
            format: self.format.clone().unwrap_or(base.format),
            options: self.options.clone().unwrap_or(base.options),
            pass: self.pass.unwrap_or(base.pass),
            ..base
        }
    }
}

/// By attribute and without a diff, since other lines of fstab may hold passwords.
fn entry_changes(own: &[&Entry], wanted: Option<&Entry>, was_active: bool) -> Vec<Change> {
    let Some(wanted) = wanted else {
        return vec![Change::removed()];
    };
    let mut changes = match own.len() {
        0 if was_active => vec![Change::new("saved", false, true)],
        0 => vec![Change::created()],
        1 => Vec::new(),
        count => vec![Change::new("saved", format!("{count} times"), "once")],
    };
    let values = |entry: &Entry| -> [Value; 4] {
        let (device, format) = (entry.device.as_str(), entry.format.as_str());
        [
            device.into(),
            format.into(),
            entry.options.shown().into(),
            entry.pass.into(),
        ]
    };
    let before = own
        .last()
        .map_or([const { Value::Null }; 4], |saved| values(saved));
    let names = ["device", "type", "options", "pass"];
    for ((name, from), to) in names.into_iter().zip(before).zip(values(wanted)) {
        let hides_difference = name == "options"
            && own
                .last()
                .is_some_and(|saved| saved.options != wanted.options);
        if from != to || hides_difference {
            changes.push(Change::new(name, from, to));
        }
    }
    changes
}
