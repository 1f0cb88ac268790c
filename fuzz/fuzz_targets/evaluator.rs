//! Any text can be checked and evaluated: as a site, with its probes answered, and as each of its tests. The parts of
//! its kinds can be computed, and read back from a host's records.
#![no_main]

use std::sync::Arc;

use kst_core::catalog::{Answers, Catalog};
use kst_core::schema::{FieldOrigin, Role, Schema, Schemas};
use kst_core::value::{FieldRef, Type, Value};
use kst_core::{HostName, Palette, ResourceRef, render};
use kst_eval::{Context, Fleet, Package, Program, TestCase, stored};
use kst_inventory::{Inventory, Options};

/// As kst gives its evaluator.
const STACK_BYTES: usize = 128 << 20;
const ROUNDS: usize = 3;

/// Stand-ins for the built-in kinds, which would bring the agents and the network into the build.
fn schemas() -> Schemas {
    let with = |kind, attributes: &[&'static str]| {
        let add = |schema: Schema, name: &&'static str| schema.optional(name, Type::Any, "");
        attributes.iter().fold(Schema::new(kind, ""), add)
    };
    [
        with("file", &["content", "mode"]).named(Type::Path, ""),
        with("exec", &["shell", "command"]).field("stdout", Type::String, FieldOrigin::Host, ""),
        with("probe", &["path", "glob", "command"])
            .in_role(Role::Probe)
            .field_for(&["path"], "exists", Type::Bool, "")
            .field_for(&["glob"], "paths", Type::list(Type::String), "")
            .field_for(&["command"], "stdout", Type::String, ""),
        Schema::waiting(),
    ]
    .into_iter()
    .map(|schema| (schema.kind, Arc::new(schema)))
    .collect()
}

fn answers(catalog: &Catalog) -> Answers {
    let mut answers = (*catalog.answers).clone();
    for declaration in &catalog.declarations {
        for (field, value) in [
            ("exists", Value::from(true)),
            ("paths", ["/a", "/b"].into_iter().map(Value::from).collect()),
            ("stdout", "1.2\n".into()),
            ("failed", false.into()),
            ("changed", true.into()),
        ] {
            if declaration.schema.role == Role::Probe || matches!(field, "failed" | "changed") {
                let (id, host) = (declaration.id.clone(), catalog.host.clone());
                let (resource, field) = (ResourceRef { id, host }, field.into());
                answers.insert(FieldRef { resource, field }, value);
            }
        }
    }
    answers
}

fn compute_kinds(catalog: &Catalog) {
    for declaration in &catalog.declarations {
        let input = |wanted: &FieldRef| match &*wanted.field {
            "name" | "ensure" => "present".into(),
            "stdout" => r#"{"present": {"value": "a"}}"#.into(),
            name => declaration
                .attribute(name)
                .map_or(Value::Null, |it| it.value.clone()),
        };
        for part in declaration.schema.parts.iter().flat_map(|it| it.values()) {
            let computed = part.resolve(&input).is_ok();
            if let Some(record) = stored::encode(part) {
                let read = stored::decode(&record, declaration.span).unwrap();
                assert_eq!(read.resolve(&input).is_ok(), computed);
            }
        }
    }
}

fn exercise(text: &str) {
    let directory = tempfile::tempdir().unwrap();
    let entry = directory.path().join("site.kst");
    std::fs::write(&entry, text).unwrap();
    std::fs::write(directory.path().join("inventory.ini"), "[web]\na x=1\nb").unwrap();
    // As a module, it reads nothing of this machine.
    let package = Package {
        root: Some(directory.path().into()),
        ..Package::default()
    };
    let context = Context {
        sources: Arc::default(),
        schemas: Arc::new(schemas()),
        keyring: Arc::default(),
        package: Arc::new(package),
    };
    let options = Options {
        project_dir: directory.path().into(),
        ..Options::default()
    };
    let fleet: Arc<dyn Fleet> =
        Arc::new(Inventory::load(&options, &context.sources, &context.keyring).unwrap());
    let (program, mut diagnostics) = Program::load(&entry, context);

    let host = HostName::new("a");
    let mut cases = vec![None];
    for test in program
        .modules()
        .iter()
        .take(1)
        .flat_map(|it| it.tests.values())
    {
        diagnostics.extend(program.given(test, &host, &fleet).err().unwrap_or_default());
        let (test, hosts) = (test.clone(), vec![host.clone()]);
        cases.push(Some(TestCase { test, hosts }));
    }
    for case in cases {
        let mut known = Arc::default();
        for _ in 0..ROUNDS {
            let evaluation =
                program.evaluate_with(&host, &fleet, &Arc::default(), &known, case.as_ref());
            let catalog = evaluation.catalog;
            diagnostics.extend(evaluation.diagnostics);
            compute_kinds(&catalog);
            if !catalog.declarations.iter().any(|it| it.is_waiting()) {
                break;
            }
            known = Arc::new(answers(&catalog));
        }
    }
    for diagnostic in &diagnostics {
        render(diagnostic, program.sources(), Palette::Plain);
    }
}

libfuzzer_sys::fuzz_target!(|text: &str| {
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().stack_size(STACK_BYTES);
        thread.spawn_scoped(scope, || exercise(text)).unwrap();
    });
});
