pub mod remote;
pub mod yaml;
