//! The Go templates in an alert's labels and annotations.

use super::{MAX_DEPTH, excerpt, is_word, quoted, span};

/// Go's own, then those that Prometheus adds.
const FUNCTIONS: &str = "and call eq ge gt html index js le len lt ne not or print printf println \
    slice urlquery args externalURL first graphLink humanize humanize1024 humanizeDuration \
    humanizePercentage humanizeTimestamp label match now parseDuration pathPrefix query \
    reReplaceAll safeHtml sortByLabel stripDomain stripPort strvalue tableLink title toDuration \
    toLower toTime toUpper urlQueryEscape value";

/// The variables that Loki defines when it loads a rule.
const VARIABLES: [&str; 4] = ["$", "$labels", "$externalLabels", "$value"];

const SPACE: [char; 4] = [' ', '\t', '\r', '\n'];

pub fn check(text: &str) -> Result<(), String> {
    let mut reader =
        Reader { rest: text, variables: VARIABLES.into(), open: Vec::new(), defined: Vec::new() };
    reader.template().map_err(|problem| format!("is no valid template: {problem}"))
}

/// A block that waits for its `end`.
struct Block<'a> {
    keyword: &'a str,
    has_else: bool,
    /// The variables that will be known again after it.
    outer: Vec<&'a str>,
}

struct Reader<'a> {
    rest: &'a str,
    variables: Vec<&'a str>,
    open: Vec<Block<'a>>,
    /// The names of the templates that it defines.
    defined: Vec<String>,
}

impl<'a> Reader<'a> {
    fn template(&mut self) -> Result<(), String> {
        while let Some((_, action)) = self.rest.split_once("{{") {
            let trimmed = action.strip_prefix('-').and_then(|rest| rest.strip_prefix(SPACE));
            self.rest = trimmed.unwrap_or(action);
            if self.skip("/*") {
                self.rest = self.rest.split_once("*/").ok_or("a comment is never closed")?.1;
            } else {
                self.action()?;
                self.spaces();
            }
            self.rest = self.after_end().ok_or_else(|| self.unexpected("}}"))?;
        }
        match self.open.last() {
            Some(block) => Err(format!("{} has no {{{{ end }}}}; add one", block.keyword)),
            None => Ok(()),
        }
    }

    fn action(&mut self) -> Result<(), String> {
        self.spaces();
        let start = self.rest;
        match self.word() {
            keyword @ ("if" | "with" | "range") => {
                self.enter(keyword)?;
                self.pipeline(keyword == "range", 0)
            }
            "else" => self.otherwise(),
            "end" => {
                self.variables = self.open.pop().ok_or("an end closes nothing; remove it")?.outer;
                Ok(())
            }
            keyword @ ("break" | "continue") => {
                let mut blocks = self.open.iter().rev().take_while(|it| it.keyword != "block");
                let loops = blocks.any(|it| it.keyword == "range" && !it.has_else);
                loops.then_some(()).ok_or(format!("{keyword} is outside a range; remove it"))
            }
            "template" => {
                self.name()?;
                if self.after_end().is_some() { Ok(()) } else { self.pipeline(false, 0) }
            }
            keyword @ ("define" | "block") => self.definition(keyword),
            _ => {
                self.rest = start;
                self.pipeline(false, 0)
            }
        }
    }

    fn enter(&mut self, keyword: &'a str) -> Result<(), String> {
        self.open.push(Block { keyword, has_else: false, outer: self.variables.clone() });
        if self.open.len() > MAX_DEPTH { Err("it is nested too deep".into()) } else { Ok(()) }
    }

    fn otherwise(&mut self) -> Result<(), String> {
        self.spaces();
        let chained = self.word();
        let block = self.open.last_mut().filter(|it| {
            ["if", "with", "range"].contains(&it.keyword)
                && !it.has_else
                && (chained.is_empty() || (chained == it.keyword && chained != "range"))
        });
        block.ok_or("an else fits no if, with or range; check the blocks")?.has_else =
            chained.is_empty();
        if chained.is_empty() { Ok(()) } else { self.pipeline(false, 0) }
    }

