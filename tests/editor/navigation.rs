//! Completion, hover, definitions and formatting, in Neovim. The cursor is at the `|`.

use std::fs;
use std::path::Path;

use kst_testkit::{Project, repository};

use crate::editor::neovim;

const WEB: &str = r#"# Web servers.

type Log = Enum("journal", "none")

## Serves a directory.
state site(
  ## Where it listens.
  port: Port = 80,
  log:  Log = "none",
) {
  ## Its document root.
  output root = "/srv/${name}"
}

## Where a site answers.
fn url(port: Port) -> String = "http://localhost:${port}"

## A name for a site.
kind alias(target: String) {
  observe { command = ["aliases"] }
  current = from_json(stdout)[name] ?? null
  apply { command = ["alias", name, target] }
}

dir "/srv" {}
"#;

fn project() -> Project {
    let project = Project::new();
    project
        .states("")
        .file("lib [é]/web.kst", WEB)
        .file("web.kst", WEB);
    project
}

#[test]
#[ignore = "needs the lab: run tests/run"]
fn completion_offers_what_fits_the_place() {
    // The text, what must be offered, and what must not.
    let cases: &[(&str, &[&str], &[&str])] = &[
        ("|", &["file", "cert", "let"], &["mode", "join"]),
        ("on web {\n  fi|\n}", &["file"], &["mode"]),
        (
            "file \"/a\" {\n  owner = \"a\"\n  |\n}",
            &["mode", "requires"],
            &["owner", "file", "running"],
        ),
        (
            "let a = ]\nfile \"/a\" {\n  owner = $\n  mo|",
            &["mode"],
            &["file"],
        ),
        (
            "file \"/a\" { ensure = | }",
            &["\"absent\"", "facts", "join"],
            &["mode", "let"],
        ),
        (
            "file \"/a\" { ensure = \"|\" }",
            &["absent", "present"],
            &["facts"],
        ),
        (
            "dir \"/a\" {}\nfile \"/b\" {}\nlink \"/c\" {\n  requires = [dir[\"|\n}",
            &["/a"],
            &["/b"],
        ),
        ("import \"web.kst\"\nlet a = dir[\"/s|\"]", &["/srv"], &[]),
        (
            "let cert = 1\nlet a = cert[\"x\"].|",
            &["pem", "not_after"],
            &["dns"],
        ),
        ("let a = (ca[\"x\"] at master).|", &["pem"], &[]),
        ("let a = \"é😀 ${facts.os.|}\"", &["family"], &["arch"]),
        ("for h in groups.web {\n  let a = h.|\n}", &["address"], &[]),
        (
            "import \"web.kst\" as web\nweb.|",
            &["site"],
            &["file", "Log"],
        ),
        (
            "import \"web.kst\" as web\nweb.site \"a\" {\n  |\n}",
            &["port", "log", "when"],
            &["mode"],
        ),
        (
            "import \"web.kst\"\nsite \"a\" { log = \"|\" }",
            &["journal"],
            &[],
        ),
        (
            "import \"web.kst\" as web\nlet a = web.site[\"a\"].|",
            &["root"],
            &["port"],
        ),
        (
            "state s(port: Int) {\n  let a = [| for item in []]\n}",
            &["port", "name", "item"],
            &[],
        ),
        (
            "on a {\n  let inner = 1\n}\nlet outer = 1\nlet b = |",
            &["outer"],
            &["inner"],
        ),
        (
            "type T = Int\nstate s(a: List(|)) {}",
            &["T", "Path"],
            &["facts"],
        ),
        (
            "state s(a: { depth: Int }) {}\ns \"x\" { a = { | } }",
            &["depth"],
            &["a"],
        ),
        ("|", &["kind", "fn", "test", "probe"], &[]),
        (
            "import \"web.kst\" as web\nweb.alias \"a\" {\n  |\n}",
            &["target", "on_failure"],
            &["port"],
        ),
        ("import \"web.kst\" as web\nlet a = web.|", &["url"], &[]),
        (
            "fn twice(count: Int) -> Int = |",
            &["count", "join"],
            &["let"],
        ),
        (
            "kind k(size: Int) {\n  current = |\n}",
            &["size", "stdout", "name"],
            &[],
        ),
        ("let a = probe[\"x\"].|", &["exists", "stdout"], &[]),
        ("import \"|\"", &["web.kst", "lib [é]/"], &["site.kst"]),
        ("# fi|", &[], &["file"]),
        ("let a = \"fi|\"", &[], &["file"]),
        ("let fa|", &[], &["facts"]),
    ];
    let offers: Vec<Vec<String>> =
        neovim::at_each(&project(), cases.iter().map(|(text, ..)| *text), "Offers()");
    assert_eq!(offers.len(), cases.len());
    for ((text, wanted, unwanted), offered) in cases.iter().zip(offers) {
        let is_offered = |name: &&str| offered.iter().any(|offer| offer == name);
        assert!(
            wanted.iter().all(is_offered) && !unwanted.iter().any(is_offered),
            "{text}\n{offered:?}"
        );
    }
}

