//! A plain-http front for the real API server, which can misbehave.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;

use crate::kubernetes::bench::{Bench, CLUSTER, JUDGE, curl, request};

pub enum Reaction {
    Relay,
    /// A status, more header lines, and a body.
    Answer(u16, &'static str, &'static str),
    /// Relays the request, then closes the connection without an answer.
    HangUp,
}

/// Gives the host a kubeconfig for the front. `script` sees each request's method and URL, without the prefix.
pub fn interpose(bench: &Bench, mut script: impl FnMut(&str) -> Reaction + Send + 'static) {
    let listener = CLUSTER.lab().listen();
    let kubeconfig = format!(
        "{{current-context: c, contexts: [{{name: c, context: {{cluster: c}}}}], \
         clusters: [{{name: c, cluster: {{server: 'http://{}/prefix/'}}}}]}}",
        listener.local_addr().unwrap()
    );
    bench.host.write("/root/.kube/config", kubeconfig);

    std::thread::spawn(move || {
        listener
            .incoming()
            .for_each(|stream| serve(stream.unwrap(), &mut script))
    });
}

fn serve(stream: TcpStream, script: &mut impl FnMut(&str) -> Reaction) {
    let mut stream = BufReader::new(stream);
    let head: Vec<_> = stream
        .by_ref()
        .lines()
        .map_while(Result::ok)
        .take_while(|line| !line.is_empty())
        .collect();
    let Some((method, rest)) = head.first().and_then(|line| line.split_once(" /prefix")) else {
        return;
    };
    let path = rest.trim_end_matches(" HTTP/1.1");
    let header = |name: &str| {
        head.iter()
            .find_map(|line| line.strip_prefix(name)?.strip_prefix(": "))
    };
    let mut body = vec![0; header("content-length").map_or(0, |length| length.parse().unwrap())];
    stream.read_exact(&mut body).unwrap();
    let relay = || {
        let content_type = header("content-type").unwrap_or("application/json");
        let relayed = request(
            &JUDGE,
            method,
            path,
            content_type,
            str::from_utf8(&body).unwrap(),
        );
        let mut answer = curl(&(relayed + "write-out = %{http_code}")).unwrap();
        (answer.split_off(answer.len() - 3), "", answer)
    };
    let (status, headers, answer) = match script(&format!("{method} {path}")) {
        Reaction::Relay => relay(),
        Reaction::Answer(status, headers, answer) => {
            (status.to_string(), headers, answer.to_owned())
        }
        Reaction::HangUp => return drop(relay()),
    };
    let length = answer.len();
    let _ = write!(
        stream.get_mut(),
        "HTTP/1.1 {status} -\r\nconnection: close\r\n{headers}content-length: {length}\r\n\r\n{answer}"
    );
}
