//! Random valid programs, with line breaks and comments in every place that allows them.

use proptest::prelude::RngExt;
use proptest::test_runner::{RngAlgorithm, TestRng};

pub struct Generator {
    random: TestRng,
    text: String,
    comments: usize,
}

type Part = fn(&mut Generator, usize);

impl Generator {
    pub fn new(seed: u8, round: u8) -> Self {
        let mut bytes = [seed; 32];
        bytes[0] = round;
        Self {
            random: TestRng::from_seed(RngAlgorithm::ChaCha, &bytes),
            text: String::new(),
            comments: 0,
        }
    }

    pub fn below(&mut self, bound: usize) -> usize {
        self.random.random_range(0..bound)
    }

    pub fn pick<'a>(&mut self, choices: &[&'a str]) -> &'a str {
        choices[self.below(choices.len())]
    }

    pub fn program(&mut self) -> String {
        self.statements(3);
        std::mem::take(&mut self.text)
    }

    fn one_of(&mut self, choices: &[&str]) {
        let choice = self.pick(choices);
        self.text.push_str(choice);
    }

    /// Writes `template`: `_` is optional space, `~` a place for comments and line breaks, and each `@` one of `parts`.
    fn fill(&mut self, template: &str, parts: &[Part], depth: usize) {
        let mut parts = parts.iter();
        for character in template.chars() {
            match character {
                '_' => self.one_of(&["", " ", " ", "  ", "\t"]),
                '~' if self.below(5) == 0 => self.line_break(),
                '~' => self.one_of(&["", " "]),
                '@' => parts.next().unwrap()(self, depth.saturating_sub(1)),
                other => self.text.push(other),
            }
        }
    }

    fn line_break(&mut self) {
        for _ in 0..=self.below(3) / 2 {
            if self.below(2) == 0 {
                self.comments += 1;
                self.text += &format!(" # {} \"é {{", self.comments);
            }
            self.one_of(&["\n", "\n", "\n  ", "\n\n", " \n\n\n\t"]);
        }
    }

    fn choose(&mut self, forms: &[(&str, &[Part])], depth: usize) {
        let (template, parts) = forms[self.below(forms.len())];
        self.fill(template, parts, depth);
    }

    fn repeat(&mut self, item: Part, separator: fn(&mut Self), depth: usize) {
        for left in (0..self.below(4)).rev() {
            item(self, depth);
            if left > 0 || self.below(2) == 0 {
                separator(self);
            }
        }
    }

    fn comma(&mut self) {
        self.fill("~,~", &[], 0);
    }

    fn comma_or_line(&mut self) {
        if self.below(2) == 0 {
            self.fill("_,~", &[], 0)
        } else {
            self.line_break()
        }
    }

    fn statements(&mut self, depth: usize) {
        self.fill("~", &[], 0);
        self.repeat(Self::statement, Self::line_break, depth);
    }

    fn statement(&mut self, depth: usize) {
        let (value, body): (Part, Part) = (Self::line_expression, Self::statements);
        let forms: &[(&str, &[Part])] = &[
            ("let a_=~@", &[value]),
            ("output a_=~@", &[value]),
            ("type T_=~@", &[Self::ty]),
            ("assert @_,~@", &[value, value]),
            ("import 'a' as_ b", &[]),
            ("m.file @~{~@~}", &[Self::string, Self::attributes]),
            ("file a~{~@~}", &[Self::attributes]),
            ("on a~{@~}", &[body]),
            ("for k_,_v in ~@~{@~}", &[value, body]),
            (
                "if !@~{@~}~else if a~{@~}~else~{@~}",
                &[value, body, body, body],
            ),
            ("state s_(~@~)~{@~}", &[Self::parameters, body]),
        ];
        self.choose(if depth == 0 { &forms[..7] } else { forms }, depth);
    }

    fn key(&mut self, _: usize) {
        self.one_of(&["a", "longer", "in", "at", "for", "if", "type"]);
    }

    fn attributes(&mut self, depth: usize) {
        self.repeat(
            |g, depth| g.fill("@_=~@", &[Self::key, Self::line_expression], depth + 1),
            Self::comma_or_line,
            depth,
        );
    }

    fn parameters(&mut self, depth: usize) {
        let forms: Part = |g, depth| {
            g.choose(
                &[
                    ("@_:_@", &[Self::key, Self::ty]),
                    ("@:@_=~@", &[Self::key, Self::ty, Self::expression]),
                ],
                depth,
            );
        };
        self.repeat(forms, Self::comma_or_line, depth);
    }

    fn ty(&mut self, depth: usize) {
        let forms: &[(&str, &[Part])] = &[
            ("m.A?", &[]),
            ("Int(~-1~,~'a'~)", &[]),
            ("List(~@~)", &[Self::ty]),
            ("{~@~}", &[Self::parameters]),
            ("@~|~@", &[Self::ty, Self::ty]),
            ("(~@~)?", &[Self::ty]),
            ("(~@~)", &[Self::ty]),
        ];
        self.choose(if depth == 0 { &forms[..2] } else { forms }, depth);
    }

    fn operator(&mut self, _: usize) {
        self.one_of(&["+", "-", " * ", "??", "==", " in ", " at ", "&&", " ||"]);
    }

    fn line_expression(&mut self, depth: usize) {
        self.choose(
            &[
                ("@", &[Self::operand]),
                ("@_@~@", &[Self::operand, Self::operator, Self::operand]),
            ],
            depth + 1,
        );
    }

    fn expression(&mut self, depth: usize) {
        let operand: Part = Self::operand;
        let forms: &[(&str, &[Part])] = &[
            ("@", &[operand]),
            ("@", &[operand]),
            ("@~@~@", &[operand, Self::operator, operand]),
            ("a~.b[0]", &[]),
        ];
        self.choose(forms, depth + 1);
    }

    fn operand(&mut self, depth: usize) {
        let value: Part = Self::expression;
        let items: Part = |g, depth| g.repeat(Self::expression, Self::comma, depth);
        let entries: Part = |g, depth| {
            let forms: Part = |g, depth| {
                let (bare, quoted): (Part, Part) = (Self::key, Self::string);
                g.choose(
                    &[
                        ("@_=~@", &[bare, Self::expression]),
                        ("@_=~@", &[quoted, Self::expression]),
                    ],
                    depth + 1,
                );
            };
            g.repeat(forms, Self::comma_or_line, depth);
        };
        let forms: &[(&str, &[Part])] = &[
            (
                "@",
                &[|g, _| g.one_of(&["a", "type", "null", "0644", "30s", "a.b.in", "- -1"])],
            ),
            ("@", &[Self::string]),
            ("[~@~]", &[items]),
            ("f(~@~).a", &[items]),
            ("{~@~}", &[entries]),
            ("!_(~@~)", &[value]),
            ("a[~@~]", &[value]),
            ("[~@ ~for ~x ~in ~@ ~if ~@~]", &[value, value, value]),
            ("{~k_=~@ ~for k, v in @~}", &[value, value]),
            (
                "if (@)~{~@~}~else if b~{~@~}~else~{~@~}",
                &[value, value, value, value],
            ),
        ];
        self.choose(if depth == 0 { &forms[..2] } else { forms }, depth);
    }

    fn string(&mut self, depth: usize) {
        let lines: Part = |g, _| {
            for _ in 0..g.below(8) {
                g.one_of(&[
                    "\n", "\n  ", "\n    ", "\n\t", " ", "a", "# b", "${c}", "\\n", "\r\r\n",
                ]);
            }
        };
        let forms: &[(&str, &[Part])] = &[
            ("\"a # é\"", &[]),
            ("'\\'", &[]),
            ("'''@'''", &[lines]),
            ("\"\"\"@\"\"\"", &[lines]),
            ("\"\\\"${ (~@~) }\"", &[Self::expression]),
        ];
        self.choose(if depth == 0 { &forms[..4] } else { forms }, depth);
    }
}
