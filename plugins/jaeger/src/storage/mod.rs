//! Storage that is provisioned for an instance, and the jobs that prepare and tend any storage.

mod certificates;
pub mod cron_jobs;
pub mod elasticsearch;
pub mod kafka;
mod script;
pub mod setup_job;
