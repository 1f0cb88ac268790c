//! `kst adopt`.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::sync::Arc;

use clap::Args;
use kst_core::{Diagnostic, HostName, counted};
use kst_world::Failure;

use super::context::Context;
use super::exit::Exit;
use super::network::Network;
use super::refusal::{self, Refusal};
use crate::adopt::{self, Draft, Kind, Options, Request, copies, text};
use crate::report::{printable, printable_line, to_stderr, to_stdout};

#[derive(Args)]
pub struct Adopt {
    /// One host: `local`, anything ssh accepts, or a host of the inventory
    #[arg(value_name = "TARGET")]
    target: String,

    /// Without it, all that sets the host apart from a fresh one
    #[arg(value_enum, value_name = "KIND")]
    kind: Option<Kind>,

    /// The paths, names or keys that the things have on the host
    #[arg(value_name = "NAME")]
    names: Vec<String>,

    #[command(flatten)]
    options: Options,
}

impl Adopt {
    fn requests(&self, kind: Kind) -> Result<Vec<Request>, Diagnostic> {
        match (kind, &self.names[..]) {
            (Kind::Hostname | Kind::Timezone, _) => Ok(vec![Request::new(kind, "")?]),
            (_, []) => Err(Diagnostic::error("a NAME must follow the kind")
                .help("to adopt the whole host, leave the kind out too")),
            (_, names) => names.iter().map(|name| Request::new(kind, name)).collect(),
        }
    }

    pub fn run(self, context: &Context) -> Result<Exit, Refusal> {
        self.options.check(self.kind)?;
        let requests = self.kind.map(|kind| self.requests(kind)).transpose()?;
        let (inventory, targets) = context.select(std::slice::from_ref(&self.target))?;
        let [host] = targets.as_slice() else {
            let error = Diagnostic::error(format!(
                "`{}` is {}",
                self.target,
                counted(targets.len(), "host")
            ));
            return Err(error
                .help("adopt from one of them; `kst hosts` lists them")
                .into());
        };
        let network = Network::new(Arc::new(inventory), &context.globals, &targets)?;
        let adopted = network.wait(async {
            let connection = network
                .connections
                .connection(host)
                .await
                .map_err(|failure| vec![failure])?;
            match &requests {
                Some(requests) => {
                    adopt::adopt(&connection, host, requests, &self.options, &context.sources).await
                }
                None => adopt::adopt_whole(&connection, host, &context.sources).await,
            }
        })?;
        let explained = |failure: &Failure| {
            Diagnostic::error(printable(&format!("{host}: {}", failure.message)))
        };
        let adopted = adopted.map_err(|failures| failures.iter().map(explained).collect());
        match adopted.and_then(|drafts| write(context, host, drafts)) {
            Ok(()) => Ok(Exit::Done),
            Err(errors) => {
                refusal::show(&errors, &context.sources);
                Ok(Exit::Failed)
            }
        }
    }
}

fn write(
    context: &Context,
    host: &HostName,
    mut drafts: Vec<Draft>,
) -> Result<(), Vec<Diagnostic>> {
    let project = context.globals.project_dir();
    let saved =
        copies::save(&mut drafts, project).map_err(|message| vec![Diagnostic::error(message)])?;
    to_stdout(&(separator().to_owned() + &text::render(&drafts, host, &context.sources)?));
    let saved = saved
        .iter()
        .map(|source| format!("saved {}", project.join(source).display()));
    let notes = drafts.iter().flat_map(|draft| {
        draft
            .notes
            .iter()
            .map(|note| format!("{}: {note}", draft.id))
    });
    saved
        .chain(notes)
        .for_each(|line| to_stderr(&printable_line(&line)));
    Ok(())
}

/// What leaves one blank line after the text of a file that standard output appends to.
fn separator() -> &'static str {
    const STDOUT: &str = "/dev/stdout";
    let ending = || {
        let length = std::fs::metadata(STDOUT)
            .ok()
            .filter(|found| found.is_file())?
            .len();
        let mut ending = [0; 2];
        File::open(STDOUT)
            .ok()?
            .read_exact_at(&mut ending, length.checked_sub(2)?)
            .ok()
            .map(|()| ending)
    };
    match ending() {
        None | Some([b'\n', b'\n']) => "",
        Some([_, b'\n']) => "\n",
        Some(_) => "\n\n",
    }
}
