pub mod oci;
pub mod remote;
pub mod yaml;
