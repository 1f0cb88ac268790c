//! The asynchronous side of a command: its runtime, its connections and Ctrl-C.

use std::sync::Arc;

use kst_core::{Diagnostic, HostName};
use kst_inventory::Inventory;
use tokio::runtime::Runtime;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::watch;

use super::connections::Connections;
use super::context::STACK_BYTES;
use super::exit::Exit;
use super::flags::Globals;
use super::refusal::Refusal;

/// Dropping it closes every connection.
pub struct Network {
    pub runtime: Arc<Runtime>,
    pub connections: Arc<Connections>,
    pub interrupt: watch::Receiver<bool>,
}

impl Network {
    pub fn new(
        inventory: Arc<Inventory>,
        globals: &Globals,
        targets: &[HostName],
    ) -> Result<Self, Refusal> {
        let connections = Arc::new(Connections::new(inventory, globals, targets)?);
        let failed = |error| Diagnostic::error(format!("cannot start: {error}"));
        let runtime = tokio::runtime::Builder::new_multi_thread()
            .enable_all()
            .thread_stack_size(STACK_BYTES / 8)
            .build()
            .map_err(failed)?;
        let interrupt = runtime
            .block_on(async { watch_signals() })
            .map_err(failed)?;
        Ok(Self {
            runtime: Arc::new(runtime),
            connections,
            interrupt,
        })
    }

    /// With the same runtime.
    pub fn with(&self, connections: Connections) -> Self {
        Self {
            runtime: self.runtime.clone(),
            connections: Arc::new(connections),
            interrupt: self.interrupt.clone(),
        }
    }

    /// Runs work that can be dropped at any point.
    pub fn wait<T>(&self, work: impl Future<Output = T>) -> Result<T, Refusal> {
        let mut interrupt = self.interrupt.clone();
        self.runtime.block_on(async {
            tokio::select! {
                Ok(_) = interrupt.wait_for(|interrupted| *interrupted) => Err(Refusal::Interrupted),
                result = work => Ok(result),
            }
        })
    }

    pub fn is_interrupted(&self) -> bool {
        *self.interrupt.borrow()
    }
}

impl Drop for Network {
    fn drop(&mut self) {
        self.runtime.block_on(self.connections.close_all());
    }
}

/// The first signal asks the run to stop; the second ends kst at once.
fn watch_signals() -> std::io::Result<watch::Receiver<bool>> {
    let (mut interrupt, mut terminate) = (
        signal(SignalKind::interrupt())?,
        signal(SignalKind::terminate())?,
    );
    let (sender, receiver) = watch::channel(false);
    tokio::spawn(async move {
        loop {
            tokio::select! {
                _ = interrupt.recv() => {}
                _ = terminate.recv() => {}
            }
            if sender.send_replace(true) {
                std::process::exit(Exit::Interrupted as i32);
            }
        }
    });
    Ok(receiver)
}
