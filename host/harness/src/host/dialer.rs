//! Answers a plugin's requests as the case says. Nothing is ever dialled.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use pintle_cluster::remote::Outbound;
use pintle_cluster::tasks::lock;
use pintle_engine::Dialer;
use pintle_model::contract::Reply;
use pintle_model::key::Key;
use serde_json::Value;

use super::journal::{Disturbance, INJECTED, Journal, WriteOutcome};
use crate::name::Id;
use crate::roll;

/// For the journal's current process.
pub fn dialer(journal: &Arc<Mutex<Journal>>) -> Dialer {
    let (journal, process) = (journal.clone(), lock(journal).process);
    Arc::new(move |outbound, effect| {
        let (journal, outbound, effect) = (journal.clone(), outbound.clone(), effect.cloned());
        Box::pin(async move {
            let disturbance = lock(&journal).disturbance;
            if let Disturbance::Delay(seed) = disturbance {
                tokio::time::sleep(Duration::from_millis(roll((seed, spell(&outbound))) % 4000))
                    .await;
            }
            let reply = {
                let mut journal = lock(&journal);
                let reply = journal
                    .is_alive(process)
                    .then(|| answer(&mut journal, &outbound, effect.as_ref()));
                reply.filter(|_| journal.is_alive(process))
            };
            match reply {
                Some(reply) => reply,
                None => std::future::pending().await,
            }
        })
    })
}

fn answer(journal: &mut Journal, outbound: &Outbound, effect: Option<&Key>) -> Reply {
    let outcome = if effect.is_some() { journal.next_outcome() } else { WriteOutcome::Succeeds };
    if outcome == WriteOutcome::Fails {
        return Reply::Failed(format!("a failure {INJECTED}"));
    }
    let (request, body) = spell(outbound);
    let found = journal.answers.iter().rfind(|it| it.fits(&request, &body)).cloned();
    let (reply, then) = match found {
        Some(answer) => (answer.reply, answer.then),
        None if effect.is_some() && journal.grants_effects => {
            (Ok((200, String::new())), Vec::new())
        }
        None => {
            journal.step.unanswered.insert(request.clone());
            (Err(format!("nothing answers {request}")), Vec::new())
        }
    };
    if let Some(key) = effect.filter(|_| matches!(reply, Ok((200..300, _)))) {
        let (id, mut made) = (Id::from(key), key.stub());
        made["request"] = request.into();
        match serde_json::from_str(&body) {
            Ok(json) => made["json"] = json,
            Err(_) => made["body"] = body.into(),
        }
        journal.answers.extend(then);
        journal.step.effects.push(id.clone());
        journal.note_sent(id, made);
    }
    match (reply, outbound) {
        _ if outcome == WriteOutcome::GoesUnanswered => {
            Reply::Failed(format!("a lost reply {INJECTED}"))
        }
        (Err(cause), _) => Reply::Failed(cause),
        (Ok((status, body)), Outbound::Http(_)) => {
            Reply::Answered { status, body: body.as_bytes().into() }
        }
        (Ok((200, body)), Outbound::List(listing)) => {
            let objects = serde_json::from_str::<Vec<Value>>(&body).map_err(anyhow::Error::from);
            let narrowed: anyhow::Result<Vec<_>> =
                objects.and_then(|it| it.iter().map(|it| listing.narrow(it)).collect());
            match narrowed {
                Ok(items) => Reply::Answered {
                    status: 200,
                    body: format!("[{}]", items.join(",")).as_bytes().into(),
                },
                Err(_) => Reply::Failed(format!(
                    "the answer to {listing} must have a list of objects as its json"
                )),
            }
        }
        (Ok((status, body)), Outbound::List(_)) => {
            Reply::Failed(format!("the other cluster answered {status}: {body}"))
        }
    }
}

/// A request and its body, as a case names them.
fn spell(outbound: &Outbound) -> (String, String) {
    match outbound {
        Outbound::Http(it) => {
            (it.request.to_string(), String::from_utf8_lossy(&it.request.body).into())
        }
        Outbound::List(listing) => (listing.to_string(), String::new()),
    }
}
