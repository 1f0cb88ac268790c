//! `acme`, against Let's Encrypt's test server pebble.

use std::fs;

use kst_testkit::lab::{self, Authority, Host, Lab};
use kst_testkit::{Project, assert_has, eventually};
use serde_json::json;

const EAB_KEY: &str = "zWNDZM6eQGHWpSRTPal5eIUYFTu7EajVIoguysqZ9wG44nMEtx3MUAsUDkMTQ12W";

/// A host that runs pebble, and a DNS server for which every name is that host.
fn host_with_pebble(lab: &Lab, rejected_nonces: u32, needs_binding: bool) -> Host {
    let host = lab.light_host("web");
    for program in ["pebble", "pebble-challtestsrv"] {
        fs::copy(
            lab::part("pebble").join("usr/bin").join(program),
            host.path("/usr/local/bin").join(program),
        )
        .unwrap();
    }
    let authority = Authority::generate("pebble's own");
    let server = authority.server("DNS:localhost");
    host.write("/acme/ca.crt", authority.cert);
    host.write("/acme/tls.pem", server.cert + &server.key);
    let settings = json!({ "pebble": {
        "listenAddress": "127.0.0.1:14000", "managementListenAddress": "127.0.0.1:15000", "httpPort": 80, "tlsPort": 443,
        "certificate": "/acme/tls.pem", "privateKey": "/acme/tls.pem",
        "externalAccountBindingRequired": needs_binding, "externalAccountMACKeys": { "shop": EAB_KEY },
    }});
    host.write("/acme/pebble.json", settings.to_string());
    host.sh(&format!(
        "setsid -f pebble-challtestsrv -defaultIPv6 '' -http01 '' -https01 '' -tlsalpn01 '' </dev/null >/acme/dns.log 2>&1
        PEBBLE_VA_NOSLEEP=1 PEBBLE_AUTHZREUSE=0 PEBBLE_WFE_NONCEREJECT={rejected_nonces} \
          setsid -f pebble -strict -config /acme/pebble.json -dnsserver 127.0.0.1:8053 </dev/null >/acme/log 2>&1"
    ));
    let ready = "curl -fs --cacert /acme/ca.crt https://localhost:15000/roots/0 >/acme/root.crt
        curl -fs --cacert /acme/ca.crt https://localhost:14000/dir; curl -s localhost:8055";
    eventually("pebble answers", || host.try_sh(ready).success());
    host
}

fn states(of_acme: &str, of_cert: &str) -> String {
    format!(
        r#"acme "pebble" {{ directory = "https://localhost:14000/dir", ca_cert = "/acme/ca.crt", accept_terms = true, {of_acme} }}
        cert "site" {{ ca = acme["pebble"], cert = "/tls/site.crt", key = "/tls/site.key", {of_cert} }}"#
    )
}

fn requests(host: &Host) -> usize {
    host.read("/acme/log").matches("-> calling handler").count()
}

fn verify(host: &Host, name: &str) {
    host.sh(&format!(
        "cd /tls; openssl verify -CAfile /acme/root.crt -untrusted site.crt -verify_hostname {name} site.crt
        test \"$(openssl pkey -in site.key -pubout)\" = \"$(openssl x509 -in site.crt -noout -pubkey)\""
    ));
}

