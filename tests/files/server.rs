//! A web server with one file, and the faults that a test asks for.

use std::collections::VecDeque;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

use kst_host::Digest;

use crate::files::scene::Scene;

#[derive(Clone, Copy)]
pub enum Fault {
    /// Closes the connection after this many bytes.
    CutOff(usize),
    /// Falls silent after this many bytes.
    Stall(usize),
    Status(u16),
    Redirect,
    IgnoreRange,
}

#[derive(Default)]
struct State {
    body: Vec<u8>,
    faults: VecDeque<Fault>,
    requests: Vec<String>,
}

pub struct Server {
    pub address: SocketAddr,
    state: Arc<Mutex<State>>,
}

impl Server {
    /// On the network that the scene's kst runs in.
    pub fn new(scene: &Scene, body: impl Into<Vec<u8>>) -> Server {
        let listener = scene.host.as_ref().map_or_else(
            || TcpListener::bind("127.0.0.1:0").unwrap(),
            |host| host.lab().listen(),
        );
        let server = Server {
            address: listener.local_addr().unwrap(),
            state: Arc::default(),
        };
        server.serve(body);
        let state = server.state.clone();
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let state = state.clone();
                std::thread::spawn(move || answer(stream, &state));
            }
        });
        server
    }

    pub fn serve(&self, body: impl Into<Vec<u8>>) {
        self.state.lock().unwrap().body = body.into();
    }

    /// One for each of the next requests.
    pub fn commit(&self, faults: &[Fault]) {
        self.state.lock().unwrap().faults = faults.iter().copied().collect();
    }

    pub fn url(&self) -> String {
        format!("url = \"http://{}/file\"", self.address)
    }

    pub fn sha256(&self) -> String {
        format!(
            "sha256 = \"{}\"",
            Digest::of(&self.state.lock().unwrap().body)
        )
    }

    /// The heads of the requests so far.
    pub fn requests(&self) -> Vec<String> {
        self.state.lock().unwrap().requests.clone()
    }

    /// Where each request asked to start.
    pub fn offsets(&self) -> Vec<usize> {
        self.requests().iter().map(|head| offset(head)).collect()
    }
}

fn header<'a>(head: &'a str, name: &str) -> Option<&'a str> {
    head.lines()
        .find_map(|line| line.strip_prefix(name)?.strip_prefix(": "))
}

fn offset(head: &str) -> usize {
    header(head, "range").map_or(0, |range| {
        range
            .trim_start_matches("bytes=")
            .trim_end_matches('-')
            .parse()
            .unwrap()
    })
}

fn answer(mut stream: TcpStream, state: &Mutex<State>) -> std::io::Result<()> {
    let lines = BufReader::new(&stream)
        .lines()
        .map_while(Result::ok)
        .take_while(|line| !line.is_empty());
    let head = lines.collect::<Vec<_>>().join("\n");
    let (body, fault) = {
        let mut state = state.lock().unwrap();
        state.requests.push(head.clone());
        (state.body.clone(), state.faults.pop_front())
    };
    let (tag, size) = (format!("\"{}\"", Digest::of(&body)), body.len());
    let whole = matches!(fault, Some(Fault::IgnoreRange))
        || header(&head, "if-range").is_some_and(|other| other != tag);
    let (status, rest) = match (fault, if whole { 0 } else { offset(&head) }) {
        (Some(Fault::Status(status)), _) => (format!("{status} No"), &[][..]),
        (Some(Fault::Redirect), _) => ("302 Found\r\nlocation: /elsewhere".to_owned(), &[][..]),
        (_, 0) => ("200 OK".to_owned(), &body[..]),
        (_, start) if start >= size => ("416 No".to_owned(), &[][..]),
        (_, start) => (
            format!(
                "206 Part\r\ncontent-range: bytes {start}-{}/{size}",
                size - 1
            ),
            &body[start..],
        ),
    };
    write!(
        stream,
        "HTTP/1.1 {status}\r\netag: {tag}\r\ncontent-length: {}\r\nconnection: close\r\n\r\n",
        rest.len()
    )?;
    match fault {
        Some(Fault::CutOff(count)) => stream.write_all(&rest[..count]),
        Some(Fault::Stall(count)) => stream
            .write_all(&rest[..count])
            .and_then(|()| stream.read(&mut [0]).map(drop)),
        _ => stream.write_all(rest),
    }
}
