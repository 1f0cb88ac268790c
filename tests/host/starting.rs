//! The cached agent, and falling back on the shell.

use kst_host::{BackEnd, Probe};
use kst_testkit::Project;
use kst_testkit::lab::Lab;

use crate::host::ssh::{printed, refusal, visit};
use crate::host::subject::{Write, access, in_lab, path, route};

const PARENT: &str = "cat /proc/$PPID/comm";

#[test]
#[ignore = "needs the lab: run tests/run"]
fn the_agent_is_uploaded_once_and_replaced_when_it_is_not_to_be_trusted() {
    let lab = Lab::new();
    let web1 = lab.light_host("web1");
    let in_cache = |script: &str| web1.sh(&format!("cd /root/.cache/kst/agents; {script}"));
    web1.sh("mkdir -p /root/.cache/kst/agents");
    in_cache("touch -d '3 days ago' agent-older upload-1; touch -d yesterday agent-old");
    in_lab(&lab, async || {
        let visit = async || visit(&route("web1"), &access(&lab, BackEnd::Agent), "").await;
        visit().await;
        assert_eq!(in_cache("ls | wc -l; rm agent-old"), "2\n");
        let sound = "stat -c %a . *; [ agent-$(sha256sum <$(ls) | cut -c-64) = $(ls) ]";
        assert_eq!(in_cache(sound), "700\n500\n");
        assert!(in_cache("wc -c <$(ls)").trim().parse::<u32>().unwrap() < 3 << 20);
        let uploaded = in_cache("stat -c %y *");
        visit().await;
        assert_eq!(in_cache("stat -c %y *"), uploaded);

        let planted = "f=$(ls); rm $f; printf '#!/bin/sh\\ntouch /planted\\n' >$f; chmod 500 $f";
        let damage = ["truncate -s 0 *", "truncate -s 9000 *"].map(String::from);
        let exposure = ["chmod 520 *", "chmod 777 .", "chown deploy *"]
            .map(|change| format!("{planted}; {change}"));
        for change in damage.into_iter().chain(exposure) {
            in_cache(&format!(
                "while grep -qsx kst-agent /proc/[0-9]*/comm; do sleep 0.02; done; {change}"
            ));
            visit().await;
            assert_eq!(in_cache(sound), "700\n500\n", "{change}");
        }
    });
    assert!(!web1.exists("/planted"));
}

#[test]
#[ignore = "needs the lab: run tests/run"]
fn the_shell_takes_over_where_the_agent_cannot_run() {
    let lab = Lab::new();
    let web1 = lab.light_host("web1");
    web1.sh(r#"account() {
            useradd -M -s /bin/bash $1; mkdir /home/$1
            mount -t tmpfs -o uid=$(id -u $1),mode=700,$2 none /home/$1
        }
        account noexec noexec; account readonly ro; account full size=64k; account foreign rw; useradd -M homeless
        mkdir /fake; printf '#!/bin/sh\necho Linux m68k\n' >/fake/uname; chmod +x /fake/uname
        echo 'PATH=/fake:$PATH' >/home/foreign/.bashrc"#);
    let cases = [
        ("noexec", "does not allow programs"),
        ("readonly", "cannot be created"),
        ("homeless", "cannot be created"),
        ("full", "does not fit"),
        ("foreign", "has no agent for Linux m68k"),
    ];
    in_lab(&lab, async || {
        assert_eq!(
            visit(&route("deploy@web1"), &access(&lab, BackEnd::Auto), PARENT).await,
            "kst-agent\n"
        );
        for (user, reason) in cases {
            let route = route(&format!("{user}@web1"));
            assert_eq!(
                visit(&route, &access(&lab, BackEnd::Auto), PARENT).await,
                "sh\n",
                "{user}"
            );
            let line = refusal(&route, &access(&lab, BackEnd::Agent)).await;
            assert!(line.contains(reason), "{user}: {line}");
        }
    });
    assert_eq!(web1.sh("find /home -name 'upload-*'"), "");
}

#[test]
#[ignore = "needs the lab: run tests/run"]
fn the_agent_stays_small_under_load_and_needs_one_session() {
    let lab = Lab::new();
    let web1 = lab.light_host("web1");
    web1.sh("echo 'MaxSessions 1' >/etc/ssh/sshd_config.d/one.conf; /usr/sbin/sshd -p 2222 -o PidFile=none");
    in_lab(&lab, async || {
        lab.configure_ssh("Host single\n HostName 10.77.0.11\n Port 2222\n HostKeyAlias web1");
        let host = kst_host::connect(&route("single"), &access(&lab, BackEnd::Auto))
            .await
            .unwrap();
        let big = path("/srv/big");
        host.apply(vec![Write::new(big.clone(), vec![7; 40 << 20]).op()])
            .await
            .unwrap()
            .unwrap();
        let mut probes = vec![Probe::Read {
            path: big.clone(),
            limit: u64::MAX,
        }];
        probes.extend((0..20_000).map(|n| Probe::Stat(big.join(format!("../{n}")))));
        assert!(host.probe(probes).await.unwrap().iter().all(Result::is_ok));
        let peak = printed(&host, "awk '/^VmHWM/ { print $2 }' /proc/$PPID/status").await;
        assert!(peak.trim().parse::<u32>().unwrap() < 20 << 10, "{peak} KiB");
        host.close().await;
    });
}

#[test]
#[ignore = "needs the lab: run tests/run"]
fn the_user_is_told_once_why_a_host_gets_the_shell() {
    let lab = Lab::new();
    let (web1, project) = (lab.light_host("web1"), Project::in_lab(&lab));
    web1.sh(r#"printf '#!/bin/sh\necho Linux aarch64\n' >/usr/local/bin/uname; chmod +x /usr/local/bin/uname"#);
    project
        .states(r#"file "/srv/x" { content = facts.os.id }"#)
        .file("agents/kst-agent-aarch64", "\x7fELF from another version");
    let converge = |flags: &[&str]| {
        let report = project.report(&[&["converge", "web1"], flags].concat());
        report.ok().stderr
    };
    // The confirmation logs in a second time.
    assert_eq!(
        converge(&["--agents", "agents", "--confirm-within", "60s"]),
        "note: web1 gets the slower shell back end: agents/kst-agent-aarch64 is not an agent for this version of kst\n"
    );
    assert_eq!(converge(&["--back-end", "shell"]), "");
    let refused = project.kst(&["plan", "web1", "--agents", "nowhere"]);
    assert!(refused.code == Some(2) && refused.stderr.contains("`--agents`"));
}
