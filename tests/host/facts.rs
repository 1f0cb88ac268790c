//! Facts from what hosts other than the lab's would say.

use kst_host::facts::{InterfaceAddress, RawFacts};

#[test]
fn families_follow_id_and_id_like() {
    let cases = [
        (
            "ID=ubuntu\nID_LIKE=debian\nVERSION_ID=\"24.04\"",
            ["debian", "ubuntu", "24.04"],
        ),
        (
            "ID=\"rocky\"\r\nID_LIKE=\"rhel centos fedora\"\r\nVERSION_ID='9.4'\r\n",
            ["redhat", "rocky", "9.4"],
        ),
        (
            "ID=\"opensuse-leap\"\nID_LIKE=\"suse opensuse\"",
            ["suse", "opensuse-leap", ""],
        ),
        ("ID=flatcar\nID_LIKE=coreos", ["flatcar", "flatcar", ""]),
        ("ID=nixos", ["nixos", "nixos", ""]),
        ("", ["linux", "linux", ""]),
    ];
    for (text, expected) in cases {
        let os = RawFacts {
            os_release: text.into(),
            ..RawFacts::default()
        }
        .facts()
        .os;
        assert_eq!([os.family, os.id, os.version], expected);
    }
}

#[test]
fn addresses_are_the_lasting_ones() {
    let assigned = |interface: &str, address: &str| InterfaceAddress {
        interface: interface.into(),
        address: address.parse().unwrap(),
        prefix: 24,
    };
    let survey = RawFacts {
        ipv4: vec![
            assigned("lo", "127.0.0.1"),
            assigned("br-lan", "192.168.1.1"),
            assigned("br-0123456789ab", "172.18.0.1"),
            assigned("kube-ipvs0", "10.96.0.1"),
            assigned("eth1", "169.254.1.1"),
        ],
        ipv6: "20010db8000000000000000000000001 02 40 00 80 eth0\n20010db8000000000000000000000002 02 40 00 01 eth0\n\
               fe800000000000000000000000000001 02 40 20 80 eth0\n"
            .into(),
        node_name: "db1.example.org".into(),
        ..RawFacts::default()
    };
    let facts = survey.facts();
    assert_eq!(facts.addresses, ["192.168.1.1", "2001:db8::1"]);
    assert_eq!(
        [facts.default_address, facts.hostname, facts.fqdn],
        ["192.168.1.1", "db1", "db1.example.org"]
    );
    assert_eq!(RawFacts::default().facts().default_address, "127.0.0.1");
}
