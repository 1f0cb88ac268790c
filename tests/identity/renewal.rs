//! The example in `states/renewal`.

use kst_testkit::lab::Lab;
use kst_testkit::{binary, eventually, repository};

#[test]
#[ignore = "needs the lab: run tests/run"]
fn the_timer_renews_a_certificate_and_the_server_presents_it() {
    let lab = Lab::new();
    let host = lab.host("web1");
    host.write("/usr/local/bin/kst", std::fs::read(binary()).unwrap());
    host.write(
        "/etc/kst/site.kst",
        std::fs::read(repository().join("states/renewal/site.kst")).unwrap(),
    );
    host.sh("chmod +x /usr/local/bin/kst; kst converge local -f /etc/kst/site.kst");
    let serves_for_a_month = || {
        let served = "openssl s_client -connect 127.0.0.1:8443 -CAfile /etc/example/pki/ca.crt -verify_return_error";
        host.try_sh(&format!(
            "{served} </dev/null | openssl x509 -noout -checkend {}",
            29 * 86_400
        ))
        .success()
    };
    assert!(serves_for_a_month());

    // As it will be 25 days on.
    host.sh("cd /etc/example/pki; openssl x509 -in web.crt -x509toreq -key web.key -copy_extensions copy |
          openssl x509 -req -CA ca.crt -CAkey ca.key -copy_extensions copy -days 5 -out due.crt; mv due.crt web.crt
        systemctl restart example-web; ! openssl x509 -in web.crt -noout -checkend 500000");
    host.write(
        "/run/systemd/system/kst-renew.timer.d/now.conf",
        "[Timer]\nOnActiveSec=0\nRandomizedDelaySec=0\nAccuracySec=1ms\n",
    );
    host.sh("systemctl daemon-reload; systemctl restart kst-renew.timer");
    eventually(
        "the timer's run has renewed the certificate",
        serves_for_a_month,
    );
    eventually("that run has ended", || {
        host.sh("systemctl show -P ActiveState kst-renew") != "activating\n"
    });
    assert_eq!(host.sh("systemctl show -P Result kst-renew"), "success\n");
}
