//! `image`, with podman and a registry on a lab host.

use kst_testkit::contract::Contract;

use crate::{host, start};

#[test]
#[ignore = "needs the lab: run tests/run"]
fn an_image_is_built_tagged_pushed_and_pulled_only_when_it_differs() {
    let (_lab, host, project) = host();
    host.write(
        "/etc/containers/storage.conf",
        "[storage]\ndriver = \"vfs\"\ngraphroot = \"/srv/images\"\nrunroot = \"/run/images\"\n",
    );
    host.write(
        "/etc/containers/containers.conf",
        "[engine]\ncgroup_manager = \"cgroupfs\"\nevents_logger = \"none\"\nlock_type = \"file\"\n",
    );
    host.write(
        "/registry.yml",
        "version: 0.1\nstorage: {filesystem: {rootdirectory: /srv/registry}}\nhttp: {addr: ':5000'}\n",
    );
    host.write("/src dir/Dockerfile", "FROM scratch\nCOPY text /\n");
    host.write("/src dir/text", "1");
    start(&host, "docker-registry serve /registry.yml", 5000);
    let pushed = "127.0.0.1:5000/team/app:1";
    let states = |ensure: &str| {
        format!(
            r#"
            image "{pushed}" {{ from = "app:1", push = true, insecure = true, ensure = "{ensure}" }}
            image "app:1" {{ build = "/src dir", ensure = "{ensure}" }}
            "#
        )
    };
    let id = |reference: &str| {
        host.try_sh(&format!("podman image inspect -f '{{{{.Id}}}}' {reference}")).stdout.trim().to_owned()
    };
    let published = || {
        host.try_sh(
            "curl -s -H 'Accept: application/vnd.oci.image.manifest.v1+json' 127.0.0.1:5000/v2/team/app/manifests/1",
        )
        .stdout
    };
    Contract::new(&project, "h", states("present"), || {
        host.sh("podman images -an --format '{{.Names}} {{.Id}}'") + &published()
    })
    .holds(|| assert!(id("app:1").len() == 64 && published().contains(&id("app:1")), "{}", published()))
    .drift("image[app:1]", || host.write("/src dir/text", "2"))
    .absent(states("absent"), || assert_eq!(id("app:1") + &id(pushed), ""))
    .run();

    project.states(format!("image \"{pushed}\" {{ pull = true, insecure = true }}")).converge("h").ok();
    project.converge("h").idle();
    host.sh(&format!("echo 3 > '/src dir/text'; podman build -q -t {pushed} '/src dir'"));
    assert_eq!(project.converge("h").ok().attributes("image["), ["pull"]);
    assert!(published().contains(&id(pushed)));
}
