//! The types of file system that kst can make, and the programs for each.

#[derive(Debug, PartialEq, Eq)]
pub struct Format {
    /// As blkid prints it.
    pub name: &'static str,
    pub longest_label: usize,
    pub(super) make: &'static str,
    pub(super) label_option: &'static str,
    /// A script that gives the device `$1` the label `$2`.
    pub(super) relabel: &'static str,
    pub(super) package: &'static str,
}

impl Format {
    pub const ALL: &[Self] = &[
        Self {
            name: "ext4",
            longest_label: 16,
            make: "mkfs.ext4",
            label_option: "-L",
            relabel: r#"e2label "$1" "$2""#,
            package: "e2fsprogs",
        },
        Self {
            name: "xfs",
            longest_label: 12,
            make: "mkfs.xfs",
            label_option: "-L",
            relabel: r#"xfs_admin -L "$2" "$1""#,
            package: "xfsprogs",
        },
        Self {
            name: "btrfs",
            longest_label: 255,
            make: "mkfs.btrfs",
            label_option: "-L",
            relabel: r#"btrfs filesystem label "$(findmnt -nfo TARGET -S "$1" || echo "$1")" "$2""#,
            package: "btrfs-progs",
        },
        Self {
            name: "vfat",
            longest_label: 11,
            make: "mkfs.vfat",
            label_option: "-n",
            relabel: r#"fatlabel "$1" "$2""#,
            package: "dosfstools",
        },
        Self {
            name: "swap",
            longest_label: 15,
            make: "mkswap",
            label_option: "-L",
            relabel: r#"swaplabel -L "$2" "$1""#,
            package: "util-linux",
        },
    ];
}
