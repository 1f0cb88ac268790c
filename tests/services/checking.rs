//! Mistakes that are refused before any host is touched.

use kst_testkit::Project;

#[test]
fn bad_declarations_are_refused_with_a_fix() {
    let cases = [
        (r#"service "web *" { running = true }"#, "systemd-escape"),
        (
            r#"service "../x" { running = true }"#,
            "not the name of a unit",
        ),
        (r#"service ".timer" { running = true }"#, "such as `nginx`"),
        (
            r#"service "worker@" { running = true }"#,
            "worker@main.service",
        ),
        (
            r#"service "a" { running = true, masked = true }"#,
            "contradicts",
        ),
        (
            r#"service "a" { unit = "[Service]", masked = true }"#,
            "contradicts",
        ),
        (r#"service "a" { unit = "" }"#, "means masked"),
        (
            r#"service "a" { unit = { service = { Type = "exec" } } }"#,
            "spell it as systemd does",
        ),
        (
            r#"service "a" { unit = { Service = { User = "x\nExecStart=/bin/evil" } } }"#,
            "line break",
        ),
        (
            r#"service "a" { overrides = { Service = { User = 'x\' } } }"#,
            "swallow the next line",
        ),
        (
            r#"service "a" { unit = { Service = { "A=B" = 1 } } }"#,
            "not a name",
        ),
        (
            r#"service "a" { unit = { Service = { ExecStart = ["/bin/app", "--flag"] } } }"#,
            "a list in that list",
        ),
        (
            r#"service "a" { unit = { Service = { Environment = { "A B" = 1 } } } }"#,
            "no variable can have",
        ),
        (
            r#"service "a" { ready = { timeout = 1s } }"#,
            "nothing to wait for",
        ),
        (
            "service \"a\" { running = true }\nservice \"a.service\" { running = false }",
            "both manage",
        ),
        (
            r#"sysctl "net.ipv4.conf.*.rp_filter" { value = 1 }"#,
            "without wildcards",
        ),
        (
            r#"sysctl "net/../../etc/passwd" { value = 1 }"#,
            "not the key",
        ),
        (
            r#"sysctl "vm.swappiness" { value = "1\nkernel.panic = 1" }"#,
            "several lines",
        ),
        (
            "sysctl \"vm.swappiness\" { value = 1 }\nsysctl \"vm/swappiness\" { value = 2 }",
            "both manage",
        ),
        (r#"kernel_module "-r" { }"#, "lsmod"),
        (
            r#"kernel_module "loop" { value = { a = "1\ninstall loop /bin/evil" } }"#,
            "module parameters",
        ),
        (r#"firewall "a" { port = "90-80" }"#, "a range such as"),
        (r#"firewall "a" { port = 22, from = [] }"#, "empty list"),
        (
            r#"firewall "a" { port = 22, from = "0.0.0.0/0" }"#,
            "leave `from` out",
        ),
        (
            "firewall \"a\" { port = 22 }\nfirewall \"b\" { port = [80, 22] }",
            "both manage",
        ),
    ];
    let project = Project::new();
    for (states, fix) in cases {
        let errors = project.states(states).refused();

        assert!(
            errors.contains(fix) && errors.contains("site.kst:"),
            "{states}\n{errors}"
        );
    }
}
