//! The writes of a certificate that someone else has yet to sign.

use kst_host::{Content, Op};
use kst_pki::{Bundle, Remainder};
use kst_world::Effects;

pub struct PendingFiles {
    /// The certificate takes the place of the content that is unknown.
    pub ops: Vec<Op>,
    /// What else its file holds.
    pub remainder: Remainder,
}

impl PendingFiles {
    pub fn filled(&self, issued: &Bundle) -> Vec<Op> {
        let mut ops = self.ops.clone();
        for op in &mut ops {
            if let Op::Write {
                content: content @ Content::Unknown,
                ..
            } = op
            {
                *content = Content::masked(self.remainder.around(issued.to_pem().as_bytes()));
            }
        }
        ops
    }

    pub fn effects(&self, effects: &mut Effects) {
        self.ops.iter().for_each(|op| effects.file(op.clone()));
    }
}
