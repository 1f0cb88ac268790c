//! `archive`.

use tar::{EntryType, Header};

use crate::files::scene::Scene;
use crate::files::server::Server;

const UNPACK: &str = r#"archive "${r}/d" { source = "a" }"#;

/// A header as a packer that checks nothing would write it.
fn header(sort: EntryType, name: &str, target: &str, size: u64) -> Vec<u8> {
    let mut header = Header::new_gnu();
    header.as_old_mut().name[..name.len()].copy_from_slice(name.as_bytes());
    header.as_old_mut().linkname[..target.len()].copy_from_slice(target.as_bytes());
    header.set_entry_type(sort);
    header.set_size(size);
    header.set_mode(0o644);
    header.set_cksum();
    header.as_bytes().to_vec()
}

#[test]
fn every_format_is_read_whatever_its_name() {
    let scene = Scene::local();
    scene.prepare(
        r#"mkdir -p app/bin; echo 1 >app/bin/run; chmod 4777 app/bin/run; ln app/bin/run app/hard
           ln -s bin/run app/soft
           echo 2 >"app/$(printf 'é%.0s' $(seq 100))"
           tar -cf plain app; tar --format=pax -cf pax app; zip -qry zip.zip app; mv zip.zip zip
           for c in gzip bzip2 xz zstd; do (head -c 2000 plain | $c; tail -c +2001 plain | $c) >$c; done
           (bzip2 -1 <plain; head -c 512 /dev/zero) >padded
           mv app BZh9; tar -cf lookalike BZh9"#,
    );
    scene.settle(
        r#"for f in ["plain", "pax", "gzip", "bzip2", "padded", "lookalike", "xz", "zstd", "zip"] {
             archive "${r}/${f}" { source = f, strip = 1 }
           }"#,
    );
    let each = scene
        .sh("for d in *; do (cd $d; echo $(cat hard soft é*; mode bin/run; readlink soft)); done");
    assert_eq!(each, "1 1 2 755 bin/run\n".repeat(9));
}

