//! `filesystem` and `mount` with a real disk.

use kst_testkit::assert_has;
use kst_testkit::contract::{Contract, tree_listing};

use super::guest;

fn states(ensure: &str) -> String {
    format!(
        r#"file "/srv/data/x" {{ content = "x", ensure = "{ensure}" }}
           mount "/srv/data" {{ device = "LABEL=data", type = "ext4", options = ["noatime", "nosuid"], pass = 2, ensure = "{ensure}" }}
           filesystem "/dev/vdb" {{ type = "ext4", label = "data", force = {}, ensure = "{ensure}" }}
           mount "/var/swap file" {{ type = "swap", options = ["pri=7"], ensure = "{ensure}" }}
           filesystem "/var/swap file" {{ type = "swap", size = "16M", force = true, ensure = "{ensure}" }}"#,
        ensure == "absent"
    )
}

const LIVE: &str = "findmnt -no SOURCE,FSTYPE,VFS-OPTIONS /srv/data | xargs; cat /srv/data/x
                    swapon --noheadings --raw --show=NAME,PRIO; stat -c %a '/var/swap file'";
const AS_DECLARED: &str = "/dev/vdb ext4 rw,nosuid,noatime\nx/var/swap\\x20file 7\n600\n";

#[test]
#[ignore = "second tier: run tests/run machines"]
fn a_disk_and_swap_keep_the_contract_and_survive_a_boot() {
    let (mut vm, project) = guest();
    let fstab = vm.sh("cat /etc/fstab");
    let snapshot = || {
        let listing = tree_listing("/etc/fstab");
        vm.sh(&format!(
            "{listing}; cat /proc/self/mountinfo; cut -f1 /proc/swaps; blkid -p /dev/vdb || true"
        ))
    };
    Contract::new(&project, "vm", states("present"), snapshot)
        .holds(|| assert_eq!(vm.sh(LIVE), AS_DECLARED))
        .drift("mount[/srv/data]", || {
            _ = vm.sh("umount /srv/data; swapoff -a")
        })
        .drift("filesystem[/dev/vdb]", || {
            _ = vm.sh("e2label /dev/vdb other; mount -o remount,suid /srv/data")
        })
        .absent(states("absent"), || {
            assert_eq!(
                vm.sh("cat /etc/fstab; ls /srv/data; tail -n +2 /proc/swaps; wipefs /dev/vdb"),
                fstab
            );
            vm.sh("test ! -e '/var/swap file'");
        })
        .run();

    project.states(states("present")).converge("vm").ok();
    vm.power_off();
    vm.power_on();
    assert_eq!(vm.sh(LIVE), AS_DECLARED);
    project.converge("vm").idle();

    // Another spelling of the same device only changes the entry.
    let id = || {
        vm.sh(
            "findmnt -no ID /srv/data; exec 3</srv/data/x; setsid -f sleep 600 <&3 >/dev/null 2>&1",
        )
    };
    let before = id();
    let by_uuid = states("present").replace("LABEL=data", r#"UUID=${filesystem["/dev/vdb"].uuid}"#);
    let (_, report) = project.states(by_uuid).settle("vm");
    assert_eq!(report.attributes("mount[/srv/data]"), ["device"]);
    assert_eq!(id(), before);
    vm.sh("grep \"^UUID=$(blkid -o value -s UUID /dev/vdb) /srv/data \" /etc/fstab");
}

#[test]
#[ignore = "second tier: run tests/run machines"]
fn nothing_is_formatted_over_data_without_force() {
    let (vm, project) = guest();
    let checksum = || vm.sh("head -c 2M /dev/vdb | cksum");
    let cases = [
        (
            "echo no signature | dd of=/dev/vdb bs=1K seek=700 conv=fsync",
            "unknown data",
        ),
        (
            "printf '\\125\\252' | dd of=/dev/vdb bs=1 seek=510 conv=fsync",
            "a partition table",
        ),
        ("mkfs.xfs -qf /dev/vdb", "holds xfs"),
    ];
    project.states(r#"filesystem "/dev/vdb" { type = "ext4" }"#);
    for (fill, found) in cases {
        vm.sh(fill);
        let before = checksum();
        for report in [project.plan("vm"), project.converge("vm")] {
            assert_has(report.error("filesystem"), &[found, "force = true"]);
        }
        assert_eq!(checksum(), before);
    }
    let report = project
        .states(r#"filesystem "/dev/vdb" { type = "xfs", ensure = "absent" }"#)
        .converge("vm");
    assert_has(report.error("filesystem"), &["force = true"]);

    // Not even `force` reaches a disk that is in use.
    vm.sh("mount /dev/vdb /mnt; echo kept >/mnt/x");
    let report = project
        .states(r#"filesystem "/dev/vdb" { type = "ext4", force = true }"#)
        .converge("vm");
    assert_eq!(report.status("filesystem"), "failed");
    assert_eq!(
        vm.sh("umount /mnt; mount /dev/vdb /mnt; cat /mnt/x; umount /mnt"),
        "kept\n"
    );

    for format in ["ext4", "xfs", "btrfs", "vfat", "swap"] {
        for label in ["ONE", "TWO"] {
            let states = format!(
                r#"filesystem "/dev/vdb" {{ type = "{format}", label = "{label}", force = true }}"#
            );
            project.states(states).converge("vm").ok();
        }
        assert_eq!(
            vm.sh("blkid -p -o value -s LABEL -s TYPE /dev/vdb | LC_ALL=C sort -u"),
            format!("TWO\n{format}\n")
        );
    }
}

#[test]
#[ignore = "second tier: run tests/run machines"]
fn an_image_file_is_mounted_through_a_loop_device_and_swap_is_found_by_any_name() {
    let (vm, project) = guest();
    vm.sh(
        "mkswap -L spare /dev/vdb; echo 'LABEL=\"spare\" none swap sw 0 0' >>/etc/fstab; swapon -a",
    );
    project.states(
        r#"filesystem "/srv/disk.img" { type = "ext4", size = "8M" }
           mount "/srv/image" { device = "/srv/disk.img" }
           mount "/dev/vdb" { type = "swap" }"#,
    );
    let (_, report) = project.settle("vm");
    assert_eq!(
        report.changed(),
        ["filesystem[/srv/disk.img]", "mount[/srv/image]"]
    );
    assert_eq!(vm.sh("findmnt -no SOURCE /srv/image"), "/dev/loop0\n");

    project.states(
        r#"filesystem "/srv/disk.img" { type = "vfat", force = true }
           mount "/dev/vdb" { type = "swap", ensure = "absent" }"#,
    );
    assert_eq!(project.converge("vm").status("filesystem"), "failed");
    assert_eq!(vm.sh("blkid -p -o value -s TYPE /srv/disk.img; tail -n +2 /proc/swaps; grep -c swap /etc/fstab || true"), "ext4\n0\n");
    project.kst(&["rollback", "vm"]).unwrap();
    assert_eq!(
        vm.sh("swapon --noheadings --show=NAME; grep -c swap /etc/fstab"),
        "/dev/vdb\n1\n"
    );
}
