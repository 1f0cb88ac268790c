//! Operations.

use kst_host::{Answer, Command, Content, Digest, ErrorKind, Expect, Op, Permissions, Probe};

use crate::host::subject::{Kind, Subject, Write, mode, shell, soon};

conformance!(
    new_things_get_default_modes_and_parents,
    any_name_and_any_bytes_are_written,
    a_rewrite_is_a_new_inode_with_the_old_mode,
    a_write_meets_its_expectation_or_fails,
    a_validator_sees_the_finished_candidate,
    uploads_and_copies_are_checked,
    a_batch_stops_at_its_first_failure,
    a_late_conflict_keeps_the_writes_before_it_and_none_after,
    each_write_sees_those_before_it,
    sixteen_jobs_write_and_run_commands_at_once,
    nothing_follows_a_link_at_its_own_path,
    removal_takes_only_what_it_may,
    a_cancelled_write_leaves_the_old_file,
    many_batches_run_at_once,
    writes_that_belong_together_land_all_or_none,
);

conformance!(
    as root:
    owners_are_kept_or_set,
    a_full_disk_leaves_the_old_file,
    a_read_only_disk_leaves_the_old_file,
    a_failed_rename_takes_back_the_writes_that_belong_with_it,
    a_bind_mounted_file_is_rewritten_in_place,
    a_torn_rewrite_is_undone_by_the_next_lock,
    acls_and_extended_attributes_survive,
    a_killed_write_leaves_one_private_file_that_the_next_removes,
);

async fn new_things_get_default_modes_and_parents(s: &Subject) {
    let ops = [
        Write::new(s.at("a/b/file"), "text").op(),
        Write {
            permissions: mode(0o600),
            ..Write::new(s.at("key"), "")
        }
        .op(),
        Op::Barrier,
        Op::MakeDir {
            path: s.at("c/private"),
            permissions: mode(0o2700),
        },
        Op::MakeDir {
            path: s.at("c/private"),
            permissions: mode(0o750),
        },
        Op::MakeDir {
            path: s.at("c/private"),
            permissions: Permissions::default(),
        },
        Op::Symlink {
            path: s.at("d/link"),
            target: "-nowhere".into(),
        },
    ];
    s.apply(ops).await.unwrap();
    assert_eq!(
        s.sh("stat -c %a a a/b a/b/file key c c/private d | xargs"),
        "755 755 644 600 755 750 755\n"
    );
    assert_eq!(
        s.sh("cat a/b/file; readlink d/link; ls -A a/b d"),
        "text-nowhere\na/b:\nfile\n\nd:\nlink\n"
    );
}

async fn any_name_and_any_bytes_are_written(s: &Subject) {
    let longest = "é".repeat(127) + "x";
    let names = [
        "a b",
        "-n",
        "it's \"so\"",
        "$(touch x)`y`",
        "100%s",
        "line\nbreak\n",
        "back\\slash",
        "*",
        &longest,
    ];
    let content: Vec<u8> = (0..=255).chain(*b"\\0101%d'\n\n").collect();
    s.apply(names.map(|name| Write::new(s.at(name).join(name), &content).op()))
        .await
        .unwrap();
    for name in names {
        let read = s
            .probe(Probe::Read {
                path: s.at(name).join(name),
                limit: 999,
            })
            .await;
        assert!(read == Ok(Answer::Bytes(content.clone())), "{name}");
    }
    let digests = s.sh("find . -type f -exec sh -c 'sha256sum <\"$1\"' - {} ';'");
    assert_eq!(
        digests,
        format!("{}  -\n", Digest::of(&content)).repeat(names.len())
    );
}

async fn a_rewrite_is_a_new_inode_with_the_old_mode(s: &Subject) {
    s.sh("echo old >file; chmod 4510 file; ln file reader");
    s.write(Write::new(s.at("file"), "new\n")).await.unwrap();
    assert_eq!(
        s.sh("cat file reader; stat -c %a file; ls -A"),
        "new\nold\n4510\nfile\nreader\n"
    );
}

