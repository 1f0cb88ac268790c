//! The kinds that are written in the language and need no import, each judged by the program that reads its setting.

use kst_testkit::contract::Contract;
use kst_testkit::lab::{Host, Lab};
use kst_testkit::{Project, assert_has, eventually};

const KEY: &str =
    "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIOMqqnkVzrm0SdG6UOoqKLsabgH5C9okWi0dh2l9GKJl";

fn host(preparation: &str) -> (Host, Project) {
    let lab = Lab::new();
    let host = lab.light_host("h");
    host.sh(preparation);
    (host, Project::in_lab(&lab))
}

/// `look` prints `wanted` while the resources hold, and what it did at first once they are absent or rolled back.
struct Case<'a> {
    /// `@` stands where `ensure` goes, if the kind can be absent.
    states: &'a str,
    look: &'a str,
    wanted: &'a str,
    drifts: &'a [(&'a str, &'a str)],
    adoption: &'a [&'a str],
}

impl Case<'_> {
    #[track_caller]
    fn run(self, host: &Host, project: &Project) {
        let look = || host.try_sh(self.look).stdout;
        let (before, present) = (look(), self.states.replace("@ }", "}"));
        project.states(&present).converge("h").ok();
        assert_eq!(look(), self.wanted);
        project.report(&["rollback", "h"]).ok();
        assert_eq!(look(), before, "after a rollback");

        let mut contract =
            Contract::new(project, "h", &present, look).holds(|| assert_eq!(look(), self.wanted));
        for (key, damage) in self.drifts {
            contract = contract.drift(key, move || _ = host.sh(damage));
        }
        contract.run();

        let adopted = project
            .kst(&[&["adopt", "h"], self.adoption].concat())
            .unwrap();
        assert_has(&adopted, &[&format!("\n{} \"", self.adoption[0])]);
        project.states(&adopted).plan("h").idle();
        if present != self.states {
            project
                .states(self.states.replace("@ }", "ensure = \"absent\" }"))
                .settle("h");
            assert_eq!(look(), before, "after the removal");
        }
    }
}

#[test]
#[ignore = "needs the lab: run tests/run"]
fn cron_keeps_the_contract() {
    let (host, project) = host(
        r"apt-get install -y cron; printf 'MAILTO=a\n1 1 * * * other\n' | crontab -u deploy -",
    );
    Case {
        states: r#"cron "the 'report'" { schedule = "30 4 * * 1-5", command = 'date +%F >"$HOME/a  b"', user = "deploy", @ }
                   cron "boot" { schedule = "@reboot", command = "true", file = "app", @ }"#,
        look: "crontab -u deploy -l; cat /etc/cron.d/app",
        wanted: "MAILTO=a\n1 1 * * * other\n# kst: the 'report'\n30 4 * * 1-5 date +\\%F >\"$HOME/a  b\"\n# kst: boot\n@reboot root true\n",
        drifts: &[
            ("report", "crontab -u deploy -l | sed 's/^30/31/; s/^# kst/#Ansible/' | crontab -u deploy -"),
            ("boot", "sed -i s/root/deploy/ /etc/cron.d/app"),
        ],
        adoption: &["cron", "deploy"],
    }
    .run(&host, &project);

    project
        .states("project 'p'\ncron 'now' { schedule = '@reboot', command = 'echo 100% >/ran' }")
        .settle("h");
    host.sh("rm -f /run/crond.reboot; pkill -x cron || true; sleep 0.2; setsid cron </dev/null >/dev/null 2>&1");
    eventually("cron has run it", || {
        host.try_sh("cat /ran").stdout == "100%\n"
    });
    project
        .states("project 'p'")
        .report(&["converge", "h", "--prune"])
        .ok();
    assert_eq!(host.sh("crontab -l"), "");
    project
        .states("cron 'gone' { ensure = 'absent', user = 'nobody-at-all' }")
        .converge("h")
        .idle();
}

