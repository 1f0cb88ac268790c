//! `download`.

use crate::files::scene::Scene;
use crate::files::server::Fault::{CutOff, IgnoreRange, Redirect, Stall, Status};
use crate::files::server::Server;

const BODY: &str = "0123456789";

fn download(attributes: &[&str]) -> String {
    format!("download \"${{r}}/f\" {{ {} }}", attributes.join(", "))
}

fn served() -> (Scene, Server, String) {
    let scene = Scene::local();
    let server = Server::new(&scene, BODY);
    let states = download(&[&server.url(), &server.sha256()]);
    (scene, server, states)
}

#[test]
fn it_goes_on_through_redirects_cuts_and_errors() {
    let (scene, server, states) = served();
    server.commit(&[Redirect, CutOff(3), Status(503), CutOff(4)]);
    scene.settle(&states);
    assert_eq!(
        (scene.sh("cat f"), server.offsets()),
        (BODY.into(), vec![0, 0, 3, 3, 7])
    );
}

#[test]
fn it_goes_on_after_a_stall() {
    let (scene, server, _) = served();
    server.commit(&[Stall(4)]);
    scene.settle(&download(&[
        &server.url(),
        &server.sha256(),
        "timeout = 9s",
    ]));
    assert_eq!(
        (scene.sh("cat f"), server.offsets()),
        (BODY.into(), vec![0, 4])
    );
}

#[test]
fn it_starts_again_where_the_server_cannot_resume() {
    let (scene, server, states) = served();
    server.commit(&[CutOff(3), IgnoreRange]);
    scene.settle(&states);
    assert_eq!(scene.sh("cat f"), BODY);
}

#[test]
fn a_failure_leaves_the_old_file_and_the_next_run_resumes() {
    let (scene, server, states) = served();
    scene.sh("echo old >f");
    server.commit(&[CutOff(3), Status(404)]);
    scene.fails(&states, "404");
    assert_eq!(scene.sh("ls -A; cat f"), "f\nold\n");
    scene.settle(&states);
    assert_eq!(
        (scene.sh("cat f"), server.offsets()),
        (BODY.into(), vec![0, 3, 3])
    );
}

#[test]
fn a_wrong_start_from_an_earlier_run_is_dropped() {
    let (scene, server, states) = served();
    server.serve("something else");
    server.commit(&[CutOff(3), Status(404)]);
    scene.fails(&states, "404");
    server.serve(BODY);
    scene.settle(&states);
    assert_eq!(scene.sh("cat f"), BODY);
}

#[test]
fn a_wrong_checksum_names_both_and_leaves_the_old_file() {
    let (scene, server, states) = served();
    scene.sh("echo old >f");
    server.serve("other");
    let report = scene.fails(&states, "wrong checksum");
    assert!(
        report
            .error("[")
            .contains(&kst_host::Digest::of("other").to_string())
    );
    assert_eq!(scene.sh("ls -A; cat f"), "f\nold\n");
}

#[test]
fn the_cache_is_private_and_not_trusted() {
    let (scene, server, states) = served();
    scene.settle(&states);
    scene.sh("rm f; cd ../home/.cache/kst; test $(mode content-1) = 700; echo rot >$(echo content-1/*/download)");
    scene.settle(&states);
    assert_eq!(
        (scene.sh("cat f"), server.requests().len()),
        (BODY.into(), 2)
    );
    scene.sh("rm -r ../home/.cache");
    scene.settle(&states);
    assert_eq!(
        server.requests().len(),
        2,
        "a host that has the file needs no download"
    );
}

#[test]
fn without_a_checksum_each_run_fetches_once_and_compares() {
    let (mut scene, server, _) = served();
    let temporary = scene.project.root().to_str().unwrap().to_owned();
    scene.project = scene.project.with_env("TMPDIR", &temporary);
    scene.states(&format!(
        "for f in [\"a\", \"b\"] {{ download \"${{r}}/${{f}}\" {{ {} }} }}",
        server.url()
    ));
    scene.project.converge("local").ok();
    scene.project.converge("local").idle();
    server.serve("newer");
    server.commit(&[CutOff(2)]);
    scene.project.converge("local").ok();
    assert_eq!(
        (scene.sh("cat a b"), server.offsets()),
        ("newernewer".into(), vec![0, 0, 0, 2])
    );
    assert_eq!(scene.paths(), "a b", "no temporary file outlives a run");
}

#[test]
fn credentials_are_sent_and_never_shown() {
    let (scene, server, _) = served();
    let states = download(&[&format!(
        "url = \"http://user:canary@{}/file?token=canary\"",
        server.address
    )]);
    server.commit(&[Status(401), Status(401)]);
    let output = scene.output(&states);
    assert!(
        output.contains("401") && !output.contains("canary"),
        "{output}"
    );
    assert!(server.requests()[0].contains("Basic dXNlcjpjYW5hcnk="));
    assert_eq!(
        scene.sh("cat f; grep -rl canary ../home ../state || true"),
        BODY
    );
    let errors = scene
        .states(&download(&["url = \"https://user:canary@bad name/f\""]))
        .project
        .refused();
    assert!(
        errors.contains("bad name") && !errors.contains("canary"),
        "{errors}"
    );
}

#[test]
fn the_controllers_proxy_is_used() {
    let (mut scene, server, _) = served();
    scene.project = scene
        .project
        .with_env("http_proxy", &server.address.to_string())
        .with_env("no_proxy", "other.invalid");
    scene.settle(&download(&[
        "url = \"http://files.invalid/f\"",
        &server.sha256(),
    ]));
    assert!(server.requests()[0].starts_with("GET http://files.invalid/f "));
}

#[test]
fn mistakes_are_found_without_a_host() {
    let scene = Scene::local();
    scene.refuses(&download(&["url = \"ftp://files.invalid/f\""]), "http");
    scene.refuses(
        &download(&["url = \"http://files.invalid/f\"", "sha256 = \"abc\""]),
        "64 hexadecimal",
    );
}
