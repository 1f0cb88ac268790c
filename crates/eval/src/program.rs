//! A project's files, loaded and checked once, and evaluated for any number of hosts.

use std::collections::HashMap;
use std::path::Path;
use std::sync::{Arc, Mutex};

use kst_core::catalog::Answers;
use kst_core::value::{Map, Value};
use kst_core::{Diagnostic, Facts, HostName, SourceMap, locked};
use kst_syntax::ast::Test;

use crate::fleet::Fleet;
use crate::host_data::{HostData, HostLists};
use crate::jinja::Site;
use crate::load::{Context, DefinedState, Definitions, Files, Module, ModuleId, Unsaved};
use crate::template::HostViews;
use crate::variables::VariablesRead;
use crate::walk::{self, Evaluation, Reported, Target, TestCase};

/// Loading and evaluating need a stack of 64 MiB for the deepest input that the limits allow, in a debug build.
pub struct Program {
    definitions: Definitions,
    reported: Reported,
    shared: Mutex<Option<Shared>>,
}

/// What the evaluations of a fleet's hosts have in common.
#[derive(Clone)]
struct Shared {
    lists: Arc<HostLists>,
    facts: Arc<HashMap<HostName, Facts>>,
    views: Arc<HostViews>,
    site: Arc<Site>,
}

impl Program {
    /// Parses the entry file and its imports, and checks all that needs no host.
    ///
    /// A program with mistakes can still be evaluated, which finds the mistakes that are independent of them.
    pub fn load(entry: &Path, context: Context) -> (Self, Vec<Diagnostic>) {
        Self::load_with(entry, context, &Unsaved::new())
    }

    pub fn load_with(entry: &Path, context: Context, unsaved: &Unsaved) -> (Self, Vec<Diagnostic>) {
        let (definitions, mut diagnostics) = Definitions::load(entry, Files::new(context, unsaved));
        let reported = walk::check(&definitions, &mut diagnostics);
        (
            Self {
                definitions,
                reported,
                shared: Mutex::default(),
            },
            diagnostics,
        )
    }

    /// Until this is called, `secret_from` runs nothing and its value is unknown.
    pub fn allow_commands(&self) {
        self.definitions.files.secret_commands.allow();
    }

    pub fn sources(&self) -> &SourceMap {
        &self.definitions.files.context.sources
    }

    /// The entry file first. Empty if it could not be read.
    pub fn modules(&self) -> &[Module] {
        &self.definitions.modules
    }

    /// The modules whose names an import of this one offers: itself, and for an index those that it imports.
    pub fn offered_by(&self, id: ModuleId) -> impl Iterator<Item = (ModuleId, &Module)> {
        self.definitions.offered_by(id)
    }

    /// The state whose uses have this kind in their ids.
    pub fn state(&self, kind: &str) -> Option<&DefinedState> {
        self.definitions.state(kind)
    }

    /// With no probe answered, and outside any test.
    pub fn evaluate(
        &self,
        host: &HostName,
        fleet: &Arc<dyn Fleet>,
        facts: &Arc<HashMap<HostName, Facts>>,
    ) -> Evaluation {
        self.evaluate_with(host, fleet, facts, &Arc::default(), None)
    }

    pub fn evaluate_with(
        &self,
        host: &HostName,
        fleet: &Arc<dyn Fleet>,
        facts: &Arc<HashMap<HostName, Facts>>,
        answers: &Arc<Answers>,
        test: Option<&TestCase>,
    ) -> Evaluation {
        let Shared {
            lists, views, site, ..
        } = self.shared(fleet, facts);
        let data = HostData::new(host, &lists, facts);
        walk::evaluate(
            &self.definitions,
            &self.reported,
            Target {
                data,
                views: &views,
                site: &site,
                answers,
                test,
            },
        )
    }

    /// What a test of the entry file is given, as a map. `host` and `fleet` stand in while that is worked out.
    pub fn given(
        &self,
        test: &Test,
        host: &HostName,
        fleet: &Arc<dyn Fleet>,
    ) -> Result<Value, Vec<Diagnostic>> {
        let Some(expr) = test.body.part("given") else {
            return Ok(Map::new().into());
        };
        let Shared {
            lists,
            views,
            facts,
            site,
        } = self.shared(fleet, &Arc::default());
        let data = HostData::new(host, &lists, &facts);
        walk::given_value(
            &self.definitions,
            Target {
                data,
                views: &views,
                site: &site,
                answers: &Arc::default(),
                test: None,
            },
            expr,
        )
    }

    /// To be asked after the hosts were evaluated: a template whose path is computed is loaded only then, and only if
    /// the facts that the states read were known.
    pub fn variables_read(&self, facts_were_known: bool) -> VariablesRead {
        VariablesRead::of(&self.definitions, facts_were_known)
    }

    fn shared(&self, fleet: &Arc<dyn Fleet>, facts: &Arc<HashMap<HostName, Facts>>) -> Shared {
        let mut kept = locked(&self.shared);
        let lists = match &*kept {
            Some(shared) if Arc::ptr_eq(&shared.lists.fleet, fleet) => {
                if Arc::ptr_eq(&shared.facts, facts) {
                    return shared.clone();
                }
                shared.lists.clone()
            }
            _ => Arc::new(HostLists::new(fleet.clone())),
        };
        kept.insert(Shared {
            lists,
            facts: facts.clone(),
            views: Arc::default(),
            site: Site::new(
                self.definitions.files.jinja.clone(),
                fleet.clone(),
                facts.clone(),
                Arc::default(),
            ),
        })
        .clone()
    }
}
