//! The errors for names that mean nothing, each with its likeliest fix.

use kst_core::value::Value;
use kst_core::{Diagnostic, Span};
use kst_syntax::ast::Name;

use super::context::EvalContext;
use super::reporter::placeholder;
use crate::host_data::{BUILTINS, is_builtin};
use crate::load::{DefinedState, Import, ModuleId, TYPE_NAMES};
use crate::place::standard_modules;
use crate::{functions, hints};

pub fn name(cx: &mut EvalContext, name: &str, span: Span) -> Value {
    let scope = &cx.scope;
    if cx.reporter.earlier.errors.contains(&span) || scope.may_be_unloaded(name) {
        return placeholder();
    }
    let error = Diagnostic::error(format!("unknown name `{name}`")).label(span, "not defined here");
    let error = if let Some(defined) = scope
        .usage
        .as_ref()
        .and_then(|usage| usage.latest_local(name))
        && defined.file == span.file
    {
        error
            .label(defined, "this one ends with its block")
            .help(format!("to choose a value, write `let {name} = if … {{ a }} else {{ b }}` outside the block"))
    } else if let Some(hint) = hints::name(name) {
        error.help(hint)
    } else if scope.import_named(name).is_some() {
        error.help(format!(
            "`{name}` is an import: name something in it, as in `{name}.x`"
        ))
    } else if scope.is_kind(name) {
        error.help(format!(
            "a reference is written `{name}[\"name\"]`; text goes in quotes"
        ))
    } else if let Some(function) = functions::named(name) {
        error.help(format!(
            "it is a function: call it as `{}`",
            function.signature()
        ))
    } else if name.len() > 1
        && !name.contains(char::is_lowercase)
        && !scope.is_bound(&name.to_lowercase())
    {
        error.help(format!(
            "to leave it for a shell, write `\\${{{name}}}`; `env(\"{name}\")` is the controller's"
        ))
    } else {
        // The built-in names are so short that many words are two typos away from one.
        let builtins = BUILTINS.map(|(builtin, _)| builtin).into_iter();
        let builtins = builtins.filter(|builtin| strsim::osa_distance(builtin, name) == 1);
        let globals = scope.module().globals.keys().map(|key| &**key);
        let known = scope.frame.names().chain(globals).chain(builtins);
        error
            .help(format!(
                "text goes in quotes, \"{name}\"; inventory data is `vars.{name}`"
            ))
            .suggest(name, known)
    };
    cx.reporter.report(error)
}

pub fn imported_name(cx: &mut EvalContext, import: &Import, name: &Name) -> Value {
    let Some(id) = import.module else {
        return placeholder();
    };
    let path = cx.definitions.modules[id].source.path.display();
    let error = Diagnostic::error(format!(
        "`{}` has no binding `{}`",
        import.qualifier(),
        name.text
    ))
    .label(name.span, format!("not defined in {path}"));
    let states = || cx.definitions.names_offered_by(id, |module| &module.states);
    let bindings = cx
        .definitions
        .names_offered_by(id, |module| &module.globals);
    let error = if states().any(|state| *state == *name.text) {
        error.help(format!(
            "it is a state: refer to one use of it, as in `{}[\"name\"]`",
            name.text
        ))
    } else {
        error.suggest(&name.text, bindings.chain(states()))
    };
    cx.reporter.report(error)
}

pub fn imported_state(cx: &mut EvalContext, import: &Import, name: &Name) {
    let Some(id) = import.module else { return };
    let path = cx.definitions.modules[id].source.path.display();
    let known: Vec<_> = cx
        .definitions
        .names_offered_by(id, |module| &module.states)
        .collect();
    let error = Diagnostic::error(format!(
        "`{}` has no state `{}`",
        import.qualifier(),
        name.text
    ))
    .label(name.span, format!("not defined in {path}"))
    .help(format!("its states are: {}", known.join(", ")));
    cx.reporter.report(error.suggest(&name.text, known));
}

pub fn import(cx: &mut EvalContext, qualifier: &Name) {
    let name = &*qualifier.text;
    if cx.scope.may_be_unloaded(name) {
        return;
    }
    let error =
        Diagnostic::error(format!("nothing is imported as `{name}`")).label(qualifier.span, "here");
    let standard = standard_modules().find(|module| module.strip_prefix("std/") == Some(name));
    cx.reporter.report(match (standard, hints::kind(name)) {
        (Some(module), _) => error.help(format!("add `import \"{module}\" as {name}`")),
        _ if cx.scope.is_kind(name) => {
            error.help(format!("a kind is one word: `{name} \"name\" {{ … }}`"))
        }
        (_, Some(hint)) => error.help(hint),
        _ => error
            .help(format!("add `import \"{name}.kst\" as {name}`"))
            .suggest(
                name,
                cx.scope.module().imports.iter().map(Import::qualifier),
            ),
    });
}

