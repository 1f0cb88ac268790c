//! Owners, modes, ACLs and extended attributes.

use std::ffi::{CStr, CString};
use std::fs::{self, File, FileType};
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, PermissionsExt};

use kst_base::AbsPath;
use rustix::fs::{AtFlags, Gid, Uid, XattrFlags};
use rustix::io::Errno;

use super::failure::{Attempt, Outcome};
use crate::convention::{NEW_FILE_MODE, mode_after};
use crate::{Permissions, Stat};

const ACL: &CStr = c"system.posix_acl_access";
/// Seals over the old content, which would be wrong for the new.
const SEALS: [&CStr; 2] = [c"security.ima", c"security.evm"];

/// Works on one inode throughout, so swapping in a symlink halfway redirects nothing.
pub fn set_at(path: &AbsPath, permissions: Permissions) -> io::Result<FileType> {
    let handle = File::options()
        .read(true)
        .custom_flags(libc::O_PATH | libc::O_NOFOLLOW)
        .open(path)?;
    let found = handle.metadata()?;
    set_owner(&handle, permissions.uid, permissions.gid)?;
    if let Some(mode) = permissions.mode
        && !found.is_symlink()
    {
        let mode = fs::Permissions::from_mode(mode);
        match fs::set_permissions(
            format!("/proc/self/fd/{}", handle.as_raw_fd()),
            mode.clone(),
        ) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => {
                fs::set_permissions(path, mode)?
            }
            changed => changed?,
        }
    }
    Ok(found.file_type())
}

/// Only what differs: any chown clears set-id bits and capabilities.
fn set_owner(file: &File, uid: Option<u32>, gid: Option<u32>) -> io::Result<()> {
    let found = file.metadata()?;
    let (uid, gid) = (
        uid.filter(|uid| *uid != found.uid()),
        gid.filter(|gid| *gid != found.gid()),
    );
    if uid == Some(u32::MAX) || gid == Some(u32::MAX) {
        return Err(Errno::INVAL.into());
    }
    if uid.is_some() || gid.is_some() {
        rustix::fs::chownat(
            file,
            c"",
            uid.map(Uid::from_raw),
            gid.map(Gid::from_raw),
            AtFlags::EMPTY_PATH,
        )?;
    }
    Ok(())
}

/// Gives a private file all that it needs to replace `path`. At no step is it more open than at the end.
pub fn finish(file: &File, path: &AbsPath, old: Option<&Stat>, given: Permissions) -> Outcome {
    let (uid, gid) = (
        given.uid.or(old.map(|old| old.uid)),
        given.gid.or(old.map(|old| old.gid)),
    );
    set_owner(file, uid, gid).trying("set the owner of", path)?;
    let mode = old.map_or(given.mode.unwrap_or(NEW_FILE_MODE), |old| {
        mode_after(old, given)
    });
    if old.is_some() {
        copy_extended(path, file, mode).trying("keep the extended attributes of", path)?;
    }
    file.set_permissions(fs::Permissions::from_mode(mode))
        .trying("set the mode of", path)
}

fn copy_extended(from: &AbsPath, to: &File, mode: u32) -> io::Result<()> {
    let names = match fetch(|buffer| rustix::fs::llistxattr(from.as_path(), buffer)) {
        Err(Errno::NOTSUP) => return Ok(()),
        names => names?,
    };
    let mut acl = None;
    for name in names
        .split(|byte| *byte == 0)
        .filter(|name| !name.is_empty())
    {
        let name = CString::new(name)?;
        let value = fetch(|buffer| rustix::fs::lgetxattr(from.as_path(), &name, buffer))?;
        // An SELinux label is usually right already, and setting it may be forbidden even so.
        let already = || {
            fetch(|buffer| rustix::fs::fgetxattr(to, &name, buffer)).is_ok_and(|own| own == value)
        };
        if *name == *ACL {
            acl = Some(value);
        } else if !SEALS.contains(&&*name) && !already() {
            rustix::fs::fsetxattr(to, &name, &value, XattrFlags::empty())?;
        }
    }
    match acl {
        Some(acl) => Ok(rustix::fs::fsetxattr(
            to,
            ACL,
            &with_mode(acl, mode),
            XattrFlags::empty(),
        )?),
        // The directory's default ACL must not open a file that had none.
        None => match rustix::fs::fremovexattr(to, ACL) {
            Err(Errno::NODATA | Errno::NOTSUP) => Ok(()),
            removed => Ok(removed?),
        },
    }
}

/// Setting an ACL sets the mode too, so the old mode must not be in it even for an instant.
fn with_mode(mut acl: Vec<u8>, mode: u32) -> Vec<u8> {
    const OWNER: u8 = 0x01;
    const MASK: u8 = 0x10;
    const OTHERS: u8 = 0x20;
    let (entries, _) = acl.get_mut(4..).unwrap_or_default().as_chunks_mut::<8>();
    for [tag, _, bits, ..] in entries {
        let shift = match *tag {
            OWNER => 6,
            MASK => 3,
            OTHERS => 0,
            _ => continue,
        };
        *bits = (mode >> shift & 7) as u8;
    }
    acl
}

/// Linux limits a value, and the list of names, to 64 KiB.
fn fetch(get: impl FnOnce(&mut [u8]) -> Result<usize, Errno>) -> Result<Vec<u8>, Errno> {
    let mut bytes = vec![0; 64 << 10];
    let length = get(&mut bytes)?;
    bytes.truncate(length);
    Ok(bytes)
}
