//! Work that must cost in proportion to its size, in processor time. All of it runs on `local`.

use std::fs;

use kst_testkit::Project;

use crate::measure::{Clock, Cost, Table, in_turn, timed};

const RUNS: usize = 5;
const MOST_FOR_TEN_TIMES: f64 = 12.0;

pub fn all(table: &mut Table) {
    EDITS.iter().for_each(|case| edits(table, case));
    template_of_all_hosts(table);
    hard_links(table);
    deep_archive(table);
}

fn processor(project: &Project, arguments: &[&str], sign: &str) -> Cost {
    timed(&mut project.command(arguments), 0, sign, Clock::Processor)
}

struct Edits {
    what: &'static str,
    count: usize,
    file: &'static str,
    /// The file's text around its entries.
    frame: [&'static str; 2],
    /// With `@` for its number. The file starts with every second one, so half of the edits replace and half add.
    entry: &'static str,
    /// The kind, and its attributes but for `path`.
    resource: [&'static str; 2],
}

const SETTING: [&str; 2] = ["setting", r#"key = ["s", "key${i}"], value = "new""#];

const EDITS: [Edits; 6] = [
    Edits {
        what: "`line`s",
        count: 500,
        file: "f",
        frame: ["", "end\n"],
        entry: "key@ = old\n",
        resource: [
            "line",
            r#"line = "key${i} = new", match = "^#?key${i} ", above = "^end""#,
        ],
    },
    Edits {
        what: "`block`s",
        count: 500,
        file: "f",
        frame: ["start\n", ""],
        entry: "# BEGIN @\nold\n# END @\n",
        resource: ["block", r#"content = "new", after = "^start""#],
    },
    Edits {
        what: "INI settings",
        count: 200,
        file: "f.ini",
        frame: ["[s]\n", ""],
        entry: "key@ = old\n",
        resource: SETTING,
    },
    Edits {
        what: "YAML settings",
        count: 200,
        file: "f.yml",
        frame: ["s:\n", ""],
        entry: "  key@: old\n",
        resource: SETTING,
    },
    Edits {
        what: "JSON settings",
        count: 200,
        file: "f.json",
        frame: ["{\n  \"s\": {\n", "    \"last\": 0\n  }\n}\n"],
        entry: "    \"key@\": \"old\",\n",
        resource: SETTING,
    },
    Edits {
        what: "TOML settings",
        count: 200,
        file: "f.toml",
        frame: ["[s]\n", ""],
        entry: "key@ = 'old'\n",
        resource: SETTING,
    },
];

fn edits(table: &mut Table, case: &Edits) {
    let Edits {
        what,
        count,
        file,
        frame: [head, tail],
        entry,
        resource: [kind, attributes],
    } = *case;
    let rounds = |count: usize| {
        let project = Project::new();
        project.states(format!(
            r#"project "p"
               for i in range(0, {count}) {{ {kind} "${{i}}" {{ path = vars.root + "/{file}", {attributes} }} }}"#
        ));
        let entries: String = (0..count)
            .step_by(2)
            .map(|n| entry.replace('@', &n.to_string()))
            .collect();
        let path = project.root().join(file);
        fs::write(&path, [head, &entries, tail].concat()).unwrap();
        let plan = processor(
            &project,
            &["plan", "local"],
            &format!("local: {count} to change"),
        );
        let first = processor(
            &project,
            &["converge", "local"],
            &format!("local: {count} changed"),
        );
        let text = fs::read_to_string(path).unwrap();
        assert_eq!(
            (text.matches("new").count(), text.matches("old").count()),
            (count, 0)
        );
        [
            plan,
            first,
            processor(&project, &["converge", "local"], "local: 0 changed"),
        ]
    };
    let runs: Vec<_> = (0..RUNS)
        .map(|_| [rounds(count), rounds(count * 10)])
        .collect();
    for (place, run) in ["plan", "first run", "unchanged"].into_iter().enumerate() {
        let [small, large] =
            [0, 1].map(|size| Cost::typical(runs.iter().map(|sizes| sizes[size][place])));
        table.ratio(
            &format!("{} {what} in one file against {count}, {run}", count * 10),
            large,
            small,
            MOST_FOR_TEN_TIMES,
        );
    }
}

/// Ten times the hosts, each with ten times the text, are a hundred times the work.
fn template_of_all_hosts(table: &mut Table) {
    let [small, large] = [200, 2000].map(|count| {
        let project = Project::new();
        project
            .file("inventory.ini", format!("[web]\nw[1:{count}]\n"))
            .file(
                "hosts.j2",
                "# {{ host.name }}\n{% for peer in groups.web %}{{ peer.address }} {{ peer.name }}\n{% endfor %}",
            )
            .states(r#"file "/etc/hosts" { content = template("hosts.j2") }"#);
        move || processor(&project, &["check"], &format!("ok: {count} resources on {count} hosts"))
    });
    let [small, large] = in_turn(3, [&small, &large]);
    let case = "`check` of 2000 hosts against 200, whose template lists every host: a hundred times the output";
    table.ratio(case, large, small, 10.0 * MOST_FOR_TEN_TIMES);
}

/// A project whose `archive` holds the files that a script makes.
fn archive(script: &str, tar_options: &str) -> Project {
    let project = Project::new();
    project.sh(&format!(
        "{script}; tar -czf '{}' {tar_options} *; rm *",
        project.path("a").display()
    ));
    project.states(r#"archive "${vars.root}/out" { source = "a" }"#);
    project
}

fn hard_links(table: &mut Table) {
    let project = archive(
        "head -c 1M /dev/urandom >0; for n in $(seq 400); do ln 0 $n; done",
        "",
    );
    // Whether it is refused or not, what counts is what reaches the disk.
    let outcome = project.kst(&["converge", "local"]);
    assert!(
        outcome.code == Some(0) || outcome.stdout.contains("the limit"),
        "{}{}",
        outcome.stdout,
        outcome.stderr
    );
    let kibibytes: f64 = project.sh("du -sk . | cut -f1").trim().parse().unwrap();
    table.row(
        "written for an archive of 1 MiB with 400 hard links to one file",
        kibibytes / 1024.0,
        " MiB",
        256.0,
    );
}

fn deep_archive(table: &mut Table) {
    let deep = |entries: usize, depth: usize| {
        // Each file has a chain of directories to itself.
        let nesting = format!("--transform 's,$,{}/f,'", "/d".repeat(depth - 2));
        archive(&format!("seq {entries} | xargs touch"), &nesting)
    };
    let plan =
        |project: Project| move || processor(&project, &["plan", "local"], "local: 1 to change");
    // 500 such entries are about the most that the limit on an archive's size lets through.
    let [few, shallow, large] = in_turn(
        3,
        [
            &plan(deep(50, 120)),
            &plan(deep(500, 12)),
            &plan(deep(500, 120)),
        ],
    );
    table.ratio(
        "`plan` of an archive of 500 entries, each 120 deep, against 50",
        large,
        few,
        MOST_FOR_TEN_TIMES,
    );
    // Ten times the directories, whose paths are ten times as long.
    let case = "the same against entries 12 deep: a hundred times the names";
    table.ratio(case, large, shallow, 10.0 * MOST_FOR_TEN_TIMES);
    let too_large = deep(2000, 120);
    let refusal = timed(
        &mut too_large.command(&["plan", "local"]),
        1,
        "the limit",
        Clock::Processor,
    );
    table.row(
        "the refusal of 2,000 such entries",
        refusal.milliseconds,
        " ms",
        1000.0,
    );
}