#[test]
#[ignore = "needs the lab: run tests/run"]
fn hostname_timezone_and_locale_keep_the_contract() {
    let (host, project) = host(
        "apt-get install -y locales; echo h >/etc/hostname; ln -sfn /usr/share/zoneinfo/Etc/UTC /etc/localtime; echo Etc/UTC >/etc/timezone",
    );
    Case {
        states: r#"hostname "web1.example.com" {}"#,
        look: "uname -n; cat /etc/hostname",
        wanted: "web1.example.com\nweb1.example.com\n",
        drifts: &[
            ("hostname[", "hostname other"),
            ("hostname[", "echo other >/etc/hostname"),
        ],
        adoption: &["hostname"],
    }
    .run(&host, &project);
    Case {
        states: r#"timezone "Asia/Tokyo" {}"#,
        look: "date +%z; cat /etc/timezone",
        wanted: "+0900\nAsia/Tokyo\n",
        drifts: &[
            ("timezone[", "rm /etc/localtime"),
            ("timezone[", "echo UTC >/etc/timezone"),
        ],
        adoption: &["timezone"],
    }
    .run(&host, &project);
    assert_has(
        project
            .states("timezone 'No/Where' {}")
            .converge("h")
            .error("timezone["),
        &["no zone No/Where"],
    );
    Case {
        states: r#"locale "de_DE.UTF-8" { default = true, @ }"#,
        look: "LC_ALL=de_DE.UTF-8 date -d @0 +%A; grep -v '^#' /etc/locale.gen | grep .; grep ^LANG /etc/default/locale",
        wanted: "Donnerstag\nde_DE.UTF-8 UTF-8\nLANG=de_DE.UTF-8\n",
        drifts: &[("locale[", "update-locale LANG=C.UTF-8")],
        adoption: &["locale", "de_DE.UTF-8"],
    }
    .run(&host, &project);
}

#[test]
#[ignore = "needs the lab: run tests/run"]
fn alternative_debconf_and_pam_keep_the_contract() {
    let (host, project) = host(
        r"update-alternatives --install /usr/bin/tool tool /usr/bin/true 90
        printf '#%%PAM-1.0\nauth\trequired  pam_env.so\n@include common-auth\nsession required pam_limits.so' >/etc/pam.d/app; echo >>/etc/pam.d/app",
    );
    Case {
        states: r#"alternative "tool" { path = "/usr/bin/false", @ }"#,
        look: "readlink -f /usr/bin/tool",
        wanted: "/usr/bin/false\n",
        drifts: &[("alternative[", "update-alternatives --auto tool")],
        adoption: &["alternative", "tool"],
    }
    .run(&host, &project);
    Case {
        states: r#"debconf "app/name" { value = "it's $a, b", @ }
                   debconf "app/key" { type = "password", value = secret("sesame"), @ }"#,
        look: r"printf 'GET app/name\nGET app/key\n' | debconf-communicate",
        wanted: "0 it's $a, b\n0 sesame\n",
        drifts: &[(
            "app/name",
            "echo app app/name string other | debconf-set-selections",
        )],
        adoption: &["debconf", "app"],
    }
    .run(&host, &project);
    Case {
        states: r#"pam "lock" { service = "app", type = "auth", module = "pam_faillock.so", control = "[success=ok default=die]"
                     arguments = ["preauth", "deny=3"], having = "preauth", above = "common-auth", @ }"#,
        look: "cat /etc/pam.d/app",
        wanted: "#%PAM-1.0\nauth\trequired  pam_env.so\nauth [success=ok default=die] pam_faillock.so preauth deny=3\n@include common-auth\nsession required pam_limits.so\n",
        drifts: &[("pam[", "sed -i s/=3/=9/ /etc/pam.d/app"), ("pam[", "sed -i '/faillock/{h;d};$G' /etc/pam.d/app")],
        adoption: &["pam", "app"],
    }
    .run(&host, &project);

    let switches = || host.try_sh("su -c true deploy").success();
    assert!(switches());
    project.states("pam 'no' { service = 'su', type = 'auth', control = 'requisite', module = 'pam_deny.so', above = 'pam_rootok.so' }").settle("h");
    assert!(!switches());
}

