//! Probes.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use kst_host::{Answer, Digest, Entry, ErrorKind, FileKind, Listed, Probe, Reach};

use crate::host::subject::{Subject, path};

conformance!(
    stat_describes_each_kind,
    stat_follows_links_one_by_one,
    hash_and_read_take_any_bytes,
    examining_answers_as_stat_and_hash_do,
    paths_through_proc_self_can_be_read,
    a_failed_probe_spoils_no_other,
    walk_is_sorted_and_follows_no_link,
    thousands_of_probes_keep_their_order,
);

async fn entries(s: &Subject, name: &str) -> Vec<Entry> {
    let Answer::Entries(entries) = s.probe(Probe::Stat(s.at(name))).await.unwrap() else {
        panic!("not entries")
    };
    entries
}

async fn walk(s: &Subject, name: &str, reach: Reach) -> Vec<Listed> {
    let answer = s
        .probe(Probe::Walk {
            path: s.at(name),
            reach,
        })
        .await
        .unwrap();
    let Answer::Listing(listing) = answer else {
        panic!("not a listing")
    };
    listing
}

async fn stat_describes_each_kind(s: &Subject) {
    s.sh("printf abc >file; chmod 4751 file; mkdir dir; mkfifo pipe");
    let file = entries(s, "file").await.remove(0).stat.unwrap();
    assert_eq!(
        (file.kind, file.mode, file.size, file.uid),
        (FileKind::File, 0o4751, 3, s.host.account().uid)
    );
    assert_eq!(
        entries(s, "dir").await[0].stat.as_ref().unwrap().kind,
        FileKind::Directory
    );
    assert_eq!(
        entries(s, "pipe").await[0].stat.as_ref().unwrap().kind,
        FileKind::Special
    );
    assert_eq!(entries(s, "/").await[0].path, path("/"));
    for absent in ["nothing", "no/such/thing", "file/below"] {
        assert_eq!(
            entries(s, absent).await,
            [Entry {
                path: s.at(absent),
                stat: None
            }]
        );
    }
}

