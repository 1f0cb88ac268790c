//! `kst doc`.

use clap::Args;
use kst_core::Diagnostic;
use kst_eval::Program;

use super::context::Context;
use super::exit::Exit;
use super::refusal::Refusal;
use crate::modules::Policy;
use crate::reference::{self, Class, Module, Topic};
use crate::report::to_stdout;

#[derive(Args)]
pub struct Doc {
    /// A kind or a state, also of the project, such as `k8s.server`, a function, a type or a keyword [default: list them all]
    name: Option<String>,

    /// Print Markdown; without a name, the whole reference
    #[arg(long)]
    markdown: bool,
}

impl Doc {
    pub fn run(self, context: &Context) -> Result<Exit, Refusal> {
        let chapters = reference::chapters();
        let Some(name) = &self.name else {
            to_stdout(&if self.markdown {
                reference::manual(&chapters)
            } else {
                reference::index(&chapters)
            });
            return Ok(Exit::Done);
        };
        let own = project_topics(context);
        let topics = || {
            chapters
                .iter()
                .flat_map(|chapter| &chapter.topics)
                .chain(&own)
        };
        // One name may be a kind and a function, and a state or a module may be named without its prefix.
        let mut found: Vec<_> = topics().filter(|topic| topic.name == *name).collect();
        if found.is_empty() {
            found.extend(
                topics().filter(|topic| topic.name.rsplit(['.', '/']).next() == Some(name)),
            );
        }
        if found.is_empty() {
            let error = Diagnostic::error(format!("`{name}` is not in the reference"))
                .help("`kst doc` lists what is");
            return Err(error
                .suggest(name, topics().map(|topic| topic.name.as_str()))
                .into());
        }
        to_stdout(
            &found
                .into_iter()
                .map(|topic| self.page(topic))
                .collect::<Vec<_>>()
                .join("\n"),
        );
        Ok(Exit::Done)
    }

    fn page(&self, topic: &Topic) -> String {
        let page = if self.markdown {
            topic.markdown() + "\n"
        } else {
            topic.plain_text()
        };
        let common = reference::common();
        if !matches!(topic.class, Class::Kind | Class::State) || topic.name == common.name {
            return page;
        }
        let names: Vec<_> = common
            .attributes
            .iter()
            .map(|attribute| attribute.name.as_str())
            .collect();
        format!(
            "{page}\nAlso {}: see `kst doc {}`.\n",
            names.join(", "),
            common.name
        )
    }
}

/// The states, kinds and functions that the project and its modules define, as far as they load.
fn project_topics(context: &Context) -> Vec<Topic> {
    let tools = context.for_loading(&kst_kinds::builtin(), Policy::Offline);
    let (Some(entry), Ok(tools)) = (context.globals.find_entry(), tools) else {
        return Vec::new();
    };
    let (program, mut topics) = (Program::load(entry, tools).0, Vec::new());
    for module in program
        .modules()
        .iter()
        .filter(|module| !module.is_standard())
    {
        for topic in Module::new(module.source.clone())
            .topic("", String::new())
            .fields
        {
            match (topic.class, module.states.get(&*topic.name)) {
                (Class::State, Some(state)) => topics.push(Topic {
                    name: state.kind.to_string(),
                    ..topic
                }),
                (Class::Function, _) => topics.push(topic),
                _ => {}
            }
        }
    }
    topics
}
