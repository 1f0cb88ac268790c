//! The facts of a machine with its own kernel and disk.

use kst_testkit::Outcome;
use kst_testkit::lab::Lab;

use crate::daily::facts::compare_with_ansible;

#[test]
#[ignore = "second tier: run tests/run machines"]
fn those_of_a_guest_agree_with_ansible() {
    let lab = Lab::new();
    let _guest = lab.guest("web1");
    // Guests have no Python, and this machine has that of the same release.
    let copy = r#"dpkg -L python3-minimal python3.11-minimal libpython3.11-minimal libpython3.11-stdlib libexpat1 libffi8 |
        grep '^/\(usr/\)\?\(bin\|lib\)/' | tar -c --no-recursion -T - | ssh -F "$0" web1 tar -x --keep-directory-symlink --skip-old-files -C /"#;
    Outcome::of(
        lab.command("sh").args(["-c", copy]).arg(lab.ssh_config()),
        b"",
    )
    .unwrap();
    compare_with_ansible(&lab);
}