#[test]
#[ignore = "needs the lab: run tests/run"]
fn a_certificate_is_ordered_left_alone_renewed_and_kept_when_a_challenge_fails() {
    let lab = Lab::new();
    let (host, project) = (host_with_pebble(&lab, 0, false), Project::in_lab(&lab));
    let (http, names) = (
        r#"listen = 80, webroot = "/srv/www", email = "ops@example.org""#,
        r#"dns = ["example.org", "www.example.org"]"#,
    );
    let before = requests(&host);
    let plan = project.states(states(http, names)).plan("web").ok();
    assert_eq!(requests(&host), before);
    plan.was_true_of(&project.converge("web").ok());
    verify(&host, "www.example.org");
    let (after, first) = (requests(&host), host.read("/tls/site.crt"));
    assert!(after > before);
    project.converge("web").idle();
    assert_eq!(requests(&host), after);

    // Now the port is the web server's, and the certificate has ended.
    host.sh(r#"mkdir -p /srv/www; busybox httpd -p 80 -h /srv/www; cd /acme
        issuer=$(openssl x509 -in /tls/site.crt -noout -issuer -nameopt compat | cut -d= -f2-)
        openssl req -x509 -newkey ed25519 -nodes -subj "$issuer" -keyout old.key -out old.crt
        openssl x509 -in /tls/site.crt -x509toreq -key /tls/site.key -copy_extensions copy |
          openssl x509 -req -copy_extensions copy -CA old.crt -CAkey old.key -days 0 -out ended; cat ended >/tls/site.crt"#);
    assert_eq!(
        project.settle("web").0.attributes("cert[site]"),
        ["not_after"]
    );
    assert_ne!(host.read("/tls/site.crt"), first);
    verify(&host, "example.org");
    assert_eq!(
        host.sh("find /srv/www -type f; grep -c 'accounts in memory' /acme/log"),
        "1\n"
    );

    let pair = host.sh("cat /tls/*");
    project.states(states(
        r#"webroot = "/srv/wrong""#,
        r#"dns = ["shop.example.org"], algorithm = "ecdsa-p384""#,
    ));
    assert_has(
        project.converge("web").error("cert[site]"),
        &["refused the challenge for shop.example.org", "404"],
    );
    assert_eq!(host.sh("cat /tls/*"), pair);
}

#[test]
#[ignore = "needs the lab: run tests/run"]
fn a_wildcard_is_proved_by_dns_with_a_bound_account_though_nonces_are_rejected() {
    let lab = Lab::new();
    let (host, project) = (
        host_with_pebble(&lab, 25, true),
        Project::in_lab(&lab).with_args(&["--keys-stay"]),
    );
    host.write(
        "/acme/dns",
        r#"echo "$1 $TOKEN" >>/acme/calls
        case $1 in present) verb=set ;; *) verb=clear ;; esac
        curl -fs -d "{\"host\": \"$2\", \"value\": \"$3\"}" localhost:8055/$verb-txt"#,
    );
    let (dns, names) = (
        r#"dns_command = ["sh", "/acme/dns"], env = { TOKEN = secret("hush") }"#,
        r#"dns = ["*.example.org", "example.org"]"#,
    );
    assert_has(
        project
            .states(states("listen = 80", names))
            .plan("web")
            .error("cert[site]"),
        &["only DNS can prove a wildcard"],
    );
    assert_has(
        project
            .states(states(dns, names))
            .converge("web")
            .error("cert[site]"),
        &["xternal"],
    );
    project
        .states(states(
            &format!(r#"{dns}, eab_id = "shop", eab_key = secret("{EAB_KEY}")"#),
            names,
        ))
        .settle("web");
    verify(&host, "any.example.org");
    let calls = host.read("/acme/calls");
    assert!(
        calls.contains("present hush")
            && calls.matches("present").count() == calls.matches("cleanup").count(),
        "{calls}"
    );
}

#[test]
#[ignore = "needs the lab: run tests/run"]
fn a_server_that_asks_for_a_long_wait_is_not_asked_again() {
    let lab = Lab::new();
    let (host, project) = (host_with_pebble(&lab, 0, false), Project::in_lab(&lab));
    // pebble has no rate limits.
    host.write(
        "/acme/busy",
        r#"echo >>/acme/asked; sed -n '/^\r$/q'
        printf 'HTTP/1.1 429 Busy\r\nRetry-After: 7200\r\nContent-Length: 2\r\nConnection: close\r\n\r\n{}'"#,
    );
    host.sh("setsid -f socat OPENSSL-LISTEN:14001,fork,cert=/acme/tls.pem,verify=0 'EXEC:sh /acme/busy' </dev/null >/dev/null 2>&1");
    eventually("it listens", || host.sh("ss -ltn").contains(":14001"));
    project.states(states("listen = 80", r#"dns = ["example.org"]"#).replace("14000", "14001"));
    for _ in 0..2 {
        assert_has(
            project.converge("web").error("cert[site]"),
            &["takes no order before"],
        );
        assert_eq!(host.read("/acme/asked"), "\n");
    }
}
