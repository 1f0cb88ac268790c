//! Changing the firewall.

use async_trait::async_trait;
use kst_host::{Command, OutputSink};
use kst_world::{Effects, Failure, HostConnection, Subject, Task};

use super::Opening;
use super::rules::TOPIC;

/// In a plan, the openings that an earlier change removes.
pub const CLOSED: &str = "firewall rules removed";

/// Commands that change the firewall, run in order.
pub struct Reconfigure {
    pub commands: Vec<Command>,
    /// What they remove from a frontend, where another resource may be about to rely on it.
    pub closes: Vec<Opening>,
}

impl Reconfigure {
    pub fn by(commands: Vec<Command>) -> Self {
        Self {
            commands,
            closes: Vec::new(),
        }
    }
}

#[async_trait]
impl Task for Reconfigure {
    async fn perform(
        &self,
        connection: &HostConnection,
        _live: OutputSink<'_>,
    ) -> Result<(), Failure> {
        for command in &self.commands {
            connection.run(command.clone(), None).await?;
        }
        Ok(())
    }

    fn effects(&self, effects: &mut Effects) {
        effects.refresh(Subject::Topic(TOPIC));
        self.closes.iter().for_each(|opening| {
            effects.mark_uncertain(Subject::Thing(CLOSED, opening.to_string()))
        });
    }
}
