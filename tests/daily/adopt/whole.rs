//! A server that was set up by hand.

use kst_testkit::lab::Lab;
use kst_testkit::{Project, assert_has, eventually};

#[test]
#[ignore = "needs the lab: run tests/run"]
fn it_is_adopted_whole_and_its_states_make_a_bare_host_serve_the_same() {
    let lab = Lab::new();
    let ([old, new], project) = (lab.hosts(["old", "new"]), Project::in_lab(&lab));
    old.sh(r#"apt-get install -y nginx cron ufw; useradd -m -s /bin/bash ann
        install -d -o ann /srv/site; echo 'Hello' >/srv/site/index.html
        cd /etc/nginx; echo 'server { listen 80; root /srv/site; }' >sites-available/shop
        ln -s ../sites-available/shop sites-enabled; rm sites-enabled/default /etc/logrotate.d/nginx
        sed -i 's/^http {/&\n\tadd_header X-Shop yes;/' nginx.conf; systemctl restart nginx
        printf '[Service]\nExecStart=/bin/sleep infinity\nUser=ann\n[Install]\nWantedBy=multi-user.target\n' >/etc/systemd/system/worker.service
        systemctl enable --now worker; echo '5 4 * * * backup --all' | crontab -u ann -
        ufw logging off; ufw allow 22/tcp; ufw allow 80/tcp; ufw --force enable"#);
    let states = super::adopt(&project, &["old"]);
    assert_has(
        &states,
        &[
            "package \"nginx\"",
            "file[\"/etc/nginx/nginx.conf\"]",
            "requires",
            "reload_on",
        ],
    );
    for unwanted in [
        "mime.types",
        "file \"/etc/ssh/ssh_host",
        "libc6",
        "/srv/apt/",
        "machine-id",
        "package \"bash\"",
    ] {
        assert!(!states.contains(unwanted), "{unwanted}");
    }

    project.converge("new").ok();
    let page = |name: &str| {
        lab.command("curl")
            .args(["-si", "--noproxy", "*", name])
            .output()
            .unwrap()
            .stdout
    };
    let page = |host: &kst_testkit::lab::Host| {
        String::from_utf8(page(&host.address().to_string())).unwrap()
    };
    for host in [&old, &new] {
        eventually("the page is served", || {
            page(host).contains("X-Shop: yes") && page(host).ends_with("\nHello\n")
        });
    }
    let look = "systemctl is-active worker; crontab -u ann -l | grep -v '^#'; ufw status | grep -c ALLOW; stat -c %U /srv/site; ls /etc/logrotate.d";
    assert_eq!(new.sh(look), old.sh(look));
    project.plan("new").idle();
}
