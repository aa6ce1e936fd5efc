//! Storage that is provisioned for an instance, and the jobs that prepare and tend any storage.

pub mod badger;
pub mod cassandra;
mod certificates;
pub mod cron_jobs;
pub mod elasticsearch;
pub mod kafka;
mod schedule;
pub mod script;
pub mod setup_job;
pub mod spark;
