//! A web server for a few fixed pages, such as the answers to an ACME challenge.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr, TcpListener, TcpStream};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, Timespec, poll};

use super::call::Call;
use super::failure::{Attempt, Outcome};
use crate::wire::Response;
use crate::{ErrorKind, HostError};

/// How often it looks whether it is still wanted.
const POLL_INTERVAL: Timespec = Timespec {
    tv_sec: 0,
    tv_nsec: 50_000_000,
};
/// Anyone may connect, and must not be able to tie the agent up.
const LONGEST_REQUEST: u64 = 8 << 10;
const LONGEST_SILENCE: Duration = Duration::from_secs(2);
const MOST_CLIENTS: usize = 64;

pub fn serve(port: u16, pages: &[(String, String)], call: &Call) -> Outcome {
    let everywhere: [SocketAddr; 2] = [
        (Ipv6Addr::UNSPECIFIED, port).into(),
        (Ipv4Addr::UNSPECIFIED, port).into(),
    ];
    let listener = match TcpListener::bind(everywhere[0]) {
        Err(error) if error.kind() != io::ErrorKind::AddrInUse => TcpListener::bind(everywhere[1]),
        bound => bound,
    };
    if listener
        .as_ref()
        .is_err_and(|error| error.kind() == io::ErrorKind::AddrInUse)
    {
        return Err(HostError::cannot(
            ErrorKind::Busy,
            "listen on port",
            port,
            "another program does",
        ));
    }
    let listener = listener.trying("listen on port", port)?;
    listener
        .set_nonblocking(true)
        .trying("listen on port", port)?;
    call.send(Response::Ready)?;
    let clients = &AtomicUsize::new(0);
    thread::scope(|scope| {
        while !call.is_cancelled() {
            _ = poll(
                &mut [PollFd::new(&listener, PollFlags::IN)],
                Some(&POLL_INTERVAL),
            );
            if let Ok((stream, _)) = listener.accept()
                && clients.load(Ordering::Relaxed) < MOST_CLIENTS
            {
                clients.fetch_add(1, Ordering::Relaxed);
                _ = thread::Builder::new().spawn_scoped(scope, move || {
                    _ = answer(&stream, pages);
                    clients.fetch_sub(1, Ordering::Relaxed);
                });
            }
        }
        drop(listener);
    });
    Ok(())
}

fn answer(mut stream: &TcpStream, pages: &[(String, String)]) -> io::Result<()> {
    stream.set_read_timeout(Some(LONGEST_SILENCE))?;
    let lines = BufReader::new(stream.take(LONGEST_REQUEST)).lines();
    let head = Vec::from_iter(
        lines
            .map_while(Result::ok)
            .take_while(|line| !line.is_empty()),
    );
    let asked = head.first().and_then(|line| line.split(' ').nth(1));
    let (status, body) = match pages.iter().find(|(path, _)| Some(path.as_str()) == asked) {
        Some((_, text)) => ("200 OK", text.as_str()),
        None => ("404 Not Found", ""),
    };
    stream.write_all(
        format!(
            "HTTP/1.1 {status}\r\nContent-Length: {}\r\nConnection: close\r\n\r\n{body}",
            body.len()
        )
        .as_bytes(),
    )
}