async fn a_write_meets_its_expectation_or_fails(s: &Subject) {
    let write = async |name, expect| {
        s.write(Write {
            expect,
            ..Write::new(s.at(name), "new")
        })
        .await
    };
    s.sh("printf old >file; ln -s file link; ln -s nowhere dangling");
    let [old, other] = ["old", "other"].map(|content| Expect::Digest(Digest::of(content)));
    for (name, expect) in [
        ("file", Expect::Nothing),
        ("file", other),
        ("gone", old),
        ("link", old),
        ("dangling", Expect::Nothing),
    ] {
        assert_eq!(
            write(name, expect).await.unwrap_err().kind,
            ErrorKind::Conflict,
            "{name}"
        );
    }
    assert_eq!(s.sh("cat file; ls -A"), "olddangling\nfile\nlink\n");
    write("file", old).await.unwrap();
    write("fresh", Expect::Nothing).await.unwrap();
    assert_eq!(s.sh("cat file fresh"), "newnew");
}

async fn a_validator_sees_the_finished_candidate(s: &Subject) {
    s.sh("echo old >file");
    let write = |validate| Write {
        permissions: mode(0o750),
        validate: Some(validate),
        ..Write::new(s.at("file"), "#!/bin/sh\n")
    };
    let judge = shell(r#"stat -c %a "${1#--file=}"; cat "${1#--file=}" >&2; exit 3"#)
        .args(["-", "--file=%s"]);
    let error = s.write(write(judge)).await.unwrap_err();
    assert_eq!(
        (error.kind, error.output.as_str()),
        (ErrorKind::Rejected, "750\n#!/bin/sh\n")
    );
    assert!(!error.message.contains("#!"), "{error}");
    assert_eq!(
        s.write(write(Command::new(["no-such-validator"])))
            .await
            .unwrap_err()
            .kind,
        ErrorKind::NotFound
    );
    assert_eq!(s.sh("cat file; ls -A"), "old\nfile\n");
    s.write(write(Command::new(["%s"]))).await.unwrap();
    assert_eq!(s.sh("cat file"), "#!/bin/sh\n");
}

async fn uploads_and_copies_are_checked(s: &Subject) {
    let bytes: Vec<u8> = (0..5_000_000u32).map(|n| (n ^ n >> 11) as u8).collect();
    let source = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&source, &bytes).unwrap();
    let (digest, wrong, size) = (Digest::of(&bytes), Digest::of("other"), bytes.len() as u64);
    let write = async |name, content| {
        s.write(Write {
            content,
            ..Write::new(s.at(name), "")
        })
        .await
    };
    let upload = |digest| Content::Upload {
        file: source.path().into(),
        digest,
        size,
    };
    let copy = |digest| Content::Copy {
        from: s.at("sent"),
        digest,
        size,
    };
    write("sent", upload(digest)).await.unwrap();
    write("copied", copy(digest)).await.unwrap();
    assert_eq!(
        write("sent", upload(wrong)).await.unwrap_err().kind,
        ErrorKind::Conflict
    );
    assert_eq!(
        write("bad", copy(wrong)).await.unwrap_err().kind,
        ErrorKind::Conflict
    );
    let missing = Content::Upload {
        file: source.path().with_extension("missing"),
        digest,
        size,
    };
    assert!(
        write("bad", missing)
            .await
            .unwrap_err()
            .message
            .contains("on the controller")
    );
    write("bad", Content::Unknown).await.unwrap_err();
    assert_eq!(
        s.sh("sha256sum $(ls -A)"),
        format!("{digest}  copied\n{digest}  sent\n")
    );
}

async fn a_batch_stops_at_its_first_failure(s: &Subject) {
    s.sh("mkdir dir");
    let ops = [("first", 1), ("dir", 3_000_000), ("never", 3_000_000)];
    let stopped = s
        .apply(ops.map(|(name, size)| Write::new(s.at(name), vec![b'x'; size]).op()))
        .await
        .unwrap_err();
    assert_eq!(stopped.index, 1);
    assert_eq!(
        stopped.error.message,
        format!("cannot write {}: it is a directory", s.at("dir"))
    );
    assert!(
        s.write(Write::new(s.at("first/below"), ""))
            .await
            .unwrap_err()
            .message
            .contains("not a directory")
    );
    assert_eq!(s.sh("ls -A . dir"), ".:\ndir\nfirst\n\ndir:\n");
}

