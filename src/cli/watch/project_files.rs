//! Noticing edits in the project on the controller.

use std::os::fd::AsFd;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use kst_core::{Diagnostic, real_path};
use notify::{EventKind, RecommendedWatcher, RecursiveMode, Watcher};
use tokio::sync::Notify;

use crate::cli::context::Context;
use crate::cli::refusal::cannot;

/// It lasts as long as the watcher.
pub fn watch(context: &Context) -> Result<(RecommendedWatcher, Arc<Notify>), Diagnostic> {
    let (edits, roots) = (Arc::new(Notify::new()), roots(context));
    let (told, watched) = (edits.clone(), roots.clone());
    let output = [identity(std::io::stdout()), identity(std::io::stderr())];
    let matters = move |path: &PathBuf| {
        let is_output = path
            .metadata()
            .is_ok_and(|it| output.contains(&Some((it.dev(), it.ino()))));
        let mut inside = watched
            .iter()
            .filter_map(|root| path.strip_prefix(root).ok());
        !is_output && inside.any(|rest| !rest.iter().any(|part| part == ".git"))
    };
    let tell = move |event: notify::Result<notify::Event>| {
        // An error, or an event without a path, means that some were lost.
        let is_idle = |event: notify::Event| {
            matches!(event.kind, EventKind::Access(_))
                || !event.paths.is_empty() && !event.paths.iter().any(&matters)
        };
        if !event.is_ok_and(is_idle) {
            told.notify_one();
        }
    };
    let mut watcher =
        notify::recommended_watcher(tell).map_err(|error| cannot("watch", &roots[0], error))?;
    for root in roots.iter().filter(|root| root.exists()) {
        // An editor replaces a file, so that is watched through its directory.
        let outcome = match root.parent() {
            Some(directory) if !root.is_dir() => {
                watcher.watch(directory, RecursiveMode::NonRecursive)
            }
            _ => watcher.watch(root, RecursiveMode::Recursive),
        };
        outcome.map_err(|error| cannot("watch", root, error))?;
    }
    Ok((watcher, edits))
}

/// The directories of the entry file and of `kst.toml`, and each inventory with its variables. None is inside another.
fn roots(context: &Context) -> Vec<PathBuf> {
    let mut roots = vec![context.globals.project_dir().to_owned()];
    roots.extend(
        context
            .manifest
            .iter()
            .map(|manifest| manifest.path(Path::new(""))),
    );
    for path in &context.globals.inventory {
        roots.extend([
            path.clone(),
            path.with_file_name("group_vars"),
            path.with_file_name("host_vars"),
        ]);
    }
    let mut roots = Vec::from_iter(
        roots
            .iter()
            .map(|path| real_path(&Path::new(".").join(path))),
    );
    roots.sort();
    roots.dedup_by(|inner, outer| inner.starts_with(outer));
    roots
}

/// The device and the inode, since kst's own log may be in the project.
fn identity(stream: impl AsFd) -> Option<(u64, u64)> {
    let file = std::fs::File::from(stream.as_fd().try_clone_to_owned().ok()?);
    file.metadata().ok().map(|it| (it.dev(), it.ino()))
}
