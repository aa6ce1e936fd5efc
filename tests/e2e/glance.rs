//! The Glance plugin on a real API server.