#[test]
fn the_names_in_a_zip_are_read_as_its_packer_wrote_them() {
    let scene = Scene::local();
    scene.prepare(
        r#"mkdir s; cd s; touch "$(printf 'old\202')" 'dir\é'; LC_ALL=C zip -q ../unix.zip *"#,
    );
    let mut archive = std::fs::read(scene.project.path("unix.zip")).unwrap();
    // In each entry of the central directory, the sixth byte names the packer's system. Zero is MS-DOS.
    for start in 0..archive.len() {
        if archive[start..].starts_with(b"PK\x01\x02") {
            archive[start + 5] = 0;
        }
    }
    scene.project.file("dos.zip", archive);
    scene.settle(r#"for f in ["unix", "dos"] { archive "${r}/${f}" { source = "${f}.zip" } }"#);
    scene.sh(r#"ls "unix/$(printf 'old\202')" 'unix/dir\é' dos/oldé dos/dir/é >/dev/null"#);
}

#[test]
fn no_entry_lands_outside() {
    use EntryType::{Char, Link, Regular, Symlink};
    let scene = Scene::local();
    scene.sh("mkdir out; touch out/kept");
    let (out, before) = (
        scene
            .project
            .root()
            .join("out")
            .to_str()
            .unwrap()
            .to_owned(),
        scene.snapshot(),
    );
    for (entries, reason) in [
        (
            vec![header(Regular, "a/../../out/f", "", 0)],
            "would land outside",
        ),
        (
            vec![header(Regular, &format!("{out}/f"), "", 0)],
            "would land outside",
        ),
        (
            vec![header(Symlink, "l", &out, 0), header(Regular, "l/f", "", 0)],
            "behind a symlink",
        ),
        (
            vec![
                header(Regular, "l/f", "", 0),
                header(Symlink, "l", "../out", 0),
            ],
            "both a directory",
        ),
        (
            vec![header(Link, "h", "../out/kept", 0)],
            "hard link to a file outside",
        ),
        (
            vec![
                header(Symlink, "l", &out, 0),
                header(Link, "h", "l/kept", 0),
            ],
            "hard link to a file outside",
        ),
        (vec![header(Char, "device", "", 0)], "neither a file"),
    ] {
        scene.project.file("a", entries.concat());
        scene.fails(UNPACK, reason);
    }
    scene.prepare("mkdir s; cd s; zip -q ../a.zip ../site.kst; mv ../a.zip ../a");
    scene.fails(UNPACK, "would land outside");
    assert_eq!(scene.snapshot(), before);
}

#[test]
fn a_link_from_one_version_does_not_lead_the_next_outside() {
    let scene = Scene::local();
    scene.sh("mkdir out");
    scene
        .project
        .file("a", header(EntryType::Symlink, "l", "../out", 0));
    scene.settle(UNPACK);
    scene
        .project
        .file("a", header(EntryType::Regular, "l/f", "", 0));
    scene.settle(UNPACK);
    assert_eq!(scene.paths(), "d d/l d/l/f out");
    scene
        .project
        .file("a", header(EntryType::Regular, "l", "", 0));
    scene.settle(UNPACK);
    assert_eq!(scene.paths(), "d d/l out");
}

#[test]
fn bombs_and_damaged_archives_are_refused() {
    let scene = Scene::local();
    scene
        .project
        .file("a", header(EntryType::Regular, "huge", "", 1 << 32));
    scene.fails(UNPACK, "unpacks to more than");
    scene.project.file(
        "a",
        [
            header(EntryType::GNULongName, "name", "", 1 << 32),
            vec![b'x'; 2 << 20],
        ]
        .concat(),
    );
    scene.fails(UNPACK, "1 MiB of headers");
    scene
        .project
        .file("a", header(EntryType::Regular, "short", "", 10));
    scene.fails(UNPACK, "cut off");
    scene.project.file("a", "<html>Not found</html>".repeat(50));
    scene.fails(UNPACK, "is not a tar");
    for compression in ["--gzip", "--bzip2"] {
        scene.prepare(&format!("tar -c {compression} site.kst | head -c -3 >a"));
        scene.fails(UNPACK, "cannot unpack");
    }
    scene.prepare("tar -cf a site.kst");
    scene.fails(
        r#"archive "${r}/d" { source = "a", strip = 1 }"#,
        "leaves nothing",
    );
    scene.fails(
        &format!(
            r#"archive "${{r}}/d" {{ source = "a", sha256 = "{}" }}"#,
            "0".repeat(64)
        ),
        "wrong checksum",
    );
    assert_eq!(scene.paths(), "");
}

#[test]
fn the_limit_counts_what_would_be_written() {
    let scene = Scene::local();
    // 600 files, each below 120 directories of its own that the archive does not list, imply 281 MiB.
    let deep = "deep=$(printf 'd/%.0s' $(seq 119))";
    for pack in [
        "head -c 1M /dev/urandom >f; for n in $(seq 400); do ln f $n; done; tar -cf ../a ."
            .to_owned(),
        "truncate -s 300M f; tar --sparse --format=gnu -cf ../a f".to_owned(),
        format!(r#"{deep}; touch $(seq 600); tar --transform "s,$,/${{deep}}f," -czf ../a *"#),
        format!(
            r#"{deep}; mkdir -p 0/$deep; touch 0/${{deep}}f; for n in $(seq 600); do ln -s 0 $n; done
               zip -qD ../a.zip */${{deep}}f; mv ../a.zip ../a"#
        ),
    ] {
        scene.prepare(&format!("rm -rf s; mkdir s; cd s; {pack}"));
        scene.fails(UNPACK, "unpacks to more than 268435456 bytes");
    }
    assert_eq!(scene.paths(), "");
}

#[test]
fn an_upgrade_and_a_removal_take_only_what_was_unpacked() {
    let scene = Scene::local();
    scene.sh("mkdir -p d/bin; chmod 775 d/bin");
    scene.prepare("mkdir -p bin lib old; touch bin/a lib/a old/a; tar -cf a bin lib old");
    scene.settle(UNPACK);
    scene.sh("test $(mode d/bin) = 775; touch d/lib/foreign");
    scene.prepare("tar -cf a bin lib");
    scene.settle(UNPACK);
    assert_eq!(scene.paths(), "d d/bin d/bin/a d/lib d/lib/a d/lib/foreign");
    scene.settle(r#"archive "${r}/d" { ensure = "absent" }"#);
    assert_eq!(scene.paths(), "d d/bin d/lib d/lib/foreign");
}

#[test]
fn what_was_unpacked_by_other_means_is_adopted_or_removed() {
    let scene = Scene::local();
    scene.prepare(
        "echo 1 >same; echo 2 >edited; tar -cf a same edited; cd ../root; mkdir d e; tar -xf ../project/a -C d",
    );
    assert!(scene.settle(UNPACK).changed().is_empty());
    scene.sh("cp d/* e; echo 3 >e/edited");
    scene.settle(r#"archive "${r}/e" { source = "a", ensure = "absent" }"#);
    assert_eq!(scene.sh("ls e"), "edited\n");
}

#[test]
fn a_url_is_fetched_once_and_repairs_come_from_the_cache() {
    let scene = Scene::local();
    scene.prepare("echo 1 >f; tar -czf a f");
    let server = Server::new(&scene, std::fs::read(scene.project.path("a")).unwrap());
    let states = format!(
        r#"archive "${{r}}/d" {{ {}, {} }}"#,
        server.url(),
        server.sha256()
    );
    scene.settle(&states);
    scene.sh("chmod 600 d/f");
    scene.settle(&states);
    scene.sh("test $(mode d/f) = 644; rm d/f ../home/.cache/kst/*/*/unpacked/0");
    scene.settle(&states);
    assert_eq!(
        (scene.sh("cat d/f"), server.requests().len()),
        ("1\n".into(), 1)
    );
}
