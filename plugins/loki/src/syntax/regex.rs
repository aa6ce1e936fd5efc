//! Regular expressions as Go reads them. Rust's parser will not do: it refuses a literal `{` and
//! `\Q`, which log filters often hold, and accepts `a**` and `(?x)`, which stop Loki.

use super::{MAX_DEPTH, excerpt, span};

const MAX_REPEAT: u32 = 1000;
/// In instructions. It is well below the size at which Go gives up.
const MAX_SIZE: u32 = 500_000;
const UNICODE_CLASSES: &str = include_str!("unicode-classes.txt");
const ASCII_CLASSES: &str =
    "alnum alpha ascii blank cntrl digit graph lower print punct space upper word xdigit";

/// What is known of a valid expression.
pub struct Regex<'a> {
    pub matches_empty: bool,
    /// The names of its groups.
    pub names: Vec<&'a str>,
}

pub fn check(text: &str) -> Result<Regex<'_>, String> {
    let mut reader = Reader { rest: text, names: Vec::new() };
    let whole = reader.alternatives(0).and_then(|whole| match reader.rest {
        "" if whole.size > MAX_SIZE => Err("it is too large; shorten it"),
        "" => Ok(whole),
        _ => Err("a ')' closes nothing; write \\) for the character"),
    });
    match whole {
        Ok(whole) => Ok(Regex { matches_empty: whole.matches_empty, names: reader.names }),
        Err(problem) => Err(format!("{:?} is no regular expression: {problem}", excerpt(text))),
    }
}

/// Checks an expression that Loki puts in brackets, so that it must match a whole text.
pub fn anchored(text: &str) -> Result<Regex<'_>, String> {
    let regex = check(text)?;
    // A `\Q` with no `\E` would take in the closing bracket.
    check(&format!("({text})")).map(|_| regex)
}

/// An expression that matches just this text.
pub fn quote(text: &str) -> String {
    let quoted = |c: char| c.is_ascii_punctuation().then_some('\\').into_iter().chain([c]);
    text.chars().flat_map(quoted).collect()
}

#[derive(Clone, Copy)]
struct Part {
    matches_empty: bool,
    /// The most times that nested counts repeat anything in it.
    repeats: u32,
    size: u32,
}

const CHARACTER: Part = Part { matches_empty: false, repeats: 1, size: 1 };
const EMPTY: Part = Part { matches_empty: true, ..CHARACTER };
/// A Unicode class has hundreds of ranges.
const LARGE_CLASS: Part = Part { size: 100, ..CHARACTER };

impl Part {
    fn beside(self, other: Self, matches_empty: bool) -> Self {
        let size = self.size.saturating_add(other.size);
        Self { matches_empty, repeats: self.repeats.max(other.repeats), size }
    }
}

type Read<T> = Result<T, &'static str>;

struct Reader<'a> {
    rest: &'a str,
    names: Vec<&'a str>,
}

impl<'a> Reader<'a> {
    fn alternatives(&mut self, depth: usize) -> Read<Part> {
        let mut whole = self.sequence(depth)?;
        while self.skip("|") {
            let next = self.sequence(depth)?;
            whole = whole.beside(next, whole.matches_empty || next.matches_empty);
        }
        Ok(whole)
    }

    fn sequence(&mut self, depth: usize) -> Read<Part> {
        let mut whole = EMPTY;
        while !self.rest.is_empty() && !self.rest.starts_with(['|', ')']) {
            if self.count()?.is_some() {
                return Err("a *, +, ? or count repeats nothing; for any text write .*");
            }
            let atom = if self.skip(r"\Q") {
                let quoted;
                (quoted, self.rest) = self.rest.split_once(r"\E").unwrap_or((self.rest, ""));
                // A count that follows repeats only the last character.
                whole.matches_empty &= quoted.chars().nth(1).is_none();
                (!quoted.is_empty()).then_some(CHARACTER)
            } else {
                self.atom(depth)?
            };
            if let Some(atom) = atom {
                whole = self.then(whole, atom)?;
            }
        }
        Ok(whole)
    }

