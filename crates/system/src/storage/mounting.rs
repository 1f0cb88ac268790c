//! Finding the device that fstab names, and changing what is mounted.

use async_trait::async_trait;
use futures_util::future::join_all;
use kst_core::AbsPath;
use kst_host::{Answer, Command, ErrorKind, OutputSink, Probe, unescape};
use kst_world::{
    Effects, Failure, Fetched, HostConnection, MOUNTS, Observation, Subject, Task, Touched,
};

use super::contents;

/// systemd makes its mount units from fstab.
pub const RELOAD_FSTAB: &str = "[ ! -d /run/systemd/system ] || systemctl daemon-reload";

/// Prints the real path of the device `$1`, and exits with 0 if it is what shows at `$2`: as a bind mount, as a block
/// device, through a loop device, or as one of the several devices of a file system.
const FIND_DEVICE: &str = r#"case $1 in /*) device=$1 ;; *) device=$(findfs "$1") ;; esac
[ -e "$device" ] || exit 1
readlink -f "$device"
[ ! "$device" -ef "$2" ] || exit 0
number=$(mountpoint -d "$2") || exit 1
[ ! -b "$device" ] || [ "$(mountpoint -x "$device")" != "$number" ] || exit 0
[ ! "$device" -ef "$(cat "/sys/dev/block/$number/loop/backing_file")" ] || exit 0
case $1 in /*) exit 1 ;; *) [ "$(findmnt -no "${1%%=*}" --mountpoint "$2")" = "${1#*=}" ] ;; esac"#;

/// A path, or a tag such as `UUID=…`, with the mount point at which it is expected.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct DeviceOf {
    pub name: String,
    pub point: AbsPath,
}

#[derive(Debug)]
pub struct Device {
    /// Without symlinks. None if there is no such device.
    pub path: Option<String>,
    pub shows_at_point: bool,
}

impl Observation for DeviceOf {
    type Output = Device;

    async fn fetch(batch: &[Self], connection: &HostConnection) -> Fetched<Device> {
        let ask = async |Self { name, point }: &Self| {
            let command = Command::tool(["sh", "-c", FIND_DEVICE, "sh", name, &point.to_string()]);
            let output = connection.host.run(command, None).await??;
            let printed = String::from_utf8_lossy(&output.stdout);
            Ok(Device {
                path: printed.strip_suffix('\n').map(String::from),
                shows_at_point: output.code == 0,
            })
        };
        Ok(join_all(batch.iter().map(ask)).await)
    }

    fn is_stale(&self, touched: &Touched) -> bool {
        touched.topic(MOUNTS) || touched.topic(contents::TOPIC)
    }
}

/// The real paths of the devices and files that the kernel swaps to.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct ActiveSwaps;

impl Observation for ActiveSwaps {
    type Output = Vec<String>;

    async fn fetch(_: &[Self], connection: &HostConnection) -> Fetched<Vec<String>> {
        let probe = Probe::Read {
            path: AbsPath::fixed("/proc/swaps"),
            limit: 1 << 20,
        };
        let table = match connection.host.probe(vec![probe]).await?.pop() {
            Some(Ok(Answer::Bytes(table))) => table,
            Some(Err(error)) if error.kind != ErrorKind::NotFound => return Err(error.into()),
            _ => Vec::new(),
        };
        let path = |line: &[u8]| {
            let field = line.split(u8::is_ascii_whitespace).next()?;
            String::from_utf8(unescape(field)).ok()
        };
        let lines = table.split(|byte| *byte == b'\n').skip(1);
        Ok(vec![Ok(lines.filter_map(path).collect())])
    }

    fn is_stale(&self, touched: &Touched) -> bool {
        touched.topic(MOUNTS)
    }
}

/// A command that mounts, unmounts or swaps.
pub struct ChangeMount {
    /// Names the command in a failure.
    pub what: &'static str,
    pub command: Command,
    /// The mount point, if other files are going to show there.
    pub covers: Option<AbsPath>,
}

#[async_trait]
impl Task for ChangeMount {
    async fn perform(&self, connection: &HostConnection, _: OutputSink<'_>) -> Result<(), Failure> {
        let output = connection.host.run(self.command.clone(), None).await??;
        match output.code {
            0 => Ok(()),
            _ => Err(Failure::exited(self.what, &output)),
        }
    }

    fn effects(&self, effects: &mut Effects) {
        effects.refresh(Subject::Everything);
        if let Some(point) = &self.covers {
            effects.mark_uncertain(Subject::Tree(point.clone()));
        }
    }
}
