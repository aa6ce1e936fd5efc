//! The AKS plugin on a real API server.