    /// A named template sees none of the variables around it.
    fn definition(&mut self, keyword: &'a str) -> Result<(), String> {
        let name = self.name()?;
        if self.defined.contains(&name) || name.starts_with("__alert_") {
            return Err(format!("{name:?} is defined twice; rename one"));
        }
        self.defined.push(name);
        if keyword == "block" {
            self.pipeline(false, 0)?;
        } else if !self.open.is_empty() {
            return Err("a define is inside a block; move it out".into());
        }
        self.enter(keyword)?;
        self.variables = vec!["$"];
        Ok(())
    }

    fn name(&mut self) -> Result<String, String> {
        self.spaces();
        if !self.rest.starts_with(['"', '`']) {
            return Err(self.unexpected("a name in quotes"));
        }
        let name;
        (name, self.rest) = quoted::read(self.rest)?;
        self.spaces();
        Ok(name)
    }

    /// Only a range `may_pair` two variables.
    fn pipeline(&mut self, may_pair: bool, depth: usize) -> Result<(), String> {
        self.declarations(may_pair);
        self.command(depth)?;
        while self.skip("|") {
            self.spaces();
            if self.after_end().is_none() && !self.command(depth)? {
                return Err("a | leads to a constant; put a function after it".into());
            }
        }
        Ok(())
    }

    fn declarations(&mut self, may_pair: bool) {
        self.spaces();
        let start = self.rest;
        let first = self.variable();
        self.spaces();
        let second = (may_pair && self.skip(",")).then(|| {
            self.spaces();
            self.variable()
        });
        self.spaces();
        if first.is_some() && second != Some(None) && (self.skip(":=") || self.skip("=")) {
            self.variables.extend([first, second.flatten()].into_iter().flatten());
        } else {
            self.rest = start;
        }
    }

    /// Returns whether it can be called, as all but the first of a pipeline must.
    fn command(&mut self, depth: usize) -> Result<bool, String> {
        self.spaces();
        let callable = self.operand(depth)?;
        loop {
            let spaced = self.spaces();
            if self.rest.starts_with(['|', ')']) || self.after_end().is_some() {
                return Ok(callable);
            }
            if !spaced || self.rest.is_empty() {
                return Err(self.unexpected("}}"));
            }
            self.operand(depth)?;
        }
    }

    fn operand(&mut self, depth: usize) -> Result<bool, String> {
        if self.rest.starts_with(['"', '`']) {
            self.rest = quoted::read(self.rest)?.1;
            return Ok(false);
        }
        if self.constant() {
            return Ok(false);
        }
        if let Some(variable) = self.variable() {
            if !self.variables.contains(&variable) {
                let known = VARIABLES[1..].join(", ");
                return Err(format!("{variable} is not defined; Loki has {known}"));
            }
        } else if self.skip("(") {
            if depth > MAX_DEPTH {
                return Err("it is nested too deep".into());
            }
            self.pipeline(false, depth + 1)?;
            if !self.skip(")") {
                return Err(self.unexpected(")"));
            }
        } else if !self.rest.starts_with('.') {
            match self.word() {
                "" => return Err(self.unexpected("a value")),
                "true" | "false" | "nil" => return Ok(false),
                name if FUNCTIONS.split(' ').any(|known| known == name) => {}
                name => return Err(format!("Loki has no function {:?}", excerpt(name))),
            }
        }
        while self.skip(".") {
            if self.rest.starts_with(|c: char| c.is_ascii_digit()) || self.word().is_empty() {
                return Err(self.unexpected("the name of a field"));
            }
        }
        Ok(true)
    }

