//! Reads the controller's frames and gives each call a thread.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, Read};
use std::sync::{Arc, Condvar, Mutex};
use std::thread;
use std::time::Duration;

use kst_base::locked;
use kst_keys::Keyring;
use rustix::event::{PollFd, PollFlags, Timespec, poll};

use super::call::Call;
use super::failure::{Attempt, Outcome};
use super::lock::Locks;
use super::outbox::Outbox;
use super::process::Launcher;
use super::write::Context;
use super::{apply, command, keys, pages, probe, system, tcp, watch};
use crate::wire::{self, CallId, Frame, Request, Response, Task};

/// How long cancelled calls get to clear up when the connection ends.
const CLEANUP_TIMEOUT: Duration = Duration::from_secs(8);

/// What the calls of one connection share.
struct Server {
    locks: Locks,
    launcher: Launcher,
    keyring: Keyring,
    outbox: Arc<Outbox>,
    calls: Mutex<HashMap<CallId, Arc<Call>>>,
    call_ended: Condvar,
}

/// Serves until the controller closes, falls silent or breaks the protocol; then ends all that it started.
/// Without a `heartbeat`, silence is no fault.
pub fn serve(input: File, output: File, heartbeat: Option<Duration>) -> io::Result<()> {
    let account = system::account();
    let outbox = Arc::new(Outbox::default());
    let server = Arc::new(Server {
        locks: Locks::new(account.state_dir.clone()),
        launcher: Launcher::new(account.home.clone()),
        keyring: Keyring::default(),
        outbox: Arc::clone(&outbox),
        calls: Mutex::default(),
        call_ended: Condvar::new(),
    });
    outbox.send(&Frame::Message(
        wire::FIRST_CALL,
        Response::Greeting(account),
    ));
    // The controller takes the end of the output to mean that all is cleared up, so this copy closes last.
    let _output = output.try_clone()?;
    thread::Builder::new()
        .spawn(move || outbox.deliver(output, heartbeat.unwrap_or(Duration::from_secs(3600))))?;

    server.open(wire::FIRST_CALL, Task::Facts);
    let ended = server.listen(input, heartbeat);
    server.outbox.close();
    let calls = locked(&server.calls);
    calls.values().for_each(|call| call.cancel());
    drop(
        server
            .call_ended
            .wait_timeout_while(calls, CLEANUP_TIMEOUT, |calls| !calls.is_empty()),
    );
    server.locks.release();
    server.launcher.stop_cleanup();
    ended
}

impl Server {
    fn listen(self: &Arc<Self>, mut input: File, heartbeat: Option<Duration>) -> io::Result<()> {
        let timeout =
            heartbeat.and_then(|each| Timespec::try_from(each * wire::MISSED_HEARTBEATS).ok());
        let (mut pending, mut chunk) = (Vec::new(), vec![0; wire::CHUNK_BYTES]);
        loop {
            match poll(&mut [PollFd::new(&input, PollFlags::IN)], timeout.as_ref()) {
                Ok(0) => return Err(io::Error::other("the controller fell silent")),
                Err(rustix::io::Errno::INTR) => continue,
                ready => ready?,
            };
            match input.read(&mut chunk)? {
                0 => return Ok(()),
                length => pending.extend_from_slice(&chunk[..length]),
            }
            let mut used = 0;
            while let Some((frame, length)) =
                wire::decode(&pending[used..]).map_err(|_| io::ErrorKind::InvalidData)?
            {
                used += length;
                self.dispatch(frame, wire::cost(length));
            }
            pending.drain(..used);
        }
    }

    fn dispatch(self: &Arc<Self>, frame: Frame<Request>, cost: u32) {
        // Frames may still arrive for a call that has just ended.
        let call = |id| locked(&self.calls).get(&id).cloned().into_iter();
        match frame {
            Frame::Heartbeat => {}
            Frame::Message(id, Request::Open(task)) => self.open(id, task),
            Frame::Message(id, request) => {
                if let Some(call) = call(id).next() {
                    call.deliver(request, cost);
                }
            }
            Frame::Credit(id, cost) => call(id).for_each(|call| call.credit(cost)),
            Frame::Cancel(id) => call(id).for_each(|call| call.cancel()),
        }
    }

    fn open(self: &Arc<Self>, id: CallId, task: Task) {
        let call = Arc::new(Call::new(id, Arc::clone(&self.outbox)));
        locked(&self.calls).insert(id, Arc::clone(&call));
        // Whatever follows a lock must see the host as it is under that lock, so nothing more is read until then.
        if matches!(task, Task::Lock { .. } | Task::Unlock) {
            return self.finish(id, &call, self.perform(task, &call));
        }
        let (server, own) = (Arc::clone(self), Arc::clone(&call));
        let started = thread::Builder::new()
            .spawn(move || server.finish(id, &own, server.perform(task, &own)));
        if let Err(error) = started.trying("start", "a thread") {
            self.finish(id, &call, Err(error));
        }
    }

    fn finish(&self, id: CallId, call: &Call, outcome: Outcome) {
        if let Err(error) = outcome {
            let _ = call.queue(Response::Failed(error));
        }
        self.outbox.flush();
        locked(&self.calls).remove(&id);
        self.call_ended.notify_all();
    }

    fn perform(&self, task: Task, call: &Call) -> Outcome {
        match task {
            Task::Facts => call.queue(Response::Facts(Box::new(system::raw_facts()?.facts()))),
            Task::Lock { state_dir, holder } => {
                self.locks.take(&state_dir, &holder)?;
                call.queue(Response::Ready)
            }
            Task::Unlock => {
                self.locks.release();
                call.queue(Response::Ready)
            }
            Task::Keys(requests) => keys::answer(&requests, &self.keyring, call),
            Task::Serve { port, pages } => pages::serve(port, &pages, call),
            Task::Watch => watch::report(call),
            Task::Probe(probes) => probe::answer(probes, call),
            Task::Apply => {
                let context = Context {
                    launcher: &self.launcher,
                    locks: &self.locks,
                    keyring: &self.keyring,
                    call,
                };
                call.queue(
                    apply::batch(context).map_or_else(Response::Stopped, |()| Response::Ready),
                )
            }
            Task::Run(mut command) => {
                while let Some(bytes) = call.receive_data()? {
                    command.stdin.extend(bytes);
                }
                let forward = |channel, bytes: &[u8]| {
                    drop(call.send(Response::Output(channel, bytes.to_vec())))
                };
                let code = command::run(&command, &self.launcher, call, forward)?;
                call.queue(Response::Exited(code))
            }
            Task::Connect { name, port } => tcp::relay(&name, port, &self.launcher, call),
        }
    }
}
