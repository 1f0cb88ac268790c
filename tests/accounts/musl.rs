//! A stand-in for the `getent` of musl's distributions, which Debian does not have.

use crate::accounts::host;

/// It has no options, stops at the first unknown key, and prints no empty list of members. As with nscd, it knows a
/// user that /etc/passwd does not.
const GETENT: &str = r#"#!/bin/sh
database=$1; shift
for key; do
    if [ "$database $key" = "passwd remote" ]; then echo remote:x:5000:0::/:/bin/sh; continue; fi
    line=$(/usr/bin/getent "$database" -- "$key") || exit 2
    if [ "$database" = group ]; then echo "${line%:}"; else echo "$line"; fi
done
"#;

#[test]
#[ignore = "needs the lab: run tests/run"]
fn accounts_are_found_through_the_getent_of_musl() {
    let (host, project) = host();
    host.write("/usr/local/bin/getent", GETENT);
    host.sh("chmod +x /usr/local/bin/getent");
    project.states(
        r#"user "gone" { ensure = "absent" }
           user "left" { ensure = "absent" }
           user "deploy" { gid = "deploy" }
           user "remote" { uid = 5000 }
           group "lost" { ensure = "absent" }
           group "adm" { gid = 4 }"#,
    );
    project.converge("h").idle();

    project.states(
        r#"exec "id" { shell = "id -u > /tmp/uid", user = "remote", creates = "/tmp/uid" }"#,
    );
    project.converge("h").ok();
    assert_eq!(host.read("/tmp/uid"), "5000\n");
}