async fn a_late_conflict_keeps_the_writes_before_it_and_none_after(s: &Subject) {
    s.sh("printf old >taken");
    let write = |name| {
        Write {
            expect: Expect::Nothing,
            ..Write::new(s.at(name), "new")
        }
        .op()
    };
    let validated = Write {
        validate: Some(s.here(shell("touch ran"))),
        ..Write::new(s.at("validated"), "")
    }
    .op();
    for later in [
        write("new/below"),
        validated,
        Op::Remove { path: s.at("a") },
        Write {
            content: Content::Unknown,
            ..Write::new(s.at("unknown"), "")
        }
        .op(),
    ] {
        let stopped = s
            .apply([write("a"), write("b"), write("taken"), write("c"), later])
            .await
            .unwrap_err();
        assert_eq!(
            (stopped.index, stopped.error.kind),
            (2, ErrorKind::Conflict)
        );
        assert_eq!(
            s.sh("ls -A; cat a b taken; rm a b"),
            "a\nb\ntaken\nnewnewold"
        );
    }
}

async fn each_write_sees_those_before_it(s: &Subject) {
    s.sh("mkdir dir; ln -s dir alias; ln -s dir replaced; printf old >source; ln -s source link");
    let write = |name, content| Write::new(s.at(name), content);
    let copy = Content::Copy {
        from: s.at("link"),
        digest: Digest::of("new"),
        size: 3,
    };
    let ops = [
        Write {
            permissions: mode(0o600),
            ..write("dir/twice", "one")
        }
        .op(),
        write("alias/twice", "two").op(),
        write("source", "new").op(),
        Write {
            content: copy,
            ..write("copy", "")
        }
        .op(),
        write("included", "text").op(),
        Write {
            validate: Some(s.here(shell("grep -q text included"))),
            ..write("main", "")
        }
        .op(),
        write("replaced", "a file now").op(),
        write("replaced/below", "").op(),
    ];
    assert_eq!(s.apply(ops).await.unwrap_err().index, 7);
    assert_eq!(
        s.sh("stat -c %a dir/twice; ls -A dir; cat dir/twice copy"),
        "600\ntwice\ntwonew"
    );
}

/// Each command waits until as many have begun as the back end promises to run at once.
async fn sixteen_jobs_write_and_run_commands_at_once(s: &Subject) {
    let at_once = s.host.most_jobs().min(16);
    let job = async |n: usize| {
        let meet = format!(
            "touch began/{n}; until [ $(ls began | wc -l) -ge {at_once} ]; do sleep 0.05; done"
        );
        assert_eq!(s.run(s.here(shell(&meet))).await.unwrap().code, 0);
        let write = Write {
            validate: Some(shell("true")),
            ..Write::new(s.at(&format!("done/{n}")), "x")
        };
        s.write(write).await.unwrap();
    };
    s.sh("mkdir began");
    futures_util::future::join_all((0..16).map(job)).await;
    assert_eq!(s.sh("ls -A done | wc -l"), "16\n");
}

async fn nothing_follows_a_link_at_its_own_path(s: &Subject) {
    s.sh(
        "mkdir dir; echo kept >dir/file; for n in 1 2; do ln -s dir/file f$n; done
          for n in 1 2 3 4 5; do ln -s dir d$n; done",
    );
    let ops = [
        Op::SetPermissions {
            path: s.at("f1"),
            permissions: mode(0o600),
        },
        Write::new(s.at("f2"), "new\n").op(),
        Write::new(s.at("d1"), "new\n").op(),
        Op::Symlink {
            path: s.at("d2"),
            target: "elsewhere".into(),
        },
        Op::Remove { path: s.at("d3") },
        Op::RemoveTree { path: s.at("d4") },
    ];
    s.apply(ops).await.unwrap();
    s.apply([Op::MakeDir {
        path: s.at("d5"),
        permissions: mode(0o700),
    }])
    .await
    .unwrap_err();
    s.apply([Op::Symlink {
        path: s.at("dir"),
        target: "x".into(),
    }])
    .await
    .unwrap_err();
    assert_eq!(
        s.sh("ls -A dir; cat dir/file; stat -c %a dir dir/file f2"),
        "file\nkept\n755\n644\n644\n"
    );
    assert_eq!(
        s.sh("cat f2 d1; readlink d2; ls -A | xargs"),
        "new\nnew\nelsewhere\nd1 d2 d5 dir f1 f2\n"
    );
}

