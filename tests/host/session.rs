//! The account, the facts, the lock and TCP streams.

use kst_host::{Answer, ErrorKind, Probe};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpListener;

use crate::host::subject::{Subject, shell};

conformance!(
    the_account_and_the_facts_are_true,
    the_lock_names_its_holder_and_ends_with_it,
    probes_wait_for_a_lock_sent_before_them
);

conformance!(as root: addresses_leave_out_containers, a_stream_carries_much_both_ways, a_stream_says_why_it_failed);

async fn the_account_and_the_facts_are_true(s: &Subject) {
    let (account, facts) = (s.host.account(), s.host.facts().await.unwrap().unwrap());
    assert_eq!(
        format!("{}\n{}\n{}\n", account.uid, account.gid, account.home),
        s.sh("id -u; id -g; echo $HOME")
    );
    assert!(account.state_dir.as_path().ends_with("kst"));
    assert_eq!(
        format!("{}\n{}\n{} {}\n{}\n", facts.arch, facts.hostname, facts.os.id, facts.os.version, facts.cpus),
        s.sh(
            "uname -m; uname -n | cut -d. -f1; . /etc/os-release; echo $ID $VERSION_ID; grep -c '^cpu[0-9]' /proc/stat"
        )
    );
    assert_eq!(
        format!("{}\n", facts.memory / 1024),
        s.sh("awk '/^MemTotal/ { print $2 }' /proc/meminfo")
    );
}

async fn addresses_leave_out_containers(s: &Subject) {
    s.sh("ip link add docker0 type bridge; ip address add 172.17.0.1/16 dev docker0; ip link set docker0 up
          ip address add 10.9.0.1/24 dev eth0; sed -i '1i 10.77.0.11 web1.example.org web1' /etc/hosts");
    let facts = s.second_connection().await.facts().await.unwrap().unwrap();
    assert_eq!(facts.addresses, ["10.9.0.1", "10.77.0.11", "fd77::11"]);
    assert_eq!(
        [facts.default_address, facts.fqdn, facts.os.family],
        ["10.77.0.11", "web1.example.org", "debian"]
    );
}

async fn the_lock_names_its_holder_and_ends_with_it(s: &Subject) {
    let state = s.at("var/state");
    let first = s.second_connection().await;
    for _ in 0..2 {
        first
            .lock(&state, "ann@laptop, it's run 7")
            .await
            .unwrap()
            .unwrap();
    }
    assert_eq!(
        s.sh("stat -c %a var var/state var/state/lock | xargs"),
        "755 700 600\n"
    );
    first
        .run(
            s.here(shell("sleep 600 >/dev/null 2>&1 & echo $! >daemon")),
            None,
        )
        .await
        .unwrap()
        .unwrap();
    let refusal = s.host.lock(&state, "bob").await.unwrap().unwrap_err();
    assert_eq!(refusal.kind, ErrorKind::Busy);
    assert_eq!(
        refusal.message,
        format!("another run holds the lock of {state}: ann@laptop, it's run 7")
    );
    drop(first);
    let mut attempts = 0;
    while let Err(refusal) = s.host.lock(&state, "bob").await.unwrap() {
        attempts += 1;
        assert!(attempts < 30, "{refusal}");
    }
    assert_eq!(
        s.sh("kill $(cat daemon); tail -n 1 var/state/lock"),
        "bob\n"
    );
}

async fn probes_wait_for_a_lock_sent_before_them(s: &Subject) {
    let state = s.at("state");
    let record = || {
        vec![Probe::Read {
            path: state.join("lock"),
            limit: 100,
        }]
    };
    // The lock is the slower of the two: it has to outwait a holder that is just leaving.
    s.sh("mkdir state; (flock 9; sleep 0.3 &) 9>state/lock >/dev/null 2>&1");
    let (locked, answers) =
        tokio::join!(biased; s.host.lock(&state, "ann"), s.host.probe(record()));
    locked.unwrap().unwrap();
    assert!(
        matches!(&answers.unwrap()[..], [Ok(Answer::Bytes(bytes))] if bytes.ends_with(b"ann\n"))
    );
}

async fn a_stream_carries_much_both_ways(s: &Subject) {
    let listener = TcpListener::bind("10.77.0.1:0").await.unwrap();
    let stream = s
        .host
        .connect("lab", listener.local_addr().unwrap().port())
        .await
        .unwrap()
        .unwrap();
    let (mut peer, from) = listener.accept().await.unwrap();
    assert_eq!(from.ip().to_string(), "10.77.0.11");
    let sent: Vec<u8> = (0..9_000_000u32).map(|n| (n % 251) as u8).collect();
    let (mut reader, mut writer) = tokio::io::split(stream);
    let mut received = Vec::new();
    let echo = async {
        // A peer that reads nothing yet holds up nothing else.
        s.run(shell("")).await.unwrap();
        let (mut from, mut to) = peer.split();
        tokio::io::copy(&mut from, &mut to).await?;
        to.shutdown().await
    };
    let send = async {
        writer.write_all(&sent).await?;
        writer.shutdown().await
    };
    tokio::try_join!(echo, send, reader.read_to_end(&mut received)).unwrap();
    assert!(received == sent);

    drop(
        s.host
            .connect("10.77.0.1", listener.local_addr().unwrap().port())
            .await
            .unwrap()
            .unwrap(),
    );
    assert_eq!(
        listener
            .accept()
            .await
            .unwrap()
            .0
            .read(&mut [0])
            .await
            .unwrap(),
        0
    );
}

async fn a_stream_says_why_it_failed(s: &Subject) {
    for (name, port, reason) in [
        ("localhost", 1, "Connection refused"),
        ("nowhere.invalid", 80, ""),
    ] {
        let Err(error) = s.host.connect(name, port).await.unwrap() else {
            panic!("connected to {name}")
        };
        assert_eq!(error.kind, ErrorKind::Unreachable);
        assert!(
            error
                .message
                .starts_with(&format!("cannot connect to {name} port {port}: {reason}")),
            "{error}"
        );
    }
}
