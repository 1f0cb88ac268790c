//! A TCP stream from this machine's network, relayed over a call.

use std::io::{self, Read, Write};
use std::net::{Shutdown, TcpStream};
use std::thread;
use std::time::Duration;

use super::call::Call;
use super::failure::{Attempt, Outcome};
use super::names::Names;
use super::process::Launcher;
use crate::wire::{CHUNK_BYTES, Response};
use crate::{ErrorKind, HostError};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// How often a blocked write looks whether it is still wanted.
const POLL_INTERVAL: Duration = Duration::from_millis(200);

pub fn relay(name: &str, port: u16, launcher: &Launcher, call: &Call) -> Outcome {
    let stream = open(name, port, &Names { launcher, call })
        .trying("connect to", format_args!("{name} port {port}"))
        .map_err(|error| HostError {
            kind: ErrorKind::Unreachable,
            ..error
        })?;
    call.send(Response::Ready)?;
    thread::scope(|scope| {
        thread::Builder::new()
            .spawn_scoped(scope, || from_peer(&stream, call))
            .trying("start", "a thread")?;
        // Only the controller ends the call, so all that the peer sent is delivered even if it stopped reading.
        while let Ok(data) = call.receive_data() {
            let _ = match data {
                Some(bytes) => to_peer(&stream, &bytes, call),
                None => stream.shutdown(Shutdown::Write),
            };
        }
        let _ = stream.shutdown(Shutdown::Both);
        Ok(())
    })
}

fn open(name: &str, port: u16, names: &Names) -> io::Result<TcpStream> {
    let mut opened = Err(io::Error::other("the host cannot resolve that name"));
    for address in names.addresses(name) {
        opened = opened
            .or_else(|_| TcpStream::connect_timeout(&(address, port).into(), CONNECT_TIMEOUT));
    }
    let stream = opened?;
    stream.set_nodelay(true)?;
    stream.set_write_timeout(Some(POLL_INTERVAL))?;
    Ok(stream)
}

fn from_peer(mut stream: &TcpStream, call: &Call) -> Outcome {
    let mut chunk = vec![0; CHUNK_BYTES];
    loop {
        match stream.read(&mut chunk) {
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Ok(0) | Err(_) => return call.send(Response::End),
            Ok(length) => call.send(Response::Data(chunk[..length].to_vec()))?,
        }
    }
}

fn to_peer(mut stream: &TcpStream, mut bytes: &[u8], call: &Call) -> io::Result<()> {
    while !bytes.is_empty() && !call.is_cancelled() {
        match stream.write(bytes) {
            Ok(length) => bytes = &bytes[length..],
            Err(error)
                if matches!(
                    error.kind(),
                    io::ErrorKind::WouldBlock | io::ErrorKind::Interrupted
                ) => {}
            Err(error) => return Err(error),
        }
    }
    Ok(())
}
