//! The first half of a graph's triage: collect, and hand each repository the findings on its hosts.

use std::collections::{BTreeMap, HashMap};

use nightmend_config::Policy;
use nightmend_core::address::identity;
use nightmend_core::graph::{Collection, Collections, GraphSource};
use nightmend_core::{
    Event, Finding, Imports, Problem, Repository, RepositoryId, is_named, short_name, time,
};
use nightmend_queue::JobContext;
use nightmend_scan::{Survey, mask};
use nightmend_store::GraphRecord;
use nightmend_triage::graph::{self, Neo4j, Sighted, Walk, collect};

use crate::{Engine, Result};

/// CypherFix's own figures, for each collection in turn.
const PROGRESS: [u8; 9] = [5, 12, 19, 26, 33, 41, 48, 55, 62];

/// Returns what belongs to no repository.
pub(crate) async fn share(
    engine: &Engine,
    context: &JobContext,
    place: &Repository,
    policy: &Policy,
) -> Result<Imports> {
    let (JobContext { store, lease, job, .. }, project) = (context, &place.project);
    let (collected, mut problems) = collect_all(engine, context).await?;
    let problem = problems.first().cloned();
    let mut all = Collections::new();
    collected
        .values()
        .flatten()
        .for_each(|(name, rows)| all.entry(*name).or_default().extend_from_slice(rows));
    let uploaded = store
        .imports(place, &[])
        .await?
        .findings
        .into_iter()
        .map(|finding| Sighted { finding, repository: None });
    let known = store.known_repositories(project).await?;
    let (matcher, mut shares, mut own) =
        (RepositoryMatcher::new(&known, policy), BTreeMap::<_, Vec<Finding>>::new(), Vec::new());
    for location in policy.hosts.values() {
        match matcher.at(location) {
            // Even with no findings, it must hear that a collection failed.
            Some(repository) => _ = shares.entry(repository.id.clone()).or_default(),
            None => problems.push(Problem::unchecked("", format!("`hosts` names {location}, which was never added or run, so its findings stay here"))),
        }
    }
    for Sighted { mut finding, repository } in graph::findings(&all).into_iter().chain(uploaded) {
        match (matcher.of(&finding, repository.as_deref()), repository) {
            (Some(tied), _) => shares.entry(tied.id.clone()).or_default().push(finding),
            (None, name) => {
                finding.path = name.into_iter().chain([finding.path]).collect::<Vec<_>>().join("/");
                own.push(finding);
            }
        }
    }
    let fingerprinted = |(id, findings): (&RepositoryId, &Vec<Finding>)| {
        Vec::from_iter(
            Survey::default()
                .place(findings.clone())
                .into_iter()
                .map(|finding| (finding.fingerprint, id.clone())),
        )
    };
    let homes = shares.iter().flat_map(fingerprinted).collect();
    store
        .share_graph(
            lease,
            GraphRecord {
                project,
                collected: &collected,
                intel: &graph::intel(&all),
                shares,
                homes,
                problem,
                lane: job.lane,
            },
        )
        .await?;
    Ok(Imports { findings: own, problems })
}

/// A collection that fails keeps the rows that it last had, so that nothing looks fixed.
async fn collect_all(
    engine: &Engine,
    context: &JobContext,
) -> Result<(BTreeMap<GraphSource, Collections>, Vec<Problem>)> {
    let (store, project, settings) = (&context.store, &context.job.project, &engine.settings.graph);
    context
        .emit(&Event::triage_phase("collecting_vulnerabilities", "reading the evidence graph", 0))
        .await?;
    let (mut stored, reported) = store.graph(project).await?;
    stored.absorb("reports", graph::of_reports(&reported));
    let (walk, mut collected, mut problems) =
        (Walk::new(&stored), BTreeMap::<_, Collections>::new(), Vec::new());
    let mut neo4j = match settings.tenants.get(project.as_str()) {
        Some(tenant) => Some(Neo4j::new(settings, tenant, mask).await),
        None => None,
    };
    for (&name, progress) in Collection::ALL.iter().zip(PROGRESS) {
        context
            .emit(&Event::triage_phase(
                &format!("collecting_{name}"),
                &format!("collecting {}", name.as_str().replace('_', " ")),
                progress,
            ))
            .await?;
        collected
            .entry(GraphSource::Store)
            .or_default()
            .insert(name, collect(name, &walk, time::now()));
        let read = match &mut neo4j {
            Some(Ok(neo4j)) => {
                neo4j.read(name).await.map(|graph| collect(name, &Walk::new(graph), time::now()))
            }
            Some(Err(cause)) => Err(cause.clone()),
            None => continue,
        };
        let rows = match read {
            Ok(rows) => rows,
            Err(cause) => {
                problems.push(Problem::unread(
                    name.as_str(),
                    format!("could not be collected from Neo4j: {cause}"),
                ));
                store.collection(project, name, Some(GraphSource::Neo4j)).await?
            }
        };
        collected.entry(GraphSource::Neo4j).or_default().insert(name, rows);
    }
    Ok((collected, problems))
}

struct RepositoryMatcher<'a> {
    policy: &'a Policy,
    by_location: HashMap<String, &'a Repository>,
    /// By the last part of the location.
    by_name: HashMap<String, Vec<&'a Repository>>,
}

fn plain(location: &str) -> String {
    location.trim_end_matches('/').trim_end_matches(".git").to_lowercase()
}

impl<'a> RepositoryMatcher<'a> {
    fn new(known: &'a [Repository], policy: &'a Policy) -> Self {
        let mut by_name = HashMap::<_, Vec<_>>::new();
        known.iter().for_each(|one| by_name.entry(plain(one.short_name())).or_default().push(one));
        Self {
            policy,
            by_name,
            by_location: known
                .iter()
                .map(|one| (plain(&identity(&one.target.location)), one))
                .collect(),
        }
    }

    fn at(&self, location: &str) -> Option<&'a Repository> {
        self.by_location.get(&plain(&identity(location))).copied()
    }

    /// By its host, or by the `owner/name` that it was seen in, if that fits just one.
    fn of(&self, finding: &Finding, seen_in: Option<&str>) -> Option<&'a Repository> {
        let Some(name) = seen_in.map(plain) else {
            return finding
                .live()?
                .hosts()
                .find_map(|host| self.at(self.policy.server_of(host)?));
        };
        let fits = |one: &&&Repository| is_named(&one.target.location, &name);
        let mut fitting = self.by_name.get(short_name(&name))?.iter().filter(fits);
        fitting.next().filter(|_| fitting.next().is_none()).copied()
    }
}