pub fn kind(cx: &mut EvalContext, name: &str, span: Span) {
    if cx.scope.may_be_unloaded(name) || cx.reporter.earlier.errors.contains(&span) {
        return;
    }
    let error = Diagnostic::error(format!("unknown kind `{name}`"))
        .label(span, "neither built in nor a state");
    let mut imports = cx.scope.module().imports.iter();
    let error = if let Some(import) =
        imports.find(|import| cx.scope.offered::<DefinedState>(import, name).is_some())
    {
        cx.scope.note_use(import.path.span);
        error.help(format!("write `{}.{name}`", import.qualifier()))
    } else if let Some(hint) = hints::kind(name) {
        error.help(hint)
    } else if name == "test" {
        error.help("a test holds resources and assertions, and its data is in `given { … }`")
    } else {
        let modules = cx
            .scope
            .open_imports()
            .filter_map(|import| import.module)
            .chain([cx.scope.frame.module]);
        let states =
            modules.flat_map(|id| cx.definitions.names_offered_by(id, |module| &module.states));
        let built_in = cx
            .definitions
            .schemas()
            .keys()
            .copied()
            .chain(crate::prelude());
        let known = built_in.map(|name| -> &str { name }).chain(states);
        error.help("`kst doc` lists the kinds").suggest(name, known)
    };
    cx.reporter.report(error);
}

pub fn function(cx: &mut EvalContext, name: &Name) -> Value {
    let word = &*name.text;
    if cx.scope.may_be_unloaded(word) {
        return placeholder();
    }
    let own = cx.scope.module().functions.keys().map(|name| &**name);
    let error =
        Diagnostic::error(format!("unknown function `{word}`")).label(name.span, "not a function");
    cx.reporter.report(
        match (
            hints::function(word).and_then(functions::named),
            hints::not_a_function(word),
        ) {
            (Some(function), _) if word == "file" => error.help(format!(
                "a reference is `file[\"…\"]`; a file's text is `{}`",
                function.signature()
            )),
            (Some(function), _) => error.help(format!("write `{}`", function.signature())),
            (_, Some(hint)) => error.help(hint),
            _ if cx.scope.is_kind(word) => error.help(format!(
                "a reference has square brackets: `{word}[\"name\"]`"
            )),
            _ => error
                .help("`kst doc` lists the functions")
                .suggest(word, own.chain(functions::functions().map(|it| it.name))),
        },
    )
}

pub fn qualified_function(cx: &mut EvalContext, qualifier: &Name, name: &Name) {
    let (subject, word) = (&*qualifier.text, &*name.text);
    let error = match cx
        .scope
        .import_named(subject)
        .and_then(|import| import.module)
    {
        Some(id) => {
            let known = cx
                .definitions
                .names_offered_by(id, |module| &module.functions);
            let place = format!(
                "not defined in {}",
                cx.definitions.modules[id].source.path.display()
            );
            Diagnostic::error(format!("`{subject}` has no function `{word}`"))
                .label(name.span, place)
                .suggest(word, known)
        }
        None if cx.scope.is_bound(subject) || is_builtin(subject) => {
            Diagnostic::error("values have no methods")
                .label(name.span, "called as a method")
                .help(format!(
                    "the subject is the first argument: `{word}({subject}, …)`"
                ))
        }
        None => return import(cx, qualifier),
    };
    cx.reporter.report(error);
}

/// `module` is where it was looked for.
pub fn type_name(cx: &mut EvalContext, module: ModuleId, name: &Name) {
    let word = &*name.text;
    let defined = cx
        .definitions
        .names_offered_by(module, |module| &module.types);
    let error = Diagnostic::error(format!("unknown type `{word}`")).label(name.span, "not a type");
    cx.reporter.report(match hints::type_name(word) {
        Some(hint) => error.help(hint),
        None if cx.scope.is_kind(word) => {
            error.help(format!("a reference to one has the type `Ref({word})`"))
        }
        None => error
            .help(format!("the types are {}", TYPE_NAMES.join(", ")))
            .suggest(word, defined.chain(TYPE_NAMES)),
    });
}
