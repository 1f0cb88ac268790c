//! Kernel settings and modules. Network settings are the host's own; all else is a stand-in directory.

use kst_testkit::contract::{Contract, tree_listing};

use crate::services::{HOST, Server};

/// Loads `demo` by making its directory, and leaves every question to the real modprobe.
const MODPROBE: &str = r#"#!/bin/sh
case "$*" in
'-- demo')
    mkdir -p /sys/module/demo/parameters; cd /sys/module/demo
    echo live >initstate; echo 0 >/proc/sys/vm/demo
    for option in $(/srv/modprobe -c | sed -n 's/^options demo //p'); do
        echo "${option#*=}" >"parameters/${option%=*}"
    done
    sed -i 's/^1$/Y/' parameters/fast; chmod 444 parameters/fast;;
'-r -- demo') rm -r /sys/module/demo /proc/sys/vm/demo;;
*) exec /srv/modprobe "$@";;
esac
"#;

fn with_stand_ins() -> Server {
    let server = Server::new();
    server.host.sh("mount -t tmpfs stand-in /proc/sys/vm; mount -t tmpfs stand-in /sys/module
         mkdir -p /lib/modules/$(uname -r)/kernel; cd /lib/modules/$(uname -r)
         printf 'kernel/inside.ko\n' >modules.builtin; : >modules.order; : >modules.builtin.modinfo");
    // depmod wants an object file with a .modinfo section.
    let object = server.project.path("demo.ko");
    let mut cc = std::process::Command::new("cc");
    cc.args(["-c", "-x", "c", "-", "-o"]).arg(&object);
    kst_testkit::Outcome::of(
        &mut cc,
        br#"__attribute__((section(".modinfo"))) const char info[] = "license=GPL";"#,
    )
    .unwrap();
    server
        .host
        .write("/srv/demo.ko", std::fs::read(object).unwrap());
    server.host.write("/srv/stand-in", MODPROBE);
    server
        .host
        .sh("mv /srv/demo.ko /lib/modules/*/kernel/; depmod
         ln -s /bin/kmod /srv/modprobe; rm /sbin/modprobe; install /srv/stand-in /sbin/modprobe");
    server
}

#[test]
#[ignore = "needs the lab: run tests/run"]
fn sysctl_keeps_the_contract() {
    let server = Server::new();
    let host = &server.host;
    let states = |ensure: &str| {
        format!(
            r#"sysctl "net.ipv4.ip_default_ttl" {{ ensure = "{ensure}", value = 77 }}
               sysctl "net.ipv4.ip_local_port_range" {{ ensure = "{ensure}", value = "20000   30000" }}
               sysctl "net/ipv4/conf/lan.7/rp_filter" {{ ensure = "{ensure}", value = 2 }}"#
        )
    };
    host.sh("ip link add lan.7 type veth peer name other");
    let live = || {
        host.sh("sysctl -n net.ipv4.ip_default_ttl net.ipv4.ip_local_port_range net.ipv4.conf.lan/7.rp_filter")
    };
    Contract::new(&server.project, HOST, states("present"), || {
        live() + &host.sh(&tree_listing("/etc/sysctl.d"))
    })
    .holds(|| {
        assert_eq!(live(), "77\n20000\t30000\n2\n");
        // What a boot would make of the saved files.
        host.sh("sysctl -w net.ipv4.ip_default_ttl=1 net.ipv4.conf.lan/7.rp_filter=0");
        host.sh("/lib/systemd/systemd-sysctl --prefix=/net/ipv4");
        assert_eq!(live(), "77\n20000\t30000\n2\n");
    })
    .drift("ttl", || {
        drop(host.sh("sysctl -w net.ipv4.ip_default_ttl=5"))
    })
    .drift("port_range", || {
        drop(host.sh("rm /etc/sysctl.d/*port_range*"))
    })
    .absent(states("absent"), || {
        assert_eq!(host.sh("find /etc/sysctl.d -name '*kst*'"), "")
    })
    .run();
}

#[test]
#[ignore = "needs the lab: run tests/run"]
fn a_setting_that_the_kernel_refuses_is_not_saved() {
    let server = Server::new();
    server.host.write(
        "/etc/sysctl.conf",
        "# net.ipv4.ip_forward=1\r\nnet.ipv4.ip_forward = 0\r\n",
    );
    let report = server.converge(
        r#"sysctl "net.ipv4.ip_default_ttl" { value = 999 }
           sysctl "net.ipv4.no_such_key" { value = 1 }
           sysctl "net.ipv4.ip_forward" { value = 1 }"#,
    );
    assert!(report.error("ttl").contains("Invalid argument"), "{report}");
    assert!(
        report.error("no_such_key").contains("has no setting"),
        "{report}"
    );
    assert!(
        report
            .resource("ip_forward")
            .to_string()
            .contains("/etc/sysctl.conf"),
        "{}",
        report.stdout
    );
    assert_eq!(
        server.host.sh("cat /etc/sysctl.d/*kst*"),
        "net.ipv4.ip_forward = 1\n"
    );
}

#[test]
#[ignore = "needs the lab: run tests/run"]
fn kernel_module_keeps_the_contract_and_brings_its_setting() {
    let server = with_stand_ins();
    let host = &server.host;
    let states = |ensure: &str| {
        format!(
            r#"sysctl "vm.demo" {{ ensure = "{ensure}", value = 1 }}
               kernel_module "demo" {{ ensure = "{ensure}", value = {{ size = 64, fast = true }} }}"#
        )
    };
    let trees = [
        "/sys/module",
        "/proc/sys/vm",
        "/etc/modules-load.d",
        "/etc/modprobe.d",
    ]
    .map(tree_listing)
    .join("\n");
    Contract::new(&server.project, HOST, states("present"), || host.sh(&trees))
        .holds(|| {
            let files = "/sys/module/demo/parameters/* /proc/sys/vm/demo /etc/modules-load.d/kst-*";
            assert_eq!(host.sh(&format!("cat {files}")), "Y\n64\n1\ndemo\n");
        })
        .drift("kernel_module", || drop(host.sh("modprobe -r -- demo")))
        .drift("kernel_module", || {
            drop(host.sh("echo 8 >/sys/module/demo/parameters/size"))
        })
        .drift("kernel_module", || {
            drop(host.sh("rm /etc/modules-load.d/kst-*"))
        })
        .absent(states("absent"), || {
            assert_eq!(host.sh("ls /sys/module; find /etc -name 'kst-demo*'"), "")
        })
        .run();
}

#[test]
#[ignore = "needs the lab: run tests/run"]
fn built_in_missing_and_read_only_are_told_apart() {
    let server = with_stand_ins();
    server.settle(r#"kernel_module "demo" { value = secret("fast=1") }"#);
    assert_eq!(
        server.host.sh("stat -c %a /etc/modprobe.d/kst-demo.conf"),
        "600\n"
    );
    let report = server
        .settle("kernel_module \"inside\" { }\nkernel_module \"demo\" { value = \"fast=N\" }");
    assert_eq!(report.attributes("inside"), ["ensure", "saved"]);
    assert!(
        report
            .resource("demo")
            .to_string()
            .contains("until demo is loaded again"),
        "{}",
        report.stdout
    );

    let report = server.converge(
        "kernel_module \"inside\" { ensure = \"absent\" }\nkernel_module \"nowhere\" { }",
    );
    assert!(
        report
            .resource("inside")
            .to_string()
            .contains("built into the kernel"),
        "{}",
        report.stdout
    );
    assert!(report.error("nowhere").contains("has no module nowhere"));
    assert_eq!(server.host.sh("cat /etc/modules-load.d/kst-*"), "demo\n");
}
