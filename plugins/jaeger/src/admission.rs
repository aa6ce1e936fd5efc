//! Refuses at `kubectl apply` what would make an instance Failed, and warns as its Events would.

use pintle_sdk::prelude::*;

use crate::children::Children;
use crate::config::{Config, OPERATED_BY};
use crate::instance::Instance;
use crate::spec::Jaeger;
use crate::{reconcile, upgrade, warnings};

pub fn admit(
    review: &Review<Jaeger>,
    observed: &Observed,
    verdict: &mut Verdict,
) -> Result<(), Halt> {
    let config: Config = observed.config()?;
    let jaeger = &review.object;
    // Another operator runs another release, with other flags.
    if reconcile::claim(jaeger.label(OPERATED_BY), &config, observed).is_err() {
        return Ok(());
    }
    let outcome = Instance::resolve(jaeger, &config, observed).and_then(|instance| {
        Children::of(&instance, observed)?;
        warnings::all(&instance, observed)
    });
    // One that is already stored can still be labelled, handed over, upgraded and deleted.
    let is_stored = |old: &Jaeger| {
        old.spec == jaeger.spec || upgrade::patch(old).is_ok_and(|patch| !patch.is_empty())
    };
    match outcome {
        Ok(warnings) => warnings.into_iter().for_each(|(_, warning)| verdict.warn(warning)),
        Err(Halt::Invalid(fault)) if review.old.as_ref().is_some_and(is_stored) => {
            verdict.warn(fault)
        }
        Err(halt) => return Err(halt),
    }
    Ok(())
}