async fn removal_takes_only_what_it_may(s: &Subject) {
    s.sh("mkdir -p empty full/deep outside; : >outside/x; : >file; ln -s ../../outside full/deep/link");
    s.apply(["empty", "file", "absent", "no/parent"].map(|name| Op::Remove { path: s.at(name) }))
        .await
        .unwrap();
    assert!(
        s.apply([Op::Remove { path: s.at("full") }])
            .await
            .unwrap_err()
            .error
            .message
            .contains("not empty")
    );
    s.apply(["full", "absent"].map(|name| Op::RemoveTree { path: s.at(name) }))
        .await
        .unwrap();
    assert_eq!(s.sh("find . | sort | xargs"), ". ./outside ./outside/x\n");
    let missing = s
        .apply([Op::SetPermissions {
            path: s.at("absent"),
            permissions: mode(0o600),
        }])
        .await;
    assert_eq!(missing.unwrap_err().error.kind, ErrorKind::NotFound);
}

fn stuck_write(s: &Subject) -> Write {
    let validate = Some(s.here(shell("echo $$ >pid; exec sleep 600")));
    Write {
        validate,
        permissions: mode(0o600),
        ..Write::new(s.at("dir/file"), "new\n")
    }
}

async fn a_cancelled_write_leaves_the_old_file(s: &Subject) {
    s.sh("mkdir dir; echo old >dir/file");
    tokio::select! {
        ended = s.write(stuck_write(s)) => panic!("{ended:?}"),
        () = s.until_written("pid") => {}
    }
    soon("the candidate is gone", || {
        !s.is_running("pid") && s.sh("ls -A dir") == "file\n"
    })
    .await;
    assert_eq!(s.sh("cat dir/file"), "old\n");
}

async fn many_batches_run_at_once(s: &Subject) {
    let batch = |n: u32| {
        s.apply([
            Write::new(s.at(&format!("new/{n}")), "x").op(),
            Write::new(s.at("new/same"), "whole").op(),
        ])
    };
    futures_util::future::try_join_all((0..80).map(batch))
        .await
        .unwrap();
    assert_eq!(s.sh("ls -A new | wc -l; cat new/same"), "81\nwhole");
}

async fn owners_are_kept_or_set(s: &Subject) {
    s.sh("for f in kept given setuid; do : >$f; chown 11:12 $f; chmod 4750 $f; done; ln -s kept link");
    let owner = Permissions {
        uid: Some(21),
        ..Permissions::default()
    };
    let ops = [
        Write::new(s.at("kept"), "x").op(),
        Write {
            permissions: owner,
            ..Write::new(s.at("given"), "x")
        }
        .op(),
        Op::SetPermissions {
            path: s.at("setuid"),
            permissions: Permissions {
                mode: Some(0o4755),
                ..owner
            },
        },
        Op::SetPermissions {
            path: s.at("link"),
            permissions: owner,
        },
        Op::MakeDir {
            path: s.at("parent/dir"),
            permissions: Permissions {
                gid: Some(22),
                ..owner
            },
        },
    ];
    s.apply(ops).await.unwrap();
    assert_eq!(
        s.sh("stat -c %u:%g:%a kept given setuid link parent parent/dir | xargs"),
        "11:12:4750 21:12:750 21:12:4755 21:0:777 0:0:755 21:22:755\n"
    );
}

