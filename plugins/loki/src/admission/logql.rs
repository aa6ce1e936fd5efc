//! Scans a LogQL query for its shape and its stream selectors. The rest is left to Loki's ruler.

/// The matchers between one pair of braces.
pub struct Selector<'a>(Vec<Token<'a>>);

impl<'a> Selector<'a> {
    /// The values that `label` is matched to with `=`.
    pub fn equals(&self, label: &str) -> impl Iterator<Item = &'a str> {
        self.0.split(|token| *token == Token::Sign(',')).filter_map(move |matcher| match *matcher {
            [Token::Word(name), Token::Sign('='), Token::Text(value)] if name == label => {
                Some(value)
            }
            _ => None,
        })
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Token<'a> {
    Word(&'a str),
    /// What is between a string's quotes, with its escapes as written.
    Text(&'a str),
    Sign(char),
}

/// The selectors of a query that gives numbers, or what is wrong with it.
pub fn metric_query(query: &str) -> Result<Vec<Selector<'_>>, String> {
    let tokens = tokens(query)?;
    let (mut open, mut selectors) = (Vec::new(), Vec::new());
    for (index, token) in tokens.iter().enumerate() {
        match *token {
            Token::Sign(sign @ ('(' | '[' | '{')) => open.push((sign, index)),
            Token::Sign(sign @ (')' | ']' | '}')) => match (open.pop(), sign) {
                (Some(('{', start)), '}') => {
                    selectors.push(Selector(tokens[start + 1..index].to_vec()))
                }
                (Some(('(', _)), ')') | (Some(('[', _)), ']') => {}
                _ => return Err(format!("a {sign:?} closes nothing; check the brackets")),
            },
            _ => {}
        }
    }
    if let Some((sign, _)) = open.pop() {
        return Err(format!("a {sign:?} is never closed; check the brackets"));
    }
    match tokens.iter().find(|token| **token != Token::Sign('(')) {
        None | Some(Token::Sign('{' | ')') | Token::Text(_)) => {
            Err("is not a metric query; use a function such as rate or count_over_time".into())
        }
        Some(_) => Ok(selectors),
    }
}

fn tokens(query: &str) -> Result<Vec<Token<'_>>, String> {
    let is_word = |c: char| c.is_alphanumeric() || c == '_';
    let (mut tokens, mut rest) = (Vec::new(), query.trim_start());
    while let Some(first) = rest.chars().next() {
        let tail = &rest[first.len_utf8()..];
        rest = match first {
            '#' => after(tail, "\n"),
            '/' if tail.starts_with('/') => after(tail, "\n"),
            '/' if tail.starts_with('*') => after(&tail[1..], "*/"),
            '"' | '`' => {
                let end =
                    closing(tail, first).ok_or("a string is never closed; check the quotes")?;
                tokens.push(Token::Text(&tail[..end]));
                &tail[end + 1..]
            }
            _ if is_word(first) => {
                let (word, tail) = rest.split_at(rest.find(|c| !is_word(c)).unwrap_or(rest.len()));
                tokens.push(Token::Word(word));
                tail
            }
            _ => {
                tokens.push(Token::Sign(first));
                tail
            }
        }
        .trim_start();
    }
    Ok(tokens)
}

/// What follows a comment.
fn after<'a>(text: &'a str, end: &str) -> &'a str {
    text.split_once(end).map_or("", |(_, rest)| rest)
}

/// Only double quotes know escapes.
fn closing(text: &str, quote: char) -> Option<usize> {
    let mut escaped = false;
    text.find(|c| {
        let closes = c == quote && !escaped;
        escaped = quote == '"' && c == '\\' && !escaped;
        closes
    })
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
    fn refuses_what_is_no_metric_query() {
        for (query, fault) in [
            ("", "not a metric query"),
            (r#" ({app="a"} |= "x")"#, "not a metric query"),
            (r#"rate({app="a}[1m])"#, "string is never closed"),
            (r#"sum(rate({app="a"}[1m])"#, "'(' is never closed"),
            (r#"rate({app="a"}[1m)]"#, "')' closes nothing"),
        ] {
            assert!(metric_query(query).is_err_and(|error| error.contains(fault)), "{query}");
        }
    }
}
