//! Noticing edits in the project on the controller.

use std::os::fd::AsFd;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::Arc;

use kst_core::{Diagnostic, real_path};
use notify::{EventKind, RecommendedWatcher, RecursiveMode, Watcher};
use tokio::sync::Notify;

use crate::cli::context::Context;
use crate::cli::refusal::cannot;

/// The directories of the entry file and of `kst.toml`, and the inventories. It lasts as long as the watcher.
pub fn watch(context: &Context) -> Result<(RecommendedWatcher, Arc<Notify>), Diagnostic> {
    let (edits, globals) = (Arc::new(Notify::new()), &context.globals);
    let (told, output) = (
        edits.clone(),
        [identity(std::io::stdout()), identity(std::io::stderr())],
    );
    let matters = move |path: &Path| {
        let is_output = path
            .metadata()
            .is_ok_and(|it| output.contains(&Some((it.dev(), it.ino()))));
        !is_output && !path.components().any(|part| part.as_os_str() == ".git")
    };
    let tell = move |event: notify::Result<notify::Event>| {
        // An error, or an event without a path, means that some were lost.
        let is_idle = |event: notify::Event| {
            matches!(event.kind, EventKind::Access(_))
                || !event.paths.is_empty() && !event.paths.iter().any(|path| matters(path))
        };
        if !event.is_ok_and(is_idle) {
            told.notify_one();
        }
    };
    let here = |path: &Path| real_path(&Path::new(".").join(path));
    let mut roots = vec![here(globals.project_dir())];
    roots.extend(
        context
            .manifest
            .iter()
            .map(|manifest| here(&manifest.path(Path::new("")))),
    );
    let mut watcher =
        notify::recommended_watcher(tell).map_err(|error| cannot("watch", &roots[0], error))?;
    // An inventory's variables are beside it.
    roots.extend(
        globals
            .inventory
            .iter()
            .filter_map(|path| Some(here(path.parent().filter(|_| path.exists())?))),
    );
    roots.sort();
    roots.dedup_by(|inner, outer| inner.starts_with(outer));
    for root in roots {
        watcher
            .watch(&root, RecursiveMode::Recursive)
            .map_err(|error| cannot("watch", &root, error))?;
    }
    Ok((watcher, edits))
}

/// The device and the inode, since kst's own log may be in the project.
fn identity(stream: impl AsFd) -> Option<(u64, u64)> {
    let file = std::fs::File::from(stream.as_fd().try_clone_to_owned().ok()?);
    file.metadata().ok().map(|it| (it.dev(), it.ino()))
}
