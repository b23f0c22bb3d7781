//! One set of cases for each backend of the store and the sandbox.

use std::time::Duration;

use nightmend_core::{Job, Lane, Lease, NewJob, ProjectId, Repository, Target, TargetKind, Triage};
use nightmend_store::{LeaseRequest, Store};

/// Runs each case, an `async fn(Db)`, on SQLite and on PostgreSQL.
macro_rules! on_both_databases {
    ($($case:ident),+ $(,)?) => {$(
        mod $case {
            #[tokio::test(flavor = "multi_thread", worker_threads = 2)]
            async fn sqlite() {
                let folder = tempfile::tempdir().unwrap();
                let url = format!("sqlite://{}?mode=rwc", folder.path().join("db").display());
                super::$case(crate::contract::Db::open(url).await).await;
            }

            #[tokio::test(flavor = "multi_thread", worker_threads = 2)]
            async fn postgres() {
                let url = nightmend_testkit::postgres::fresh_database().await;
                super::$case(crate::contract::Db::open(url).await).await;
            }
        }
    )+};
}

mod dispatch;
mod leases;
mod listing;
mod release;
pub mod results;
mod sandbox;
mod schedules;
mod spending;
mod worker;

pub const LONG: Duration = Duration::from_secs(600);

pub struct Db {
    url: String,
    pub store: Store,
    pub repository: Repository,
}

impl Db {
    /// Opens the empty database from several places at once, as a fleet would.
    pub async fn open(url: String) -> Self {
        let opened = futures_util::future::try_join_all([(); 3].map(|()| Store::open(&url))).await;
        let store = opened.unwrap().remove(0);
        let repository = Repository::new(
            &ProjectId::default(),
            Target { kind: TargetKind::Url, location: "https://git.example/app".into() },
        );
        store.add_repository(&repository).await.unwrap();
        Self { url, store, repository }
    }

    pub fn job(&self) -> NewJob {
        NewJob::for_repository(&self.repository, &Triage::default(), Lane::Batch)
    }

    fn request(&self, length: Duration) -> LeaseRequest {
        LeaseRequest {
            worker: "w".into(),
            kinds: vec!["triage".into()],
            repositories: None,
            length,
        }
    }

    pub async fn lease_for(&self, length: Duration) -> Option<(Job, Lease)> {
        self.store.lease(&self.request(length), None).await.unwrap()
    }

    pub async fn leased(&self) -> (Job, Lease) {
        self.store.enqueue(&self.job()).await.unwrap();
        self.lease_for(LONG).await.unwrap()
    }

    async fn current(&self, lease: &Lease) -> Job {
        self.store.job(&self.repository.project, &lease.job).await.unwrap()
    }

    /// Behind the store's back.
    async fn tamper(&self, sql: &'static str) {
        use sqlx::Connection;
        sqlx::raw_sql(sql)
            .execute(&mut sqlx::AnyConnection::connect(&self.url).await.unwrap())
            .await
            .unwrap();
    }
}