async fn a_full_disk_leaves_the_old_file(s: &Subject) {
    s.sh("mkdir disk; mount -t tmpfs -o size=64k none disk; echo old >disk/file");
    for size in [100_000, 3_000_000] {
        let error = s
            .write(Write::new(s.at("disk/file"), vec![b'x'; size]))
            .await
            .unwrap_err();
        assert_eq!(
            error.message,
            format!(
                "cannot write {}: No space left on device",
                s.at("disk/file")
            )
        );
    }
    s.sh("! cat /dev/zero >disk/filler");
    assert!(
        s.write(Write::new(s.at("disk/file"), "new"))
            .await
            .unwrap_err()
            .message
            .contains("No space left")
    );
    assert_eq!(s.sh("cat disk/file; ls -A disk"), "old\nfile\nfiller\n");
}

async fn writes_that_belong_together_land_all_or_none(s: &Subject) {
    let write = |name: &str, content: &[u8]| Write::new(s.at(name), content);
    let batch = |second: Write| {
        let first = Write {
            permissions: mode(0o600),
            ..write("key", &[b'k'; 100_000])
        };
        [
            write("before", b"").op(),
            Op::Together(2),
            first.op(),
            second.op(),
            write("after", b"").op(),
        ]
    };
    s.sh("echo old key >key; echo old cert >cert; mkdir directory");
    for refused in [
        Write {
            validate: Some(shell("false")),
            ..write("cert", b"new")
        },
        Write {
            expect: Expect::Nothing,
            ..write("cert", b"new")
        },
        write("directory", b"new"),
    ] {
        let inode = s.sh("stat -c %i key");
        assert_eq!(s.apply(batch(refused)).await.unwrap_err().index, 1);
        assert_eq!(
            s.sh("cat key cert; ls -A"),
            "old key\nold cert\nbefore\ncert\ndirectory\nkey\n"
        );
        assert_eq!(s.sh("stat -c %i key"), inode);
    }
    let later = batch(write("cert", b"new\n"))
        .into_iter()
        .chain([write("directory", b"").op()]);
    assert_eq!(s.apply(later).await.unwrap_err().index, 5);
    assert_eq!(
        s.sh("stat -c '%a %s' key; cat cert; ls -A"),
        "600 100000\nnew\nafter\nbefore\ncert\ndirectory\nkey\n"
    );
}

async fn a_failed_rename_takes_back_the_writes_that_belong_with_it(s: &Subject) {
    s.sh(
        "mkdir pki; echo old key >pki/key; chmod 600 pki/key; echo old cert >real; : >pki/cert
          mount --bind real pki/cert; mount -o remount,bind,ro pki/cert",
    );
    s.host.lock(&s.at("state"), "test").await.unwrap().unwrap();
    let write = |name: &str, expect| {
        Write {
            expect,
            ..Write::new(s.at(name), "new\n")
        }
        .op()
    };
    let writes = [
        write("pki/key", Expect::Anything),
        write("pki/new", Expect::Nothing),
        write("pki/cert", Expect::Anything),
    ];
    let stopped = s
        .apply([Op::Together(3)].into_iter().chain(writes))
        .await
        .unwrap_err();
    assert_eq!(stopped.index, 0);
    assert_eq!(
        stopped.error.message,
        format!("cannot write {}: Read-only file system", s.at("pki/cert"))
    );
    assert_eq!(
        s.sh("cd pki; cat key cert; stat -c %a key; ls -A"),
        "old key\nold cert\n600\ncert\nkey\n"
    );
    assert_eq!(s.sh("ls -A state/in-place-1"), "");
}

async fn a_read_only_disk_leaves_the_old_file(s: &Subject) {
    s.sh("mkdir disk; mount -t tmpfs none disk; echo old >disk/file; mount -o remount,ro disk");
    let error = s
        .write(Write::new(s.at("disk/file"), "new"))
        .await
        .unwrap_err();
    assert_eq!(
        error.message,
        format!("cannot write {}: Read-only file system", s.at("disk/file"))
    );
    assert_eq!(s.sh("cat disk/file; ls -A disk"), "old\nfile\n");
}