#[test]
#[ignore = "needs the lab: run tests/run"]
fn a_completion_replaces_what_was_typed_of_it() {
    let script = r#"
        Open("site.kst")
        Type('file "/😀é" { mo| }')
        local attribute = Accept("mode")
        Type('dir "/srv/www" {}\nlet a = ["😀", dir["/srv/w|"]]')
        return { attribute, Accept("/srv/www") }"#;
    let lines: Vec<String> = neovim::run(&project(), script);
    assert_eq!(
        lines,
        [
            "file \"/😀é\" { mode =  }",
            "let a = [\"😀\", dir[\"/srv/www\"]]"
        ]
    );
}

#[test]
#[ignore = "needs the lab: run tests/run"]
fn hover_shows_the_documentation() {
    let file = kst_kinds::builtin().schemas()["file"].clone();
    let cases = [
        ("fi|le \"/a\" {}", file.doc),
        (
            "let a = ]\nfile \"/😀\" { mo|de = }",
            file.attribute("mode").unwrap().doc,
        ),
        ("let a = re|ad(\"x\")", "read(path)"),
        ("let a = re|ad[\"/x\"]", "read \"/path\" { … }"),
        ("let a = facts.mem|ory", "in bytes"),
        (
            "import \"web.kst\" as web\nweb.si|te \"a\" {}",
            "Serves a directory.\n\nParameters:\n\n- `port` Where it",
        ),
        (
            "import \"web.kst\"\nsite \"a\" { po|rt = 1 }",
            "port: Port\n```\n\nWhere it listens. Default: `80`.",
        ),
        (
            "import \"web.kst\"\nlet a = site[\"a\"].ro|ot",
            "Its document root.",
        ),
        (
            "import \"web.kst\" as web\nlet a = web.u|rl(1)",
            "Where a site answers.",
        ),
        ("import \"web.kst\"\nali|as \"a\" {}", "A name for a site."),
        ("import \"w|eb.kst\"", "Web servers."),
        (
            "## The key.\nlet key = secret(\"canary\")\nlet a = k|ey",
            "let key = secret(\"******\")\n```\n\nThe key.",
        ),
    ];
    let hovers: Vec<String> =
        neovim::at_each(&project(), cases.iter().map(|(text, _)| *text), "Hover()");
    assert_eq!(hovers.len(), cases.len());
    for ((text, expected), hover) in cases.iter().zip(hovers) {
        assert!(hover.contains(expected), "{text}\n{hover}");
    }
}

