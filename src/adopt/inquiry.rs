//! Asking a host until nothing more is needed, outside any run.

use std::cell::RefCell;

use kst_world::{Failure, Halt, HostConnection, Needs, Neighbours, Purpose, View, World};

pub struct Inquiry<'a> {
    connection: &'a HostConnection,
    world: World,
}

impl<'a> Inquiry<'a> {
    pub fn new(connection: &'a HostConnection) -> Self {
        Self {
            connection,
            world: World::new(
                connection.host.account().clone(),
                connection.state_dir.clone(),
            ),
        }
    }

    /// One answer for each question, or all the failures. The questions share their round trips.
    pub async fn settle<Q, A>(
        &mut self,
        neighbours: &dyn Neighbours,
        questions: &[Q],
        answer: impl Fn(&View, &Q) -> Result<A, Halt>,
    ) -> Result<Vec<A>, Vec<Failure>> {
        let mut answers: Vec<Result<A, Halt>> = questions.iter().map(|_| Err(Halt::Need)).collect();
        let is_open = |answer: &Result<A, Halt>| matches!(answer, Err(Halt::Need));
        loop {
            let needs = RefCell::<Needs>::default();
            let view = View::new(&self.world, &needs, neighbours, None, Purpose::Look);
            for (slot, question) in answers
                .iter_mut()
                .zip(questions)
                .filter(|(slot, _)| is_open(slot))
            {
                *slot = answer(&view, question);
            }
            let needs = needs.into_inner();
            if needs.is_empty() || !answers.iter().any(is_open) {
                break;
            }
            self.world
                .observe(needs, self.connection)
                .await
                .map_err(|lost| vec![lost])?;
        }
        let failures: Vec<_> = answers
            .iter()
            .filter_map(|answer| answer.as_ref().err())
            .map(failure)
            .collect();
        if failures.is_empty() {
            Ok(answers.into_iter().flatten().collect())
        } else {
            Err(failures)
        }
    }
}

fn failure(halt: &Halt) -> Failure {
    match halt {
        Halt::Failed(failure) => failure.clone(),
        Halt::Unknown(reason) | Halt::Waiting(reason) => Failure::new(reason),
        Halt::Need => Failure::new("the host left a question open"),
    }
}

/// Like `collect`, but goes on after a halt, so that all items state their needs in one round trip.
pub fn together<T>(results: impl IntoIterator<Item = Result<T, Halt>>) -> Result<Vec<T>, Halt> {
    Vec::from_iter(results).into_iter().collect()
}