async fn a_bind_mounted_file_is_rewritten_in_place(s: &Subject) {
    s.sh("mkdir small etc; mount -t tmpfs -o size=64k none small; mount -t tmpfs none etc
          echo 'long and old' >small/real; : >etc/hosts; mount -o remount,ro etc; mount --bind small/real etc/hosts");
    s.host.lock(&s.at("state"), "test").await.unwrap().unwrap();
    let error = s
        .write(Write::new(s.at("etc/hosts"), vec![b'x'; 100_000]))
        .await
        .unwrap_err();
    assert!(error.message.contains("No space left"), "{error}");
    assert_eq!(s.sh("cat small/real"), "long and old\n");
    s.write(Write {
        permissions: mode(0o640),
        ..Write::new(s.at("etc/hosts"), "new\n")
    })
    .await
    .unwrap();
    assert_eq!(
        s.sh("cat small/real; stat -c %a small/real; ls -A state/in-place-1"),
        "new\n640\n"
    );
}

async fn a_torn_rewrite_is_undone_by_the_next_lock(s: &Subject) {
    s.sh(r#"mkdir -p state/in-place-1; printf torn >file
            record=state/in-place-1/$(printf %s "$PWD/file" | sha256sum | cut -c-16)
            echo old >$record.old; printf %s "$PWD/file" >$record.path"#);
    s.host.lock(&s.at("state"), "test").await.unwrap().unwrap();
    assert_eq!(s.sh("cat file; ls -A state/in-place-1"), "old\n");
}

async fn acls_and_extended_attributes_survive(s: &Subject) {
    s.sh("for f in file plain; do echo old >$f; chmod 640 $f; done
          setfacl -m g:12:r file; setfattr -n user.note -v kept file; setfacl -d -m u:13:rw .");
    let attributes =
        || s.sh("getfacl -cnE file plain | xargs; getfattr --only-values -n user.note file");
    let before = attributes();
    if matches!(s.kind, Kind::BusyBox | Kind::Uutils) {
        assert_eq!(
            s.write(Write::new(s.at("file"), "new\n"))
                .await
                .unwrap_err()
                .kind,
            ErrorKind::Unsupported
        );
        return assert_eq!(
            (attributes(), s.sh("cat file; ls -A")),
            (before, "old\nfile\nplain\n".into())
        );
    }
    s.write(Write::new(s.at("plain"), "new\n")).await.unwrap();
    s.write(Write::new(s.at("file"), "new\n")).await.unwrap();
    assert_eq!(attributes(), before);
    s.write(Write {
        permissions: mode(0o600),
        ..Write::new(s.at("file"), "newer\n")
    })
    .await
    .unwrap();
    assert_eq!(attributes(), before.replace("mask::r--", "mask::---"));
    assert_eq!(s.sh("stat -c %a file"), "600\n");
}

async fn a_killed_write_leaves_one_private_file_that_the_next_removes(s: &Subject) {
    s.sh("mkdir dir; echo old >dir/file");
    for _ in 0..2 {
        let killed = s.second_connection().await;
        let kill = async {
            s.until_written("pid").await;
            s.sh(match s.kind.back_end() {
                kst_host::BackEnd::Agent => {
                    "kill -9 $(awk '/^PPid/ { print $2 }' /proc/$(cat pid)/status)"
                }
                _ => r"kill -9 $(ls -A dir | sed -n 's/.*-sh\(.*\).tmp/\1/p') $(cat pid)",
            });
        };
        assert!(!matches!(
            tokio::join!(killed.apply(vec![stuck_write(s).op()]), kill).0,
            Ok(Ok(()))
        ));
        killed.close().await;
        soon("the validator has ended", || !s.is_running("pid")).await;
        assert_eq!(
            s.sh("rm pid; cat dir/file; stat -c %a dir/.kst*"),
            "old\n600\n"
        );
    }
    s.write(Write::new(s.at("dir/file"), "new\n"))
        .await
        .unwrap();
    assert_eq!(s.sh("ls -A dir"), "file\n");
}
