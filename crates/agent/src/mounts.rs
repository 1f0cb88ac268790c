//! A host's table of mounts. Pure.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use kst_base::AbsPath;

pub const MOUNT_TABLE: &str = "/proc/self/mountinfo";

/// The mounts that no other hides. All paths have their symlinks resolved.
#[derive(Debug, Default)]
pub struct Mounts {
    by_point: BTreeMap<AbsPath, Mount>,
    /// For each device, the mount points of each of its directories.
    by_device: HashMap<String, BTreeMap<AbsPath, Vec<AbsPath>>>,
}

#[derive(Debug, Clone)]
pub struct Mount {
    id: u64,
    parent: u64,
    device: String,
    /// The directory of the file system that shows at the mount point.
    root: AbsPath,
    point: AbsPath,
    /// Those of the mount and not of its file system, such as `ro` and `nosuid`.
    pub options: String,
    pub format: String,
    pub source: String,
}

impl Mounts {
    pub fn parse(table: &[u8]) -> Self {
        let mut all: Vec<_> = table
            .split(|byte| *byte == b'\n')
            .filter_map(Mount::parse)
            .collect();
        all.sort_by(|one, other| one.point.cmp(&other.point));
        let ids: HashSet<_> = all.iter().map(|mount| mount.id).collect();
        let mut children: HashMap<Option<u64>, Vec<Mount>> = HashMap::new();
        for mount in all {
            let has_parent = mount.parent != mount.id && ids.contains(&mount.parent);
            children
                .entry(has_parent.then_some(mount.parent))
                .or_default()
                .push(mount);
        }

        let (mut mounts, mut parents) = (Self::default(), vec![None]);
        while let Some(parent) = parents.pop() {
            // A mount hides those of its siblings that are at or below its mount point.
            let mut covered = HashSet::new();
            for mount in children.remove(&parent).unwrap_or_default() {
                if !and_above(&mount.point).any(|path| covered.contains(path)) {
                    covered.insert(mount.point.clone());
                    parents.push(Some(mount.id));
                    mounts.by_point.insert(mount.point.clone(), mount);
                }
            }
        }
        for Mount {
            device,
            root,
            point,
            ..
        } in mounts.by_point.values()
        {
            mounts
                .by_device
                .entry(device.clone())
                .or_default()
                .entry(root.clone())
                .or_default()
                .push(point.clone());
        }
        mounts
    }

    pub fn is_point(&self, path: &AbsPath) -> bool {
        self.by_point.contains_key(path)
    }

    pub fn at(&self, point: &AbsPath) -> Option<&Mount> {
        self.by_point.get(point)
    }

    pub fn points_below(&self, directory: &AbsPath) -> impl Iterator<Item = &AbsPath> {
        self.by_point
            .range::<[u8], _>(directory.descendants().bounds())
            .map(|(point, _)| point)
    }

    /// The other paths at which bind mounts show the same file.
    pub fn aliases(&self, path: &AbsPath) -> Vec<AbsPath> {
        let mut aliases = Vec::new();
        let Some(mount) = self.holding(path) else {
            return aliases;
        };
        let (Some(roots), Some(rest)) =
            (self.by_device.get(&mount.device), path.below(&mount.point))
        else {
            return aliases;
        };
        let inner = mount.root.join(rest);
        for (root, points) in
            and_above(&inner).filter_map(|directory| roots.get_key_value(directory))
        {
            for point in points.iter().filter(|point| **point != mount.point) {
                let alias = point.join(inner.below(root).unwrap_or(rest));
                if self
                    .holding(&alias)
                    .is_some_and(|holder| holder.point == *point)
                {
                    aliases.push(alias);
                }
            }
        }
        aliases
    }

    fn holding(&self, path: &AbsPath) -> Option<&Mount> {
        and_above(path).find_map(|point| self.by_point.get(point))
    }
}

fn and_above(path: &AbsPath) -> impl Iterator<Item = &[u8]> {
    std::iter::once(path.as_bytes()).chain(path.ancestor_keys())
}

impl Mount {
    fn parse(line: &[u8]) -> Option<Self> {
        let mut fields = line.split(|byte| *byte == b' ');
        let mut text = || str::from_utf8(fields.next()?).ok();
        let (id, parent, device) = (
            text()?.parse().ok()?,
            text()?.parse().ok()?,
            text()?.to_owned(),
        );
        let mut path = || Some(AbsPath::root().join(OsStr::from_bytes(&unescape(fields.next()?))));
        let (root, point) = (path()?, path()?);
        let options = fields.next().unwrap_or_default();
        let mut last = fields.skip_while(|field| *field != b"-").skip(1);
        let text = |field: &[u8]| String::from_utf8_lossy(&unescape(field)).into_owned();
        Some(Self {
            id,
            parent,
            device,
            root,
            point,
            options: text(options),
            format: last.next().map(text).unwrap_or_default(),
            source: last.next().map(text).unwrap_or_default(),
        })
    }
}

/// The kernel's tables and fstab write blanks, newlines and backslashes as three octal digits.
pub fn unescape(mut field: &[u8]) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(field.len());
    loop {
        let (byte, rest) = match field {
            [
                b'\\',
                high @ b'0'..=b'3',
                middle @ b'0'..=b'7',
                low @ b'0'..=b'7',
                rest @ ..,
            ] => ((high & 7) << 6 | (middle & 7) << 3 | low & 7, rest),
            [byte, rest @ ..] => (*byte, rest),
            [] => return bytes,
        };
        bytes.push(byte);
        field = rest;
    }
}
