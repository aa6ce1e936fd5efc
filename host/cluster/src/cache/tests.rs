//! The order in which the store takes in what the server says, and what it keeps for whom.

use std::collections::HashSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use pintle_model::json::Index;
use pintle_model::key::{Key, Kind};
use pintle_model::marks::OwnerId;
use pintle_model::received::Received;
use serde_json::json;
use tokio::time::Instant;

use super::fields::Fields;
use super::readers::{Interest, Subscriber, Urgency};
use super::store::{Source, Store};
use super::table::{LINGER, Scope};

/// What the store hears of one object. Each has a UID and a version.
#[derive(Clone, Copy)]
enum News {
    Watched(&'static str, u32),
    WatchedDelete(&'static str, u32),
    Wrote(&'static str, u32),
    Deleted(&'static str),
    ListBegins,
    /// The list ends at this version, with the object or without.
    Listed(Option<(&'static str, u32)>, u32),
}

use News::*;

fn key() -> Key {
    Kind::namespaced("v1", "Service", "services").key("home", "web")
}

fn store() -> Store {
    let mut store = Store::default();
    let scope = Scope::new("home".into(), Arc::default(), None);
    store.tables.entry(key().kind).or_default().scopes.insert("home".into(), scope);
    store
}

fn with_object(uid: &str, version: u32, take: impl FnOnce(&Received)) {
    let metadata = json!({"namespace": "home", "name": "web", "uid": uid, "resourceVersion": version.to_string()});
    let index = Index::new(json!({"metadata": metadata, "spec": version}).to_string().into_bytes());
    take(&Received::new(&key().kind, index.unwrap().root(), true).unwrap());
}

fn hear(store: &mut Store, news: &[News]) {
    let (kind, mut began) = (key().kind, store.counter);
    for &news in news {
        match news {
            Watched(uid, version) => with_object(uid, version, |it| store.put(it, Source::Watch)),
            WatchedDelete(uid, version) => with_object(uid, version, |it| store.delete(it)),
            Wrote(uid, version) => {
                with_object(uid, version, |it| store.put(it, Source::Write(None)))
            }
            Deleted(uid) => store.bury(&key(), uid, Source::Write(None)),
            ListBegins => began = store.counter,
            Listed(item, version) => {
                let source = Source::List(began, Urgency::Change);
                item.inspect(|(uid, version)| {
                    with_object(uid, *version, |it| store.put(it, source))
                });
                let names: HashSet<_> = item.map(|_| key().name).into_iter().collect();
                store.sweep(&kind, "home", &names, began, &version.to_string());
            }
        }
        if let Watched(_, version) | WatchedDelete(_, version) = news {
            store.advance(&kind, "home", &version.to_string());
        }
    }
}

#[test]
fn an_entry_goes_back_in_time_only_for_a_new_list() {
    for (case, news, expected) in [
        ("a late event", &[Wrote("a", 10), Watched("a", 9)][..], Some("a 10")),
        ("a late reply", &[Watched("a", 10), Wrote("a", 9)], Some("a 10")),
        ("an event of what we deleted", &[Watched("a", 1), Deleted("a"), Watched("a", 2)], None),
        ("its successor", &[Watched("a", 1), Deleted("a"), Watched("b", 3)], Some("b 3")),
        ("a late delete", &[Watched("a", 1), Wrote("b", 3), WatchedDelete("a", 2)], Some("b 3")),
        (
            "a reply after its delete",
            &[Watched("a", 1), WatchedDelete("a", 2), Wrote("a", 1)],
            None,
        ),
        (
            "a write during a list",
            &[ListBegins, Wrote("a", 9), Listed(Some(("a", 5)), 6)],
            Some("a 9"),
        ),
        ("a create during a list", &[ListBegins, Wrote("a", 9), Listed(None, 6)], Some("a 9")),
        ("a delete that the watch missed", &[Watched("a", 1), ListBegins, Listed(None, 6)], None),
        ("a restore", &[Watched("a", 90), ListBegins, Listed(Some(("a", 5)), 6)], Some("a 5")),
        ("a restore to before it", &[Watched("a", 90), ListBegins, Listed(None, 6)], None),
        (
            "one to before our delete",
            &[Watched("a", 9), Deleted("a"), ListBegins, Listed(Some(("a", 5)), 6)],
            Some("a 5"),
        ),
    ] {
        let mut store = store();
        hear(&mut store, news);
        let held = store.peek(&key()).map(|entry| format!("{} {}", entry.uid(), entry.version()));
        assert_eq!(held.as_deref(), expected, "{case}");
    }
}

/// Has a parent read the object. Returns the count of its wakes.
fn subscribe(store: &mut Store, reader: OwnerId, fields: Fields) -> Arc<AtomicUsize> {
    let (Key { kind, name }, wakes) = (key(), Arc::new(AtomicUsize::new(0)));
    let (table, counted) = (store.tables.get_mut(&kind).unwrap(), wakes.clone());
    table.getters.insert((name.clone(), reader), vec![fields]);
    table.scopes.get_mut("home").unwrap().readers.insert(reader);
    let interests =
        vec![Interest::Scope(kind.clone(), "home".into()), Interest::Object(kind, name)];
    let wake = Box::new(move |_| _ = counted.fetch_add(1, Relaxed));
    store.subscribers.insert(reader, Subscriber { wake, interests });
    wakes
}

#[test]
fn a_reader_is_woken_only_when_its_answer_changes() {
    let mut store = store();
    let whole = subscribe(&mut store, OwnerId::LOWEST, Fields::ALL);
    let identity = subscribe(&mut store, OwnerId::HIGHEST, Fields::identity());
    hear(&mut store, &[Wrote("a", 1), Watched("a", 1), Watched("a", 2), WatchedDelete("a", 3)]);
    assert_eq!([whole, identity].map(|wakes| wakes.load(Relaxed)), [3, 2]);
}

#[test]
fn a_body_and_then_its_watch_leave_with_the_last_reader_unless_held() {
    for (held, served, stays) in [(false, true, false), (true, true, true), (true, false, false)] {
        let (mut store, much_later) = (store(), Instant::now() + LINGER * 2);
        let _hold = held.then(|| store.tables[&key().kind].holds.clone());
        subscribe(&mut store, OwnerId::LOWEST, Fields::ALL);
        hear(&mut store, &[Watched("a", 1)]);
        store.tidy(much_later, |_, _| served);
        assert!(store.peek(&key()).unwrap().body.is_some());

        let interests = store.subscribers.remove(&OwnerId::LOWEST).unwrap().interests;
        store.unsubscribe(OwnerId::LOWEST, interests.into_iter());
        store.tidy(Instant::now(), |_, _| served);
        assert!(store.peek(&key()).unwrap().body.is_none());
        store.tidy(much_later, |_, _| served);
        assert_eq!(store.peek(&key()).is_some(), stays, "held: {held}, served: {served}");
    }
}
