//! What a flag's value must be for Jaeger to start with it and to do what it says.
//!
//! A value that Jaeger takes is returned as it is written, so that no Pod restarts for a spelling.

use pintle_sdk::duration::{self, SignedDuration};
use pintle_sdk::url;

use crate::options::{address, switch};

#[derive(Clone, Copy)]
pub enum Type {
    Text,
    /// The path of a file in the container.
    File,
    /// A file with one of these endings, between spaces.
    FileOf(&'static str),
    FileOrUrl,
    Switch,
    Integer,
    /// Not negative.
    Count,
    /// A whole number from the first to the second.
    Range(i64, i64),
    Number,
    /// From 0 to 1.
    Ratio,
    Duration,
    /// A duration above zero.
    Interval,
    /// One of these words, between spaces, in just this case.
    OneOf(&'static str),
    AnyCase(&'static str),
    /// Where to listen, as `HOST:PORT` or `:PORT`.
    Address,
    /// As `Address`, or the port alone.
    Port,
    /// As `Port`, or empty for no listener.
    OptionalPort,
    Url,
    Urls,
    /// Names or addresses of servers, between commas.
    Hosts,
    /// As `Hosts`, each with a port.
    Brokers,
    /// What gRPC dials, between commas.
    Targets,
    /// A list with commas.
    Commas,
    Tags,
    /// The only flag that may be repeated.
    Headers,
    BasePath,
    Route,
    TlsVersion,
    CipherSuites,
    KafkaVersion,
    Keyspace,
    IndexPrefix,
}

impl Type {
    /// The values to pass, or what is wrong and the fix.
    pub fn convert(self, values: &[String]) -> Result<Vec<String>, String> {
        use Type::*;
        match (self, values) {
            (_, [only]) if only.is_empty() && !self.takes_empty() => Ok(Vec::new()),
            (Headers, _) | (_, [_]) => values.iter().map(|text| self.convert_one(text)).collect(),
            (Urls | Hosts | Brokers | Targets | Commas | Tags | CipherSuites, _) => {
                self.convert(&[values.join(",")])
            }
            _ => Err("Jaeger would use only one item of this list; give a single value".into()),
        }
    }

    pub fn is_file(self) -> bool {
        matches!(self, Self::File | Self::FileOf(_) | Self::FileOrUrl)
    }

    /// For any other type, an empty value means that the flag is not set.
    fn takes_empty(self) -> bool {
        use Type::*;
        matches!(self, Text | Commas | Tags | OptionalPort | BasePath | IndexPrefix | FileOrUrl)
    }

    fn convert_one(self, text: &str) -> Result<String, String> {
        use Type::*;
        let kept = |is_good: bool| is_good.then(|| text.to_owned());
        let number = || text.parse::<f64>().ok().filter(|number| number.is_finite());
        let (converted, wanted) = match self {
            Text | Targets | Commas => return Ok(text.to_owned()),
            Duration | Interval => return self.duration(text),
            OneOf(words) | AnyCase(words) => return self.word(words, text),
            Url | Urls => return self.urls(text),
            File | FileOf(_) | FileOrUrl => return self.file(text),
            Range(min, max) => {
                let is_inside = |it: &String| it.parse().is_ok_and(|it| (min..=max).contains(&it));
                let fault =
                    || format!("{text:?} is not a whole number from {min} to {max}; change it");
                return whole(text).filter(is_inside).ok_or_else(fault);
            }
            Hosts => (
                kept(
                    text.split(',')
                        .map(str::trim)
                        .all(|it| !it.is_empty() && !it.contains([' ', '/'])),
                ),
                "a list such as \"one,two\"",
            ),
            Brokers => (
                kept(
                    text.split(',').all(|it| address(it.trim()).is_some_and(|it| !it.0.is_empty())),
                ),
                "a list such as \"one:9092,two:9092\"",
            ),
            Switch => (kept(switch(text).is_some()).or_else(|| answer(text)), "true or false"),
            Integer => (whole(text), "a whole number"),
            Count => (whole(text).filter(|it| !it.starts_with('-')), "a whole number from 0"),
            Number => (kept(number().is_some()), "a number"),
            Ratio => {
                (kept(number().is_some_and(|it| (0.0..=1.0).contains(&it))), "a number from 0 to 1")
            }
            Address | Port | OptionalPort => (self.listener(text), "an address such as \":8080\""),
            Tags => (
                kept(text.is_empty() || text.split(',').all(|pair| pair.contains('='))),
                "a list such as \"zone=west,team=shop\"",
            ),
            Headers => (kept(is_header(text)), "a header such as \"Name: value\""),
            BasePath => (base_path(text), "a path such as /jaeger"),
            Route => (kept(is_route(text)), "a path of its own, such as /metrics"),
            TlsVersion => (tls_version(text), "1.0, 1.1, 1.2 or 1.3"),
            CipherSuites => (
                kept(text.split(',').all(is_cipher_suite)),
                "a list of the cipher suites that Go holds secure, by their TLS_ names",
            ),
            KafkaVersion => (kafka_version(text), "a Kafka version such as 3.6.0"),
            Keyspace => (
                kept(text.chars().all(|it| it.is_ascii_alphanumeric() || it == '_')),
                "a keyspace, which has only letters, digits and underscores",
            ),
            IndexPrefix => (
                kept(is_index_prefix(text)),
                "the start of an index's name, which has no capitals, spaces or \\/*?\"<>|,#",
            ),
        };
        converted.ok_or_else(|| format!("{text:?} is not {wanted}; change or remove it"))
    }

    fn duration(self, text: &str) -> Result<String, String> {
        let time = duration::parse_with_days(text).map_err(|fault| fault.to_string())?;
        if time.is_negative() || matches!(self, Self::Interval) && time == SignedDuration::ZERO {
            return Err(format!("{text:?} is too short; give a duration above zero"));
        }
        Ok(if duration::parse(text).is_ok() { text.to_owned() } else { duration::format(time) })
    }

    fn word(self, words: &str, text: &str) -> Result<String, String> {
        let meant = if text.eq_ignore_ascii_case("warning") { "warn" } else { text };
        match words.split(' ').find(|word| word.eq_ignore_ascii_case(meant)) {
            Some(_) if matches!(self, Self::AnyCase(_)) && meant == text => Ok(text.to_owned()),
            Some(word) => Ok(word.to_owned()),
            None => Err(format!("{text:?} is unknown; use one of {}", words.replace(' ', ", "))),
        }
    }

    fn file(self, text: &str) -> Result<String, String> {
        let is_remote = matches!(self, Self::FileOrUrl) && url::Url::parse(text).is_ok();
        if !text.is_empty() && !text.starts_with('/') && !is_remote {
            return Err("give the whole path of a file under one of the volumeMounts".into());
        }
        match self {
            Self::FileOf(ends)
                if !ends.split(' ').any(|end| text.to_ascii_lowercase().ends_with(end)) =>
            {
                Err(format!(
                    "Jaeger goes by the file's ending; use one of {}",
                    ends.replace(' ', ", ")
                ))
            }
            _ => Ok(text.to_owned()),
        }
    }

    fn urls(self, text: &str) -> Result<String, String> {
        let most = if matches!(self, Self::Urls) { usize::MAX } else { 1 };
        for item in text.splitn(most, ',') {
            url::Url::parse(item.trim()).map_err(|fault| format!("a value {fault}"))?;
        }
        Ok(text.to_owned())
    }

    fn listener(self, text: &str) -> Option<String> {
        match self {
            Self::OptionalPort if text.is_empty() => Some(String::new()),
            Self::Address if !text.contains(':') => address(text).map(|_| format!(":{text}")),
            _ => address(text).map(|_| text.to_owned()),
        }
    }
}

fn answer(text: &str) -> Option<String> {
    match text.to_ascii_lowercase().as_str() {
        "true" | "yes" | "on" => Some("true".into()),
        "false" | "no" | "off" => Some("false".into()),
        _ => None,
    }
}

/// Go reads digits after a zero as octal, and takes no exponent.
fn whole(text: &str) -> Option<String> {
    const EXACT: f64 = (1_u64 << 53) as f64;
    if let Some(digits) = text.strip_prefix("0x") {
        let is_good = !digits.starts_with(['+', '-']) && i64::from_str_radix(digits, 16).is_ok();
        return is_good.then(|| text.to_owned());
    }
    let digits = text.replace('_', "");
    let rounded = || {
        let number: f64 = digits.parse().ok()?;
        (number.fract() == 0.0 && number.abs() <= EXACT).then_some(number as i64)
    };
    digits.parse().ok().or_else(rounded).map(|number| number.to_string())
}

fn is_header(text: &str) -> bool {
    let is_name = |name: &str| !name.is_empty() && name.bytes().all(|it| it.is_ascii_graphic());
    text.split_once(':').is_some_and(|(name, _)| is_name(name)) && !text.contains(['\r', '\n'])
}

/// Jaeger wants a slash at the start and none at the end, and its router reads braces as patterns.
fn base_path(text: &str) -> Option<String> {
    let is_plain = !text.contains(|it: char| it.is_whitespace() || "{}?#".contains(it));
    let path = if text.is_empty() { String::new() } else { format!("/{}", text.trim_matches('/')) };
    (is_plain && !text.contains("://")).then_some(path)
}

/// The admin server has the root and `/version` for itself.
fn is_route(text: &str) -> bool {
    text.starts_with('/') && !["/", "/version"].contains(&text) && !text.contains([' ', '{', '}'])
}

/// YAML reads 1.0 as the number 1.
fn tls_version(text: &str) -> Option<String> {
    let text = if text == "1" { "1.0" } else { text };
    ["1.0", "1.1", "1.2", "1.3"].contains(&text).then(|| text.to_owned())
}

fn is_cipher_suite(name: &str) -> bool {
    const CURRENT: &str = "AES_128_GCM_SHA256 AES_256_GCM_SHA384 CHACHA20_POLY1305_SHA256";
    const OLDER: &str = "AES_128_CBC_SHA AES_256_CBC_SHA";
    let Some(name) = name.trim().strip_prefix("TLS_") else { return false };
    let cipher = name.strip_prefix("ECDHE_ECDSA_WITH_").or(name.strip_prefix("ECDHE_RSA_WITH_"));
    let is_in = |list: &str| list.split(' ').any(|it| it == cipher.unwrap_or(name));
    is_in(CURRENT) || cipher.is_some() && is_in(OLDER)
}

/// Versions have three parts, and four before 1.0.
fn kafka_version(text: &str) -> Option<String> {
    let parts: Vec<u32> = text.split('.').map(|part| part.parse().ok()).collect::<Option<_>>()?;
    match parts[..] {
        [0, _, _, _] => Some(text.to_owned()),
        [0, ..] => None,
        [_, _, _] => Some(text.to_owned()),
        [_, _] => Some(format!("{text}.0")),
        _ => None,
    }
}

fn is_index_prefix(text: &str) -> bool {
    !text.contains(|it: char| it.is_uppercase() || " \\/*?\"<>|,#".contains(it))
}

#[cfg(test)]
mod tests {
    use super::Type::*;

    #[test]
    fn converts_what_is_plain_and_refuses_the_rest() {
        for (kind, given, passed) in [
            (Duration, "90m", Some("90m")),
            (Duration, "1d", Some("24h0m0s")),
            (Duration, "30", None),
            (Interval, "0s", None),
            (Count, "1e6", Some("1000000")),
            (Count, "-1", None),
            (Count, "1.5", None),
            (Count, "10000000000000000000", None),
            (Switch, "T", Some("T")),
            (Switch, "yes", Some("true")),
            (Ratio, "50", None),
            (Address, "8080", Some(":8080")),
            (Port, "8080", Some("8080")),
            (Port, "host:http", None),
            (Port, ":0", None),
            (BasePath, "jaeger/", Some("/jaeger")),
            (BasePath, "/", Some("/")),
            (OneOf("json console"), "JSON", Some("json")),
            (AnyCase("info warn"), "INFO", Some("INFO")),
            (AnyCase("info warn"), "Warning", Some("warn")),
            (Urls, "http://one:9200, https://two", Some("http://one:9200, https://two")),
            (Urls, "one:9200", None),
            (Tags, "a=b,c", None),
            (Range(1, 9), "10", None),
            (Brokers, "PLAINTEXT://one:9092", None),
            (File, "ca.crt", None),
            (FileOf(".js .json"), "/ui/config", None),
            (TlsVersion, "1", Some("1.0")),
            (CipherSuites, "TLS_RSA_WITH_RC4_128_SHA", None),
            (KafkaVersion, "2.8", Some("2.8.0")),
        ] {
            let converted = kind.convert(&[given.into()]).ok();
            assert_eq!(converted, passed.map(|text| vec![text.to_owned()]), "{given}");
        }
    }
}
