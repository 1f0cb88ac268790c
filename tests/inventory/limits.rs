//! Input past a limit is refused, and input at it is read.

use kst_core::limits::{DATA_BYTES, NESTING};
use kst_core::value::Value;
use kst_data::{from_json, from_yaml, to_json};
use kst_eval::Fleet;
use kst_testkit::assert_has;

use crate::inventory::site::Site;

fn lines(count: usize, line: impl Fn(usize, usize) -> String) -> String {
    (1..=count)
        .map(|number| line(number, number - 1) + "\n")
        .collect()
}

fn nested(depth: usize) -> String {
    "[".repeat(depth) + &"]".repeat(depth)
}

#[test]
fn nesting_is_limited() {
    for read in [from_json, from_yaml] {
        assert_eq!(
            to_json(&read(&nested(NESTING)).unwrap()).unwrap(),
            nested(NESTING)
        );
        for depth in [NESTING + 1, 100_000] {
            assert_has(
                &read(&nested(depth)).unwrap_err().message,
                &["limit of 128"],
            );
        }
    }
    let aliased = format!(
        "a0: &a0 1\n{}",
        lines(200, |n, before| format!("a{n}: &a{n} [*a{before}]"))
    );
    for text in ["- ".repeat(100_000), aliased] {
        assert_has(&from_yaml(&text).unwrap_err().message, &["limit of 128"]);
    }
    let toml = Site::new(&[
        ("inventory.ini", "h"),
        ("host_vars/h.toml", &format!("a = {}", nested(100_000))),
    ]);
    assert_has(&toml.try_vars("h").unwrap_err(), &["invalid TOML"]);
    assert_has(
        &Site::ini(&format!("h a={}", nested(100_000))).unusable("h", "a"),
        &["limit of 128"],
    );
    let groups = lines(200, |n, before| format!("[g{n}:children]\ng{before}"));
    assert_has(
        &Site::ini(&format!("[g0]\n{groups}"))
            .try_load()
            .unwrap_err(),
        &["limit of 128"],
    );
}

#[test]
fn aliases_and_references_cannot_expand_without_bound() {
    let long = format!("a0: &a0 {}\n", "x".repeat(1 << 20));
    for (text, limit) in [
        (
            format!(
                "a0: &a0 1\n{}",
                lines(60, |n, b| format!("a{n}: &a{n} [*a{b}, *a{b}]"))
            ),
            "10000000 items",
        ),
        (
            long.clone() + &lines(10, |n, b| format!("a{n}: &a{n} [*a{b}, *a{b}]")),
            "256 MiB",
        ),
        (
            format!(
                "a0: 1\n{}",
                lines(60, |n, b| format!("a{n}: ['${{:a{b}}}', '${{:a{b}}}']"))
            ),
            "10000000 items",
        ),
        (
            long + &lines(60, |n, b| format!("a{n}: ${{:a{b}}}${{:a{b}}}")),
            "256 MiB",
        ),
        (
            lines(5000, |n, b| format!("a{b}: ${{:a{n}}}")),
            "limit of 128",
        ),
        (
            format!("a: {}b{}", "${a:".repeat(5000), "}".repeat(5000)),
            "nested in each other",
        ),
    ] {
        assert_has(&Site::data(&text).try_vars("h").unwrap_err(), &[limit]);
    }
}

#[test]
fn a_shared_value_is_measured_before_it_is_written() {
    let value = (0..60).fold(Value::from("x".repeat(4096)), |value, _| {
        Value::from_iter([value.clone(), value])
    });
    assert_has(&to_json(&value).unwrap_err().message, &["256 MiB"]);
}

#[test]
fn files_and_ranges_are_limited() {
    assert_has(
        &Site::data(&"#".repeat(DATA_BYTES + 1))
            .try_vars("h")
            .unwrap_err(),
        &["all.yml", "16 MiB"],
    );
    for range in ["h[0:18446744073709551615]", "h[1:9999][1:9999]"] {
        assert_has(
            &Site::ini(range).try_load().unwrap_err(),
            &["limit of 250000 hosts"],
        );
    }
}

#[test]
fn ten_thousand_hosts_each_get_their_own_data() {
    let site = Site::data("url: https://${:id}.example.com");
    site.write(
        "inventory.ini",
        lines(10_000, |n, _| format!("[g{}]\nh{n} id={n}", n % 100)),
    );
    let inventory = site.load();
    assert_eq!(inventory.members().len(), 10_000);
    for (host, number) in inventory.members().keys().zip(1..) {
        let vars = inventory.vars(host).unwrap();
        assert_eq!(
            vars.as_map().unwrap()["url"],
            format!("https://{number}.example.com").into()
        );
    }
}
