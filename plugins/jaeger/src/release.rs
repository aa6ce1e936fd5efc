//! An image, and what its name says of the Jaeger inside.

/// A container's image. Only Jaeger's own names and tags say anything about the program.
#[derive(Clone)]
pub struct Release {
    pub image: String,
    /// Whether the spec names it, and not the config or a default.
    pub is_chosen: bool,
    /// Whether it is the very release that this plugin's flags were taken from.
    pub is_known: bool,
    /// The N of 1.N.
    minor: Option<u32>,
}

impl Release {
    /// `repository` and `version` are those of the plugin's default for this container.
    pub fn new(image: String, is_chosen: bool, repository: &str, version: &str) -> Self {
        let (name, tag) = split(&image);
        let program = repository.rsplit('/').next().unwrap_or_default();
        let is_jaegers = name.ends_with(repository);
        let minor = match tag {
            // Every release that has been `latest` since is at least as new as ours.
            None | Some("latest") if is_jaegers && !image.contains('@') => minor(version),
            Some(tag) if !is_chosen || name.contains(program) => minor(tag),
            _ => None,
        };
        let is_ours = |tag| tag == version || version.strip_suffix(".0") == Some(tag);
        let is_known = (is_jaegers || !is_chosen) && tag.is_some_and(is_ours);
        Self { image, is_chosen, is_known, minor }
    }

    /// Whether it is certainly older than 1.`minor`.
    pub fn predates(&self, minor: u32) -> bool {
        self.minor.is_some_and(|own| own < minor)
    }

    /// Whether it is certainly 1.`minor` or newer. Of a user's own build neither is certain.
    pub fn is_at_least(&self, minor: u32) -> bool {
        self.minor.is_some_and(|own| own >= minor)
    }
}

/// The repository and the tag. A registry's port and a digest are no tag.
pub fn split(image: &str) -> (&str, Option<&str>) {
    let name = image.split_once('@').map_or(image, |(name, _)| name);
    match name.rsplit_once(':') {
        Some((repository, tag)) if !tag.contains('/') => (repository, Some(tag)),
        _ => (name, None),
    }
}

fn minor(tag: &str) -> Option<u32> {
    let rest = tag.strip_prefix('v').unwrap_or(tag).strip_prefix("1.")?;
    rest.split(['.', '-']).next()?.parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_jaegers_own_names_tell_the_release() {
        for (image, is_chosen, is_known, minor) in [
            ("jaegertracing/all-in-one:1.65.0", false, true, Some(65)),
            ("mirror:5000/one:1.65.0", false, true, Some(65)),
            ("quay.io/jaegertracing/all-in-one:1.65@sha256:ab", true, true, Some(65)),
            ("jaegertracing/all-in-one:1.57.0", true, false, Some(57)),
            ("jaegertracing/all-in-one", true, false, Some(65)),
            ("jaegertracing/all-in-one@sha256:ab", true, false, None),
            ("shop/all-in-one:1.65.0", true, false, Some(65)),
            ("shop/tracing:1.2.0", true, false, None),
        ] {
            let release =
                Release::new(image.into(), is_chosen, "jaegertracing/all-in-one", "1.65.0");
            assert_eq!((release.is_known, release.minor), (is_known, minor), "{image}");
        }
    }
}
