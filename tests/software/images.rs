//! `image`, with podman and a registry on a lab host.

use kst_testkit::contract::Contract;

use crate::software::host;

#[test]
#[ignore = "needs the lab: run tests/run"]
fn an_image_is_built_tagged_pushed_and_pulled_only_when_it_differs() {
    let (host, project) = host();
    host.configure_podman();
    host.write("/src dir/Dockerfile", "FROM scratch\nCOPY text /\n");
    host.write("/src dir/text", "1");
    host.serve_registry();
    let pushed = "127.0.0.1:5000/team/app:1";
    let states = |ensure: &str| {
        format!(
            r#"
            image "{pushed}" {{ from = "app:1", push = true, insecure = true, ensure = "{ensure}" }}
            image "app:1" {{ build = "/src dir", ensure = "{ensure}" }}
            "#
        )
    };
    let id = |reference: &str| host.image_id(reference);
    let published = || host.published_manifest("team/app", "1");
    Contract::new(&project, "h", states("present"), || {
        host.sh("podman images -an --format '{{.Names}} {{.Id}}'") + &published()
    })
    .holds(|| {
        assert!(
            id("app:1").len() == 64 && published().contains(&id("app:1")),
            "{}",
            published()
        )
    })
    .drift("image[app:1]", || host.write("/src dir/text", "2"))
    .absent(states("absent"), || {
        assert_eq!(id("app:1") + &id(pushed), "")
    })
    .run();

    project
        .states("project \"p\"\nimage \"app:2\" { build = \"/src dir\" }")
        .converge("h")
        .ok();
    assert_eq!(
        project
            .states("project \"p\"")
            .report(&["converge", "h", "--prune"])
            .ok()
            .changed(),
        ["image[app:2]"]
    );
    assert_eq!(id("app:2"), "");

    project
        .states(format!(
            "image \"{pushed}\" {{ pull = true, insecure = true }}"
        ))
        .converge("h")
        .ok();
    project.converge("h").idle();
    host.sh(&format!(
        "echo 3 > '/src dir/text'; podman build -q -t {pushed} '/src dir'"
    ));
    assert_eq!(project.converge("h").ok().attributes("image["), ["pull"]);
    assert!(published().contains(&id(pushed)));
}
