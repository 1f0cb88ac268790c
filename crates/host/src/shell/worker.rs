//! The other shells: a few that are kept for files, and one for each command.

use std::sync::{Arc, Mutex};

use kst_core::locked;
use tokio::io::{AsyncWriteExt, BufReader};
use tokio::sync::{Semaphore, SemaphorePermit};

use super::control::{ControlShell, preamble};
use super::record::{Ended, Record, Records};
use super::script::Line;
use crate::session::{Pipes, Session, without_comments};
use crate::transport::{Reader, Writer};
use crate::{LinkError, MOUNT_TABLE, Mounts};

/// With the control shell, these stay under the ten sessions that sshd allows a connection.
const FOR_FILES: usize = 3;
pub const FOR_COMMANDS: usize = 5;

/// Why a request got no answer.
pub enum Broken {
    Link(LinkError),
    Shell,
}

impl From<LinkError> for Broken {
    fn from(error: LinkError) -> Self {
        Self::Link(error)
    }
}

impl From<Ended> for Broken {
    fn from(_: Ended) -> Self {
        Self::Shell
    }
}

pub struct Pool {
    pub session: Arc<Session>,
    pub nonce: String,
    pub search_path: String,
    pub commands: Semaphore,
    control: ControlShell,
    files: Semaphore,
    idle: Mutex<Vec<Worker>>,
}

impl Pool {
    pub fn new(
        session: Arc<Session>,
        control: ControlShell,
        nonce: String,
        search_path: String,
    ) -> Self {
        let (commands, files) = (Semaphore::new(FOR_COMMANDS), Semaphore::new(FOR_FILES));
        Self {
            session,
            nonce,
            search_path,
            commands,
            control,
            files,
            idle: Mutex::default(),
        }
    }

    /// A worker for files.
    pub async fn acquire(&self) -> Result<PooledWorker<'_>, Broken> {
        let permit = self.files.acquire().await.map_err(|_| Ended)?;
        let idle = locked(&self.idle).pop();
        let worker = match idle {
            Some(worker) => worker,
            None => {
                let functions = concat!(
                    include_str!("scripts/look.sh"),
                    include_str!("scripts/change.sh"),
                    include_str!("scripts/keys.sh")
                );
                self.start_worker(self.session.new_shell().await?, functions)
                    .await?
            }
        };
        Ok(PooledWorker {
            worker,
            pool: self,
            _permit: permit,
        })
    }

    /// sshd makes each session a process group, and so does kst on this machine.
    pub async fn start_worker(&self, pipes: Pipes, functions: &str) -> Result<Worker, Broken> {
        let group = Group {
            control: self.control.clone(),
            id: None,
        };
        let mut worker = Worker {
            input: pipes.input,
            records: Records::new(pipes.output, &self.nonce),
            group,
        };
        let (preamble, functions) = (
            preamble(&self.nonce, &self.search_path),
            without_comments(functions),
        );
        worker
            .send(format!("{{ {preamble}{functions}status $$ 3; report $?; }}\n").as_bytes())
            .await?;
        let printed = String::from_utf8(worker.records.next().await?.printed).map_err(|_| Ended)?;
        let id = printed
            .parse::<u32>()
            .ok()
            .filter(|id| *id > 1)
            .ok_or(Ended)?
            .to_string();
        self.control.tell(Line::new("watch").word(&id));
        worker.group.id = Some(id);
        Ok(worker)
    }

    pub fn close_idle(&self) {
        locked(&self.idle).clear();
    }
}

pub struct Worker {
    pub input: Writer,
    pub records: Records<BufReader<Reader>>,
    pub group: Group,
}

/// A shell's process group. The control shell ends it when this is dropped, or the link is lost.
pub struct Group {
    control: ControlShell,
    id: Option<String>,
}

impl Group {
    /// Leaves what still runs in it alone.
    pub fn detach(mut self) {
        if let Some(id) = self.id.take() {
            self.control.tell(Line::new("forget").word(id));
        }
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        if let Some(id) = self.id.take() {
            self.control.tell(Line::new("end").word(id));
        }
    }
}

/// Unless it is released, its worker is ended with it, since that may be in the middle of something.
pub struct PooledWorker<'a> {
    pub worker: Worker,
    pool: &'a Pool,
    _permit: SemaphorePermit<'a>,
}

impl PooledWorker<'_> {
    pub fn release(self) {
        locked(&self.pool.idle).push(self.worker);
    }
}

impl Worker {
    pub async fn send(&mut self, bytes: &[u8]) -> Result<(), Ended> {
        self.input.write_all(bytes).await.map_err(|_| Ended)
    }

    /// Sends a script while it reads the records that the script reports.
    pub async fn exchange(&mut self, script: &[u8], count: usize) -> Result<Vec<Record>, Ended> {
        let read = async {
            let mut records = Vec::with_capacity(count);
            for _ in 0..count {
                records.push(self.records.next().await?);
            }
            Ok(records)
        };
        Ok(tokio::try_join!(
            async { self.input.write_all(script).await.map_err(|_| Ended) },
            read
        )?
        .1)
    }

    pub async fn mounts(&mut self) -> Result<Mounts, Ended> {
        let table = self
            .ask([Line::new("text").word(MOUNT_TABLE)])
            .await?
            .pop()
            .ok_or(Ended)?;
        Ok(Mounts::parse(&table.printed))
    }

    /// One record for each line, in one round trip.
    pub async fn ask(
        &mut self,
        lines: impl IntoIterator<Item = Line>,
    ) -> Result<Vec<Record>, Ended> {
        let script: Vec<Vec<u8>> = lines.into_iter().map(|line| line.within("ask")).collect();
        self.exchange(&script.concat(), script.len()).await
    }
}