    /// Skips a number, a character in single quotes, or a dot that stands alone.
    fn constant(&mut self) -> bool {
        let (text, rest) = span(self.rest, |c| is_word(c) || "+-.'".contains(c));
        let digits = text.strip_prefix(['+', '-']).unwrap_or(text);
        let is_number = match digits.contains(['.', 'e', 'E']) {
            true => !digits.starts_with(['+', '-']) && text.parse().is_ok_and(f64::is_finite),
            false => {
                text.parse::<i64>().is_ok()
                    && !(digits.starts_with('0') && text.contains(['8', '9']))
            }
        };
        let is_character = matches!(text.as_bytes(), [b'\'', inner, b'\''] if *inner != b'\'');
        let fits = text == "." || is_number || is_character;
        self.rest = if fits { rest } else { self.rest };
        fits
    }

    fn variable(&mut self) -> Option<&'a str> {
        let start = self.rest;
        (!start.starts_with("$=") && self.skip("$")).then(|| &start[..=self.word().len()])
    }

    /// What follows the end of the action, if that comes next.
    fn after_end(&self) -> Option<&'a str> {
        let trimmed = self.rest.strip_prefix(SPACE).and_then(|rest| rest.strip_prefix('-'));
        trimmed.unwrap_or(self.rest).strip_prefix("}}")
    }

    /// Leaves the space that belongs to ` -}}`.
    fn spaces(&mut self) -> bool {
        let start = self.rest.len();
        while self.rest.starts_with(SPACE) && self.after_end().is_none() {
            self.rest = &self.rest[1..];
        }
        self.rest.len() < start
    }

    /// Empty unless it is set off from what follows, as `if$a` and `$a=1` are not.
    fn word(&mut self) -> &'a str {
        let (word, rest) = span(self.rest, is_word);
        if rest.starts_with(|c| !SPACE.contains(&c) && !".,|:()}".contains(c)) {
            return "";
        }
        self.rest = rest;
        word
    }

    fn skip(&mut self, prefix: &str) -> bool {
        self.rest.strip_prefix(prefix).map(|rest| self.rest = rest).is_some()
    }

    fn unexpected(&self, wanted: &str) -> String {
        match self.rest {
            "" => format!("it ends too soon; add {wanted}"),
            rest => format!("expected {wanted} at {:?}", excerpt(rest)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn takes_what_loki_loads() {
        for text in [
            "plain, with { and }} and ${HOME}",
            "{{ $labels.pod }} is at {{ $value | humanize | printf \"%s }}\" }}",
            "{{- .Labels.app -}} {{/* a note */}} {{ index $labels `a-b` }}",
            "{{ if gt $value 1.5e3 }}a{{ else if (eq $value -1) }}b{{ else }}c{{ end }}",
            "{{ range $k, $v := $labels }}{{ if eq $k \"x\" }}{{ break }}{{ end }}{{ $v }}{{ end }}",
            "{{ with $x := query \"up\" }}{{ (first $x).Value }}{{ . }}{{ end }}",
            "{{ define \"t\" }}{{ .arg0 }}{{ end }}{{ template \"t\" (args 1) }}",
        ] {
            assert_eq!(check(text), Ok(()), "{text}");
        }
    }

    #[test]
    fn refuses_what_stops_the_ruler() {
        for (text, fault) in [
            ("{{ $labels.pod }", "expected a value"),
            ("{{ $labels.pod", "ends too soon"),
            ("{{ $label.pod }}", "$label is not defined"),
            ("{{ $externalURL }}", "is not defined"),
            ("{{ $labels.k8s-app }}", "the name of a field"),
            ("{{ $value | upper }}", "no function \"upper\""),
            ("{{ $value | 2 }}", "leads to a constant"),
            ("{{ if $value }}a", "has no {{ end }}"),
            ("{{ range $k := $labels }}{{ end }}{{ $k }}", "$k is not defined"),
            ("{{ if$value }}{{ end }}", "expected a value"),
            ("{{ else }}", "fits no if"),
            ("{{ printf \"a }}", "never closed"),
            ("{{}}", "expected a value"),
        ] {
            let error = check(text).unwrap_err();
            assert!(error.contains(fault), "{text}: {error}");
        }
    }
}