#[test]
#[ignore = "needs the lab: run tests/run"]
fn definitions_are_found_in_this_file_and_in_others() {
    let cases = [
        (
            "let a = 1\non x {\n  let a = 2\n  let b = \"${|a}\"\n}",
            "site.kst: a = 2",
        ),
        (
            "let a = ]\nstate s(e: Any = \"😀\", port: Int) { let a = po|rt }",
            "site.kst: port: Int) { let a = port }",
        ),
        (
            "import \"lib [é]/web.kst\" as web\nweb.si|te \"a\" {}",
            "web.kst: site(",
        ),
        (
            "import \"web.kst\"\nsite \"a\" { lo|g = null }",
            "web.kst: log:  Log = \"none\",",
        ),
        (
            "import \"web.kst\" as web\nstate s(a: web.L|og) {}",
            "web.kst: Log = Enum(\"journal\", \"none\")",
        ),
        (
            "import \"web.kst\"\nlet a = dir[\"/s|rv\"]",
            "web.kst: \"/srv\" {}",
        ),
        (
            "import \"web.kst\"\nali|as \"a\" {}",
            "web.kst: alias(target: String) {",
        ),
        (
            "fn own() -> Int = 1\nlet a = o|wn()",
            "site.kst: own() -> Int = 1",
        ),
        ("import \"w|eb.kst\"", "web.kst: # Web servers."),
    ];
    let places: Vec<String> =
        neovim::at_each(&project(), cases.iter().map(|(text, _)| *text), "Jump()");
    assert_eq!(places, cases.map(|(_, place)| place));
}

#[test]
#[ignore = "needs the lab: run tests/run"]
fn definitions_in_the_standard_library_open_a_read_only_copy() {
    let script = r#"
        local function at(word)
          assert(vim.fn.search(word) > 0, word)
          return Jump()
        end
        Open("site.kst")
        Type('import "std/k8s" as k8s\nk8s.server "a" { api_|port = 1 }')
        local parameter = Jump()
        Open("site.kst")
        Type('import "std/etcd" as etcd\netcd.mem|ber "a" {}')
        local state, copy = Jump(), vim.fn.expand("%:p")
        Open(copy)
        local part = at([[unit\.\zsdaemon "]])
        Open("site.kst")
        Type('import "std/k8s" as k8s\nk8s.ser|ver "a" {}')
        Jump()
        Open(vim.fn.expand("%:p"))
        return { copy, parameter, state, part, at([[etcd\.\zsmember "]]) }"#;
    let project = project();
    let places: Vec<String> = neovim::run(&project, script);
    let expected = [
        "server.kst: api_port:",
        "member.kst: member(",
        "server_daemon.kst: daemon(",
        "member.kst: member(",
    ];
    assert!(
        expected
            .iter()
            .zip(&places[1..])
            .all(|(start, place)| place.starts_with(start)),
        "{places:#?}"
    );

    let copy = Path::new(&places[0]);
    assert!(
        copy.starts_with(project.scratch().join("home/.cache/kst")),
        "{places:#?}"
    );
    assert_eq!(
        fs::read(copy).unwrap(),
        fs::read(repository().join("stdlib/etcd/member.kst")).unwrap()
    );
    assert!(copy.metadata().unwrap().permissions().readonly());
}

#[test]
#[ignore = "needs the lab: run tests/run"]
fn formatting_changes_the_buffer_unless_it_has_a_syntax_error() {
    let texts = [
        "let a=\"😀\"\n\n\n# b\nfile \"/a\" {mode=a,\nowner=a}",
        "let a=1\nlet b=1.5",
    ];
    let formatted: Vec<String> = neovim::at_each(&project(), texts.into_iter(), "Format()");
    assert_eq!(
        formatted,
        [
            "let a = \"😀\"\n\n# b\nfile \"/a\" {\n  mode  = a\n  owner = a\n}",
            texts[1]
        ]
    );
}

#[test]
#[ignore = "needs the lab: run tests/run"]
fn formatting_suits_a_file_with_crlf() {
    let project = project();
    project.states("\u{feff}let a=1\r\n\r\n\r\nlet b=[1,\r\n2]\r\n");
    neovim::run::<String>(
        &project,
        "Open('site.kst') local text = Format() vim.cmd('silent write') return text",
    );
    let saved = fs::read_to_string(project.path("site.kst")).unwrap();
    assert_eq!(
        saved,
        "\u{feff}let a = 1\r\n\r\nlet b = [\r\n  1,\r\n  2,\r\n]\r\n"
    );
}
