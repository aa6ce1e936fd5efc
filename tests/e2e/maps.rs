//! The Maps plugin on a real API server.