async fn stat_follows_links_one_by_one(s: &Subject) {
    s.sh("mkdir -p real/deep; : >real/file; ln -s real/deep via; ln -s ../file real/deep/one; ln -s via/one two
          ln -s loop loop; ln -s real/later dangling");
    let paths = async |name| {
        entries(s, name)
            .await
            .into_iter()
            .map(|entry| entry.path)
            .collect::<Vec<_>>()
    };
    assert_eq!(
        paths("two").await,
        ["two", "real/deep/one", "real/file"].map(|name| s.at(name))
    );
    assert_eq!(paths("via/new/file").await, [s.at("real/deep/new/file")]);
    assert_eq!(paths("dangling/file").await, [s.at("real/later/file")]);
    let dangling = entries(s, "dangling").await;
    assert_eq!(
        dangling[0].stat.as_ref().unwrap().kind,
        FileKind::Symlink {
            target: "real/later".into()
        }
    );
    assert_eq!(
        dangling[1],
        Entry {
            path: s.at("real/later"),
            stat: None
        }
    );
    assert_eq!(paths("loop").await, vec![s.at("loop"); 40]);
    assert!(s.probe(Probe::Stat(s.at("loop/below"))).await.is_err());
}

async fn hash_and_read_take_any_bytes(s: &Subject) {
    s.sh(r"printf 'a\0\377\n\n' >small; ln -s small link; : >empty; head -c 3000000 /dev/zero >large");
    let files = [
        ("link", b"a\0\xff\n\n".to_vec()),
        ("empty", Vec::new()),
        ("large", vec![0; 3_000_000]),
    ];
    for (name, bytes) in files {
        assert!(
            s.probe(Probe::Hash(s.at(name))).await == Ok(Answer::Digest(Digest::of(&bytes))),
            "{name}"
        );
        let limit = bytes.len() as u64;
        assert!(
            s.probe(Probe::Read {
                path: s.at(name),
                limit
            })
            .await
                == Ok(Answer::Bytes(bytes)),
            "{name}"
        );
    }
    let sizeless = s
        .probe(Probe::Read {
            path: path("/proc/sys/kernel/ostype"),
            limit: 100,
        })
        .await;
    assert!(sizeless == Ok(Answer::Bytes(b"Linux\n".into())));
}

async fn examining_answers_as_stat_and_hash_do(s: &Subject) {
    s.sh("mkdir a b; printf 1 >a/file; printf 22 >b/file; chmod 4750 b/file; head -c 200000 /dev/zero >large; : >empty
          mkfifo pipe; ln -s a via; ln -s b/file link; ln -s nothing dangling; ln -s loop loop");
    let regular = [
        "a/file",
        "b/file",
        "via/file",
        "link",
        "large",
        "empty",
        "/proc/sys/kernel/ostype",
    ];
    let others = [
        "a",
        "via",
        "/",
        "pipe",
        "/dev/null",
        "dangling",
        "loop",
        "a/nothing",
        "no/file",
        "empty/file",
    ];
    let names: Vec<_> = regular.into_iter().chain(others).collect();
    let answers = s
        .host
        .probe(
            names
                .iter()
                .map(|name| Probe::Examine(s.at(name)))
                .collect(),
        )
        .await
        .unwrap();
    assert_eq!(answers.len(), names.len());
    for (name, answer) in names.into_iter().zip(answers) {
        let Ok(Answer::Examined(found, digest)) = answer else {
            panic!("{name} was not examined")
        };
        assert_eq!(found, entries(s, name).await, "{name}");
        assert_eq!(digest.is_some(), regular.contains(&name), "{name}");
        assert!(
            digest.map(Answer::Digest) == s.probe(Probe::Hash(s.at(name))).await.ok(),
            "{name}"
        );
    }
    assert!(s.probe(Probe::Examine(s.at("loop/below"))).await.is_err());
}

async fn paths_through_proc_self_can_be_read(s: &Subject) {
    for name in [
        "/proc/self/mounts",
        "/proc/thread-self/mounts",
        "/proc/mounts",
    ] {
        let path = crate::host::subject::path(name);
        let Ok(Answer::Bytes(table)) = s
            .probe(Probe::Read {
                path: path.clone(),
                limit: 1 << 20,
            })
            .await
        else {
            panic!("{name} was not read")
        };
        assert!(
            String::from_utf8_lossy(&table).contains(" /proc proc "),
            "{name}"
        );
        let Ok(Answer::Entries(entries)) = s.probe(Probe::Stat(path)).await else {
            panic!("{name} was not looked at")
        };
        assert_eq!(
            entries.last().unwrap().stat.as_ref().unwrap().kind,
            FileKind::File,
            "{name}"
        );
    }
}

async fn a_failed_probe_spoils_no_other(s: &Subject) {
    s.sh("printf 12345 >file; mkfifo pipe");
    let probes = vec![
        Probe::Hash(s.at("missing")),
        Probe::Read {
            path: s.at("missing"),
            limit: 9,
        },
        Probe::Read {
            path: s.at("file"),
            limit: 4,
        },
        Probe::Read {
            path: s.at("pipe"),
            limit: 9,
        },
        Probe::Hash(s.dir.clone()),
        Probe::Walk {
            path: s.at("missing"),
            reach: Reach::Tree,
        },
        Probe::Hash(s.at("file")),
    ];
    let answers = s.host.probe(probes).await.unwrap();
    let kinds: Vec<_> = answers
        .iter()
        .filter_map(|answer| Some(answer.as_ref().err()?.kind))
        .collect();
    use ErrorKind::{NotFound, Other, TooLarge};
    assert_eq!(
        kinds,
        [NotFound, NotFound, TooLarge, Other, Other, NotFound]
    );
    assert!(
        answers[0]
            .as_ref()
            .err()
            .unwrap()
            .message
            .contains(&s.at("missing").to_string())
    );
    assert!(answers[6] == Ok(Answer::Digest(Digest::of("12345"))));
}

async fn walk_is_sorted_and_follows_no_link(s: &Subject) {
    s.sh(r#"mkdir -p top/b outside; : >outside/x; printf 1 >top/b/c; : >top/.a; ln -s ../outside top/link
            ln -s top alias; printf 2 >"top/$(printf 'z\377\\\n*')""#);
    let odd = s.at("alias").join(OsStr::from_bytes(b"z\xff\\\n*"));
    let paths = |listing: &[Listed]| {
        listing
            .iter()
            .map(|listed| listed.path.clone())
            .collect::<Vec<_>>()
    };
    let tree = walk(s, "alias", Reach::HashedTree).await;
    assert_eq!(
        paths(&tree),
        [
            s.at("alias/.a"),
            s.at("alias/b"),
            s.at("alias/b/c"),
            s.at("alias/link"),
            odd
        ]
    );
    let digests: Vec<_> = tree.iter().map(|listed| listed.digest).collect();
    assert_eq!(
        digests,
        [Some(""), None, Some("1"), None, Some("2")].map(|content| content.map(Digest::of))
    );
    assert_eq!(
        tree[3].stat.kind,
        FileKind::Symlink {
            target: "../outside".into()
        }
    );
    assert!(
        walk(s, "top", Reach::Tree)
            .await
            .iter()
            .all(|listed| listed.digest.is_none())
    );
    assert_eq!(walk(s, "top", Reach::Children).await.len(), 4);
}

async fn thousands_of_probes_keep_their_order(s: &Subject) {
    s.sh("n=0; while [ $n -lt 1500 ]; do printf $n >$n; n=$((n + 2)); done");
    let probes = (0..1500)
        .map(|n| s.at(&n.to_string()))
        .flat_map(|file| [Probe::Stat(file.clone()), Probe::Hash(file)]);
    let answers = s.host.probe(probes.collect()).await.unwrap();
    assert_eq!(answers.len(), 3000);
    for (n, pair) in answers.chunks(2).enumerate() {
        let Ok(Answer::Entries(entries)) = &pair[0] else {
            panic!("{n}")
        };
        assert_eq!(entries[0].stat.is_some(), n % 2 == 0);
        assert!(
            pair[1].clone().ok() == (n % 2 == 0).then(|| Answer::Digest(Digest::of(n.to_string()))),
            "{n}"
        );
    }
}
