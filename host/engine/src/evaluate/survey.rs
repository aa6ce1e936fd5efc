//! Looks at the objects that an intent names, and at those that the parent already has.
//!
//! Invariant: what cannot be read is reported as unknown, and never as absent. That stops only the
//! writes of that object.

use anyhow::Context;
use futures::StreamExt;
use pintle_cluster::cache::{Cache, Fields, Health};
use pintle_cluster::list;
use pintle_model::description::Verb;
use pintle_model::entry::Entry;
use pintle_model::key::{Key, Kind, is_dns_label};
use pintle_model::marks::{self, Note, OwnerId};
use pintle_model::plan::{self, Author, Growth, Intent, Live, LiveState, Proofs, Want, Wish};
use pintle_model::received::Received;

const FETCHES_AT_ONCE: usize = 4;

pub(super) struct Survey<'a> {
    pub cache: &'a Cache,
    pub author: Author<'a>,
    pub proofs: &'a Proofs,
    /// The parent, if it is to be woken when what is seen here changes.
    pub reader: Option<OwnerId>,
}

impl Survey<'_> {
    /// Only a result that prunes, or gives the parent up, needs a `complete` list of what it has.
    pub async fn run(&self, intent: &Intent, complete: bool) -> anyhow::Result<LiveState> {
        let (mut state, mut cold) = (LiveState::default(), Vec::new());
        let is_here =
            |it: &&Wish| !matches!(it.want, Want::Keep | Want::Send { .. } | Want::Effect(_));
        for wish in intent.wishes().filter(is_here) {
            // These are mostly for what the plugin has listed, and need no wider watch.
            let watched = &match wish.want {
                Want::Amend(_) | Want::Disrupt { .. } => self.cache.locate(&wish.key),
                _ => wish.key.clone(),
            };
            let (key, health) = (&wish.key, self.watch(watched, &wish.want).await);
            let problem = || health.problem(&key.kind, key.name.namespace()).unwrap_or_default();
            match health {
                Health::Ready if let Want::Grow(growth) = &wish.want => {
                    if let Err(error) = self.find_claims(key, growth, &mut state).await {
                        state.unknown.insert(key.clone(), format!("{error:#}"));
                    }
                }
                Health::Ready => {
                    let Some(entry) = self.cache.peek(watched) else { continue };
                    let live =
                        state.objects.entry(key.clone()).or_insert(Live { entry, object: None });
                    if plan::needs_body(wish, &live.entry, self.proofs) {
                        cold.push((key.clone(), live.entry.clone()));
                    }
                }
                Health::NotServed => {
                    let message = format!("this cluster does not serve {}", key.kind);
                    state.barred.insert(key.clone(), (404, message));
                }
                Health::Forbidden => _ = state.barred.insert(key.clone(), (403, problem())),
                Health::Pending | Health::Failing(_) => {
                    state.unknown.insert(key.clone(), problem());
                }
            }
        }
        self.load_bodies(&mut state, cold).await;
        self.sync_workloads(intent, &mut state).await;
        self.find_tied(&mut state, complete).await?;
        if complete {
            state.unadopted = self.find_unadopted();
            self.hear_witnesses(&mut state).await.context("teardown cannot begin")?;
        }
        Ok(state)
    }

    /// Subscribes to a wished object as far as is needed, and gives the health of its kind.
    async fn watch(&self, key: &Key, want: &Want) -> Health {
        let Self { cache, reader, author, .. } = *self;
        let namespace = key.name.namespace();
        if let Want::Grow(Growth { selector, .. }) = want {
            cache.subscribe_to_list(&key.kind, namespace, selector, &claim_fields(), reader);
            return cache.health(&key.kind, namespace, reader).await;
        }
        // Nobody else keeps the watch of a kind that the plugin does not own.
        if let Want::Disrupt { .. } | Want::Run(_) = want {
            cache.subscribe(key, &Fields::ALL, reader);
            return cache.health(&key.kind, namespace, reader).await;
        }
        // The plugin's runtime keeps the watches of the served namespaces, and the parent any other.
        let holder = reader.filter(|_| !cache.serves(&key.kind, namespace));
        let health = cache.health(&key.kind, namespace, holder).await;
        let owner = cache.peek(key).map(|entry| entry.owner());
        // Our own children wake us anyway. Any other object is subscribed to before it is looked at.
        if health == Health::Ready && owner == Some(Some(author.parent.owner_id)) {
            return health;
        }
        if owner.is_some() || !matches!(want, Want::Child(_)) {
            cache.subscribe(key, &Fields::ALL, reader);
        }
        cache.watch(&key.kind, namespace, reader)
    }

    async fn find_claims(
        &self,
        stem: &Key,
        growth: &Growth,
        state: &mut LiveState,
    ) -> anyhow::Result<()> {
        let (namespace, fields) = (stem.name.namespace(), claim_fields());
        let claims = self.cache.list_last_known(&stem.kind, namespace, &growth.selector, &fields);
        for (key, entry) in claims.await? {
            let object = serde_json::from_slice(&fields.answer(&key, &entry)?)?;
            state.objects.entry(key).or_insert(Live { entry, object: Some(object) });
        }
        Ok(())
    }

    /// Until its workload's kind is listed, a Pod would pass for somebody else's.
    async fn sync_workloads(&self, intent: &Intent, state: &mut LiveState) {
        for Wish { key, .. } in intent.wishes().filter(|it| matches!(it.want, Want::Disrupt { .. }))
        {
            let pod = state.objects.get(key).and_then(|live| live.object.as_ref());
            let Some(workload) = pod.and_then(|pod| self.author.plugin.workload_of(key, pod))
            else {
                continue;
            };
            if let Err(error) =
                self.cache.get(&workload.key, &Fields::identity(), self.reader).await
            {
                state.unknown.insert(key.clone(), format!("{error:#}"));
            }
        }
    }

    async fn load_bodies(&self, state: &mut LiveState, cold: Vec<(Key, Entry)>) {
        let loads: Vec<_> = cold.into_iter().map(|(key, entry)| self.load(key, entry)).collect();
        let mut loaded = futures::stream::iter(loads).buffer_unordered(FETCHES_AT_ONCE);
        while let Some((key, live)) = loaded.next().await {
            state.objects.remove(&key);
            match live {
                Ok(live) => state.objects.extend(live.map(|live| (key, live))),
                Err(error) => _ = state.unknown.insert(key, error.root_cause().to_string()),
            }
        }
    }

    async fn load(&self, key: Key, entry: Entry) -> (Key, anyhow::Result<Option<Live>>) {
        let live = async {
            let entry =
                if entry.body.is_some() { Some(entry) } else { self.cache.fetch(&key).await? };
            let Some(entry) = entry else { return Ok(None) };
            let object = entry.body.as_ref().map(|body| body.value()).transpose()?;
            anyhow::Ok(Some(Live { entry, object }))
        };
        let live = live.await;
        (key, live)
    }

    /// Finds the parent's children, and the objects that it contributes to.
    async fn find_tied(&self, state: &mut LiveState, complete: bool) -> anyhow::Result<()> {
        let Self { cache, reader, author: Author { plugin, parent, .. }, .. } = *self;
        let search = Note::read(&parent.metadata, plugin.name()).search;
        let held = parent.has_finalizer(&marks::signature(plugin.name()));
        if parent.entry.terminating && (held || !search.is_empty()) {
            // Only the children beside the parent can tell that it was deleted with `orphan`. With
            // the note lost, any served namespace may hold what the finalizer is for.
            let place = if search.is_empty() { "" } else { parent.key.name.namespace() };
            for kind in plugin.tied_kinds() {
                let health = cache.current_health(kind, place, reader).await;
                if let Some(problem) =
                    health.problem(kind, place).filter(|_| health != Health::Forbidden)
                {
                    anyhow::bail!("teardown cannot begin: {problem}");
                }
            }
        }
        // What this version does not declare, it does not delete either.
        let is_written = |kind: &Kind| plugin.written_kinds().any(|written| written == kind);
        let is_place = |namespace: &str| namespace.is_empty() || is_dns_label(namespace);
        for (kind, namespace) in search.iter().filter(|(kind, it)| is_written(kind) && is_place(it))
        {
            // Anyone who can edit the parent can edit its note, so that starts no watch.
            let searched = if cache.serves(kind, namespace) || cache.is_watching(kind, namespace) {
                let holder = reader.filter(|_| cache.serves(kind, namespace));
                cache.sync(kind, namespace, holder).await
            } else if complete && state.unsearched.is_none() {
                self.list_tied(kind, namespace, &mut state.tied).await
            } else {
                Ok(())
            };
            state.unsearched =
                state.unsearched.take().or(searched.err().map(|it| format!("{it:#}")));
        }
        state
            .tied
            .extend(cache.tied(parent.owner_id).into_iter().filter(|it| is_written(&it.0.kind)));
        Ok(())
    }

    fn find_unadopted(&self) -> Vec<Key> {
        let Author { plugin, controller, parent, .. } = self.author;
        if !plugin.inherits(controller) || parent.entry.terminating {
            return Vec::new();
        }
        let mut found = self.cache.unadopted(parent.uid());
        found.retain(|key| plugin.access(Verb::Own).any(|access| access.kind == key.kind));
        found
    }

    /// Brings the [`plan::orphan_witnesses`] up to date. One that can be read is enough.
    async fn hear_witnesses(&self, state: &mut LiveState) -> anyhow::Result<()> {
        let fetch = |key| async move { (self.cache.fetch(&key).await, key) };
        let fetches: Vec<_> =
            plan::orphan_witnesses(self.author, state).into_iter().map(fetch).collect();
        let mut fetched = futures::stream::iter(fetches).buffer_unordered(FETCHES_AT_ONCE);
        let (mut is_heard, mut fault) = (false, None);
        while let Some((live, key)) = fetched.next().await {
            match live {
                Ok(live) => {
                    is_heard |= live.is_some();
                    state.tied.retain(|(tied, _)| *tied != key);
                    state.tied.extend(live.map(|entry| (key, entry)));
                }
                Err(error) => fault = Some(error),
            }
        }
        fault.filter(|_| !is_heard).map_or(Ok(()), Err)
    }

    async fn list_tied(
        &self,
        kind: &Kind,
        namespace: &str,
        tied: &mut Vec<(Key, Entry)>,
    ) -> anyhow::Result<()> {
        let parent = self.author.parent.owner_id;
        let take = |Received { key, entry, .. }: Received| {
            if entry.owner_ids().any(|id| id == parent) {
                tied.push((key, entry));
            }
        };
        match list::list(self.cache.api(), kind, namespace, take).await {
            // The kind is not served.
            Err(error) if error.code == 404 => Ok(()),
            listed => listed.map(drop).with_context(|| format!("listing {kind} in {namespace}")),
        }
    }
}

fn claim_fields() -> Fields {
    Fields::new(Growth::FIELDS.map(String::from).into()).unwrap_or_default()
}
