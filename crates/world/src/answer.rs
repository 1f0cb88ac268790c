//! Questions that no resource of a run asks.

use std::cell::RefCell;
use std::ops::ControlFlow;

use super::{
    Failure, Fetched, Halt, HostConnection, Needs, Neighbours, NoNeighbours, Purpose, View, World,
};

impl World {
    /// Fetches what a question asks for until it has its answer.
    pub async fn answer<T>(
        &mut self,
        connection: &HostConnection,
        question: impl Fn(&View) -> Result<T, Halt>,
    ) -> Result<T, Failure> {
        self.answer_with(connection, &NoNeighbours, question).await
    }

    pub async fn answer_with<T>(
        &mut self,
        connection: &HostConnection,
        neighbours: &impl Neighbours,
        question: impl Fn(&View) -> Result<T, Halt>,
    ) -> Result<T, Failure> {
        let attempt = |world: &Self| {
            let needs = RefCell::<Needs>::default();
            let answer = question(&View::new(world, &needs, neighbours, None, Purpose::Look));
            let needs = needs.into_inner();
            match answer {
                Err(Halt::Need) if !needs.is_empty() => ControlFlow::Continue((needs, None)),
                answer => ControlFlow::Break(answer.map_err(Halt::into_failure)),
            }
        };
        self.fetch_until(connection, attempt).await?
    }

    /// Asks one question about each item, so that they share their round trips. Fails only if the link is lost.
    pub async fn answer_each<I, T>(
        &mut self,
        connection: &HostConnection,
        neighbours: &impl Neighbours,
        items: &[I],
        ask: impl Fn(&View, &I) -> Result<T, Halt>,
    ) -> Fetched<T> {
        let mut answers: Vec<Result<T, Halt>> = items.iter().map(|_| Err(Halt::Need)).collect();
        let is_open = |answer: &Result<T, Halt>| matches!(answer, Err(Halt::Need));
        let attempt = |world: &Self| {
            let needs = RefCell::<Needs>::default();
            for (answer, item) in answers.iter_mut().zip(items) {
                if is_open(answer) {
                    *answer = ask(
                        &View::new(world, &needs, neighbours, None, Purpose::Look),
                        item,
                    );
                }
            }
            let needs = needs.into_inner();
            if needs.is_empty() || !answers.iter().any(is_open) {
                return ControlFlow::Break(());
            }
            ControlFlow::Continue((needs, None))
        };
        self.fetch_until(connection, attempt).await?;
        Ok(answers
            .into_iter()
            .map(|answer| answer.map_err(Halt::into_failure))
            .collect())
    }
}