    /// Adds `atom` to a sequence, with any count that follows it.
    fn then(&mut self, whole: Part, mut atom: Part) -> Read<Part> {
        if let Some((least, most)) = self.count()? {
            self.skip("?");
            atom.matches_empty |= least == 0;
            atom.repeats = atom.repeats.saturating_mul(most.max(1));
            atom.size = atom.size.saturating_add(1).saturating_mul(most.max(1));
            if atom.repeats > MAX_REPEAT {
                return Err("it repeats something more than 1000 times; use * or +");
            }
        }
        Ok(whole.beside(atom, whole.matches_empty && atom.matches_empty))
    }

    /// The least repeats, and the most that are spelled out. A brace that starts no count is text.
    fn count(&mut self) -> Read<Option<(u32, u32)>> {
        for (sign, least) in [("*", 0), ("?", 0), ("+", 1)] {
            if self.skip(sign) {
                return Ok(Some((least, 1)));
            }
        }
        let Some(braced) = self.rest.strip_prefix('{') else { return Ok(None) };
        let (inside, rest) = span(braced, |c| c == ',' || c.is_ascii_digit());
        let (least, most) = inside.split_once(',').unwrap_or((inside, ""));
        let number = |text: &str| {
            let is_plain = text == "0" || (text.starts_with(|c| c != '0') && !text.contains(','));
            is_plain.then(|| text.parse().unwrap_or(u32::MAX))
        };
        let most = if most.is_empty() { least } else { most };
        let (Some(least), Some(most), Some(rest)) =
            (number(least), number(most), rest.strip_prefix('}'))
        else {
            return Ok(None);
        };
        self.rest = rest;
        if least > most {
            Err("a count runs backwards; swap its ends")
        } else {
            Ok(Some((least, most)))
        }
    }

    /// None for flags such as `(?i)`, which stand for nothing.
    fn atom(&mut self, depth: usize) -> Read<Option<Part>> {
        if ["^", "$", r"\A", r"\z", r"\B"].iter().any(|anchor| self.skip(anchor)) {
            Ok(Some(EMPTY))
        } else if self.skip(r"\b") {
            Ok(Some(CHARACTER))
        } else if self.skip("(") {
            self.group(depth)
        } else if self.skip("[") {
            self.class().map(Some)
        } else if let Some(class) = self.named_class()? {
            Ok(Some(class))
        } else {
            self.character().map(|_| Some(CHARACTER))
        }
    }

    fn group(&mut self, depth: usize) -> Read<Option<Part>> {
        if depth > MAX_DEPTH {
            return Err("its groups are nested too deep; flatten them");
        }
        const UNKNOWN: &str = "Go has no such (? group, and no lookaround; rewrite it";
        if self.skip("?P<") || self.skip("?<") {
            let name = self.take(|c| c == '_' || c.is_ascii_alphanumeric());
            if name.is_empty() || !self.skip(">") {
                return Err(UNKNOWN);
            }
            self.names.push(name);
        } else if self.skip("?") {
            let is_flag = |c| "imsU".contains(c);
            self.take(is_flag);
            if self.skip("-") && self.take(is_flag).is_empty() {
                return Err(UNKNOWN);
            }
            if self.skip(")") {
                return Ok(None);
            }
            if !self.skip(":") {
                return Err(UNKNOWN);
            }
        }
        let inner = self.alternatives(depth + 1)?;
        self.skip(")")
            .then_some(Some(inner))
            .ok_or("a '(' is never closed; write \\( for the character")
    }

    fn class(&mut self) -> Read<Part> {
        self.skip("^");
        let mut whole = CHARACTER;
        // A bracket that comes first is a member.
        loop {
            if self.rest.is_empty() {
                return Err("a '[' is never closed; write \\[ for the character");
            }
            let posix = self.rest.strip_prefix("[:").and_then(|rest| rest.split_once(":]"));
            if let Some((name, rest)) = posix {
                self.rest = rest;
                is_listed(ASCII_CLASSES, name)?;
            } else if let Some(class) = self.named_class()? {
                whole = whole.beside(class, false);
            } else {
                let low = self.character()?;
                if !self.rest.starts_with("-]") && self.skip("-") && self.character()? < low {
                    return Err("a range in [] runs backwards; put a '-' last");
                }
            }
            if self.skip("]") {
                return Ok(whole);
            }
        }
    }

