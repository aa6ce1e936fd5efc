//! LogQL: the metric queries of rules, and the stream selectors of retention.

mod logs;
mod tokens;

pub use logs::Selector;
use tokens::{Token, Tokens};

use super::{MAX_DEPTH, regex};

/// The selectors of a query that gives numbers, or what is wrong with it.
pub fn metric_query(query: &str) -> Result<Vec<Selector<'_>>, String> {
    let mut reader = Reader { tokens: Tokens::of(query)?, selectors: Vec::new(), depth: 0 };
    reader.expression()?;
    reader.tokens.expect_token(&Token::End, "an operator")?;
    Ok(reader.selectors)
}

/// Checks a stream selector that stands alone.
pub fn selector(text: &str) -> Result<(), String> {
    let mut tokens = Tokens::of(text)?;
    tokens.selector()?;
    tokens.expect_token(&Token::End, "nothing after the selector")
}

const OPERATORS: [&str; 15] =
    ["or", "and", "unless", "+", "-", "*", "/", "%", "^", "==", "!=", ">", ">=", "<", "<="];

/// What a function over a range of logs works on.
#[derive(Clone, Copy, PartialEq)]
enum Input {
    Lines,
    LinesOrValues,
    Values,
    /// It also takes `by` or `without`.
    GroupedValues,
}

enum Function {
    OverTime(Input),
    Aggregate,
    /// It keeps a number of series.
    Rank,
    Sort,
    Vector,
    LabelReplace,
}

impl Function {
    fn named(name: &str) -> Option<Self> {
        Some(match name {
            "count_over_time" | "bytes_over_time" | "bytes_rate" => Self::OverTime(Input::Lines),
            "rate" | "absent_over_time" => Self::OverTime(Input::LinesOrValues),
            "sum_over_time" | "rate_counter" => Self::OverTime(Input::Values),
            "avg_over_time" | "min_over_time" | "max_over_time" | "stddev_over_time"
            | "stdvar_over_time" | "first_over_time" | "last_over_time" | "quantile_over_time" => {
                Self::OverTime(Input::GroupedValues)
            }
            "sum" | "avg" | "min" | "max" | "count" | "stddev" | "stdvar" => Self::Aggregate,
            "topk" | "bottomk" | "approx_topk" => Self::Rank,
            "sort" | "sort_desc" => Self::Sort,
            "vector" => Self::Vector,
            "label_replace" => Self::LabelReplace,
            _ => return None,
        })
    }
}

struct Reader<'a> {
    tokens: Tokens<'a>,
    selectors: Vec<Selector<'a>>,
    depth: usize,
}