#[test]
#[ignore = "needs the lab: run tests/run"]
fn authorized_key_membership_and_acl_keep_the_contract() {
    let (host, project) =
        host("usermod -aG audio deploy; useradd -G video other; install -d -m 700 /srv/shared
         runuser -u deploy -- sh -c 'mkdir -p ~/.ssh; cat /etc/ssh/lab_key.pub >~/.ssh/authorized_keys'");
    let states =
        format!(r#"authorized_key "ci" {{ user = "deploy", key = "no-pty {KEY} ci's\n", @ }}"#);
    Case {
        states: &states,
        look: "cd ~deploy/.ssh; ssh-keygen -lf authorized_keys | wc -l; grep -c \"^no-pty .* ci's$\" authorized_keys; stat -c %U authorized_keys",
        wanted: "2\n1\ndeploy\n",
        drifts: &[("authorized_key[", "sed -i 's/no-pty //' ~deploy/.ssh/authorized_keys")],
        adoption: &["authorized_key", "deploy"],
    }
    .run(&host, &project);
    Case {
        states: r#"membership "it" { user = "deploy", group = "video", @ }"#,
        look: "id -nG deploy; id -nG other",
        wanted: "deploy audio video\nother video\n",
        drifts: &[("membership[", "gpasswd -d deploy video")],
        adoption: &["membership", "deploy"],
    }
    .run(&host, &project);
    Case {
        states: r#"acl "now" { path = "/srv/shared", user = "deploy", permissions = "r-x", @ }
                   acl "later" { path = "/srv/shared", group = "video", permissions = "rw-", default = true, @ }"#,
        look: "runuser -u deploy -- ls -d /srv/shared/.; getfacl -cd /srv/shared | grep video",
        wanted: "/srv/shared/.\ngroup:video:rw-\n",
        drifts: &[("acl[now]", "setfacl -b /srv/shared"), ("acl[now]", "setfacl -n -m mask::--- /srv/shared")],
        adoption: &["acl", "/srv/shared"],
    }
    .run(&host, &project);
}

#[test]
#[ignore = "needs the lab: run tests/run"]
fn a_request_is_sent_once_and_as_written() {
    let (host, project) = host("mkdir -p /srv/www/cgi-bin");
    host.write("/srv/www/cgi-bin/items", r#"#!/bin/sh
        if [ $REQUEST_METHOD = POST ]; then printf %s "$CONTENT_TYPE $HTTP_X_TOKEN $(head -c $CONTENT_LENGTH)" >/sent; echo >>/items; fi
        cat /proc/[0-9]*/cmdline | grep -ac 'sesam[e]' >>/seen
        printf 'Content-Type: text/plain\r\n\r\n'; wc -l </items"#);
    host.sh("touch /items; chmod +x /srv/www/cgi-bin/items; busybox httpd -p 127.0.0.1:8000 -h /srv/www");
    let states = r#"let url = "http://127.0.0.1:8000/cgi-bin/items"
        request "item" { url = url, headers = { "X-Token" = secret("sesame") }, json = { name = "a \"b\" \\ @c\n" }, unless = url, contains = "1" }
        file "/answer" { content = request["item"].response }"#;
    project.states(states).settle("h");
    let sent = host.read("/sent");
    assert_eq!(
        serde_json::from_str::<serde_json::Value>(
            sent.strip_prefix("application/json sesame ").unwrap()
        )
        .unwrap()["name"],
        "a \"b\" \\ @c\n"
    );
    assert_eq!(host.sh("cat /answer; sort -u /seen"), "1\n0\n");

    project.states(
        "request 'x' { url = 'http://127.0.0.1:8000/none', method = 'GET', always = true }",
    );
    assert_has(project.converge("h").error("request x"), &["status 404"]);
    assert_has(
        &project
            .states("request 'x' { url = 'http://127.0.0.1:8000/' }")
            .refused(),
        &["always"],
    );
}

#[test]
fn a_state_or_a_binding_of_such_a_name_keeps_its_meaning() {
    let project = Project::new();
    project.file("other.kst", "let timezone = { a = 'b' }\nassert timezone['a'] == 'b', 'bound'\nif false { timezone 'UTC' {}\ncron 'x' { schedule = '@daily', command = 'a' } }");
    project.states("import 'other.kst' as other\nstate cron(n: Int) { file \"${vars.root}/${n}\" {} }\ncron 'own' { n = 1 }");
    project
        .report(&["converge", "local", "--only", "cron[own]"])
        .ok();
    assert_eq!(project.sh("ls"), "1\n");
    assert_has(
        &project.kst(&["doc", "authorized_key"]).unwrap(),
        &["Whose key it is"],
    );
}
