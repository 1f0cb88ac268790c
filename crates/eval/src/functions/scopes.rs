//! Functions for sets of variables, and for what a state has been given or has declared.

use kst_core::value::{Map, Shapes, Type};

use super::function::{ANY, Body, Call, Function, Last, Reach, Special};
use crate::compute::{Fault, Outcome};

const JINJA: (&str, Shapes) = ("jinja", Shapes::STRING);
const A_MAP: fn() -> Type = || Type::map(Type::Any);

pub(super) const ALL: &[Function] = &[
    Function::walked("jinja_value", &[JINJA, ("variables", Shapes::MAP)], ANY, Body::Special(Special::JinjaValue))
        .last(Last::Optional)
        .doc("The value of some Jinja, which is written out in single quotes. A lone `{{ … }}` keeps its type."),
    Function::walked("lazy", &[JINJA], ANY, Body::Special(Special::Lazy))
        .doc("Jinja for a map. It is evaluated whenever its key is read, with that map's keys as variables."),
    Function::new("overlay", &[("maps", Shapes::MAP.or(Shapes::LIST))], A_MAP, overlay)
        .last(Last::Repeated)
        .reach(Reach::Surface)
        .doc("One map of these maps or lists of maps. A later value replaces an earlier one whole, and no Jinja is evaluated."),
    Function::walked("defaults", &[], A_MAP, Body::Special(Special::Defaults))
        .doc("In a state: the parameters that have taken their defaults, as a map."),
    Function::walked("arguments", &[], A_MAP, Body::Special(Special::Arguments))
        .doc("In a state: the parameters that this use has given, as a map."),
    Function::walked("tagged", &[("tag", Shapes::STRING)], || Type::list(Type::Ref(None)), Body::Special(Special::Tagged))
        .doc("The resources above this point that have this among their `tags`, in the same use of a state."),
    Function::walked("todo", &[("message", Shapes::STRING)], ANY, Body::Special(Special::Todo))
        .doc("An error for each host that may come to this point, until a person has replaced it."),
];

fn overlay(call: &mut Call) -> Outcome {
    let mut whole = Map::new();
    for layer in call
        .arguments
        .iter()
        .flat_map(|it| it.as_list().unwrap_or(std::slice::from_ref(it)))
    {
        let entries = layer
            .as_map()
            .ok_or_else(|| Fault::mistyped("`overlay` takes maps", layer))?;
        call.meter.map(entries.len())?;
        whole.extend(
            entries
                .iter()
                .map(|(key, it)| (key.clone(), it.clone().with_secrecy_of(layer))),
        );
    }
    Ok(whole.into())
}
