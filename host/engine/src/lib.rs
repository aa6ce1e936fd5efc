
pub mod yaml;
