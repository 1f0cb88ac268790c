//! What this machine says about itself, read without starting a process.

use std::ffi::CStr;
use std::net::Ipv4Addr;
use std::path::Path;
use std::{fs, io, ptr};

use rustix::process::{getegid, geteuid};

use super::failure::{Attempt, Outcome};
use crate::facts::{InterfaceAddress, RawFacts};
use crate::{Account, convention};

pub fn account() -> Account {
    convention::account(geteuid().as_raw(), getegid().as_raw(), |name| {
        std::env::var(name).ok()
    })
}

pub fn text(path: &str) -> Option<String> {
    fs::read(path)
        .ok()
        .map(|bytes| String::from_utf8_lossy(&bytes).into_owned())
}

pub fn raw_facts() -> Outcome<RawFacts> {
    let names = rustix::system::uname();
    let init = if Path::new("/run/systemd/system").is_dir() {
        Some("systemd".into())
    } else {
        text("/proc/1/comm")
    };
    Ok(RawFacts {
        os_release: text("/etc/os-release")
            .or_else(|| text("/usr/lib/os-release"))
            .unwrap_or_default(),
        machine: names.machine().to_string_lossy().into_owned(),
        node_name: names.nodename().to_string_lossy().into_owned(),
        hosts: text("/etc/hosts").unwrap_or_default(),
        memory: text("/proc/meminfo").unwrap_or_default(),
        routes: text("/proc/net/route").unwrap_or_default(),
        ipv6: text("/proc/net/if_inet6").unwrap_or_default(),
        ipv4: ipv4_addresses().trying("list", "the network addresses")?,
        // SAFETY: the call takes no pointer.
        cpus: unsafe { libc::sysconf(libc::_SC_NPROCESSORS_ONLN) } as i64,
        init: init.unwrap_or_default(),
    })
}

fn ipv4_addresses() -> io::Result<Vec<InterfaceAddress>> {
    let mut list = ptr::null_mut();
    let mut found = Vec::new();
    // SAFETY: the list and all it points to are valid until it is freed, and an `AF_INET` address is a `sockaddr_in`.
    unsafe {
        if libc::getifaddrs(&mut list) != 0 {
            return Err(io::Error::last_os_error());
        }
        let bits = |address: *mut libc::sockaddr| {
            u32::from_be((*address.cast::<libc::sockaddr_in>()).sin_addr.s_addr)
        };
        for entry in std::iter::successors(list.as_ref(), |entry| entry.ifa_next.as_ref()) {
            let is_ipv4 = entry
                .ifa_addr
                .as_ref()
                .is_some_and(|address| i32::from(address.sa_family) == libc::AF_INET);
            if is_ipv4 && !entry.ifa_netmask.is_null() && entry.ifa_flags & libc::IFF_UP as u32 != 0
            {
                let label = CStr::from_ptr(entry.ifa_name).to_string_lossy();
                found.push(InterfaceAddress {
                    interface: label.split(':').next().unwrap_or_default().to_owned(),
                    address: Ipv4Addr::from_bits(bits(entry.ifa_addr)),
                    prefix: bits(entry.ifa_netmask).count_ones(),
                });
            }
        }
        libc::freeifaddrs(list);
    }
    Ok(found)
}
