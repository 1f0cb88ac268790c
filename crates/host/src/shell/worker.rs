//! The other shells: a few that are kept for files, and one for each command.

use std::sync::Mutex;

use kst_core::locked;
use tokio::io::{AsyncWriteExt, BufReader};
use tokio::sync::{Semaphore, SemaphorePermit};

use super::keeper::{Keeper, preamble};
use super::record::{Ended, Record, Records};
use super::script::Line;
use super::{Broken, Shell};
use crate::client::{Reader, Writer};
use crate::session::{Pipes, without_comments};

/// With the keeper, these stay under the ten sessions that sshd allows a connection.
const FOR_FILES: usize = 3;
const FOR_COMMANDS: usize = 5;

pub struct Pool {
    idle: Mutex<Vec<Worker>>,
    files: Semaphore,
    pub commands: Semaphore,
}

impl Pool {
    pub fn new() -> Self {
        Self {
            idle: Mutex::default(),
            files: Semaphore::new(FOR_FILES),
            commands: Semaphore::new(FOR_COMMANDS),
        }
    }

    pub fn empty(&self) {
        self.idle().clear();
    }

    fn idle(&self) -> std::sync::MutexGuard<'_, Vec<Worker>> {
        locked(&self.idle)
    }
}

pub struct Worker {
    pub input: Writer,
    pub records: Records<BufReader<Reader>>,
    pub group: Group,
}

/// A shell's process group. The keeper ends it when this is dropped, or the link is lost.
pub struct Group {
    keeper: Keeper,
    id: Option<String>,
}

impl Group {
    pub fn spare(mut self) {
        self.id
            .take()
            .into_iter()
            .for_each(|id| self.keeper.tell(Line::new("forget").word(id)));
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        self.id
            .take()
            .into_iter()
            .for_each(|id| self.keeper.tell(Line::new("end").word(id)));
    }
}

/// A worker that is dropped with it, in the middle of something, unless it is given back.
pub struct Loan<'a> {
    pub worker: Worker,
    pool: &'a Pool,
    _turn: SemaphorePermit<'a>,
}

impl Loan<'_> {
    pub fn give_back(self) {
        self.pool.idle().push(self.worker);
    }
}

impl Shell {
    pub(super) async fn borrow(&self) -> Result<Loan<'_>, Broken> {
        let turn = self.pool.files.acquire().await.map_err(|_| Ended)?;
        let idle = self.pool.idle().pop();
        let worker = match idle {
            Some(worker) => worker,
            None => {
                let functions = concat!(
                    include_str!("scripts/look.sh"),
                    include_str!("scripts/change.sh")
                );
                self.hire(self.session.another().await?, functions).await?
            }
        };
        Ok(Loan {
            worker,
            pool: &self.pool,
            _turn: turn,
        })
    }

    /// sshd makes each session a process group, and so does kst on this machine.
    pub(super) async fn hire(&self, pipes: Pipes, functions: &str) -> Result<Worker, Broken> {
        let group = Group {
            keeper: self.keeper.clone(),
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
        self.keeper.tell(Line::new("watch").word(&id));
        worker.group.id = Some(id);
        Ok(worker)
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

    /// One record for each line, in one round trip.
    pub async fn ask(
        &mut self,
        lines: impl IntoIterator<Item = Line>,
    ) -> Result<Vec<Record>, Ended> {
        let script: Vec<Vec<u8>> = lines.into_iter().map(|line| line.within("ask")).collect();
        self.exchange(&script.concat(), script.len()).await
    }
}