    fn named_class(&mut self) -> Read<Option<Part>> {
        if [r"\d", r"\D", r"\s", r"\S", r"\w", r"\W"].iter().any(|class| self.skip(class)) {
            return Ok(Some(CHARACTER));
        }
        if !self.skip(r"\p") && !self.skip(r"\P") {
            return Ok(None);
        }
        let named = match self.rest.strip_prefix('{') {
            Some(braced) => braced.split_once('}'),
            None => self.rest.split_at_checked(1),
        };
        let name;
        (name, self.rest) = named.unwrap_or_default();
        is_listed(UNICODE_CLASSES, name).map(|()| Some(LARGE_CLASS))
    }

    /// The code of one character, written as it is or as an escape.
    fn character(&mut self) -> Read<u32> {
        const UNKNOWN: &str =
            "it has an escape that Go lacks, or ends too soon; check each \\ and [";
        let escaped = self.skip("\\");
        let mut chars = self.rest.chars();
        let first = chars.next().ok_or(UNKNOWN)?;
        let (from, tail) = (self.rest, chars.as_str());
        let hex = |(digits, rest): (&str, &'a str)| {
            let code = u32::from_str_radix(digits, 16).ok().filter(|_| !digits.starts_with('+'))?;
            (code <= char::MAX.into()).then_some((code, rest))
        };
        let read = match first {
            _ if !escaped || (first.is_ascii() && !first.is_ascii_alphanumeric()) => {
                Some((first.into(), tail))
            }
            'x' => match tail.strip_prefix('{') {
                Some(braced) => braced.split_once('}').and_then(hex),
                None => tail.split_at_checked(2).and_then(hex),
            },
            // One digit alone would refer to a group, which Go cannot do.
            '0'..='7' => {
                let length =
                    from.bytes().take(3).take_while(|it| (b'0'..=b'7').contains(it)).count();
                let code = u32::from_str_radix(&from[..length], 8).ok();
                code.filter(|_| length > 1 || first == '0').zip(Some(&from[length..]))
            }
            _ => "atnvfr".find(first).map(|index| ([7, 9, 10, 11, 12, 13][index], tail)),
        };
        let code;
        (code, self.rest) = read.ok_or(UNKNOWN)?;
        Ok(code)
    }

    fn skip(&mut self, prefix: &str) -> bool {
        self.rest.strip_prefix(prefix).map(|rest| self.rest = rest).is_some()
    }

    fn take(&mut self, fits: impl Fn(char) -> bool) -> &'a str {
        let taken;
        (taken, self.rest) = span(self.rest, fits);
        taken
    }
}

fn is_listed(classes: &str, name: &str) -> Read<()> {
    let name = name.strip_prefix('^').unwrap_or(name);
    let known = classes.split_ascii_whitespace().any(|known| known == name);
    known.then_some(()).ok_or("it names a class of characters that Go lacks; check the name")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn takes_what_go_takes_and_knows_whether_it_matches_nothing() {
        for (text, matches_empty) in [
            ("", true),
            (".*", true),
            (".+", false),
            ("a|", true),
            ("(?i)^(a|b)?$", true),
            (r#"{"level":"error"}"#, false),
            ("a{0,3}b{,2}", false),
            (r"\Qa(b\E*", false),
            (r"\Q(\E*", true),
            (r"[]a-z\d[:^space:]-]+?", false),
            (r"(?P<ip>\pL\p{Greek})\x41\x{1F600}\012\/", false),
            (r"\b", false),
        ] {
            assert_eq!(check(text).map(|it| it.matches_empty), Ok(matches_empty), "{text}");
        }
        assert!(check(&quote(r"a(b[c\d*")).is_ok());
    }

    #[test]
    fn refuses_what_go_refuses() {
        let (deep, large) = ("(".repeat(5000), "a{1000}".repeat(5000));
        for text in [
            "*.log",
            "a**",
            "a{2}{3}",
            "a{1001}",
            "(a{50}){50}",
            "a{3,1}",
            "(a",
            "a)",
            "[a",
            "[]",
            "[z-a]",
            r"[a-\d]",
            "(?=a)",
            "(?<!a)b",
            "(?x)a",
            r"(a)\1",
            r"\h",
            r"\p{Klingon}",
            "[[:wide:]]",
            "a\\",
            &deep,
            &large,
        ] {
            assert!(check(text).is_err(), "{}", excerpt(text));
        }
    }
}
