//! Whether a host asks to be rebooted, and rebooting it.

use std::time::Duration;

use async_trait::async_trait;
use kst_host::{Command, OutputSink};
use kst_world::{Effects, Failure, Fetched, HostConnection, Observation, Subject, Task, Touched};

/// Prints what asks for a reboot, if anything does. dnf exits with 1 both for "yes" and for a missing plugin.
const WHO_ASKS: &str = r#"for marker in /run/reboot-required /run/reboot-needed; do
    [ ! -e $marker ] || exec echo "$marker exists"
done
if [ -e /etc/redhat-release ]; then
    case $(dnf --cacheonly --disablerepo='*' needs-restarting -r 2>&1) in
    *'Reboot is required'*) echo '`dnf needs-restarting` asks for it' ;;
    esac
fi"#;

/// The reason for which the system asks for a reboot.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct RebootRequest;

impl Observation for RebootRequest {
    type Output = Option<String>;

    async fn fetch(_: &[Self], connection: &HostConnection) -> Fetched<Option<String>> {
        let ask = Command::tool(["sh", "-c", WHO_ASKS]);
        let printed = connection.run(ask, None).await?.stdout;
        let printed = String::from_utf8_lossy(&printed);
        Ok(vec![Ok(printed.lines().next().map(String::from))])
    }

    fn is_stale(&self, touched: &Touched) -> bool {
        ["/run/reboot-required", "/run/reboot-needed"]
            .into_iter()
            .any(|marker| touched.path(&kst_core::AbsPath::fixed(marker)))
    }
}

pub struct Reboot {
    pub time_limit: Duration,
}

#[async_trait]
impl Task for Reboot {
    async fn perform(&self, connection: &HostConnection, _: OutputSink<'_>) -> Result<(), Failure> {
        Ok(connection.host.reboot(self.time_limit).await??)
    }

    fn effects(&self, effects: &mut Effects) {
        effects.mark_uncertain(Subject::Everything);
    }
}
