//! `kernel_module` and `sysctl` with a real kernel.

use kst_testkit::contract::{Contract, tree_listing};

use super::guest;

const LIVE: &str = "cat /proc/sys/net/bridge/bridge-nf-call-arptables /proc/sys/vm/swappiness \
                    /sys/module/nf_conntrack/parameters/hashsize";

fn states(ensure: &str) -> String {
    format!(
        r#"sysctl "net.bridge.bridge-nf-call-arptables" {{ value = 0, ensure = "{ensure}" }}
           sysctl "vm.swappiness" {{ value = 17, ensure = "{ensure}" }}
           kernel_module "br-netfilter" {{ ensure = "{ensure}" }}
           kernel_module "nf_conntrack" {{ value = {{ hashsize = 8192 }}, ensure = "{ensure}" }}"#
    )
}

#[test]
#[ignore = "second tier: run tests/run machines"]
fn modules_and_their_settings_keep_the_contract_and_survive_a_boot() {
    let (mut vm, project) = guest();
    let files = ["sysctl.d", "modules-load.d", "modprobe.d"];
    let files = files.map(|name| tree_listing(&format!("/etc/{name}")));
    let snapshot = || vm.sh(&files.join("\n")) + &vm.try_sh(LIVE).stdout;
    Contract::new(&project, "vm", states("present"), snapshot)
        .holds(|| assert_eq!(vm.sh(LIVE), "0\n17\n8192\n"))
        .drift("br-netfilter", || _ = vm.sh("rmmod br_netfilter"))
        .drift("nf_conntrack", || {
            _ = vm.sh(
                "echo 4096 >/sys/module/nf_conntrack/parameters/hashsize; sysctl vm.swappiness=1",
            )
        })
        .absent(states("absent"), || {
            assert_eq!(
                vm.sh("lsmod | grep -E 'br_netfilter|nf_conntrack' || true"),
                ""
            )
        })
        .run();

    project.states(states("present")).converge("vm").ok();
    vm.power_off();
    vm.power_on();
    assert_eq!(vm.sh(LIVE), "0\n17\n8192\n");
    project.converge("vm").idle();
}
