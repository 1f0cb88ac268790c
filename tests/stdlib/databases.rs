//! `std/postgres` and `std/mysql`, against the real servers.

use kst_testkit::contract::Contract;
use kst_testkit::lab::{Host, Lab};
use kst_testkit::{Project, assert_has};

/// Would end a quoted word in SQL, in psql and in a shell.
const ODD: &str = r#"o'd"d`\ :x $(y)_%;"#;

fn states(module: &str, resources: &str) -> String {
    format!("project \"p\"\nimport \"std/{module}\" as db\nlet odd = {ODD:?}\n{resources}")
}

fn psql(host: &Host, database: &str, sql: &str) -> String {
    host.write("/tmp/query", sql);
    host.write("/tmp/database", database);
    host.sh(r#"cd /; PGDATABASE=$(cat /tmp/database) runuser -u postgres -- psql -XAtq -v ON_ERROR_STOP=1 </tmp/query"#)
}

fn logs_in(host: &Host, command: &str, password: &str) -> bool {
    host.write("/tmp/password", password);
    host.try_sh(&format!(
        r#"p=$(cat /tmp/password); PGPASSWORD=$p MYSQL_PWD=$p {command}"#
    ))
    .success()
}

const POSTGRES_OBJECTS: &str = r#"
    db.role "${odd}" { login = false }
    db.role "shop" { password = "pä'ss\\word", connection_limit = 5, member_of = [db.role[odd].name, "pg_monitor"] }
    db.database "${odd}" { owner = db.role[odd].name, encoding = "UTF8", locale = "C" }
    db.extension "pgcrypto" { database = db.database[odd].name }
    for level, privileges in { database = ["TEMPORARY", "CONNECT"], schema = ["USAGE"], tables = ["SELECT"], sequences = ["USAGE"] } {
      db.grant "${level}" { role = db.role["shop"].name, database = db.database[odd].name, level = level, privileges = privileges }
    }"#;

#[test]
#[ignore = "needs the lab: run tests/run"]
fn postgres_keeps_the_contract() {
    let lab = Lab::new();
    let (host, project) = (lab.host("db1"), Project::in_lab(&lab));
    postgres_server(&host, &project);
    postgres_objects(&host, &project);
    postgres_roles(&host, &project);
    project
        .states(states(
            "postgres",
            "db.server \"main\" { ensure = \"absent\" }",
        ))
        .settle("db1");
    host.sh("! pgrep postgres; test -d /var/lib/postgresql/15/main/base; test ! -e /etc/postgresql/15/main/conf.d/kst-reload.conf");
}

fn postgres_server(host: &Host, project: &Project) {
    let server = |more: &str| {
        states(
            "postgres",
            &format!("db.server \"main\" {{ {more} }}\ndb.role \"first\" {{}}"),
        )
    };
    let (plan, _) = project
        .states(server(
            "settings = { max_connections = 30, work_mem = \"5MB\" }",
        ))
        .settle("db1");
    assert!(
        plan.uncertain()
            .contains(&"postgres.role[first]".to_owned()),
        "{plan}"
    );
    let show = || {
        psql(
            host,
            "postgres",
            "SHOW max_connections; SHOW work_mem; SELECT pg_postmaster_start_time()",
        )
    };
    let before = show();
    assert!(before.starts_with("30\n5MB\n"), "{before}");
    project
        .states(server(
            "settings = { max_connections = 30, work_mem = \"6MB\" }",
        ))
        .settle("db1");
    assert_eq!(show(), before.replace("5MB", "6MB"));

    let files = || {
        host.sh("cat /etc/postgresql/15/main/pg_hba.conf /etc/postgresql/15/main/conf.d/*reload*")
    };
    let good = files();
    let broken = "settings = { max_connections = 30, work_mem = \"much\" }, access = [{ method = \"telepathy\" }]";
    assert_has(
        &project.states(server(broken)).converge("db1").stdout,
        &[
            "invalid value for parameter",
            "invalid authentication method",
        ],
    );
    assert_eq!(files(), good);

    let effects = psql(
        host,
        "postgres",
        "SELECT json_object_agg(name, context = 'postmaster') FROM pg_settings",
    );
    let wrong = "[name for name, at_start in from_json(read(\"effects\")) if at_start != (effect(name) == \"restart\")]";
    project.file("effects", effects).states(format!(
        "import \"std/postgres/config\"\nassert {wrong} == [], to_json({wrong})"
    ));
    project.kst(&["check"]).unwrap();
}

fn postgres_objects(host: &Host, project: &Project) {
    let snapshot =
        || host.sh("cd /; runuser -u postgres -- pg_dumpall --schema-only | grep -v restrict");
    let run = |sql: &'static str| move || _ = psql(host, ODD, sql);
    let whole = |ensure: &str| {
        states(
            "postgres",
            &format!(
                "state all() {{ {POSTGRES_OBJECTS} }}\nall \"it\" {{ ensure = \"{ensure}\" }}"
            ),
        )
    };
    Contract::new(project, "db1", whole("present"), snapshot)
        .holds(|| {
            let login = "psql -h 127.0.0.1 -U shop postgres -c ''";
            assert!(logs_in(host, login, "pä'ss\\word") && !logs_in(host, login, "other"));
            let facts =
                "SELECT rolconnlimit, pg_has_role('shop', 'pg_monitor', 'member'), pg_has_role('shop', 'first', 'member') FROM pg_roles WHERE rolname = 'shop';
                 SELECT pg_get_userbyid(datdba), datacl::text ~ 'shop=Tc/' FROM pg_database WHERE datname = current_database();
                 SELECT length(gen_random_bytes(2));
                 SELECT count(*) FROM pg_class WHERE relname = 'goods' AND relacl::text !~ 'shop=r/'";
            assert_eq!(psql(host, ODD, facts), format!("5|t|f\n{ODD}|t\n2\n0\n"));
        })
        .drift("postgres.role[shop]", run("ALTER ROLE shop PASSWORD 'other' CONNECTION LIMIT 1; REVOKE pg_monitor FROM shop; GRANT first TO shop"))
        .drift("postgres.extension[pgcrypto]", run("DROP EXTENSION pgcrypto"))
        .drift("postgres.grant[tables]", run("CREATE TABLE goods (); GRANT DELETE ON goods TO shop"))
        .drift(&format!("postgres.database[{ODD}]"), || _ = psql(host, ODD, "SELECT format('ALTER DATABASE %I OWNER TO first', current_database()) \\gexec"))
        .run();

    let refusal = project.states(whole("absent")).converge("db1");
    assert_has(&refusal.stdout, &["the database has tables"]);
    project.kst(&["rollback", "db1"]).unwrap();
    psql(host, ODD, "DROP TABLE goods");
    project.settle("db1");
    assert_eq!(
        psql(
            host,
            "postgres",
            "SELECT count(*) FROM pg_database; SELECT rolname FROM pg_roles WHERE oid > 16000"
        ),
        "3\nfirst\n"
    );
}

fn postgres_roles(host: &Host, project: &Project) {
    let roles = |password: &str| {
        let each = format!(
            "db.role \"r${{n}}\" {{ password = if n == 7 {{ \"{password}\" }} else {{ null }} }}"
        );
        states("postgres", &format!("for n in range(0, 200) {{ {each} }}"))
    };
    psql(
        host,
        "postgres",
        "SELECT 'CREATE ROLE r' || n || ' LOGIN' FROM generate_series(0, 199) AS n \\gexec
         ALTER ROLE r7 PASSWORD 'old-secret'; ALTER SYSTEM SET log_statement = 'all'; SELECT pg_reload_conf()",
    );
    let log = || host.read("/var/log/postgresql/postgresql-15-main.log");
    let before = log().matches("statement:").count();
    project.states(roles("old-secret")).converge("db1").idle();
    assert_eq!(log().matches("statement:").count(), before + 1);

    let (plan, converge) = project.states(roles("new-secret")).settle("db1");
    assert_eq!(
        (plan.changed().len(), plan.attributes("postgres.role[r7]")),
        (1, vec!["password"])
    );
    assert!(logs_in(
        host,
        "psql -h 127.0.0.1 -U r7 postgres -c ''",
        "new-secret"
    ));
    let kept = host.sh("find /var/lib/kst -type f -size -1000k -exec cat {} +");
    assert!(
        ![plan.stdout, converge.stdout, log(), kept]
            .concat()
            .contains("new-secret")
    );
}

#[test]
#[ignore = "needs the lab: run tests/run"]
fn mysql_keeps_the_contract() {
    let lab = Lab::new();
    let (host, project) = (lab.host("db1"), Project::in_lab(&lab));
    let mysql = |sql: &str| {
        host.write("/tmp/query", sql);
        host.sh("mysql -Nr --binary-mode </tmp/query")
    };
    let server = |settings: &str| {
        states(
            "mysql",
            &format!("db.server \"main\" {{ settings = {settings} }}"),
        )
    };
    project
        .states(server("{ max_connections = 30, skip_name_resolve = true }"))
        .settle("db1");
    assert_has(
        &project
            .states(server("{ max_conections = 1 }"))
            .converge("db1")
            .stdout,
        &["unknown variable"],
    );
    assert_eq!(
        mysql("SELECT @@max_connections, @@skip_name_resolve"),
        "30\t1\n"
    );
    host.sh("grep -q max_connections /etc/mysql/mariadb.conf.d/zz-kst.cnf");

    let objects = r#"
        db.database "shop_db" { charset = "utf8mb4", collation = "utf8mb4_bin" }
        db.database "${odd}" {}
        db.user "shop" { password = "pä'ss\\word", connection_limit = 5 }
        db.user "${odd}" { host = "%" }
        db.grant "shop" { user = db.user["shop"].name, database = db.database["shop_db"].name, privileges = ["SELECT", "CREATE"] }
        db.grant "odd" { user = db.user[odd].name, host = "%", database = db.database[odd].name, privileges = ["ALL"] }"#;
    let whole = |ensure: &str| {
        states(
            "mysql",
            &format!("state all() {{ {objects} }}\nall \"it\" {{ ensure = \"{ensure}\" }}"),
        )
    };
    mysql("CREATE DATABASE shopXdb");
    let everything = "SELECT * FROM mysql.global_priv; SELECT * FROM mysql.db; SELECT * FROM information_schema.schemata";
    let run = |sql: &'static str| move || _ = mysql(sql);
    Contract::new(&project, "db1", whole("present"), || mysql(everything))
        .holds(|| {
            let can = |database: &str, password| {
                logs_in(
                    &host,
                    &format!("mysql -u shop {database} -e 'DO 1'"),
                    password,
                )
            };
            assert!(
                can("shop_db", "pä'ss\\word")
                    && !can("shop_db", "other")
                    && !can("shopXdb", "pä'ss\\word")
            );
            assert_has(
                &mysql("SHOW GRANTS FOR shop@localhost; SHOW CREATE DATABASE shop_db"),
                &["GRANT SELECT, CREATE ON", "CONNECTIONS 5", "utf8mb4_bin"],
            );
            assert_has(
                &mysql("SHOW DATABASES; SELECT CONCAT(user, ' ', plugin) FROM mysql.user"),
                &[&format!("{ODD}\n"), &format!("{ODD} unix_socket")],
            );
        })
        .drift(
            "mysql.user[shop]",
            run("ALTER USER shop@localhost IDENTIFIED BY 'other'"),
        )
        .drift(
            "mysql.grant[shop]",
            run(r"GRANT DROP ON `shop\_db`.* TO shop@localhost"),
        )
        .drift(
            "mysql.database[shop_db]",
            run("ALTER DATABASE shop_db CHARACTER SET latin1"),
        )
        .run();

    mysql("CREATE TABLE shop_db.goods (id int)");
    assert_has(
        project
            .states(whole("absent"))
            .converge("db1")
            .error("mysql.database[shop_db]"),
        &["the database has tables"],
    );
    mysql("DROP TABLE shop_db.goods");
    project.settle("db1");
    assert!(!mysql(everything).contains("shop_db") && !mysql(everything).contains("o'd"));
    project
        .states(states(
            "mysql",
            "db.server \"main\" { ensure = \"absent\" }",
        ))
        .settle("db1");
    host.sh("! pgrep mariadbd");
}
