//! Running the user's editor on a file that exists only in memory.

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::ExitStatus;
use std::{env, fs, io};

use kst_core::Diagnostic;
use tempfile::TempDir;
use tokio::process::Command;
use tokio::signal::unix::{SignalKind, signal};

use super::files::read;
use crate::cli::refusal::{Refusal, cannot};

/// Vim and Neovim would otherwise keep the text in swap, undo, backup and history files under the home directory.
const VIM_ARGUMENTS: [&str; 5] = [
    "-n",
    "-i",
    "NONE",
    "-c",
    "set noundofile nobackup nowritebackup",
];

/// The text after editing. The editor sees the name of `path`, without `.age`.
pub fn edit(path: &Path, plain: &[u8]) -> Result<Vec<u8>, Refusal> {
    let mut given = ["VISUAL", "EDITOR"]
        .into_iter()
        .filter_map(|name| env::var(name).ok());
    let editor = given
        .find(|editor| !editor.trim().is_empty())
        .unwrap_or_else(|| "vi".to_owned());
    let fail = |error: io::Error| cannot("edit", path, error);
    let directory = private_memory().ok_or_else(|| {
        Diagnostic::error("there is no file system in memory for the editor's copy")
            .help("set XDG_RUNTIME_DIR to a directory on a tmpfs, or pipe `kst secret view` into `kst secret encrypt`")
    })?;
    let name = if path.extension().is_some_and(|extension| extension == "age") {
        path.file_stem()
    } else {
        path.file_name()
    };
    let copy = directory.path().join(name.unwrap_or("secret".as_ref()));

    // Through a shell, since the variable may hold arguments; the file's name stays an argument.
    let mut command = Command::new("sh");
    command
        .args(["-c", &format!("exec {editor} \"$@\""), "editor"])
        .env("TMPDIR", directory.path());
    if is_vim(&editor) {
        command.args(VIM_ARGUMENTS);
    }
    command.arg(&copy);
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()
        .map_err(fail)?;
    match runtime
        .block_on(supervise(command, &copy, plain))
        .map_err(fail)?
    {
        Some(status) if status.success() => Ok(read(&copy)?),
        Some(status) => Err(cannot(
            "edit",
            path,
            format!("`{editor}` failed ({status}), so it is unchanged"),
        )
        .into()),
        None => Err(Refusal::Interrupted),
    }
}

/// Outlives every signal that can be caught, so that the copy is always removed. `None` if kst was told to end.
async fn supervise(
    mut command: Command,
    copy: &Path,
    plain: &[u8],
) -> io::Result<Option<ExitStatus>> {
    // These two are the editor's to handle.
    let _keys = (
        signal(SignalKind::interrupt())?,
        signal(SignalKind::quit())?,
    );
    let (mut terminate, mut hangup) = (
        signal(SignalKind::terminate())?,
        signal(SignalKind::hangup())?,
    );
    fs::write(copy, plain)?;
    let mut editor = command.spawn()?;
    tokio::select! {
        status = editor.wait() => return status.map(Some),
        _ = terminate.recv() => {}
        _ = hangup.recv() => {}
    }
    editor.kill().await.map(|()| None)
}

/// `vi` and `editor` are often links to Vim.
fn is_vim(editor: &str) -> bool {
    let program = editor.split_whitespace().next().unwrap_or_default();
    let path = env::var_os("PATH").unwrap_or_default();
    let real =
        env::split_paths(&path).find_map(|directory| directory.join(program).canonicalize().ok());
    let name = real
        .as_deref()
        .and_then(Path::file_name)
        .and_then(|name| name.to_str())
        .unwrap_or_default();
    matches!(name.split('.').next(), Some("vim" | "nvim" | "gvim"))
}

fn private_memory() -> Option<TempDir> {
    let places = env::var_os("XDG_RUNTIME_DIR")
        .map(PathBuf::from)
        .into_iter()
        .chain(["/dev/shm".into(), env::temp_dir()]);
    let mut builder = tempfile::Builder::new();
    builder
        .prefix("kst-secret")
        .permissions(fs::Permissions::from_mode(0o700));
    places
        .filter(|place| is_in_memory(place))
        .find_map(|place| builder.tempdir_in(place).ok())
}

fn is_in_memory(place: &Path) -> bool {
    const TMPFS: u32 = 0x0102_1994;
    cfg!(target_os = "linux")
        && rustix::fs::statfs(place).is_ok_and(|about| i128::from(about.f_type) == TMPFS.into())
}