impl Reader<'_> {
    /// Returns whether it is a plain number. The operators on sets bind least, and take none.
    fn expression(&mut self) -> Result<bool, String> {
        const NUMBER_IN_SET: &str = "and, or and unless take no plain number; write vector(0)";
        let (mut is_number, mut in_set) = (self.operand()?, false);
        while let Some(operator) = self.tokens.any(&OPERATORS) {
            self.matching()?;
            if !operator.starts_with(char::is_alphabetic) {
                is_number &= self.operand()?;
            } else if is_number {
                return Err(NUMBER_IN_SET.into());
            } else {
                (is_number, in_set) = (self.operand()?, true);
            }
        }
        if is_number && in_set { Err(NUMBER_IN_SET.into()) } else { Ok(is_number) }
    }

    /// How an operator pairs the series on its two sides.
    fn matching(&mut self) -> Result<(), String> {
        self.tokens.skip("bool");
        if self.tokens.any(&["on", "ignoring"]).is_some() {
            self.labels()?;
            if self.tokens.any(&["group_left", "group_right"]).is_some() && self.tokens.is(0, "(") {
                self.labels()?;
            }
        }
        Ok(())
    }

    fn operand(&mut self) -> Result<bool, String> {
        self.nested(|reader| match reader.tokens.peek(0) {
            Token::Fixed("{") | Token::End if reader.selectors.is_empty() => {
                Err("is not a metric query; use a function such as rate or count_over_time".into())
            }
            Token::Fixed("(") => {
                reader.tokens.expect("(")?;
                let is_number = reader.expression()?;
                reader.tokens.expect(")").map(|()| is_number)
            }
            Token::Number(_) | Token::Fixed("+" | "-") => {
                reader.tokens.any(&["+", "-"]);
                reader.tokens.number().map(|_| true)
            }
            _ => reader.call().map(|()| false),
        })
    }

    fn call(&mut self) -> Result<(), String> {
        let known = self.tokens.take(|token| {
            let Token::Name(name) = token else { return None };
            let name = name.to_ascii_lowercase();
            Function::named(&name).zip(Some(name))
        });
        let (function, name) =
            known.ok_or_else(|| self.tokens.unexpected("a function of LogQL"))?;
        let takes_groups = match function {
            Function::Aggregate | Function::Rank => name != "approx_topk",
            _ => false,
        };
        let grouped = takes_groups && self.grouping()?;
        self.tokens.expect("(")?;
        match function {
            Function::OverTime(input) => return self.over_time(&name, input),
            Function::Vector => self.tokens.number().map(drop)?,
            Function::Aggregate | Function::Sort => self.expression().map(drop)?,
            Function::Rank => {
                if !self.tokens.number()?.parse().is_ok_and(|count: i64| count > 0) {
                    return Err(format!("{name} keeps a number of series; write a whole one"));
                }
                self.tokens.expect(",")?;
                self.expression()?;
            }
            Function::LabelReplace => {
                self.expression()?;
                let mut last = String::new();
                for _ in 0..4 {
                    self.tokens.expect(",")?;
                    last = self.tokens.text()?;
                }
                regex::anchored(&last)?;
            }
        }
        self.tokens.expect(")")?;
        if takes_groups && !grouped {
            self.grouping()?;
        }
        Ok(())
    }

    fn over_time(&mut self, name: &str, input: Input) -> Result<(), String> {
        if name == "quantile_over_time" {
            self.tokens.number()?;
            self.tokens.expect(",")?;
        }
        match (self.range()?, input) {
            (true, Input::Lines) => return Err(format!("{name} counts lines; remove the unwrap")),
            (false, Input::Values | Input::GroupedValues) => {
                return Err(format!("{name} needs values; add | unwrap and a label"));
            }
            _ => self.tokens.expect(")")?,
        }
        if self.grouping()? && input != Input::GroupedValues {
            return Err(format!("{name} takes no by or without; put a sum around it"));
        }
        Ok(())
    }

    /// Logs and a window, which may stand before or after the pipeline. Returns whether it unwraps.
    fn range(&mut self) -> Result<bool, String> {
        let bracketed = self.tokens.skip("(");
        if bracketed && self.tokens.is(0, "(") {
            let unwraps = self.nested(Self::range)?;
            return self.tokens.expect(")").map(|()| unwraps);
        }
        self.selectors.push(self.tokens.selector()?);
        let (staged, mut unwraps) = (self.tokens.stages()?, self.tokens.unwrapping()?);
        let closed = bracketed && self.tokens.skip(")");
        self.tokens.expect_token(&Token::Window, "a range such as [5m]")?;
        if self.tokens.skip("offset") {
            self.tokens.expect_token(&Token::Duration, "a duration")?;
        }
        if !staged && !unwraps {
            if !closed {
                self.tokens.stages()?;
            }
            unwraps = self.tokens.unwrapping()?;
        }
        if bracketed && !closed {
            self.tokens.expect(")")?;
        }
        Ok(unwraps)
    }

    /// Returns whether there was a `by` or a `without`.
    fn grouping(&mut self) -> Result<bool, String> {
        match self.tokens.any(&["by", "without"]) {
            Some(_) => self.labels().map(|()| true),
            None => Ok(false),
        }
    }

    fn labels(&mut self) -> Result<(), String> {
        self.tokens.expect("(")?;
        if !self.tokens.is(0, ")") {
            self.tokens.list(|tokens| tokens.label().map(drop))?;
        }
        self.tokens.expect(")")
    }

    fn nested(&mut self, read: fn(&mut Self) -> Result<bool, String>) -> Result<bool, String> {
        self.depth += 1;
        if self.depth > MAX_DEPTH {
            return Err("is nested too deep; split it into recording rules".into());
        }
        let result = read(self);
        self.depth -= 1;
        result
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_every_selector_outside_strings_and_comments() {
        for (query, found) in [
            (r#"rate({ns="a"} |~ "\\(" [5m])"#, vec!["a"]),
            (r#"rate({x="}", ns=`a`}[1m]) / rate({ns = "b"} |= `{ns="c"}\` [1m])"#, vec!["a", "b"]),
            ("# {ns=\"c\"} (\n(rate({ns=\"a\" /* , ns=\"c\" */}[1m])) // \"", vec!["a"]),
            (r#"rate({ns=~"a", ns!="b", xns="c"} | line_format "{{.é}}\"" [1m])"#, vec![]),
        ] {
            let selectors = metric_query(query).unwrap();
            let values: Vec<_> = selectors.iter().flat_map(|it| it.equals("ns")).collect();
            assert_eq!(values, found, "{query}");
        }
    }

    #[test]
    fn takes_each_form_of_metric_query() {
        for query in [
            r#"SUM by (a, count) (rate({a="b"}[1d] offset 1h |= "x" or "y" != ip("::1"))) > bool -1"#,
            r#"topk(3, count_over_time(({a!=""} | json x="a.b", y | x >= 1.5s or (y < 2KiB, z=~"a"))[1m]))"#,
            r#"quantile_over_time(.99, {a=~".+"} | logfmt --strict | unwrap duration(t) | e="" [1m]) by (a)"#,
            r#"bytes_rate({a="b"} | pattern "<_> <ip>" | regexp `(?P<x>\d+)` | drop a, b="c" [1m])"#,
            r#"label_replace(vector(1), "a", "$1", "b", "(.*)") / on (a) group_left (b) vector(2)"#,
            r#"absent_over_time({a="b"} | label_format a=b, c="{{.d}}" [1m]) or vector(0) * 1e-3"#,
        ] {
            assert_eq!(metric_query(query).err(), None, "{query}");
        }
    }

    #[test]
    fn refuses_what_stops_the_ruler() {
        for (query, fault) in [
            ("", "not a metric query"),
            (r#" ({app="a"} |= "x")"#, "not a metric query"),
            (r#"rate({app="a}[1m])"#, "string is never closed"),
            (r#"sum(rate({app="a"}[1m])"#, "add ')'"),
            (r#"rate({app="a"}[1.5m])"#, "is no range"),
            (r#"rate({app="a"})"#, "expected a range"),
            (r#"rate(http_requests_total[1m])"#, "expected a selector"),
            (r#"increase({app="a"}[1m])"#, "expected a function"),
            (r#"rate({app=~".*"}[1m])"#, "lack all of its labels"),
            (r#"rate({app='a'}[1m])"#, "no such sign"),
            (r#"rate({app=~"*a"}[1m])"#, "no regular expression"),
            (r#"rate({app="a"} |~ "\d" [1m])"#, "unknown escape"),
            (r#"rate({app="a"} | status > "5" [1m])"#, "expected a number"),
            (r#"rate({app="a"} | regexp "(a)" [1m])"#, "extracts no label"),
            (r#"rate({app="a"}[1m]) by (app)"#, "takes no by"),
            (r#"sum_over_time({app="a"}[1m])"#, "needs values"),
            (r#"rate({app="a"}[1m]) or 0"#, "no plain number"),
            (&"(".repeat(9000), "nested too deep"),
        ] {
            let error = metric_query(query).err().unwrap_or_default();
            assert!(error.contains(fault), "{query}: {error}");
        }
    }

    #[test]
    fn a_retention_selector_stands_alone() {
        assert_eq!(selector(r#"{app="x", env!~"dev|test"}"#), Ok(()));
        for text in ["app=x", "{app=x}", "{}", r#"{app!="x"}"#, r#"{app="x"} |= "y""#] {
            assert!(selector(text).is_err(), "{text}");
        }
    }
}
