//! From connection variables to the arguments of ssh.

use std::sync::Arc;

use kst_core::HostName;
use kst_eval::Fleet;
use kst_inventory::{Connection, Transport};
use kst_testkit::assert_has;

use crate::inventory::site::Site;

fn connect(site: &Site, target: &str) -> Result<Connection, String> {
    let mut inventory = site.load();
    let hosts = inventory.select(&[target.into()]).unwrap();
    Arc::new(inventory)
        .connection(&hosts[0])
        .map_err(|error| site.show(&error))
}

fn arguments(inventory: &str, target: &str) -> String {
    match connect(&Site::ini(inventory), target).unwrap().transport {
        Transport::Local => "(local)".to_owned(),
        Transport::Ssh {
            destination,
            options,
        } => [options, vec![destination]].concat().join("|"),
    }
}

#[test]
fn variables_become_arguments() {
    for (inventory, expected) in [
        ("h", "h"),
        ("h:2200", "-p|2200|h"),
        (
            "h ansible_host=::1 ansible_port=\"'22'\" ansible_user=me",
            "-p|22|-l|me|::1",
        ),
        (
            "h ansible_ssh_host=old ansible_host=new ansible_ssh_port=1 ansible_ssh_user=u",
            "-p|1|-l|u|old",
        ),
        ("h ansible_ssh_private_key_file='~/my key'", "-i|~/my key|h"),
        (
            "h\n[all:vars]\nansible_ssh_common_args='-o ProxyCommand=\"ssh -W %h:%p j\" -4'",
            "-o|ProxyCommand=ssh -W %h:%p j|-4|h",
        ),
        (
            "h ansible_ssh_args='-C -o ControlMaster=auto -oControlPersist=60s' ansible_ssh_extra_args=-Jj",
            "-C|-Jj|h",
        ),
        (
            "h ansible_connection=local ansible_port=nonsense",
            "(local)",
        ),
        (
            "h ansible_connection=ansible.builtin.ssh other=\"{{ x }}\"",
            "h",
        ),
    ] {
        assert_eq!(arguments(inventory, "h"), expected, "{inventory}");
    }
}

#[test]
fn the_command_line_wins_over_variables() {
    let inventory =
        "h ansible_host=10.0.0.1 ansible_user=a ansible_port=1\n[all:vars]\nansible_user=everyone";
    assert_eq!(arguments(inventory, "ssh://b@h:2"), "-p|2|-l|b|10.0.0.1");
    assert_eq!(arguments(inventory, "other"), "-l|everyone|other");
}

#[test]
fn defaults_never_swap_this_machine_and_another() {
    assert_eq!(
        arguments(
            "[all:vars]\nansible_connection=ssh\nansible_host=far",
            "local"
        ),
        "(local)"
    );
    assert_eq!(
        arguments("[all:vars]\nansible_connection=local", "far"),
        "far"
    );
    assert_eq!(arguments("local ansible_host=far", "local"), "far");
}

#[test]
fn escalation_takes_ansibles_words_and_hides_its_password() {
    let site = Site::ini(
        "a ansible_become=yes ansible_become_pass='a;b'\nb ansible_sudo=True ansible_sudo_pass=1234\nc",
    );
    let of = |host| {
        connect(&site, host)
            .map(|connection| (connection.escalate, connection.sudo_password))
            .unwrap()
    };
    assert_eq!(
        [of("a"), of("b"), of("c")],
        [
            (true, Some("a;b".into())),
            (true, Some("1234".into())),
            (false, None)
        ]
    );
    assert!(!format!("{:?}", connect(&site, "a")).contains("a;b"));
    assert!(site.var("a", "ansible_become_pass").holds_secret());
    assert!(
        !Site::ini("a ansible_password=canary\n[oops")
            .try_load()
            .unwrap_err()
            .contains("canary")
    );
}

#[test]
fn a_wrong_setting_is_reported_where_it_was_set() {
    for (settings, expected) in [
        ("ansible_host=-v", "host name"),
        ("ansible_host='a b'", "host name"),
        ("ansible_user=-v", "user's name"),
        ("ansible_port=70000", "1 to 65535"),
        ("ansible_connection=winrm", "ssh or local"),
        ("ansible_become=maybe", "true or false"),
        (
            "ansible_become=true ansible_become_user='a b'",
            "a user's name",
        ),
        ("ansible_become=true ansible_become_method=su", "sudo"),
        ("ansible_ssh_common_args='-o A=b stray'", "options for ssh"),
        ("ansible_ssh_common_args=-o", "options for ssh"),
        ("ansible_user='{{ lookup(1) }}'", "Jinja"),
    ] {
        let error = connect(&Site::ini(&format!("\nh {settings}")), "h").unwrap_err();
        assert_has(&error, &[expected, "inventory.ini:2:"]);
    }
}

#[test]
fn an_address_is_never_a_guess() {
    let site = Site::new(&[
        ("inventory.ini", "a\nb ansible_host='{{ ip }}'"),
        ("host_vars/a", "ansible_host: 10.0.0.1"),
    ]);
    let inventory = Arc::new(site.load());
    assert_eq!(
        inventory.clone().address(&HostName::new("a")).unwrap(),
        "10.0.0.1".into()
    );
    assert_has(
        &inventory.address(&HostName::new("b")).unwrap_err().message,
        &["`ip` is undefined"],
    );
}
