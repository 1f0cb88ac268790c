//! `kst check`, which needs no host.

use std::os::unix::process::CommandExt;

use kst_testkit::Project;

use crate::measure::{Cost, Table, in_turn, once};

/// Checks a project and one ten times its size, and gives the cost of each.
fn growth(
    table: &mut Table,
    what: &str,
    size: usize,
    make: impl Fn(usize) -> (Project, String),
) -> [Cost; 2] {
    let (small, large) = (make(size), make(size * 10));
    let check =
        |(project, summary): &(Project, String)| once(&mut project.command(&["check"]), 0, summary);
    let [small, large] = in_turn(7, [&|| check(&small), &|| check(&large)]);
    table.ratio(&format!("`check` of {what}"), large, small, 12.0);
    table.row(
        &format!(
            "its memory ({:.0} MiB against {:.0} MiB)",
            large.mebibytes, small.mebibytes
        ),
        large.mebibytes / small.mebibytes,
        "×",
        12.0,
    );
    [small, large]
}

pub fn many_resources(table: &mut Table) {
    // Written out one by one, in files that stay under the size limit.
    let [small, _] = growth(table, "100,000 resources against 10,000", 10_000, |count| {
        let project = Project::new();
        let file =
            |n| format!("file \"/srv/{n}\" {{ content = \"n = {n}\\n\", mode = \"0644\" }}\n");
        for part in 0..count / 5000 {
            project.file(
                &format!("part{part}.kst"),
                (part * 5000..(part + 1) * 5000)
                    .map(file)
                    .collect::<String>(),
            );
        }
        project.states(
            (0..count / 5000)
                .map(|part| format!("import \"part{part}.kst\"\n"))
                .collect::<String>(),
        );
        (project, format!("ok: {count} resources"))
    });
    table.row(
        "`check` of 10,000 resources",
        small.milliseconds,
        " ms",
        100.0,
    );
}

pub fn many_hosts(table: &mut Table) {
    growth(table, "10,000 hosts against 1,000", 1000, |count| {
        let project = Project::new();
        project
            .file(
                "inventory.ini",
                format!("[masters]\nm\n[workers]\nw[2:{count}]\n"),
            )
            .file("group_vars/all.yaml", "port: 80\n");
        project.states(
            r#"
            let master = groups.masters[0]
            on master { ca "ca" { cert = "/pki/ca.crt", key = "/pki/ca.key" } }
            on groups.workers { cert "own" { ca = ca["ca"] at master, cert = "/pki/own.crt", key = "/pki/own.key" } }
            file "/etc/app.conf" { content = "${host.name}:${vars.port}" }
            "#,
        );
        (
            project,
            format!("ok: {} resources on {count} hosts", count * 2),
        )
    });
}

pub fn past_the_limits(table: &mut Table) {
    let chain = |first: &str, next: fn(usize) -> String| {
        format!(
            "let v0 = {first}\n{}assert length(v40) > 0, \"\"",
            (1..=40)
                .map(|n| format!("let v{n} = {}\n", next(n - 1)))
                .collect::<String>()
        )
    };
    let aliases = (1..30)
        .map(|n| format!("a{n}: &a{n} [*a{0}, *a{0}, *a{0}]\n", n - 1))
        .collect::<String>();
    let uses_data = r#"file "/x" { content = to_json(vars) }"#.to_owned();
    let cases = [
        ("source size", "#".repeat(5 << 20), String::new()),
        ("data size", uses_data.clone(), "#".repeat(17 << 20)),
        (
            "nesting",
            format!("let x = {}", "[".repeat(1 << 20)),
            String::new(),
        ),
        (
            "data nesting",
            uses_data.clone(),
            format!("x: {}", "[".repeat(1 << 20)),
        ),
        (
            "resources",
            r#"for n in range(0, 1000001) { file "/${n}" { } }"#.into(),
            String::new(),
        ),
        (
            "range",
            r#"assert length(range(0, 10000001)) > 0, """#.into(),
            String::new(),
        ),
        (
            "list",
            chain("[1]", |n| format!("v{n} + v{n}")),
            String::new(),
        ),
        (
            "expanded YAML",
            uses_data,
            format!("a0: &a0 [x]\n{aliases}"),
        ),
        (
            "string",
            chain("\"text\"", |n| format!("v{n} + v{n}")),
            String::new(),
        ),
        (
            "steps",
            r#"let r = range(0, 100000)
            for a in r { for b in r { assert a + b >= 0, "" } }"#
                .into(),
            String::new(),
        ),
    ];
    let refusals = cases.map(|(limit, states, data)| {
        let project = Project::new();
        project.states(states).file("group_vars/all.yaml", data);
        let mut command = project.command(&["check"]);
        let cap = libc::rlimit {
            rlim_cur: 1 << 30,
            rlim_max: 1 << 30,
        };
        // SAFETY: setrlimit is a plain system call, which is allowed between fork and exec.
        unsafe {
            command.pre_exec(move || {
                if libc::setrlimit(libc::RLIMIT_AS, &cap) == 0 {
                    Ok(())
                } else {
                    Err(std::io::Error::last_os_error())
                }
            })
        };
        (
            limit,
            once(
                &mut command,
                2,
                if limit.ends_with("nesting") {
                    "128"
                } else {
                    "limit"
                },
            )
            .milliseconds,
        )
    });
    let (limit, slowest) = refusals
        .into_iter()
        .max_by(|one, other| one.1.total_cmp(&other.1))
        .unwrap();
    table.row(
        &format!(
            "the slowest of {} refusals past a limit, in 1 GiB of address space ({limit})",
            refusals.len()
        ),
        slowest,
        " ms",
        1000.0,
    );
}
