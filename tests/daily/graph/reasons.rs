//! `--why`.

use kst_testkit::repository;

use super::{SHOP, offline};

#[test]
fn the_manual_shows_what_kst_prints() {
    let (project, page) = (
        offline(SHOP),
        std::fs::read_to_string(repository().join("docs/guides/graph.md")).unwrap(),
    );
    let sessions: Vec<_> = page
        .split("```")
        .filter_map(|block| block.strip_prefix("console\n$ kst "))
        .collect();
    assert_eq!(sessions.len(), 2);
    for (command, output) in sessions
        .iter()
        .map(|session| session.split_once('\n').unwrap())
    {
        let arguments: Vec<_> = command
            .split(' ')
            .map(|word| word.trim_matches('\''))
            .collect();
        assert_eq!(project.kst(&arguments).unwrap(), output);
    }
}

#[test]
fn a_use_of_a_state_is_explained_by_the_edges_that_leave_it() {
    assert_eq!(
        offline(SHOP)
            .kst(&["graph", "web1", "--why", "site[shop]"])
            .unwrap(),
        "dir[/srv/shop] (site.kst:2) is number 2 of 4 on web1.\n\
         file[/srv/shop/index.html] (site.kst:3) is number 3 of 4 on web1.\n\n\
         It waits for nothing, so its place in the source decides when it comes.\n\n\
         Others wait for it because:\n  site.kst:12  service[nginx] refers to file[/srv/shop/index.html]\n"
    );
}

#[test]
fn two_resources_are_joined_by_a_chain_or_by_nothing() {
    let project = offline(SHOP);
    let between = |one, other| {
        project
            .kst(&["graph", "web1", "--why", one, "--why", other])
            .unwrap()
    };
    let chain = "dir[/srv/shop] comes before service[nginx] because:\n  \
        site.kst:3   file[/srv/shop/index.html] needs /srv/shop, which dir[/srv/shop] manages\n  \
        site.kst:12  service[nginx] refers to file[/srv/shop/index.html]\n";
    assert!(between("service[nginx]", "dir[/srv/shop]").ends_with(chain));
    assert!(between("dir[/srv/shop]", "service[nginx]").ends_with(chain));
    assert!(between("package[nginx]", "site[shop]").contains("Neither waits for the other"));
}

#[test]
fn a_drawing_is_narrowed_and_an_unknown_id_refused() {
    let project = offline(SHOP);
    let dot = project
        .kst(&[
            "graph",
            "web1",
            "--why",
            "package[nginx]",
            "--format",
            "dot",
        ])
        .unwrap();
    assert!(
        dot.contains("service[nginx]") && !dot.contains("shop"),
        "{dot}"
    );
    let unknown = project.kst(&["graph", "web1", "--why", "user[somebody else]"]);
    assert!(
        unknown.code == Some(2) && unknown.stderr.contains("`kst graph TARGET` lists"),
        "{unknown:?}"
    );
}
