//! The attribute `validate`.

use kst_core::schema::Schema;
use kst_core::value::Type;
use kst_host::Command;
use kst_resource::{Attributes, Invalid};

pub fn attribute(schema: Schema) -> Schema {
    let doc = "A command that must accept new content first; `%s` is the candidate file.";
    schema.optional("validate", Type::list(Type::String), doc)
}

pub fn read(attributes: &Attributes) -> Result<Option<Command>, Invalid> {
    let Some(argv) = attributes.get::<Vec<String>>("validate")? else {
        return Ok(None);
    };
    if !argv.iter().skip(1).any(|argument| argument.contains("%s")) {
        let error = attributes.invalid("validate", "`validate` never names the candidate file");
        let help = "give the program and each argument, with `%s` for the file: `[\"visudo\", \"-cf\", \"%s\"]`";
        return Err(error.help(help).into());
    }
    Ok(Some(Command {
        timeout: attributes.timeout(),
        ..Command::new(argv)
    }))
}
