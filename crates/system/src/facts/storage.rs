//! Mounts and disks.

use std::collections::HashMap;

use serde_json::{Map, Value, json};

use super::detail::{Detail, rows};

/// Only file systems on a device are measured, since one on a network may never answer.
pub const MOUNTS: Detail = Detail {
    name: "mounts",
    script: r#"cat /proc/self/mounts
        while read -r device path _; do
            case $device in /dev/*) ;; *) continue ;; esac
            size=$(stat -f -c '%S %b %a' "$(printf %b "$path")" 2>/dev/null) || continue
            printf '%s %s\n' "$path" "$size"
        done </proc/self/mounts"#,
    read: mounts,
};

pub const DISKS: Detail = Detail {
    name: "disks",
    script: r#"for disk in /sys/block/*; do
            [ -e "$disk/size" ] && read -r size <"$disk/size" && read -r rotational <"$disk/queue/rotational" || continue
            printf '%s %s %s' "${disk##*/}" "$size" "$rotational"
            for part in "$disk"/*/partition; do [ ! -e "$part" ] || { part=${part%/*}; printf ' %s' "${part##*/}"; }; done
            echo
        done"#,
    read: disks,
};

/// The kernel's unit, whatever the disk's own.
const SECTOR_BYTES: i64 = 512;

fn product(count: &str, unit: i64) -> Option<i64> {
    count.parse::<i64>().ok()?.checked_mul(unit)
}

fn mounts(text: &str) -> Result<Value, String> {
    let sizes: HashMap<_, _> = rows(text)
        .filter_map(|row| match row[..] {
            [path, unit, all, free] => Some((
                path,
                [all, free].map(|count| product(count, unit.parse().ok()?)),
            )),
            _ => None,
        })
        .collect();
    let plain =
        |field: &str| String::from_utf8_lossy(&kst_host::unescape(field.as_bytes())).into_owned();
    let mut found = Map::new();
    for row in rows(text) {
        if let [device, path, sort, options, _, _] = row[..] {
            let [size, available] = sizes.get(path).copied().unwrap_or_default();
            let options = Vec::from_iter(options.split(','));
            let mount = json!({ "device": plain(device), "type": sort, "options": options, "size": size, "available": available });
            found.insert(plain(path), mount);
        }
    }
    Ok(found.into())
}

fn disks(text: &str) -> Result<Value, String> {
    let disk = |row: Vec<&str>| {
        let [name, sectors, rotational, partitions @ ..] = &row[..] else {
            return None;
        };
        let size = product(sectors, SECTOR_BYTES).filter(|size| *size > 0)?;
        Some((
            name.to_string(),
            json!({ "size": size, "rotational": *rotational == "1", "partitions": partitions }),
        ))
    };
    Ok(Map::from_iter(rows(text).filter_map(disk)).into())
}
